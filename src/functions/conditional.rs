//! Functions that choose among their arguments.

use itertools::Itertools;
use wholestage_runtime::value::{ValueRef, float_ordinal};

use super::predicate::sort_key;
use super::{Builtin, Call, builtin};
use crate::expr::{Comparison, Expr, ExprKind};
use crate::types::{DataType, Result};

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("case|when(when, then, rest...)", "`CASE WHEN when THEN then ... [ELSE last] END`.", case),
    builtin("if(condition, then, otherwise)", "`then` if the condition is TRUE, else `otherwise`.", case),
    builtin("coalesce(first, rest...)", "The first argument that is not NULL.", coalesce),
    builtin("nvl|ifnull(x, otherwise)", "`x` unless it is NULL.", coalesce),
    builtin("nvl2(x, present, absent)", "`absent` if `x` is NULL, else `present`.", |c| c.call("if", [c.arg(0).is_not_null(), c.arg(1), c.arg(2)])),
    builtin("nullif(a, b)", "NULL if `a = b`, else `a`.", null_if),
    builtin("nullifzero(x)", "`nullif(x, 0)`.", |c| c.call("nullif", [c.arg(0), Expr::int(0)])),
    builtin("zeroifnull(x)", "`coalesce(x, 0)`.", |c| c.call("coalesce", [c.arg(0), Expr::int(0)])),
    builtin("nanvl(x: double|float, otherwise: double|float)", "`x` unless it is NaN.", nan_or),
    builtin("decode(x, search, result, rest...)", "The result after the first `search` that is `<=> x`, else the odd last argument.", decode),
    builtin("greatest(a, b, rest...)", "The greatest argument that is not NULL.", |c| extreme(c, Comparison::Greater)),
    builtin("least(a, b, rest...)", "The least argument that is not NULL.", |c| extreme(c, Comparison::Less)),
];

fn case(mut call: Call) -> Result<Expr> {
    if call.args.len().is_multiple_of(2) {
        call.args.push(Expr::null(DataType::Null));
    }
    let results = call.args.chunks(2).filter_map(<[_]>::last).cloned();
    let results = call.clone().with_args(results).unified()?;
    let condition = |when: &Expr| match when.data_type() {
        DataType::Boolean | DataType::Null => call.convert(when.clone(), &DataType::Boolean),
        _ => Err(call.mismatch("a condition must be a boolean")),
    };
    let conditions: Vec<Expr> =
        call.args.iter().tuples().map(|(when, _)| condition(when)).try_collect()?;
    let data_type = results.result_type().clone();
    Ok(Expr::new(ExprKind::Case, conditions.into_iter().interleave(results.args), data_type))
}

fn coalesce(call: Call) -> Result<Expr> {
    let call = call.unified()?;
    let data_type = call.result_type().clone();
    Ok(Expr::new(ExprKind::Coalesce, call.args, data_type))
}

fn null_if(call: Call) -> Result<Expr> {
    let equal = call.call("=", call.args.clone())?;
    Ok(equal.if_else(Expr::null(call.result_type().clone()), call.arg(0)))
}

fn nan_or(call: Call) -> Result<Expr> {
    call.call("if", [call.call("isnan", [call.arg(0)])?, call.arg(1), call.arg(0)])
}

fn decode(call: Call) -> Result<Expr> {
    let mut arms = call.args[1..].to_vec();
    for (search, _) in arms.iter_mut().tuples() {
        *search = call.call("<=>", [call.arg(0), search.clone()])?;
    }
    call.call("case", arms)
}

/// Up to this many arguments, `greatest` and `least` are a CASE, which compiles inline.
const FEW: usize = 4;

fn extreme(call: Call, beats: Comparison) -> Result<Expr> {
    let call = call.unified()?;
    sort_key(call.arg(0))?;
    let repeatable =
        call.args.len() <= FEW && call.args.iter().all(|arg| arg.nodes().count() <= FEW);
    if call.type_of(0).is_nested() || repeatable && call.args.iter().all(Expr::is_deterministic) {
        return extreme_case(&call.args, beats);
    }
    let kernel = call.dynamic(move |args, _| {
        let order = |a: ValueRef, b: ValueRef| {
            let key = |value: ValueRef| (value.int(), float_ordinal(value.float()));
            key(a).cmp(&key(b)).then_with(|| a.bytes().cmp(b.bytes()))
        };
        let present = args.iter().copied().filter(|arg| !arg.is_null());
        Ok(present.reduce(|a, b| if beats.holds(order(b, a)) { b } else { a }).unwrap_or_default())
    });
    call.finish(kernel.accepting_nulls().infallible())
}

fn extreme_case(args: &[Expr], beats: Comparison) -> Result<Expr> {
    if let [only] = args {
        return Ok(only.clone());
    }
    let (left, right) = args.split_at(args.len() / 2);
    let (a, b) = (extreme_case(left, beats)?, extreme_case(right, beats)?);
    let b_wins =
        Expr::any([a.is_null(), sort_key(b.clone())?.compare(beats, sort_key(a.clone())?)]);
    Ok(b_wins.if_else(b, a))
}
