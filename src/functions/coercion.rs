//! Which types convert to which without being asked.

use itertools::Itertools;
use wholestage_runtime::value::{DayTimeUnit, YearMonthUnit};

use crate::types::{DataType, Decimal, Field, Settings};

pub(super) const YEAR_MONTH: DataType =
    DataType::YearMonth(YearMonthUnit::Year, YearMonthUnit::Month);
pub(super) const DAY_TIME: DataType = DataType::DayTime(DayTimeUnit::Day, DayTimeUnit::Second);

/// The type that holds values of all `types`, as for the branches of a CASE or of a UNION.
pub fn common_type(types: &[DataType], settings: &Settings) -> Option<DataType> {
    // Without ANSI mode a string unifies types that would not meet otherwise, so it goes first.
    let strings_first = types.iter().sorted_by_key(|t| settings.ansi || **t != DataType::String);
    strings_first.into_iter().try_fold(DataType::Null, |a, b| wider(&a, b, settings.ansi))
}

fn wider(a: &DataType, b: &DataType, ansi: bool) -> Option<DataType> {
    use DataType::*;
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (String, other) | (other, String) => with_string(other, ansi)?,
        _ if a.is_numeric() && b.is_numeric() => wider_number(a, b, ansi)?,
        (Timestamp, other) | (other, Timestamp) if is_datetime(other) => Timestamp,
        _ if is_datetime(a) && is_datetime(b) => TimestampNtz,
        (YearMonth(a1, a2), YearMonth(b1, b2)) => YearMonth(*a1.min(b1), *a2.max(b2)),
        (DayTime(a1, a2), DayTime(b1, b2)) => DayTime(*a1.min(b1), *a2.max(b2)),
        (Array(a), Array(b)) => Array(wider(a, b, ansi)?.into()),
        (Map(a_key, a), Map(b_key, b)) => {
            Map(wider(a_key, b_key, ansi)?.into(), wider(a, b, ansi)?.into())
        }
        (Struct(a), Struct(b)) if a.len() == b.len() => Struct(
            a.iter().zip(b.iter()).map(|(a, b)| wider_field(a, b, ansi)).collect::<Option<_>>()?,
        ),
        _ => return None,
    })
}

fn wider_field(a: &Field, b: &Field, ansi: bool) -> Option<Field> {
    let data_type = wider(&a.data_type, &b.data_type, ansi)?;
    let field = Field { name: a.name.clone(), data_type, nullable: a.nullable || b.nullable };
    a.name.eq_ignore_ascii_case(&b.name).then_some(field)
}

fn with_string(other: &DataType, ansi: bool) -> Option<DataType> {
    match other {
        _ if other.is_nested() || *other == DataType::Interval => None,
        DataType::Boolean | DataType::Binary if !ansi => None,
        _ if !ansi => Some(DataType::String),
        _ if is_interval(other) => None,
        _ if other.is_integral() => Some(DataType::Long),
        _ if other.is_numeric() => Some(DataType::Double),
        _ => Some(other.clone()),
    }
}

fn wider_number(a: &DataType, b: &DataType, ansi: bool) -> Option<DataType> {
    use DataType::*;
    let rank = |t: &&DataType| [Byte, Short, Int, Long, Float, Double].iter().position(|r| r == *t);
    Some(match (a, b) {
        (Decimal(_), Float | Double) | (Float | Double, Decimal(_)) => Double,
        (Decimal(_), _) | (_, Decimal(_)) => Decimal(wider_decimal(as_decimal(a)?, as_decimal(b)?)),
        (Float, _) | (_, Float) if ansi => Double,
        _ => std::cmp::max_by_key(a, b, rank).clone(),
    })
}

/// Past 38 digits, the fraction gives way.
pub(super) fn wider_decimal(a: Decimal, b: Decimal) -> Decimal {
    let whole = (a.precision - a.scale).max(b.precision - b.scale);
    let scale = a.scale.max(b.scale).min(38 - whole);
    Decimal { precision: whole + scale, scale }
}

/// The decimal type that stands for a numeric one.
pub(super) fn as_decimal(data_type: &DataType) -> Option<Decimal> {
    let (precision, scale) = match data_type {
        DataType::Decimal(decimal) => return Some(*decimal),
        DataType::Byte => (3, 0),
        DataType::Short => (5, 0),
        DataType::Int => (10, 0),
        DataType::Long => (20, 0),
        DataType::Float => (14, 7),
        DataType::Double => (30, 15),
        _ => return None,
    };
    Some(Decimal { precision, scale })
}

/// Whether an argument of type `from` is cast to a parameter of type `to`.
pub(super) fn converts(from: &DataType, to: &DataType, settings: &Settings) -> bool {
    match (from, to) {
        (DataType::String, DataType::Boolean) => settings.ansi,
        (DataType::String, _) => !to.is_nested() && *to != DataType::Interval,
        (DataType::Array(from), DataType::Array(to)) => converts(from, to, settings),
        _ => assigns(from, to),
    }
}

/// Whether a value of type `from` may be stored in a column of type `to`.
pub(super) fn assigns(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    match (from, to) {
        (Null, _) | (YearMonth(..), YearMonth(..)) | (DayTime(..), DayTime(..)) => true,
        (_, String) => !from.is_nested(),
        (Array(from), Array(to)) => assigns(from, to),
        (Map(from_key, from), Map(to_key, to)) => assigns(from_key, to_key) && assigns(from, to),
        (Struct(from), Struct(to)) => {
            from.len() == to.len()
                && from.iter().zip(to.iter()).all(|(a, b)| assigns(&a.data_type, &b.data_type))
        }
        _ => {
            from == to
                || from.is_numeric() && to.is_numeric()
                || is_datetime(from) && is_datetime(to)
        }
    }
}

pub(super) fn is_datetime(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Date | DataType::Timestamp | DataType::TimestampNtz)
}

/// Whether it is of one of the two interval families that have an order.
pub(super) fn is_interval(data_type: &DataType) -> bool {
    matches!(data_type, DataType::YearMonth(..) | DataType::DayTime(..))
}
