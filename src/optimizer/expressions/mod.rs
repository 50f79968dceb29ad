//! Rules that simplify expressions, wherever they stand.

mod comparisons;
mod constants;
mod logic;

pub use comparisons::{merge_equalities, simplify_comparisons};
pub use constants::{fold_constants, propagate_nulls, simplify_conditionals};
pub use logic::{simplify_logic, treat_null_as_false};

use crate::expr::Expr;
use crate::plan::Plan;
use crate::tree::{Rule, Tree, function_name, rewrite_each, with_stack};
use crate::types::Value;

/// A rule that tries `rewrite` at each node of each expression that has arguments or is a call.
pub fn at_each_expression<'a>(rewrite: impl Fn(&Expr) -> Option<Expr> + 'a) -> Rule<'a, Plan> {
    Rule::new(function_name(&rewrite), move |plan: &Plan| {
        Ok(plan.transform_up(|node| node.map_expressions(|expr| bottom_up(expr, &rewrite))))
    })
}

fn bottom_up(expr: &Expr, rewrite: &dyn Fn(&Expr) -> Option<Expr>) -> Option<Expr> {
    if expr.as_column().is_some() || expr.as_literal().is_some() {
        return None;
    }
    let args = with_stack(|| rewrite_each(expr.args(), |arg| bottom_up(arg, rewrite)));
    let rebuilt = args.map(|args| expr.with_args(args));
    rewrite(rebuilt.as_ref().unwrap_or(expr)).or(rebuilt)
}

pub fn is_null_literal(expr: &Expr) -> bool {
    expr.as_literal().is_some_and(Value::is_null)
}

/// The value of a TRUE or FALSE literal.
pub fn truth(expr: &Expr) -> Option<bool> {
    Some(expr.as_literal()?.as_int()? != 0)
}

/// Whether `expr` may run on rows that it was not written for, and any number of times.
pub fn is_harmless(expr: &Expr) -> bool {
    expr.is_deterministic() && !expr.may_fail()
}
