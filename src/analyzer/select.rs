//! SELECT, with the ORDER BY over it. Once its clauses are bound, the operators are stacked, and
//! the expressions rewritten to fit each.

use itertools::Itertools;

use super::block::{Block, Item};
use super::clauses::{Clauses, aggregate_in_pipe};
use super::expression::comparable;
use super::grouping::{Keys, as_column_over};
use super::regrouping::Regrouping;
use super::scope::{Attribute, Relation, Scope};
use super::{Analyzer, set};
use crate::expr::{Column, ColumnSet, Expr, Named, SortKey};
use crate::plan::Plan;
use crate::syntax::{Expression, Name, OrderItem, Select};
use crate::types::{Error, Result, error};

impl Analyzer<'_> {
    /// The input's hidden columns stay in reach if `piped`, and the rows are not merged.
    pub(super) fn select(
        &mut self,
        input: Relation,
        select: &Select,
        order: &[OrderItem],
        piped: bool,
    ) -> Result<Relation> {
        let input = match &select.group_by {
            Some(group_by) => self.with_sessions(input, group_by)?,
            None => input,
        };
        let (clauses, mut block) = self.within(input.scope, |this| this.clauses(select, order))?;
        let Clauses { keys, having, mut qualify, mut order } = clauses;
        let mut plan = input.plan;
        if let Some(keys) = &keys {
            let (grouped, groups) = self.group(plan, keys, &mut block)?;
            plan = filter_groups(grouped, &having, &groups, &mut block)?;
            for at in 0..block.items.len() {
                let expr = &block.items[at].expr;
                let lost = |column| not_grouped(&column, keys).at(expr.span());
                block.items[at].expr = groups.apply(expr, &block.steps).map_err(lost)?;
            }
            for expr in qualify.iter_mut().chain(order.iter_mut().map(|key| &mut key.expr)) {
                *expr = regroup(expr, &groups, &block)?;
            }
        }
        let items = block.items.iter().map(|item| &item.expr);
        plan = block.steps.supply(plan, items.chain(&qualify));
        plan = plan.filter(Expr::all(qualify));
        let hidden = if piped && keys.is_none() && !select.distinct {
            block.scope.hidden.clone()
        } else {
            Vec::new()
        };
        let relation = project_and_sort(plan, &mut block, select.distinct, order, hidden)?;
        for (column, item) in relation.scope.columns().zip(&block.items) {
            self.inherit_length(column, &item.expr);
        }
        Ok(relation)
    }

    /// `|> SET column = value`.
    pub(super) fn replace(
        &mut self,
        input: Relation,
        column: &Name,
        value: &Expression,
    ) -> Result<Relation> {
        let replaced = input.scope.require(column)?.column.clone();
        let (expr, mut block) = self.within(input.scope, |this| this.expression(value))?;
        if block.reads_aggregate(&expr) {
            return Err(aggregate_in_pipe().at(value.span));
        }
        let named = expr.named(replaced.name.clone());
        let plan = block.steps.supply(input.plan, [&named.expr]);
        for attribute in block.scope.visible.iter_mut().filter(|other| other.column == replaced) {
            *attribute = named.column.clone().into();
        }
        Ok(Relation { plan: plan.extend([named]), scope: block.scope })
    }
}

fn filter_groups(
    plan: Plan,
    readings: &[Expr],
    groups: &Regrouping,
    block: &mut Block,
) -> Result<Plan> {
    let fitting =
        readings.iter().map(|having| regroup(having, groups, block)).find_or_first(Result::is_ok);
    let Some(having) = fitting.transpose()? else { return Ok(plan) };
    Ok(block.steps.supply(plan, [&having]).filter(having))
}

/// Computes the items, merges equal rows if `distinct`, and sorts.
fn project_and_sort(
    mut plan: Plan,
    block: &mut Block,
    distinct: bool,
    mut order: Vec<SortKey>,
    hidden: Vec<Attribute>,
) -> Result<Relation> {
    if !distinct {
        plan = block.steps.supply(plan, order.iter().map(|key| &key.expr));
    }
    let (mut list, mut visible) = (Vec::new(), Vec::new());
    for Item { expr, name, qualifier, aliased } in &block.items {
        let named = if *aliased {
            expr.clone().named(name.clone())
        } else {
            as_column_over(&plan, expr, name)
        };
        let column = Column { name: name.clone(), ..named.column.clone() };
        visible.push(Attribute { column, qualifier: qualifier.clone() });
        list.push(named);
    }
    let mut list = list.into_iter().unique_by(|named| named.column.id).collect_vec();
    let projected = plan.project(list.clone());
    let items = Regrouping::of(&list, &plan, &projected);
    if distinct {
        set::refuse_maps(projected.output())?;
        block.steps.rewrite(|expr| items.rewrite(expr));
        for key in &mut order {
            key.expr = regroup(&key.expr, &items, block)?;
        }
        plan = block.steps.supply(projected.distinct(), order.iter().map(|key| &key.expr));
    } else {
        for key in &mut order {
            key.expr = items.rewrite(&key.expr).unwrap_or_else(|| key.expr.clone());
        }
        let mut carried: ColumnSet = order.iter().flat_map(|key| key.expr.columns()).collect();
        carried.extend(hidden.iter().map(|attribute| attribute.column.id));
        let is_carried = |c: &&Column| carried.contains(&c.id) && !projected.produces(c.id);
        list.extend(plan.output().iter().filter(is_carried).cloned().map(Named::from));
        plan = plan.project(list);
    }
    let plan = plan.sort(order.into_iter().map(comparable).try_collect()?);
    Ok(Relation { plan, scope: Scope { visible, hidden } })
}

/// For the clauses that follow the items: to them, a column that is gone is unknown.
fn regroup(expr: &Expr, regrouping: &Regrouping, block: &Block) -> Result<Expr> {
    regrouping.apply(expr, &block.steps).map_err(|Column { name, .. }| {
        let error = error!(
            UNRESOLVED_COLUMN.WITH_SUGGESTION,
            "`{name}` is out of reach once rows are merged. Group by it, or put it in an aggregate."
        );
        error.at(expr.span())
    })
}

fn not_grouped(Column { name, .. }: &Column, keys: &Keys) -> Error {
    match keys.exprs.is_empty() {
        true => error!(
            MISSING_GROUP_BY,
            "`{name}` is outside the aggregates, and there is no GROUP BY."
        ),
        false => error!(MISSING_AGGREGATION, "`{name}` is neither grouped by nor in an aggregate."),
    }
}
