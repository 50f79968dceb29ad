//! Nested values as keys, which operators compare byte by byte.

use wholestage_runtime::abi::Kernel;
use wholestage_runtime::kernels::nested::{ElementType, contains, order};
use wholestage_runtime::value::nested;

use super::{applied, function, made, make_struct};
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
    let keys = [SortKey { expr, direction: Direction::ASCENDING }];
    applied(function("ordering_key", key_kernel(&keys)), keys.map(|key| key.expr), DataType::Binary)
}

/// A struct of a BINARY that ascends as rows do when they are sorted by `keys`, and `value`.
pub fn keyed(value: Expr, keys: &[SortKey]) -> Expr {
    let directions: Vec<Direction> = keys.iter().map(|key| key.direction).collect();
    let variant = format!("{directions:?}").into();
    let function = Function { variant, ..function("sort_key", key_kernel(keys).accepting_nulls()) };
    let key = applied(function, keys.iter().map(|key| key.expr.clone()), DataType::Binary);
    make_struct(vec![("key".into(), key), ("value".into(), value)])
}

fn key_kernel(keys: &[SortKey]) -> Kernel {
    let parts: Vec<_> =
        keys.iter().map(|key| (key.expr.data_type().clone(), key.direction)).collect();
    let inputs = keys.iter().map(|key| key.expr.data_type());
    let kernel = Kernel::dynamic(inputs, &DataType::Binary, move |args, arena| {
        let mut key = Vec::with_capacity(64);
        for (&arg, (data_type, direction)) in args.iter().zip(&parts) {
            order::write_key(&mut key, nested::item(arg, arena), data_type, *direction);
        }
        made(key, arena)
    });
    kernel.infallible().never_null()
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
