//! Where the conjuncts on and above a join belong.

use crate::expr::{Expr, ExprKind, Named};
use crate::optimizer::local::nulls_for;
use crate::plan::{Join, JoinKind, Plan, Substitution, null_rejected};

/// A test above the join may go to a side whose columns are never padded with NULLs. A test in the
/// condition may go to a side whose unmatched rows leave no trace. As in Spark, a conjunct that moves
/// may then fail on a row that the join would have dropped.
pub(super) fn push_into_join(join: Join, above: &[Expr]) -> Option<Plan> {
    if let Some(filtering) = as_filtering_join(join, above) {
        return Some(filtering);
    }
    let Join { kind, left, right, .. } = join;
    let (mut to_left, mut to_right, mut on, mut staying) = (vec![], vec![], vec![], vec![]);
    for conjunct in join.condition.conjuncts() {
        match kind {
            _ if !conjunct.is_deterministic() => &mut on,
            JoinKind::Any(_) => &mut on,
            _ if !kind.keeps_unmatched_left() && left.covers(conjunct) => &mut to_left,
            _ if !kind.keeps_unmatched_right() && right.covers(conjunct) => &mut to_right,
            _ => &mut on,
        }
        .push(conjunct);
    }
    for conjunct in above {
        match kind {
            _ if !conjunct.is_deterministic() || !join.condition.is_deterministic() => &mut staying,
            _ if !kind.keeps_unmatched_right() && left.covers(conjunct) => &mut to_left,
            JoinKind::Inner | JoinKind::Right if right.covers(conjunct) => &mut to_right,
            JoinKind::Inner => &mut on,
            _ => &mut staying,
        }
        .push(conjunct);
    }
    if to_left.is_empty() && to_right.is_empty() && staying.len() == above.len() {
        return None;
    }
    let all = |conjuncts: Vec<&Expr>| Expr::all(conjuncts.into_iter().cloned());
    let (left, right) = (&left.filter(all(to_left)), &right.filter(all(to_right)));
    Some(Join { left, right, condition: &all(on), ..join }.build().filter(all(staying)))
}

/// A join whose rows are then kept just if they have a match, or just if they have none, is a semi or
/// an anti join. What it added to each row is then a constant.
fn as_filtering_join(join: Join, above: &[Expr]) -> Option<Plan> {
    let (at, kind) =
        above.iter().enumerate().find_map(|(at, c)| Some((at, tested_match(join, c)?)))?;
    let filtering = match join.kind {
        JoinKind::Exists(mark) | JoinKind::Any(mark) => {
            let constant =
                Named { column: mark.clone(), expr: Expr::boolean(kind == JoinKind::Semi) };
            Join { kind: &kind, ..join }.build().extend([constant])
        }
        // The right side's columns are now defined above the join, so the side itself needs new ones.
        _ => {
            let right = &join.right.copy();
            let renaming = Substitution::renaming(join.right.output(), right.output());
            let anti =
                Join { kind: &kind, right, condition: &renaming.apply(join.condition), ..join };
            anti.build().extend(nulls_for(join.right.output()))
        }
    };
    Some(filtering.filter(Expr::all([&above[..at], &above[at + 1..]].concat())))
}

fn tested_match(join: Join, conjunct: &Expr) -> Option<JoinKind> {
    match (join.kind, conjunct.kind(), conjunct.args()) {
        (JoinKind::Exists(mark) | JoinKind::Any(mark), ExprKind::Column(tested), _)
            if tested == mark =>
        {
            Some(JoinKind::Semi)
        }
        // Not for `Any`: a row whose mark is NULL has no match either, yet NOT IN drops it.
        (JoinKind::Exists(mark), ExprKind::Not, [tested]) if tested.as_column() == Some(mark) => {
            Some(JoinKind::Anti)
        }
        (JoinKind::Left, ExprKind::IsNull, [tested]) => {
            let id = tested.as_column()?.id;
            (join.right.produces(id) && null_rejected(join.condition).contains(&id))
                .then_some(JoinKind::Anti)
        }
        _ => None,
    }
}
