//! Unnesting of any subquery, after Neumann and Kemper.
//!
//! The domain is the set of distinct values of the outer columns. A subquery is bound to it by running
//! once for all of them, with each row tagged by the values that it belongs to. Rows with tags outside
//! the domain do no harm, since no outer row joins them: so where the subquery equates each outer column
//! with something of its own, that serves as the tag and the domain is never computed.

use super::pull_up::{Lifted, extend_by, is_correlated, lift, reads};
use super::{number_rows, same_values};
use crate::expr::{AggregateCall, Column, ColumnSet, Comparison, Expr, ExprKind, Named, SortKey};
use crate::optimizer::aggregates::value_of_no_rows;
use crate::optimizer::expressions::is_null_literal;
use crate::plan::{Join, JoinKind, Operator, Plan, SharedId, Substitution};
use crate::tree::{Tree, with_stack};
use crate::types::{DataType, Error, Result, Value};

pub struct Domain<'a> {
    left: &'a Plan,
    columns: Vec<Column>,
    ids: ColumnSet,
    /// The left input as a subplan of its own, once the domain is read from it.
    shared: Option<(SharedId, Plan)>,
}

/// A subquery's rows for all outer values at once.
pub struct Bound {
    /// It has the subquery's columns, and more.
    pub plan: Plan,
    /// The tags: a column for each of the domain's.
    pub outer: Vec<Column>,
    /// The order that the subquery's rows are meant to be in.
    order: Vec<SortKey>,
}

impl Bound {
    fn new(plan: Plan, outer: Vec<Column>) -> Bound {
        Bound { plan, outer, order: Vec::new() }
    }

    fn tags(&self) -> Vec<Expr> {
        self.outer.iter().map(Column::expr).collect()
    }

    /// With an operator whose output is `columns` and the tags, all of them new.
    fn retagged(&self, columns: &[Column], plan: impl FnOnce(Vec<Column>) -> Plan) -> Bound {
        let outer: Vec<Column> = self.outer.iter().map(Column::fresh).collect();
        Bound::new(plan([columns, &outer].concat()), outer)
    }

    fn expand(&self, columns: &[Column], rows: &[Vec<Expr>]) -> Bound {
        let projections = rows.iter().map(|row| [row.clone(), self.tags()].concat()).collect();
        self.retagged(columns, |columns| self.plan.then(Operator::Expand { columns, projections }))
    }

    /// Each outer value has a limit of its own.
    fn limit(self, limit: Option<u64>, offset: u64) -> Bound {
        let (numbered, number) = number_rows(&self.plan, self.tags(), self.order.clone());
        let test = |comparison, bound: u64| {
            let bound = Value::Int(bound.min(i32::MAX as u64).into());
            number.expr().compare(comparison, Expr::literal(bound, DataType::Int))
        };
        let after = (offset > 0).then(|| test(Comparison::Greater, offset));
        let within = limit.map(|limit| test(Comparison::LessOrEqual, limit.saturating_add(offset)));
        Bound { plan: numbered.filter(Expr::all(after.into_iter().chain(within))), ..self }
    }
}

impl<'a> Domain<'a> {
    pub fn new(left: &'a Plan, subquery: &Plan) -> Self {
        let ids: ColumnSet =
            subquery.free_columns().iter().copied().filter(|&id| left.produces(id)).collect();
        let columns =
            ids.iter().filter_map(|&id| Some(left.output()[left.position(id)?].clone())).collect();
        Domain { left, columns, ids, shared: None }
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// What the bound subquery is to be joined to.
    pub fn left(&self) -> Plan {
        match &self.shared {
            Some((id, plan)) => {
                plan.then(Operator::Shared { id: *id, columns: self.left.output().to_vec() })
            }
            None => self.left.clone(),
        }
    }

    /// The domain itself, under new columns.
    fn values(&mut self) -> Bound {
        let (id, plan) = self.shared.get_or_insert_with(|| (SharedId::fresh(), self.left.copy()));
        let reader = plan.shared(*id);
        let held = |column: &Column| Some(reader.output()[self.left.position(column.id)?].clone());
        let outer: Vec<Column> = self.columns.iter().filter_map(held).collect();
        Bound::new(reader.select(&outer).distinct(), outer)
    }

    fn tagging(&self, bound: &Bound) -> Substitution {
        Substitution::renaming(&self.columns, &bound.outer)
    }

    pub fn bind(&mut self, plan: &Plan) -> Result<Bound> {
        if let Some(lifted) = lift(plan, &self.ids) {
            return Ok(Bound { order: order_of(&lifted.plan), ..self.bind_lifted(lifted) });
        }
        with_stack(|| match (plan.operator(), plan.as_join()) {
            (_, Some(join)) => self.bind_join(join),
            (Operator::Values { .. }, _) => {
                let values = self.values();
                self.bind_operator(plan, values)
            }
            (Operator::Set { operation, columns }, _) => {
                let bound: Vec<Bound> =
                    plan.inputs().iter().map(|i| self.bind(i)).collect::<Result<_>>()?;
                let inputs = plan
                    .inputs()
                    .iter()
                    .zip(&bound)
                    .map(|(i, b)| b.plan.select(&[i.output(), &b.outer].concat()));
                Ok(bound[0].retagged(columns, |columns| {
                    Plan::new(Operator::Set { operation: *operation, columns }, inputs)
                }))
            }
            _ => {
                let input = self.bind(plan.input())?;
                self.bind_operator(plan, input)
            }
        })
    }

    fn bind_lifted(&mut self, Lifted { plan, conditions }: Lifted) -> Bound {
        let equal_to =
            |column: &Column| conditions.iter().find_map(|c| self.own_operand(c, column));
        let Some(tags) = self.columns.iter().map(equal_to).collect::<Option<Vec<Named>>>() else {
            let values = self.values();
            let condition = self.tagging(&values).apply(&Expr::all(conditions));
            return Bound::new(plan.join(values.plan, JoinKind::Inner, condition), values.outer);
        };
        // What is left of `x = outer` is `x = x`, which still drops the rows in which `x` is NULL.
        let tagging: Substitution =
            self.ids.iter().copied().zip(tags.iter().map(|tag| tag.expr.clone())).collect();
        let remaining =
            conditions.iter().map(|condition| tagging.apply(condition)).map(|c| {
                match (c.kind(), c.args()) {
                    (ExprKind::Compare(Comparison::Equal), [a, b]) if a == b => a.is_not_null(),
                    _ => c,
                }
            });
        let outer = tags.iter().map(|tag| tag.column.clone()).collect();
        Bound::new(plan.filter(Expr::all(remaining)).extend(tags), outer)
    }

    /// The `x` of `x = outer`, if it reads no outer column.
    fn own_operand(&self, condition: &Expr, outer: &Column) -> Option<Named> {
        let (ExprKind::Compare(Comparison::Equal) | ExprKind::NotDistinct, [a, b]) =
            (condition.kind(), condition.args())
        else {
            return None;
        };
        let (_, own) =
            [(a, b), (b, a)].into_iter().find(|(side, _)| side.as_column() == Some(outer))?;
        let name = own.as_column().unwrap_or(outer).name.clone();
        (own.is_deterministic() && !reads(own, &self.ids)).then(|| own.clone().named(name))
    }

    /// Whatever the operator does with all rows, it now does with those of each tag.
    fn bind_operator(&mut self, plan: &Plan, input: Bound) -> Result<Bound> {
        let tag_keys = || input.outer.iter().cloned().map(Named::from).collect::<Vec<_>>();
        Ok(match self.tagging(&input).apply_to_operator(plan.operator()) {
            Operator::Project(list) => Bound { plan: extend_by(&input.plan, &list), ..input },
            Operator::Sort(order) => Bound { plan: input.plan.sort(order.clone()), order, ..input },
            Operator::Limit { limit, offset } => input.limit(limit, offset),
            Operator::Values { rows, columns } if rows.is_empty() => {
                input.retagged(&columns, |all| Plan::empty(&all))
            }
            Operator::Values { columns, rows }
            | Operator::Expand { columns, projections: rows } => input.expand(&columns, &rows),
            Operator::Window { partition, order, calls } => {
                let partition = [input.tags(), partition].concat();
                Bound::new(
                    input.plan.then(Operator::Window { partition, order, calls }),
                    input.outer,
                )
            }
            Operator::Aggregate { keys, calls } if keys.is_empty() => {
                let values = self.values();
                let tags = same_values(&values.outer, &input.outer);
                let to_each_value = |groups| Ok(values.plan.join(groups, JoinKind::Left, tags));
                Bound::new(
                    aggregate_or_default(&input.plan, tag_keys(), &calls, to_each_value)?,
                    values.outer,
                )
            }
            Operator::Aggregate { keys, calls } => {
                Bound::new(input.plan.aggregate([tag_keys(), keys].concat(), calls), input.outer)
            }
            operator @ (Operator::Filter(_) | Operator::Generate(_) | Operator::Hint(_)) => {
                Bound { plan: input.plan.then(operator), ..input }
            }
            _ => return Err(Error::not_implemented("A recursive query that reads an outer row")),
        })
    }

    /// The side whose rows are kept gets the tags. The other reads them laterally, if it needs them, and
    /// is unnested in its turn.
    fn bind_join(&mut self, join: Join) -> Result<Bound> {
        let swapped = join.swapped();
        let join = match join.kind {
            JoinKind::Full => return self.bind_full_join(join),
            JoinKind::Right => Join { kind: &JoinKind::Left, ..swapped },
            JoinKind::Inner
                if !is_correlated(join.left, &self.ids)
                    && join.right.free_columns().iter().all(|&id| !join.left.produces(id)) =>
            {
                swapped
            }
            _ => join,
        };
        let left = self.bind(join.left)?;
        let tagging = self.tagging(&left);
        let right =
            join.right.transform_up(|node| node.map_expressions(|expr| tagging.rewrite(expr)));
        let right = right.unwrap_or_else(|| join.right.clone());
        Ok(Bound::new(
            left.plan.lateral_join(right, join.kind.clone(), tagging.apply(join.condition)),
            left.outer,
        ))
    }

    fn bind_full_join(&mut self, join: Join) -> Result<Bound> {
        let (left, right) = (self.bind(join.left)?, self.bind(join.right)?);
        let either = |(a, b): (&Column, &Column)| a.expr().or_else(b.expr()).named(a.name.clone());
        let tags: Vec<Named> = left.outer.iter().zip(&right.outer).map(either).collect();
        let condition = Expr::all([
            same_values(&left.outer, &right.outer),
            self.tagging(&left).apply(join.condition),
        ]);
        let outer = tags.iter().map(|tag| tag.column.clone()).collect();
        Ok(Bound::new(left.plan.join(right.plan, JoinKind::Full, condition).extend(tags), outer))
    }
}

fn order_of(plan: &Plan) -> Vec<SortKey> {
    match plan.operator() {
        Operator::Sort(keys) => keys.clone(),
        Operator::Project(_) | Operator::Filter(_) | Operator::Hint(_) => {
            Some(order_of(plan.input()))
                .filter(|keys| keys.iter().all(|key| plan.covers(&key.expr)))
                .unwrap_or_default()
        }
        _ => Vec::new(),
    }
}

/// Aggregates `input` into groups, which `outer_join` joins to the rows that each want one. A row that
/// finds none gets what the calls make of no rows: for `count`, 0 and not NULL.
pub fn aggregate_or_default(
    input: &Plan,
    mut keys: Vec<Named>,
    calls: &[AggregateCall],
    outer_join: impl FnOnce(Plan) -> Result<Plan>,
) -> Result<Plan> {
    let found = Expr::boolean(true).named("found");
    let missing = found.column.expr().is_null();
    keys.push(found);
    let grouped: Vec<_> =
        calls.iter().map(|c| AggregateCall { column: c.column.fresh(), ..c.clone() }).collect();
    let groups = input.aggregate(keys, grouped.clone());
    let value = |(call, grouped): (&AggregateCall, &AggregateCall)| {
        let (value, default) = (grouped.column.expr(), value_of_no_rows(call));
        let expr = match default {
            _ if is_null_literal(&default) => value,
            _ if !groups.may_be_null(&value) => value.or_else(default),
            _ => missing.clone().if_else(default, value),
        };
        Named { column: call.column.clone(), expr }
    };
    let values: Vec<Named> = calls.iter().zip(&grouped).map(value).collect();
    Ok(outer_join(groups)?.extend(values))
}
