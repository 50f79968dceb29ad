//! The arithmetic operators on dates, timestamps and intervals.

use wholestage_runtime::error;
use wholestage_runtime::kernels::arithmetic::Operator;
use wholestage_runtime::kernels::calendar::{self, DAY};
use wholestage_runtime::kernels::interval::{self, Interval};
use wholestage_runtime::kernels::{datetime, decimal};
use wholestage_runtime::value::DayTimeUnit;

use super::Call;
use super::arithmetic::same_layout;
use super::coercion::{DAY_TIME, YEAR_MONTH, as_decimal, common_type, is_datetime, is_interval};
use crate::expr::Expr;
use crate::types::{DataType, Result};

const DAYS: DataType = DataType::DayTime(DayTimeUnit::Day, DayTimeUnit::Day);

pub(super) fn is_any_interval(data_type: &DataType) -> bool {
    is_interval(data_type) || *data_type == DataType::Interval
}

pub(super) fn is_temporal(data_type: &DataType) -> bool {
    is_datetime(data_type) || is_any_interval(data_type)
}

pub(super) fn binary(mut call: Call, operator: Operator) -> Result<Expr> {
    use DataType::*;
    let leads = |position| match operator {
        Operator::Multiply => is_any_interval(call.type_of(position)),
        _ => is_datetime(call.type_of(position)) || *call.type_of(position) == String,
    };
    if operator != Operator::Subtract && leads(1) && !leads(0) {
        call.args.swap(0, 1);
    }
    let (a, b) = (call.type_of(0), call.type_of(1));
    let is_point = |t: &DataType| is_datetime(t) || matches!(t, String | Null);
    match (a, b) {
        _ if operator == Operator::Multiply => scale(call, false),
        (Date, String) if !call.settings.ansi => Err(call.mismatch("the days must be an integer")),
        (Date, Byte | Short | Int) => shift_days(call.cast_arg(1, &Int)?, operator),
        _ if operator == Operator::Subtract && is_point(a) && is_point(b) => elapsed(call),
        (_, Null) if is_datetime(a) => shift(call.cast_arg(1, &DAY_TIME)?, operator),
        _ if is_datetime(a) && is_any_interval(b) => shift(call, operator),
        (String, DayTime(..) | Interval) => {
            let moved = shift(call.clone().cast_arg(0, &Timestamp)?, operator)?;
            call.convert(moved, &String)
        }
        _ => combine(call.unified()?, operator),
    }
}

/// The sum or difference of two intervals.
fn combine(call: Call, operator: Operator) -> Result<Expr> {
    let sign = sign(operator).into();
    match call.type_of(0) {
        DataType::Interval => call.kernel(move |a: &[u8], b: &[u8]| {
            Interval::from_bytes(a).plus(Interval::from_bytes(b), sign).map(Interval::to_bytes)
        }),
        operand if is_interval(operand) => same_layout(call, operator, true),
        _ => Err(call.mismatch("only an interval can be added to a date or time")),
    }
}

fn sign(operator: Operator) -> i32 {
    if operator == Operator::Subtract { -1 } else { 1 }
}

pub(super) fn shift_days(call: Call, operator: Operator) -> Result<Expr> {
    same_layout(call, operator, false)
}

/// A date or timestamp, moved by an interval.
fn shift(call: Call, operator: Operator) -> Result<Expr> {
    let (sign, zone, ansi) = (sign(operator), call.zone_of(0), call.settings.ansi);
    let signed =
        move |bytes: &[u8]| Interval::default().plus(Interval::from_bytes(bytes), sign.into());
    match (call.type_of(0), call.type_of(1)) {
        (DataType::Date, &DAYS) => shift_days(call.cast_arg(1, &DataType::Int)?, operator),
        (DataType::Date, DataType::DayTime(..)) => {
            shift(call.cast_arg(0, &DataType::Timestamp)?, operator)
        }
        (DataType::Date, DataType::YearMonth(..)) => call.kernel(move |days: i32, months: i32| {
            calendar::add_months(days, months.saturating_mul(sign))
        }),
        (DataType::Date, _) => call.kernel(move |days: i32, by: &[u8]| {
            let by = signed(by)?;
            if ansi && by.micros != 0 {
                return Err(error!(
                    INVALID_INTERVAL_WITH_MICROSECONDS_ADDITION,
                    "Only whole days can be added to a date."
                ));
            }
            Ok(calendar::split(datetime::add(calendar::join(days, 0)?, by, &zone)?).0)
        }),
        (_, DataType::DayTime(..)) if zone.is_fixed() => same_layout(call, operator, true),
        (_, DataType::DayTime(..)) => call.kernel(move |at: i64, micros: i64| {
            datetime::add_day_time(at, micros.saturating_mul(sign.into()), &zone)
        }),
        (_, DataType::YearMonth(..)) => call.kernel(move |at: i64, months: i32| {
            datetime::add(
                at,
                Interval { months: months.saturating_mul(sign), days: 0, micros: 0 },
                &zone,
            )
        }),
        _ => call.kernel(move |at: i64, by: &[u8]| datetime::add(at, signed(by)?, &zone)),
    }
}

/// The interval between two dates or times, as a wall clock shows it.
fn elapsed(call: Call) -> Result<Expr> {
    let points: Vec<DataType> = call.types().into_iter().filter(is_datetime).collect();
    let common = common_type(&points, call.settings).unwrap_or(DataType::Timestamp);
    let call = call.cast_all(&common)?;
    if *call.type_of(0) == DataType::Date {
        return call.returning(DAYS).kernel(|a: i64, b: i64| {
            interval::fit(Some(i128::from(a - b) * i128::from(DAY)), &DAYS)
        });
    }
    let call =
        if call.zone_of(0).is_fixed() { call } else { call.cast_all(&DataType::TimestampNtz)? };
    same_layout(call.returning(DAY_TIME), Operator::Subtract, true)
}

/// An interval times a number, or if `divides`, over it.
pub(super) fn scale(call: Call, divides: bool) -> Result<Expr> {
    let apply = move |value: f64, by: f64| if divides { value / by } else { value * by };
    let divisor =
        move |by: f64| if divides && by == 0.0 { Err(interval::divided_by_zero()) } else { Ok(by) };
    let by = call.type_of(1).clone();
    let result = match call.type_of(0) {
        _ if !(by.is_numeric() || matches!(by, DataType::String | DataType::Null)) => None,
        DataType::YearMonth(..) => Some(YEAR_MONTH),
        DataType::DayTime(..) => Some(DAY_TIME),
        other => (*other == DataType::Interval).then_some(DataType::Interval),
    };
    let result = result.ok_or_else(|| call.mismatch("only a number can scale an interval"))?;
    let call = call.returning(result.clone());
    if result == DataType::Interval {
        let call = call.cast_arg(1, &DataType::Double)?.or_null_unless_ansi();
        return call.kernel(move |value: &[u8], by: f64| {
            let by = divisor(by)?;
            Interval::from_bytes(value).scaled(|field| apply(field, by)).map(Interval::to_bytes)
        });
    }
    let Some(exact) = as_decimal(&by).filter(|_| !by.is_floating()) else {
        return call.cast_arg(1, &DataType::Double)?.kernel(move |value: i64, by: f64| {
            interval::round(apply(value as f64, divisor(by)?), &result)
        });
    };
    let unit = decimal::pow10(exact.scale);
    call.cast_arg(1, &DataType::Decimal(exact))?.kernel(move |value: i64, by: i128| {
        let (numerator, denominator) = if divides { (unit, by) } else { (by, unit) };
        interval::scale(value, numerator, denominator, &result)
    })
}

pub(super) fn negate(call: Call) -> Result<Expr> {
    call.kernel(|value: &[u8]| {
        Interval::default().plus(Interval::from_bytes(value), -1).map(Interval::to_bytes)
    })
}
