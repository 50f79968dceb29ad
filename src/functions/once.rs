//! Keeps a rewrite from computing a random argument twice, as in `rand() BETWEEN 0.1 AND 0.2`.

use wholestage_runtime::abi::Kernel;

use super::{Call, Scalar};
use crate::eval;
use crate::expr::{Column, Expr};
use crate::types::Result;

/// If `bind` repeats a random argument, its result runs inside a kernel that is given each once.
pub(super) fn bind(bind: Scalar, call: Call) -> Result<Expr> {
    let plain = bind(call.clone())?;
    if draws(&plain) <= call.args.iter().map(draws).sum() {
        return Ok(plain);
    }
    let columns = Vec::from_iter(call.types().into_iter().map(|of| Column::new("argument", of)));
    let stand_in = |(arg, column): (&Expr, &Column)| {
        if arg.is_foldable() { arg.clone() } else { column.expr() }
    };
    let body = bind(call.clone().with_args(call.args.iter().zip(&columns).map(stand_in)))?;
    let kernel = Kernel::batched(call.types(), plain.data_type(), move |batch| {
        eval::evaluate(&body, &columns, &batch)
    });
    call.returning(plain.data_type().clone()).finish(kernel)
}

fn draws(expr: &Expr) -> usize {
    expr.nodes().filter_map(Expr::as_function).filter(|function| !function.deterministic).count()
}
