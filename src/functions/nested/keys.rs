//! Nested values as keys, which operators compare byte by byte.

use itertools::Itertools;
use wholestage_runtime::abi::Kernel;
use wholestage_runtime::kernels::nested::{ElementType, contains, order};
use wholestage_runtime::value::ValueRef;
use wholestage_runtime::value::nested::{self, ListWriter};

use super::{applied, function, struct_of};
use crate::expr::{Direction, Expr, Function, SortKey};
use crate::types::DataType;

pub fn is_orderable(data_type: &DataType) -> bool {
    !contains(data_type, |part| matches!(part, DataType::Map(..) | DataType::Interval))
}

/// A value of a flat type that compares as `expr` does, whose type must have an order.
pub fn ordering_key(expr: Expr) -> Expr {
    if !expr.data_type().is_nested() {
        return expr;
    }
    let data_type = expr.data_type().clone();
    let kernel = Kernel::new(move |value: &[u8]| {
        let mut key = Vec::with_capacity(2 * value.len());
        order::write_key(&mut key, Some(value), &data_type, Direction::ASCENDING);
        key
    });
    applied(function("ordering_key", kernel), [expr], DataType::Binary)
}

/// A struct of a BINARY that ascends as rows do when they are sorted by `keys`, and `value`.
pub fn keyed(value: Expr, keys: &[SortKey]) -> Expr {
    let parts = keys.iter().map(|key| (key.expr.data_type().clone(), key.direction)).collect_vec();
    let variant = format!("{parts:?}").into();
    let result = struct_of([("key", &DataType::Binary), ("value", value.data_type())]);
    let args = [value].into_iter().chain(keys.iter().map(|key| key.expr.clone())).collect_vec();
    let kernel = Kernel::dynamic(args.iter().map(Expr::data_type), &result, move |args, arena| {
        Ok(ValueRef::Bytes(ListWriter::build_in(arena, |pair| {
            pair.push_written(|key| {
                for (&arg, (data_type, direction)) in args[1..].iter().zip(&parts) {
                    order::write_key(key, nested::item(arg, arena), data_type, *direction);
                }
            });
            pair.push_ref(args[0]);
        })))
    });
    let kernel = kernel.accepting_nulls().infallible().never_null();
    applied(Function { variant, ..function("keyed", kernel) }, args, result)
}

/// The same value, in the one form that all equal to it share. Only nested types have others: those
/// that hold floats, and maps, whose entries may come in any order.
pub fn normalize_floats(expr: Expr) -> Expr {
    const NAME: &str = "normalize";
    let (data_type, element) = (expr.data_type().clone(), ElementType::new(expr.data_type()));
    let is_normal = element.is_canonical() || expr.as_function().is_some_and(|f| &*f.name == NAME);
    if is_normal || !data_type.is_nested() {
        return expr;
    }
    let kernel = Kernel::new(move |value: &[u8]| element.normal(value).into_owned());
    applied(function(NAME, kernel), [expr], data_type)
}
