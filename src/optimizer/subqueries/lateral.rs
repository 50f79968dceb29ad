//! Replaces each lateral join by ordinary ones, by the cheapest means that applies.

use super::domain::{Domain, aggregate_or_default};
use super::pull_up::{extend_by, lift, reads};
use super::same_values;
use crate::expr::{ColumnSet, Comparison, Expr, ExprKind, Named};
use crate::optimizer::expressions::is_harmless;
use crate::optimizer::sharing::inline_dependent_subplans;
use crate::plan::{Join, JoinKind, Operator, Plan};
use crate::tree::{Tree, with_stack};
use crate::types::Result;

/// Outermost joins go first, so a join's left input never reads an outer row itself.
pub fn unnest_lateral_joins(plan: &Plan) -> Result<Option<Plan>> {
    if !plan.nodes().any(|node| node.as_join().is_some_and(|join| join.lateral)) {
        return Ok(None);
    }
    let plan = plan.transform_up(inline_dependent_subplans).unwrap_or_else(|| plan.clone());
    let mut failure = None;
    let unnested = plan.transform_down(|node| {
        let join = node.as_join().filter(|join| join.lateral)?;
        let unnested = unnest(join).map_err(|error| failure = Some(error)).ok()?;
        Some(unnested.select(node.output()))
    });
    let plan = failure.map_or(Ok(unnested.unwrap_or(plan)), Err)?;
    // A domain inside a recursion differs from round to round.
    Ok(plan.transform_up(inline_dependent_subplans).or(Some(plan)))
}

/// The result has the join's columns, and may have more.
fn unnest(join: Join) -> Result<Plan> {
    let Join { kind, condition, left, right, .. } = join;
    let outer: ColumnSet =
        right.free_columns().iter().copied().filter(|&id| left.produces(id)).collect();
    if let Some(lifted) = lift(right, &outer) {
        let condition = Expr::all(lifted.conditions.into_iter().chain([condition.clone()]));
        return Ok(left.join(lifted.plan, kind.clone(), condition));
    }
    let always_matches = || condition.conjuncts().is_empty() && right.has_exactly_one_row();
    let is_inner = match kind {
        JoinKind::Left | JoinKind::Single => always_matches(),
        _ => *kind == JoinKind::Inner,
    };
    if is_inner && let Some(plan) = with_stack(|| hoist_operator(left, right))? {
        return Ok(plan.filter(condition.clone()));
    }
    let (left, right) = compute_outer_operands(left, right, &outer);
    let mut domain = Domain::new(&left, &right);
    let bound = domain.bind(&right)?;
    let condition = Expr::all([same_values(domain.columns(), &bound.outer), condition.clone()]);
    Ok(domain.left().join(bound.plan, kind.clone(), condition))
}

/// The inner lateral join of `left` and `right`, if the top operator of `right` can run after it.
/// One that treats each row by itself can; so can an aggregate without keys, as the groups of an outer
/// join, if a left row that finds no group is given the value that no rows have.
fn hoist_operator(left: &Plan, right: &Plan) -> Result<Option<Plan>> {
    let unnested = |right: &Plan, kind: &JoinKind| {
        unnest(Join { kind, condition: &Expr::boolean(true), lateral: true, left, right })
    };
    Ok(Some(match right.operator() {
        Operator::Project(list) => extend_by(&unnested(right.input(), &JoinKind::Inner)?, list),
        Operator::Filter(_) | Operator::Generate(_) => {
            right.with_inputs([unnested(right.input(), &JoinKind::Inner)?])
        }
        Operator::Values { columns, rows } if rows.len() == 1 => {
            let cells = columns.iter().cloned().zip(rows[0].iter().cloned());
            left.extend(cells.map(|(column, expr)| Named { column, expr }))
        }
        Operator::Aggregate { keys, calls } if keys.is_empty() => {
            aggregate_or_default(right.input(), Vec::new(), calls, |groups| {
                unnested(&groups, &JoinKind::Left)
            })?
        }
        _ => return Ok(None),
    }))
}

/// In `inner = f(outer)`, has the left input compute `f(outer)`, so that the equality is one with an
/// outer column and can stand in for the domain.
fn compute_outer_operands(left: &Plan, right: &Plan, outer: &ColumnSet) -> (Plan, Plan) {
    let mut computed: Vec<Named> = Vec::new();
    let mut as_column = |operand: &Expr| {
        let is_outer =
            operand.as_column().is_none() && reads(operand, outer) && left.covers(operand);
        if !is_outer || !is_harmless(operand) {
            return None;
        }
        if computed.iter().all(|named| named.expr != *operand) {
            computed.push(operand.clone().named("outer"));
        }
        computed.iter().find(|named| named.expr == *operand).map(|named| named.column.expr())
    };
    let rewritten = right.transform_up(|node| {
        node.map_expressions(|expr| {
            expr.replace(&mut |e| {
                (*e.kind() == ExprKind::Compare(Comparison::Equal))
                    .then(|| e.map_args(&mut as_column))?
            })
        })
    });
    (left.extend(computed), rewritten.unwrap_or_else(|| right.clone()))
}
