//! Set operations, of which only UNION ALL runs as itself.

use super::subqueries::{number_rows, same_values};
use crate::expr::Column;
use crate::plan::{JoinKind, Operator, Plan, SetOperation};

fn operation(plan: &Plan) -> Option<SetOperation> {
    if let Operator::Set { operation, .. } = plan.operator() { Some(*operation) } else { None }
}

/// UNION ALL is associative.
pub fn combine_unions(plan: &Plan) -> Option<Plan> {
    let is_union = |plan: &Plan| operation(plan) == Some(SetOperation::UnionAll);
    if !is_union(plan) || !plan.inputs().iter().any(is_union) {
        return None;
    }
    let branches =
        |input: &Plan| if is_union(input) { input.inputs().to_vec() } else { vec![input.clone()] };
    Some(plan.with_inputs(plan.inputs().iter().flat_map(branches)))
}

/// The left rows that are among the right's.
pub fn replace_intersect(plan: &Plan) -> Option<Plan> {
    match operation(plan)? {
        SetOperation::Intersect => Some(match_rows(plan, JoinKind::Semi)),
        SetOperation::IntersectAll => Some(match_copies(plan, JoinKind::Semi)),
        _ => None,
    }
}

/// The left rows that are not among the right's.
pub fn replace_except(plan: &Plan) -> Option<Plan> {
    match operation(plan)? {
        SetOperation::Except => Some(match_rows(plan, JoinKind::Anti)),
        SetOperation::ExceptAll => Some(match_copies(plan, JoinKind::Anti)),
        _ => None,
    }
}

fn match_rows(plan: &Plan, kind: JoinKind) -> Plan {
    join_on_all(plan.input(), &plan.inputs()[1], kind).distinct().rename(plan.output())
}

/// With the copies of each row numbered, the `n`th on the left has a match just if the right has `n`.
fn match_copies(plan: &Plan, kind: JoinKind) -> Plan {
    let numbered = |side: &Plan| {
        number_rows(side, side.output().iter().map(Column::expr).collect(), Vec::new()).0
    };
    join_on_all(&numbered(plan.input()), &numbered(&plan.inputs()[1]), kind).rename(plan.output())
}

fn join_on_all(left: &Plan, right: &Plan, kind: JoinKind) -> Plan {
    left.join(right.clone(), kind, same_values(left.output(), right.output()))
}
