//! Arrays, maps and structs group by their bytes, so equal floats in them must be made alike.

use crate::expr::{AggregateCall, Expr, Named};
use crate::functions::normalize_floats;
use crate::plan::{Operator, Plan};
use crate::tree::rewrite_each;

/// In a nested key, -0.0 becomes 0.0 and every NaN the same NaN. Join keys are never nested, and the
/// engine compares flat floats rightly itself.
pub fn normalize_nested_keys(plan: &Plan) -> Option<Plan> {
    match plan.operator() {
        Operator::Window { partition, order, calls } => {
            let partition = rewrite_each(partition, normalized)?;
            Some(plan.with_operator(Operator::Window {
                partition,
                order: order.clone(),
                calls: calls.clone(),
            }))
        }
        Operator::Aggregate { keys, calls } => {
            let new_keys = rewrite_each(keys, |key| {
                Some(Named { expr: normalized(&key.expr)?, ..key.clone() })
            });
            let new_calls = rewrite_each(calls, |call| {
                let args = call.distinct.then(|| rewrite_each(&call.args, normalized))??;
                Some(AggregateCall { args, ..call.clone() })
            });
            if new_keys.is_none() && new_calls.is_none() {
                return None;
            }
            let keys = new_keys.unwrap_or_else(|| keys.clone());
            let calls = new_calls.unwrap_or_else(|| calls.clone());
            Some(plan.input().then_over_copy(&Operator::Aggregate { keys, calls }))
        }
        _ => None,
    }
}

fn normalized(key: &Expr) -> Option<Expr> {
    key.data_type().is_nested().then(|| normalize_floats(key.clone())).filter(|new| new != key)
}
