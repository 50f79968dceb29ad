//! What is known before any row is read.

use super::{bottom_up, is_null_literal, truth};
use crate::eval;
use crate::expr::{Expr, ExprKind};
use crate::plan::Plan;

/// A deterministic function of literals has one value. If computing it raises an error it stays as
/// it is, since no row may ever reach it: `IF(x > 0, 1 / 0, 1)`.
pub fn fold_constants(expr: &Expr) -> Option<Expr> {
    if !expr.is_deterministic() || expr.args().iter().any(|arg| arg.as_literal().is_none()) {
        return None;
    }
    Some(Expr::literal(eval::constant(expr).ok()?, expr.data_type().clone()))
}

/// A CASE never takes a branch whose test is FALSE or NULL, nor any after one whose test is TRUE.
pub fn simplify_conditionals(expr: &Expr) -> Option<Expr> {
    let (ExprKind::Case, [branches @ .., otherwise]) = (expr.kind(), expr.args()) else {
        return None;
    };
    let decided = 2 * branches.chunks(2).position(|branch| branch[0].as_literal().is_some())?;
    let rest = match truth(&branches[decided]) {
        Some(true) => vec![branches[decided + 1].clone()],
        _ => [&branches[decided + 2..], std::slice::from_ref(otherwise)].concat(),
    };
    let simpler = only_or_rebuilt(expr, [&branches[..decided], &rest].concat());
    simplify_conditionals(&simpler).or(Some(simpler))
}

/// A strict function of NULL is NULL, and a test for NULL is decided where none can occur.
pub fn propagate_nulls(plan: &Plan) -> Option<Plan> {
    let nullable =
        |expr: &Expr| expr.nullable(&|id| plan.inputs().iter().all(|i| i.is_nullable(id)));
    plan.map_expressions(|expr| bottom_up(expr, &|node| propagate_null(node, &nullable)))
}

fn propagate_null(expr: &Expr, nullable: &dyn Fn(&Expr) -> bool) -> Option<Expr> {
    let of_null =
        || expr.args().iter().any(is_null_literal).then(|| Expr::null(expr.data_type().clone()));
    match (expr.kind(), expr.args()) {
        (ExprKind::Compare(_) | ExprKind::In(_), _) => of_null(),
        (ExprKind::Call(function), _) if function.kernel.is_strict() => of_null(),
        (ExprKind::IsNull, [arg]) if !nullable(arg) => Some(Expr::boolean(false)),
        (ExprKind::NotDistinct, [arg, null] | [null, arg]) if is_null_literal(null) => {
            Some(arg.is_null())
        }
        (ExprKind::Coalesce, args) => {
            let reached =
                args.iter().position(|arg| !nullable(arg)).map_or(args.len(), |at| at + 1);
            let kept: Vec<Expr> =
                args[..reached].iter().filter(|a| !is_null_literal(a)).cloned().collect();
            (!kept.is_empty() && kept.len() < args.len()).then(|| only_or_rebuilt(expr, kept))
        }
        _ => None,
    }
}

fn only_or_rebuilt(expr: &Expr, args: Vec<Expr>) -> Expr {
    match args.as_slice() {
        [only] => only.clone(),
        _ => expr.with_args(args),
    }
}
