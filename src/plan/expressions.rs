//! The expressions that an operator holds.

use super::{Generator, Operator, Plan};
use crate::expr::{
    AggregateCall, Expr, Frame, FrameBound, Named, SortKey, WindowCall, WindowFunction,
};

/// Calls `$visit` on each expression. Patterns lend whatever `$operator` lends, so this one listing
/// serves both shared and exclusive references.
macro_rules! visit_expressions {
    ($operator:expr, $visit:ident) => {
        match $operator {
            Operator::Filter(expr)
            | Operator::Join { condition: expr, .. }
            | Operator::Generate(Generator { rows: expr, .. }) => $visit(expr),
            Operator::Values { rows, .. } | Operator::Expand { projections: rows, .. } => {
                rows.into_iter().flatten().for_each($visit)
            }
            Operator::Project(list) => list.into_iter().for_each(|Named { expr, .. }| $visit(expr)),
            Operator::Sort(keys) => keys.into_iter().for_each(|SortKey { expr, .. }| $visit(expr)),
            Operator::Aggregate { keys, calls } => {
                keys.into_iter().for_each(|Named { expr, .. }| $visit(expr));
                for AggregateCall { args, filter, .. } in calls {
                    args.into_iter().chain(filter).for_each(&mut *$visit);
                }
            }
            Operator::Window { partition, order, calls } => {
                partition.into_iter().for_each(&mut *$visit);
                order.into_iter().for_each(|SortKey { expr, .. }| $visit(expr));
                for WindowCall { function, frame: Frame { start, end }, .. } in calls {
                    match function {
                        WindowFunction::Shift { value, default, .. } => {
                            [value, default].into_iter().for_each(&mut *$visit)
                        }
                        WindowFunction::Nth { value, .. } => $visit(value),
                        WindowFunction::Aggregate(AggregateCall { args, filter, .. }) => {
                            args.into_iter().chain(filter).for_each(&mut *$visit)
                        }
                        _ => {}
                    }
                    for bound in [start, end] {
                        if let FrameBound::Reaching(expr) = bound {
                            $visit(expr);
                        }
                    }
                }
            }
            Operator::Scan(_)
            | Operator::Range(_)
            | Operator::Limit { .. }
            | Operator::Set { .. }
            | Operator::Shared { .. }
            | Operator::Recursive { .. }
            | Operator::PreviousRound { .. }
            | Operator::Hint(_) => {}
        }
    };
}

impl Operator {
    pub fn for_each_expression<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        visit_expressions!(self, visit)
    }

    pub fn for_each_expression_mut(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        visit_expressions!(self, visit)
    }

    pub fn any_expression(&self, test: impl Fn(&Expr) -> bool) -> bool {
        let mut found = false;
        self.for_each_expression(&mut |expr| found = found || test(expr));
        found
    }

    pub fn is_deterministic(&self) -> bool {
        !self.any_expression(|expr| !expr.is_deterministic())
    }

    /// Applies `rewrite` to each expression. `None` means unchanged, here and there.
    pub fn map_expressions(
        &self,
        mut rewrite: impl FnMut(&Expr) -> Option<Expr>,
    ) -> Option<Operator> {
        let (mut changes, mut positions) = (Vec::new(), 0..);
        self.for_each_expression(&mut |expr| changes.extend(positions.next().zip(rewrite(expr))));
        if changes.is_empty() {
            return None;
        }
        let (mut changes, mut positions) = (changes.into_iter().peekable(), 0..);
        let mut operator = self.clone();
        operator.for_each_expression_mut(&mut |expr| {
            let position = positions.next();
            if let Some((_, new)) = changes.next_if(|(at, _)| Some(*at) == position) {
                *expr = new;
            }
        });
        Some(operator)
    }
}

impl Plan {
    /// Rewrites the expressions of this node alone.
    pub fn map_expressions(&self, rewrite: impl FnMut(&Expr) -> Option<Expr>) -> Option<Plan> {
        Some(self.with_operator(self.operator().map_expressions(rewrite)?))
    }
}
