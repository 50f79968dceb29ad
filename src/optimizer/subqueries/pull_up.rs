//! Lifts the conditions that read an outer row out of a subquery.

use crate::expr::{ColumnSet, Expr, Named};
use crate::plan::{Join, JoinKind, Operator, Plan};
use crate::tree::with_stack;

/// A subquery that gives the rows of `plan` that meet `conditions`. Only they read the outer row.
pub struct Lifted {
    /// It has the subquery's columns, and may have more.
    pub plan: Plan,
    pub conditions: Vec<Expr>,
}

pub fn is_correlated(plan: &Plan, outer: &ColumnSet) -> bool {
    !plan.free_columns().is_disjoint(outer)
}

pub fn reads(expr: &Expr, outer: &ColumnSet) -> bool {
    expr.nodes().filter_map(Expr::as_column).any(|column| outer.contains(&column.id))
}

/// `None` if an outer column is used anywhere but in a filter that commutes with all above it.
pub fn lift(plan: &Plan, outer: &ColumnSet) -> Option<Lifted> {
    if !is_correlated(plan, outer) {
        return Some(Lifted { plan: plan.clone(), conditions: Vec::new() });
    }
    let lift_input = |input| with_stack(|| lift(input, outer));
    let split = |condition: &Expr, lifted: &mut Vec<Expr>| {
        let (correlated, own): (Vec<_>, Vec<_>) =
            condition.conjuncts().iter().cloned().partition(|c| reads(c, outer));
        lifted.extend(correlated);
        Expr::all(own)
    };
    let reads_outer = plan.operator().any_expression(|expr| reads(expr, outer));
    match (plan.operator(), plan.as_join()) {
        (Operator::Filter(condition), _) => {
            let Lifted { plan, mut conditions } = lift_input(plan.input())?;
            Some(Lifted { plan: plan.filter(split(condition, &mut conditions)), conditions })
        }
        (_, Some(join)) if *join.kind == JoinKind::Inner => {
            let (left, right) = (lift_input(join.left)?, lift_input(join.right)?);
            let mut conditions = [left.conditions, right.conditions].concat();
            let condition = &split(join.condition, &mut conditions);
            Some(Lifted {
                plan: Join { left: &left.plan, right: &right.plan, condition, ..join }.build(),
                conditions,
            })
        }
        _ if reads_outer => None,
        // Not past a `Single` join, which may fail on a row that the conditions drop.
        (_, Some(join)) => {
            let commutes = !join.kind.keeps_unmatched_right() && *join.kind != JoinKind::Single;
            let left = (commutes && !is_correlated(join.right, outer))
                .then(|| lift_input(join.left))??;
            Some(Lifted { plan: Join { left: &left.plan, ..join }.build(), ..left })
        }
        (Operator::Project(list), _) => {
            let input = lift_input(plan.input())?;
            Some(Lifted { plan: extend_by(&input.plan, list), ..input })
        }
        (Operator::Sort(_) | Operator::Hint(_) | Operator::Generate(_), _) => {
            let input = lift_input(plan.input())?;
            Some(Lifted { plan: plan.with_inputs([input.plan]), ..input })
        }
        _ => None,
    }
}

/// Computes a projection's columns, and drops none of the input's.
pub fn extend_by(input: &Plan, list: &[Named]) -> Plan {
    input.extend(list.iter().filter(|named| !input.produces(named.column.id)).cloned())
}
