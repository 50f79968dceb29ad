//! `+`, `-`, `*` and the divisions, on integers and floats.

use crate::abi::Kernel;
use crate::batch::Layout;
use crate::error;
use crate::error::{Error, Result, class};
use crate::value::DataType;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
}

/// The error for a result that `data_type` does not hold.
#[cold]
pub fn overflow(data_type: &DataType) -> Error {
    match data_type {
        DataType::YearMonth(..) | DataType::DayTime(..) => {
            error!(INTERVAL_ARITHMETIC_OVERFLOW.WITH_SUGGESTION, "The interval is too long.")
        }
        DataType::Date | DataType::Timestamp | DataType::TimestampNtz => {
            error!(DATETIME_OVERFLOW, "The result lies outside the range of {data_type}.")
        }
        _ => error!(ARITHMETIC_OVERFLOW, "The result does not fit {data_type}."),
    }
}

#[cold]
fn binary_overflow(data_type: &DataType) -> Error {
    match overflow(data_type) {
        error if matches!(data_type, DataType::Byte | DataType::Short) => {
            Error::new(class::BINARY_ARITHMETIC_OVERFLOW, error.message())
        }
        error => error,
    }
}

#[cold]
pub fn divide_by_zero() -> Error {
    error!(DIVIDE_BY_ZERO, "Division by zero. `try_divide` gives NULL instead.")
}

#[cold]
pub fn remainder_by_zero() -> Error {
    error!(REMAINDER_BY_ZERO, "Remainder by zero. `try_mod` gives NULL instead.")
}

/// Two operands and a result in the layout of `data_type`. Integers wrap unless `checked`.
pub fn binary(operator: Operator, data_type: &DataType, checked: bool) -> Kernel {
    macro_rules! integers {
        ($T:ty) => {
            match operator {
                Operator::Add => integers!($T, checked_add, wrapping_add),
                Operator::Subtract => integers!($T, checked_sub, wrapping_sub),
                Operator::Multiply => integers!($T, checked_mul, wrapping_mul),
            }
        };
        ($T:ty, $checked:ident, $wrapping:ident) => {
            match data_type.clone() {
                ty if checked => Kernel::new(move |a: $T, b: $T| {
                    a.$checked(b).ok_or_else(|| binary_overflow(&ty))
                }),
                _ => Kernel::new(<$T>::$wrapping),
            }
        };
    }
    macro_rules! floats {
        ($T:ty) => {
            match operator {
                Operator::Add => Kernel::new(|a: $T, b: $T| a + b),
                Operator::Subtract => Kernel::new(|a: $T, b: $T| a - b),
                Operator::Multiply => Kernel::new(|a: $T, b: $T| a * b),
            }
        };
    }
    match Layout::of(data_type) {
        Layout::I8 => integers!(i8),
        Layout::I16 => integers!(i16),
        Layout::I32 => integers!(i32),
        Layout::F32 => floats!(f32),
        Layout::F64 => floats!(f64),
        _ => integers!(i64),
    }
}

/// Negation, or if `absolute` that of negative numbers only.
pub fn negate(data_type: &DataType, absolute: bool, checked: bool) -> Kernel {
    let least = data_type.bounds().map_or(0, |(least, _)| least as i64);
    // The least integer has no opposite, and so wraps to itself.
    let wrapping = move |a: i64| if a == least || absolute && a > 0 { a } else { -a };
    let data_type = data_type.clone();
    match Layout::of(&data_type) {
        Layout::F32 => Kernel::new(move |a: f32| if absolute { a.abs() } else { -a }),
        Layout::F64 => Kernel::new(move |a: f64| if absolute { a.abs() } else { -a }),
        Layout::I128 => Kernel::new(move |a: i128| if absolute { a.abs() } else { -a }),
        _ if checked => Kernel::new(move |a: i64| match a == least {
            true => Err(overflow(&data_type)),
            false => Ok(wrapping(a)),
        }),
        _ => Kernel::new(wrapping),
    }
}

#[inline]
pub fn divide(a: f64, b: f64) -> Result<f64> {
    if b == 0.0 { Err(divide_by_zero()) } else { Ok(a / b) }
}

#[inline]
pub fn quotient(a: i64, b: i64, checked: bool) -> Result<i64> {
    match a.checked_div(b) {
        Some(quotient) => Ok(quotient),
        None if b == 0 => Err(divide_by_zero()),
        None if checked => Err(overflow(&DataType::Long)),
        None => Ok(a),
    }
}

/// `%`, which has the sign of the dividend, or if `positive`, `pmod`.
pub fn remainder(data_type: &DataType, positive: bool) -> Kernel {
    macro_rules! kernel {
        ($T:ty, $rem:expr, $add:expr) => {
            Kernel::new(move |a: $T, b: $T| {
                let zero = <$T>::default();
                if b == zero {
                    return Err(remainder_by_zero());
                }
                let rest = $rem(a, b);
                Ok(if positive && rest < zero { $rem($add(rest, b), b) } else { rest })
            })
        };
    }
    use std::ops::{Add, Rem};
    match Layout::of(data_type) {
        Layout::F32 => kernel!(f32, f32::rem, f32::add),
        Layout::F64 => kernel!(f64, f64::rem, f64::add),
        Layout::I64 => kernel!(i64, i64::wrapping_rem, i64::wrapping_add),
        _ => kernel!(i32, i32::wrapping_rem, i32::wrapping_add),
    }
}
