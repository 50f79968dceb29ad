//! Rewrites that only the data allows: it has no NULLs, or a join's one row is now known.

use super::Specialized;
use crate::eval;
use crate::expr::{Expr, ExprKind};
use crate::types::Value;

impl Specialized {
    pub fn simplify(&self, expr: &Expr) -> Expr {
        self.simplified(expr).unwrap_or_else(|| expr.clone())
    }

    fn simplified(&self, expr: &Expr) -> Option<Expr> {
        if let Some(column) = expr.as_column() {
            return self.definitions.get(&column.id).cloned();
        }
        let rebuilt = expr.map_args(|arg| self.simplified(arg));
        let current = rebuilt.as_ref().unwrap_or(expr);
        let never_null =
            |expr: &Expr| expr.as_column().is_some_and(|column| !self.shapes.of(column).nullable);
        match (current.kind(), current.args()) {
            (ExprKind::IsNull, [value]) if never_null(value) => Some(Expr::boolean(false)),
            (ExprKind::Coalesce, [first, ..]) if never_null(first) => Some(first.clone()),
            (ExprKind::Case, [when, then, _]) if when.as_literal() == Some(&Value::Int(1)) => {
                Some(then.clone())
            }
            (ExprKind::Case, [when, _, otherwise]) if when.as_literal().is_some() => {
                Some(otherwise.clone())
            }
            _ => rebuilt.map(|rebuilt| folded(&rebuilt).unwrap_or(rebuilt)),
        }
    }
}

/// A constant that raises an error is left to do so on the rows that reach it.
fn folded(expr: &Expr) -> Option<Expr> {
    let constant =
        expr.is_deterministic() && expr.args().iter().all(|arg| arg.as_literal().is_some());
    let value = (constant && expr.as_column().is_none()).then(|| eval::constant(expr).ok())??;
    Some(Expr::literal(value, expr.data_type().clone()))
}
