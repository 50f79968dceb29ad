//! Replaces a join by one of a simpler kind.

use crate::expr::ColumnSet;
use crate::plan::{Join, JoinKind, Operator, Plan, null_rejected, null_sources};
use crate::tree::{Tree, with_stack};

/// Rows that an outer join pads with NULLs need not be made, if a condition above drops them all.
pub fn narrow_outer_joins(plan: &Plan) -> Option<Plan> {
    let (condition, drops_unmatched) = match plan.operator() {
        Operator::Filter(condition) => (condition, [true; 2]),
        Operator::Join { kind: JoinKind::Any(_), .. } => return None,
        Operator::Join { kind, condition, .. } => {
            (condition, [!kind.keeps_unmatched_left(), !kind.keeps_unmatched_right()])
        }
        _ => return None,
    };
    let mut drops_unmatched = drops_unmatched.into_iter();
    plan.map_children(|input| {
        let applies = drops_unmatched.next()? && pads_rows(input);
        applies.then(|| without_padding(input, &null_rejected(condition)))?
    })
}

/// The inputs whose rows reach the output as they are, or not at all.
fn passing_inputs(plan: &Plan) -> &[Plan] {
    match plan.operator() {
        Operator::Join { kind, .. } if kind.outputs_right() && *kind != JoinKind::Single => {
            plan.inputs()
        }
        Operator::Join { .. }
        | Operator::Filter(_)
        | Operator::Project(_)
        | Operator::Sort(_)
        | Operator::Hint(_) => &plan.inputs()[..1],
        _ => &[],
    }
}

fn pads_rows(plan: &Plan) -> bool {
    plan.as_join()
        .is_some_and(|join| matches!(join.kind, JoinKind::Left | JoinKind::Right | JoinKind::Full))
        || with_stack(|| passing_inputs(plan).iter().any(pads_rows))
}

/// `plan`, given that its rows with a NULL in any of `rejected` will be dropped.
fn without_padding(plan: &Plan, rejected: &ColumnSet) -> Option<Plan> {
    let rejects = |side: &Plan| side.output().iter().any(|column| rejected.contains(&column.id));
    if let Some(join) = plan.as_join() {
        let kind = match (join.kind, rejects(join.left), rejects(join.right)) {
            (JoinKind::Left, _, true)
            | (JoinKind::Right, true, _)
            | (JoinKind::Full, true, true) => Some(JoinKind::Inner),
            (JoinKind::Full, true, false) => Some(JoinKind::Left),
            (JoinKind::Full, false, true) => Some(JoinKind::Right),
            _ => None,
        };
        if let Some(kind) = &kind {
            let narrower = Join { kind, ..join }.build();
            return without_padding(&narrower, rejected).or(Some(narrower));
        }
    }
    let below = match plan.as_project() {
        Some(list) => &list
            .iter()
            .filter(|n| rejected.contains(&n.column.id))
            .flat_map(|n| null_sources(&n.expr))
            .collect(),
        None => rejected,
    };
    let mut passing = passing_inputs(plan).iter();
    plan.map_children(|_| without_padding(passing.next()?, below))
}

/// A `Single` join that cannot find two matches is a left join. One with no condition has the same value
/// for all rows: it is an inner join with a relation of one row, which can go wherever it is first needed.
pub fn simplify_single_join(plan: &Plan) -> Option<Plan> {
    let join = plan.as_join().filter(|join| *join.kind == JoinKind::Single && !join.lateral)?;
    if !join.condition.conjuncts().is_empty() {
        return join.matches_at_most_once().then(|| Join { kind: &JoinKind::Left, ..join }.build());
    }
    if join.right.has_exactly_one_row() {
        return Some(join.left.cross_join(join.right.clone()));
    }
    let value = || Join { left: &Plan::one_row(), ..join }.build();
    (!is_one_empty_row(join.left)).then(|| join.left.cross_join(value()))
}

fn is_one_empty_row(plan: &Plan) -> bool {
    matches!(plan.operator(), Operator::Values { columns, rows } if columns.is_empty() && rows.len() == 1)
}

/// Pairing each row with one row of no columns changes nothing.
pub fn remove_join_with_one_row(plan: &Plan) -> Option<Plan> {
    let Join { left, right, condition, .. } =
        plan.as_join().filter(|join| *join.kind == JoinKind::Inner)?;
    let (_, other) =
        [(left, right), (right, left)].into_iter().find(|(side, _)| is_one_empty_row(side))?;
    Some(other.filter(condition.clone()))
}

/// A semi join that finds at most one match for a row is an inner join, which has more places to go.
pub fn semi_join_to_inner(plan: &Plan) -> Option<Plan> {
    let join = plan
        .as_join()
        .filter(|join| *join.kind == JoinKind::Semi && join.matches_at_most_once())?;
    Some(Join { kind: &JoinKind::Inner, ..join }.build().select(plan.output()))
}
