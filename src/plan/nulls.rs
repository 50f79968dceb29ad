//! Which columns cannot be NULL.

use super::{JoinKind, Operator, Plan, SetOperation};
use crate::expr::{
    AggregateCall, Column, ColumnId, ColumnSet, Expr, ExprKind, Fold, WindowFunction,
};
use crate::tree::with_stack;

/// Columns that make `expr` NULL by being NULL.
pub fn null_sources(expr: &Expr) -> ColumnSet {
    with_stack(|| match expr.kind() {
        ExprKind::Column(column) => [column.id].into(),
        ExprKind::Call(function) if !function.kernel.is_strict() => ColumnSet::new(),
        ExprKind::Call(_) | ExprKind::Compare(_) | ExprKind::Not | ExprKind::In(_) => {
            expr.args().iter().flat_map(null_sources).collect()
        }
        ExprKind::And | ExprKind::Or | ExprKind::Coalesce => {
            common(expr.args().iter().map(null_sources))
        }
        ExprKind::Case => {
            let results = expr.args().chunks(2).filter_map(<[Expr]>::last);
            let values = results.filter(|result| !result.as_literal().is_some_and(|v| v.is_null()));
            common(values.map(null_sources))
        }
        _ => ColumnSet::new(),
    })
}

/// Columns that are not NULL wherever `condition` is TRUE.
pub fn null_rejected(condition: &Expr) -> ColumnSet {
    with_stack(|| match (condition.kind(), condition.args()) {
        (ExprKind::And, conjuncts) => conjuncts.iter().flat_map(null_rejected).collect(),
        (ExprKind::Or, disjuncts) => common(disjuncts.iter().map(null_rejected)),
        _ => null_sources(condition.as_not_null().unwrap_or(condition)),
    })
}

fn common(sets: impl Iterator<Item = ColumnSet>) -> ColumnSet {
    sets.reduce(|a, b| &a & &b).unwrap_or_default()
}

impl Plan {
    /// Whether a column of its output may be NULL. So may any column that it does not know.
    pub fn is_nullable(&self, id: ColumnId) -> bool {
        !self.never_null().contains(&id)
    }

    /// Whether an expression over its output may be NULL.
    pub fn may_be_null(&self, expr: &Expr) -> bool {
        expr.nullable(&|id| self.is_nullable(id))
    }

    fn never_null(&self) -> &ColumnSet {
        self.derived(|derived| &derived.never_null, never_null)
    }

    fn is_nullable_at(&self, position: usize) -> bool {
        self.is_nullable(self.output()[position].id)
    }
}

fn never_null(plan: &Plan) -> ColumnSet {
    let inputs = plan.inputs();
    let all_but = |nullable: &dyn Fn(usize) -> bool| -> ColumnSet {
        let columns = plan.output().iter().enumerate();
        columns.filter(|(at, _)| !nullable(*at)).map(|(_, column)| column.id).collect()
    };
    match plan.operator() {
        Operator::Scan(scan) => {
            let (fields, statistics) = (scan.table.fields(), scan.table.statistics());
            let checked =
                |field: usize| statistics.columns.get(field).is_some_and(|c| c.never_null);
            all_but(&|at| fields[scan.fields[at]].nullable && !checked(scan.fields[at]))
        }
        Operator::Range(_) => all_but(&|_| false),
        Operator::Values { rows, .. } => {
            all_but(&|at| rows.iter().any(|row| row[at].nullable(&|_| true)))
        }
        Operator::Filter(condition) => inputs[0].never_null() | &null_rejected(condition),
        Operator::Project(list) => all_but(&|at| inputs[0].may_be_null(&list[at].expr)),
        Operator::Join { kind, condition, .. } => of_join(kind, condition, &inputs[0], &inputs[1]),
        Operator::Aggregate { keys, calls } => all_but(&|at| match keys.get(at) {
            Some(key) => inputs[0].may_be_null(&key.expr),
            None => call_may_be_null(&calls[at - keys.len()], &inputs[0], keys.is_empty()),
        }),
        Operator::Expand { projections, .. } => {
            all_but(&|at| projections.iter().any(|row| inputs[0].may_be_null(&row[at])))
        }
        Operator::Window { calls, .. } => {
            let total = calls.iter().filter(|call| match &call.function {
                WindowFunction::Shift { .. } | WindowFunction::Nth { .. } => false,
                WindowFunction::Aggregate(call) => !call_may_be_null(call, &inputs[0], true),
                _ => true,
            });
            total.map(|call| call.column.id).chain(inputs[0].never_null().clone()).collect()
        }
        Operator::Set { operation: SetOperation::UnionAll, .. } | Operator::Recursive { .. } => {
            all_but(&|at| inputs.iter().any(|input| input.is_nullable_at(at)))
        }
        Operator::Set { .. } | Operator::Shared { .. } => {
            all_but(&|at| inputs[0].is_nullable_at(at))
        }
        Operator::PreviousRound { .. } => ColumnSet::new(),
        Operator::Generate(_) | Operator::Sort(_) | Operator::Limit { .. } | Operator::Hint(_) => {
            inputs[0].never_null().clone()
        }
    }
}

fn of_join(kind: &JoinKind, condition: &Expr, left: &Plan, right: &Plan) -> ColumnSet {
    let mut columns = ColumnSet::new();
    if !kind.keeps_unmatched_right() {
        columns.extend(left.never_null());
    }
    match kind {
        JoinKind::Inner => {
            columns.extend(null_rejected(condition).iter().chain(right.never_null()))
        }
        JoinKind::Semi => columns.extend(null_rejected(condition)),
        JoinKind::Right => columns.extend(right.never_null()),
        JoinKind::Exists(mark) => columns.extend([mark.id]),
        JoinKind::Any(mark)
            if !condition.nullable(&|id| left.is_nullable(id) && right.is_nullable(id)) =>
        {
            columns.extend([mark.id])
        }
        _ => {}
    }
    columns
}

/// A slot is NULL if it took in no row, unless it counts.
fn call_may_be_null(call: &AggregateCall, input: &Plan, may_be_empty: bool) -> bool {
    let buffer: Vec<Column> = call.function.slots.iter().map(|slot| slot.column.clone()).collect();
    let mut slots = call.slots(&buffer);
    slots.retain(|slot| {
        slot.fold != Fold::Count
            && (may_be_empty || slot.inputs.iter().any(|e| input.may_be_null(e)))
    });
    call.function.evaluate.nullable(&|id| slots.iter().any(|slot| slot.column.id == id))
}
