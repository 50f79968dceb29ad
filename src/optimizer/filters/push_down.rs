//! Moves each conjunct of a filter toward the scans.

use foldhash::HashSet;
use itertools::Itertools;

use super::through_join::push_into_join;
use crate::expr::{ColumnId, Expr, Named};
use crate::optimizer::operators::{stays_small, uniform_columns};
use crate::plan::{Operator, Plan, SetOperation, Substitution};
use crate::tree::with_stack;

/// Moves a filter, or a join's condition, down by one operator. Never below a limit, which would then
/// count other rows; never into a shared subplan, whose other readers want theirs.
pub fn push_down_filters(plan: &Plan) -> Option<Plan> {
    if let Some(join) = plan.as_join() {
        return push_into_join(join, &[]);
    }
    let (condition, input) = (plan.as_filter()?, plan.input());
    if condition.conjuncts().is_empty() {
        return push_down_filters(input).or(Some(input.clone()));
    }
    if let Some(join) = input.as_join() {
        return push_into_join(join, condition.conjuncts());
    }
    // Which rows a random value goes to would change.
    if !input.operator().is_deterministic() {
        return None;
    }
    let push = |movable: &dyn Fn(&Expr) -> Option<Expr>| push_below(condition, input, movable);
    let as_it_is_if = |movable: &dyn Fn(&Expr) -> bool| push(&|c| movable(c).then(|| c.clone()));
    match input.operator() {
        Operator::Filter(lower) => {
            let merged = input.input().filter(merge(lower, condition));
            with_stack(|| push_down_filters(&merged)).or(Some(merged))
        }
        Operator::Sort(_) | Operator::Hint(_) => as_it_is_if(&|_| true),
        Operator::Generate(_) => as_it_is_if(&|conjunct| input.input().covers(conjunct)),
        // A test of partition keys keeps or drops whole partitions.
        Operator::Window { partition, .. } => {
            let keys = partition.iter().filter_map(|key| Some(key.as_column()?.id)).collect();
            as_it_is_if(&|conjunct| reads_only(conjunct, &keys))
        }
        Operator::Project(list) => push(&by_definitions(list, condition)),
        // A test of keys keeps or drops whole groups. Not without keys: `SELECT count(*) FROM t HAVING
        // false` would gain a row.
        Operator::Aggregate { keys, .. } if !keys.is_empty() => {
            push(&by_definitions(keys, condition))
        }
        Operator::Expand { columns, projections } => {
            push(&by_definitions(&uniform_columns(columns, projections), condition))
        }
        Operator::Set { operation: SetOperation::UnionAll, columns } => {
            let (below, above) = split(condition, |c| input.covers(c).then(|| c.clone()))?;
            let filtered = |branch: &Plan| {
                branch.filter(Substitution::renaming(columns, branch.output()).apply(&below))
            };
            Some(input.with_inputs(input.inputs().iter().map(filtered)).filter(above))
        }
        _ => None,
    }
}

/// The lower filter's conjuncts stay first, since they may guard the others.
fn merge(lower: &Expr, upper: &Expr) -> Expr {
    let conjuncts = lower.conjuncts().iter().chain(upper.conjuncts()).cloned();
    if upper.is_deterministic() { Expr::all(conjuncts.unique()) } else { Expr::all(conjuncts) }
}

fn push_below(
    condition: &Expr,
    node: &Plan,
    movable: &dyn Fn(&Expr) -> Option<Expr>,
) -> Option<Plan> {
    let (below, above) = split(condition, movable)?;
    Some(node.with_inputs([node.input().filter(below)]).filter(above))
}

/// What moves down, as `moved` rewrites it, and what stays; `None` if nothing moves. A conjunct that
/// may fail does not overtake one that stays, which may be its guard.
fn split(condition: &Expr, moved: impl Fn(&Expr) -> Option<Expr>) -> Option<(Expr, Expr)> {
    let (mut below, mut above) = (Vec::new(), Vec::new());
    for conjunct in condition.conjuncts() {
        let may_move = conjunct.is_deterministic() && (above.is_empty() || !conjunct.may_fail());
        match may_move.then(|| moved(conjunct)).flatten() {
            Some(moved) => below.push(moved),
            None => above.push(conjunct.clone()),
        }
    }
    (!below.is_empty()).then(|| (Expr::all(below), Expr::all(above)))
}

/// Restates a conjunct of `condition` that reads only the columns of `list` over what they are computed
/// from. A large condition does not grow, or a chain of filtered projections would take quadratic time.
fn by_definitions(list: &[Named], condition: &Expr) -> impl Fn(&Expr) -> Option<Expr> {
    const LARGE: usize = 2000;
    let may_grow = condition.size() < LARGE;
    let definitions = Substitution::of(list);
    let columns = list.iter().map(|named| named.column.id).collect();
    move |conjunct| {
        reads_only(conjunct, &columns)
            .then(|| definitions.apply(conjunct))
            .filter(|moved| moved.size() == conjunct.size() || may_grow && stays_small(moved))
    }
}

fn reads_only(expr: &Expr, columns: &HashSet<ColumnId>) -> bool {
    expr.nodes().filter_map(Expr::as_column).all(|read| columns.contains(&read.id))
}
