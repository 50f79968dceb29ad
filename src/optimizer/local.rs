//! Rules for inputs whose rows are known while planning.

use wholestage_runtime::batch::{Batch, Vector};

use super::expressions::truth;
use crate::eval;
use crate::expr::{Column, Expr, Named};
use crate::plan::{Join, JoinKind, Operator, Plan, SetOperation};
use crate::types::Value;

/// A projection, filter or limit of literal rows gives literal rows. If computing them raises an
/// error the plan stays as it is, since the query may never read the row.
pub fn evaluate_local_rows(plan: &Plan) -> Option<Plan> {
    let [input] = plan.inputs() else { return None };
    let Operator::Values { columns, rows } = input.operator() else { return None };
    let batch = || {
        let computable = plan.operator().is_deterministic() && plan.free_columns().is_empty();
        computable.then(|| literal_batch(columns, rows))?
    };
    let rows = match plan.operator() {
        Operator::Project(list) => {
            let batch = batch()?;
            let evaluate = |named: &Named| eval::evaluate(&named.expr, columns, &batch).ok();
            let vectors: Vec<Vector> = list.iter().map(evaluate).collect::<Option<_>>()?;
            let literal = |row, at: usize| {
                Expr::literal(vectors[at].value(row), list[at].column.data_type.clone())
            };
            (0..batch.len).map(|row| (0..list.len()).map(|at| literal(row, at)).collect()).collect()
        }
        Operator::Filter(condition) => {
            let kept = eval::select(condition, columns, &batch()?).ok()?;
            kept.iter().map(|&row| rows[row as usize].clone()).collect()
        }
        Operator::Limit { limit, offset } => {
            let limit = limit.unwrap_or(u64::MAX) as usize;
            rows.iter().skip(*offset as usize).take(limit).cloned().collect()
        }
        _ => return None,
    };
    Some(Plan::new(Operator::Values { columns: plan.output().to_vec(), rows }, []))
}

fn literal_batch(columns: &[Column], rows: &[Vec<Expr>]) -> Option<Batch> {
    let vector = |(at, column): (usize, &Column)| {
        let cells: Vec<Value> =
            rows.iter().map(|row| row[at].as_literal().cloned()).collect::<Option<_>>()?;
        Some(Vector::from_values(&column.data_type, &cells))
    };
    Some(Batch::new(columns.iter().enumerate().map(vector).collect::<Option<_>>()?, rows.len()))
}

/// Most operators make no rows of none. An aggregate without keys makes one.
pub fn propagate_empty_relations(plan: &Plan) -> Option<Plan> {
    if let Some(join) = plan.as_join() {
        return without_matches(plan, join);
    }
    let gives_nothing = match plan.operator() {
        Operator::Filter(condition) if truth(condition) == Some(false) => true,
        Operator::Limit { limit: Some(0), .. } => true,
        Operator::Aggregate { keys, .. } if keys.is_empty() => false,
        Operator::Set { operation: SetOperation::UnionAll, .. } => {
            return without_empty_branches(plan);
        }
        _ => plan.inputs().first().is_some_and(is_empty),
    };
    gives_nothing.then(|| Plan::empty(plan.output()))
}

fn is_empty(plan: &Plan) -> bool {
    matches!(plan.operator(), Operator::Values { rows, .. } if rows.is_empty())
}

fn without_empty_branches(union: &Plan) -> Option<Plan> {
    union.inputs().iter().find(|branch| is_empty(branch))?;
    let branches: Vec<Plan> = union.inputs().iter().filter(|b| !is_empty(b)).cloned().collect();
    Some(match branches.as_slice() {
        [] => Plan::empty(union.output()),
        [only] => only.rename(union.output()),
        _ => union.with_inputs(branches),
    })
}

/// If no pair can match, only the unmatched rows that the join keeps are left.
fn without_matches(plan: &Plan, join: Join) -> Option<Plan> {
    let Join { kind, left, right, .. } = join;
    if !is_empty(left) && !is_empty(right) && truth(join.condition) != Some(false) {
        return None;
    }
    let keeps_left = kind.keeps_unmatched_left() && !is_empty(left);
    let keeps_right = kind.keeps_unmatched_right() && !is_empty(right);
    match (kind, keeps_left, keeps_right) {
        (_, true, true) => None,
        (_, false, false) => Some(Plan::empty(plan.output())),
        (_, false, true) if join.lateral => None,
        (_, false, true) => Some(right.extend(nulls_for(left.output())).select(plan.output())),
        (JoinKind::Anti, ..) => Some(left.clone()),
        (JoinKind::Exists(mark) | JoinKind::Any(mark), ..) => {
            Some(left.extend([Named { column: mark.clone(), expr: Expr::boolean(false) }]))
        }
        _ => Some(left.extend(nulls_for(right.output()))),
    }
}

pub fn nulls_for(columns: &[Column]) -> impl Iterator<Item = Named> {
    columns.iter().map(|c| Named { column: c.clone(), expr: Expr::null(c.data_type.clone()) })
}
