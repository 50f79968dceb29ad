//! Comparisons and logic.

use std::sync::Arc;

use itertools::Itertools;
use wholestage_runtime::error;

use super::{Builtin, Call, builtin, coercion, is_orderable, ordering_key};
use crate::expr::{Comparison, Expr, ExprKind};
use crate::types::{DataType, Field, Result};

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("=|==(a, b)", "Whether they are equal. NaN equals itself.", |c| compare(c, Comparison::Equal)),
    builtin("!=|<>(a, b)", "Whether they differ.", |c| compare(c, Comparison::NotEqual)),
    builtin("<(a, b)", "Whether `a` sorts before `b`. NaN is the greatest number.", |c| compare(c, Comparison::Less)),
    builtin("<=(a, b)", "`a < b OR a = b`.", |c| compare(c, Comparison::LessOrEqual)),
    builtin(">(a, b)", "`b < a`.", |c| compare(c, Comparison::Greater)),
    builtin(">=(a, b)", "`b <= a`.", |c| compare(c, Comparison::GreaterOrEqual)),
    builtin("<=>|equal_null(a, b)", "Whether they are equal or both NULL.", not_distinct),
    builtin("between(x, low, high)", "`x >= low AND x <= high`.", between),
    builtin("in(x, first, rest...)", "`x = first OR ...`.", among),
    builtin("and(terms...: boolean)", "FALSE if any term is, else NULL if any is, else TRUE.", |c| Ok(Expr::all(c.args))),
    builtin("or(terms...: boolean)", "TRUE if any term is, else NULL if any is, else FALSE.", |c| Ok(Expr::any(c.args))),
    builtin("not|!(x: boolean)", "The opposite, or NULL for NULL.", |c| Ok(!c.arg(0))),
    builtin("isnull(x)", "Whether it is NULL.", |c| Ok(c.arg(0).is_null())),
    builtin("isnotnull(x)", "Whether it is not NULL.", |c| Ok(c.arg(0).is_not_null())),
    builtin("isnan(x: double|float)", "Whether it is NaN; FALSE for NULL.", |c| c.call("<=>", [c.arg(0), Expr::double(f64::NAN)])),
];

fn compare(call: Call, comparison: Comparison) -> Result<Expr> {
    let call =
        comparable(pair(call, matches!(comparison, Comparison::Equal | Comparison::NotEqual))?)?;
    Ok(call.arg(0).compare(comparison, call.arg(1)))
}

fn not_distinct(call: Call) -> Result<Expr> {
    let call = comparable(pair(call, true)?)?;
    Ok(call.arg(0).not_distinct(call.arg(1)))
}

fn between(call: Call) -> Result<Expr> {
    let above = call.call(">=", [call.arg(0), call.arg(1)])?;
    Ok(Expr::all([above, call.call("<=", [call.arg(0), call.arg(2)])?]))
}

/// Without ANSI mode a string takes its partner's type, and a boolean may equal a number.
fn pair(call: Call, is_equality: bool) -> Result<Call> {
    let call = call.with_decimal_literals()?;
    let target = |own: &DataType, other: &DataType| match (own, other) {
        _ if call.settings.ansi || other.is_nested() => None,
        (DataType::String, DataType::Decimal(_)) => Some(DataType::Double),
        (DataType::String, _) => (*other != DataType::Null).then(|| other.clone()),
        (DataType::Boolean, _) => (is_equality && other.is_numeric()).then(|| other.clone()),
        _ => None,
    };
    let (a, b) = (call.type_of(0), call.type_of(1));
    if [a, b].contains(&&DataType::String) && (coercion::is_interval(a) || coercion::is_interval(b))
    {
        return Err(call.mismatch("a string does not compare with an interval"));
    }
    match target(a, b).or_else(|| target(b, a)) {
        Some(target) => call.cast_all(&target),
        None => Ok(call),
    }
}

/// Turns the arguments into values of one flat type, which compare as the arguments do.
fn comparable(mut call: Call) -> Result<Call> {
    if call.types().iter().any(DataType::is_nested) {
        for position in 0..call.args.len() {
            let unnamed = without_names(call.type_of(position));
            call = call.cast_arg(position, &unnamed)?;
        }
    }
    let call = call.unified()?;
    let keys: Vec<Expr> = call.args.iter().cloned().map(sort_key).try_collect()?;
    Ok(call.with_args(keys))
}

/// Fields are compared by position.
fn without_names(data_type: &DataType) -> DataType {
    let unnamed = |field: &Field| Field {
        name: "".into(),
        data_type: without_names(&field.data_type),
        nullable: true,
    };
    match data_type {
        DataType::Array(element) => DataType::Array(without_names(element).into()),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(unnamed).collect()),
        other => other.clone(),
    }
}

/// A value of a flat type that sorts as `expr` does.
pub(super) fn sort_key(expr: Expr) -> Result<Expr> {
    if !is_orderable(expr.data_type()) {
        let data_type = expr.data_type();
        return Err(error!(DATATYPE_MISMATCH.INVALID_ORDERING_TYPE, "{data_type} has no order."));
    }
    Ok(ordering_key(expr))
}

/// The constants of the list become one set; what else it holds is compared in turn.
fn among(call: Call) -> Result<Expr> {
    let call = comparable(call)?;
    let (mut set, mut others) = (Vec::new(), Vec::new());
    for position in 1..call.args.len() {
        match call.constant(position).filter(|value| !value.is_null()) {
            Some(value) => set.push(value),
            None => others.push(call.arg(0).compare(Comparison::Equal, call.arg(position))),
        }
    }
    let set: Arc<[_]> = set.into_iter().unique().collect();
    let in_set =
        (!set.is_empty()).then(|| Expr::new(ExprKind::In(set), [call.arg(0)], DataType::Boolean));
    Ok(Expr::any(in_set.into_iter().chain(others)))
}
