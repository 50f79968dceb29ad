//! Rules that let one operator do the work of two, or do less.

use crate::expr::{ColumnId, Comparison, Expr, ExprKind, Named, WindowCall, WindowFunction};
use crate::physical::AggregateMode::{Complete, Final, Partial};
use crate::physical::{AggregateExec, AggregateExpression, AggregateKind, Exec, PhysicalPlan};

/// An aggregate's results may be any expressions, so a projection of them needs no operator. Only
/// if they are plain columns so far, which cost nothing to read twice.
pub(super) fn merge_project_into_aggregate(plan: &PhysicalPlan) -> Option<PhysicalPlan> {
    let Exec::Project(list) = plan.exec() else { return None };
    let aggregate = aggregate_of(&plan.inputs()[0])?;
    let results = &aggregate.result_expressions;
    results.iter().all(|result| result.expr.as_column().is_some()).then(|| {
        let result = |id| Some(results.iter().find(|result| result.column.id == id)?.expr.clone());
        let inline = |item: &Named| Named {
            column: item.column.clone(),
            expr: item.expr.substitute(result),
        };
        let result_expressions = list.iter().map(inline).collect();
        plan.inputs()[0]
            .with_exec(Exec::Aggregate(AggregateExec { result_expressions, ..aggregate.clone() }))
    })
}

/// With no exchange between them, a partial step gains its final step nothing.
pub(super) fn combine_aggregation(plan: &PhysicalPlan) -> Option<PhysicalPlan> {
    let last = aggregate_of(plan)?;
    let first = aggregate_of(&plan.inputs()[0])?;
    let all_in =
        |step: &AggregateExec, mode| step.aggregate_expressions.iter().all(|c| c.mode == mode);
    let is_own_partial = first.required_child_distribution_expressions.is_none()
        && all_in(first, Partial)
        && all_in(last, Final)
        && first.grouping_expressions == last.grouping_expressions;
    is_own_partial.then(|| {
        let complete =
            |call: &AggregateExpression| AggregateExpression { mode: Complete, ..call.clone() };
        let combined = AggregateExec {
            aggregate_expressions: first.aggregate_expressions.iter().map(complete).collect(),
            initial_input_buffer_offset: 0,
            ..last.clone()
        };
        plan.with_exec(Exec::Aggregate(combined)).with_inputs(plan.inputs()[0].inputs().to_vec())
    })
}

/// Input that is in order already needs no table: each group's rows come together.
pub(super) fn aggregate_sorted_input(plan: &PhysicalPlan) -> Option<PhysicalPlan> {
    let aggregate = aggregate_of(plan).filter(|aggregate| aggregate.kind != AggregateKind::Sort)?;
    let ordering = aggregate.key_ordering();
    let is_sorted =
        !ordering.is_empty() && plan.inputs()[0].output_ordering().starts_with(&ordering);
    is_sorted.then(|| plan.with_exec(Exec::Aggregate(aggregate.to_sort_aggregate())))
}

fn aggregate_of(plan: &PhysicalPlan) -> Option<&AggregateExec> {
    if let Exec::Aggregate(aggregate) = plan.exec() { Some(aggregate) } else { None }
}

/// Under a filter that keeps the first ranks, a window may drop the later rows early. Only if all
/// its calls are ranks: `sum(v) OVER (PARTITION BY k)` would miss those rows.
pub(super) fn limit_window_ranks(plan: &PhysicalPlan) -> Option<PhysicalPlan> {
    let Exec::Filter(condition) = plan.exec() else { return None };
    let window = &plan.inputs()[0];
    let Exec::Window { partition, order, calls, rank_limit: None } = window.exec() else {
        return None;
    };
    calls.iter().all(is_rank).then_some(())?;
    let bounds = condition.conjuncts().iter().filter_map(upper_bound);
    let of_ranks = bounds.filter(|(id, _)| calls.iter().any(|call| call.column.id == *id));
    let rank_limit = Some(of_ranks.map(|(_, most)| most).min()?);
    let (partition, order, calls) = (partition.clone(), order.clone(), calls.clone());
    Some(plan.with_inputs(vec![window.with_exec(Exec::Window {
        partition,
        order,
        calls,
        rank_limit,
    })]))
}

fn is_rank(call: &WindowCall) -> bool {
    use WindowFunction::{DenseRank, Rank, RowNumber};
    matches!(call.function, RowNumber | Rank | DenseRank)
}

/// A column, and the greatest value that `test` lets it have.
fn upper_bound(test: &Expr) -> Option<(ColumnId, u64)> {
    let (&ExprKind::Compare(comparison), [a, b]) = (test.kind(), test.args()) else { return None };
    let (comparison, column, literal) = match a.as_column() {
        Some(column) => (comparison, column, b),
        None => (comparison.flipped(), b.as_column()?, a),
    };
    let most = match (comparison, literal.as_literal()?.as_int()?) {
        (Comparison::Equal | Comparison::LessOrEqual, value) => value,
        (Comparison::Less, value) => value - 1,
        _ => return None,
    };
    Some((column.id, u64::try_from(most).ok()?))
}
