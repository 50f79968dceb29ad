//! Spark's data types.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum DataType {
    /// The type of a bare `NULL`.
    Null,
    Boolean,
    Byte,
    Short,
    Int,
    Long,
    Float,
    Double,
    Decimal(Decimal),
    /// Always valid UTF-8.
    String,
    Binary,
    /// Days since 1970-01-01.
    Date,
    /// Microseconds since 1970-01-01 UTC.
    Timestamp,
    /// Microseconds since 1970-01-01 on a wall clock.
    TimestampNtz,
    /// Months; the units are the first and last that print.
    YearMonth(YearMonthUnit, YearMonthUnit),
    /// Microseconds; the units are the first and last that print.
    DayTime(DayTimeUnit, DayTimeUnit),
    /// Months, days and microseconds apart, in 16 bytes. It has no order.
    Interval,
    Array(Arc<DataType>),
    Map(Arc<DataType>, Arc<DataType>),
    Struct(Arc<[Field]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Decimal {
    pub precision: u8,
    pub scale: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum YearMonthUnit {
    Year,
    Month,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DayTimeUnit {
    Day,
    Hour,
    Minute,
    Second,
}

/// A named member of a struct or of a table.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub name: Arc<str>,
    pub data_type: DataType,
    pub nullable: bool,
}

impl DataType {
    pub const fn decimal(precision: u8, scale: u8) -> DataType {
        DataType::Decimal(Decimal { precision, scale })
    }

    pub fn is_integral(&self) -> bool {
        matches!(self, Self::Byte | Self::Short | Self::Int | Self::Long)
    }

    pub fn is_floating(&self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    pub fn is_numeric(&self) -> bool {
        self.is_integral() || self.is_floating() || matches!(self, Self::Decimal(_))
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Map(..) | Self::Struct(_))
    }

    /// Whether it is held as an integer of at most 64 bits.
    pub fn is_narrow_integer(&self) -> bool {
        self.bounds().is_some_and(|(_, max)| max <= i64::MAX.into())
    }

    /// Whether a word of 64 bits can stand for each value, in the same order.
    pub fn fits_word(&self) -> bool {
        self.is_floating() || self.is_narrow_integer()
    }

    /// The least and greatest value, for the types that are held as integers.
    pub fn bounds(&self) -> Option<(i128, i128)> {
        let signed = |bits: u32| Some((-1 << (bits - 1), (1 << (bits - 1)) - 1));
        match self {
            Self::Null => Some((0, 0)),
            Self::Boolean => Some((0, 1)),
            Self::Byte => signed(8),
            Self::Short => signed(16),
            Self::Int | Self::Date | Self::YearMonth(..) => signed(32),
            Self::Long | Self::Timestamp | Self::TimestampNtz | Self::DayTime(..) => signed(64),
            Self::Decimal(decimal) => {
                let greatest = 10_i128.pow(decimal.precision.into()) - 1;
                Some((-greatest, greatest))
            }
            _ => None,
        }
    }
}

/// Spark's `catalogString`.
impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn interval<U: fmt::Debug + PartialEq>(first: &U, last: &U) -> String {
            let to = if first == last { String::new() } else { format!(" to {last:?}") };
            format!("interval {first:?}{to}").to_lowercase()
        }
        match self {
            Self::Null => f.write_str("void"),
            Self::Boolean => f.write_str("boolean"),
            Self::Byte => f.write_str("tinyint"),
            Self::Short => f.write_str("smallint"),
            Self::Int => f.write_str("int"),
            Self::Long => f.write_str("bigint"),
            Self::Float => f.write_str("float"),
            Self::Double => f.write_str("double"),
            Self::Decimal(Decimal { precision, scale }) => {
                write!(f, "decimal({precision},{scale})")
            }
            Self::String => f.write_str("string"),
            Self::Binary => f.write_str("binary"),
            Self::Date => f.write_str("date"),
            Self::Timestamp => f.write_str("timestamp"),
            Self::TimestampNtz => f.write_str("timestamp_ntz"),
            Self::YearMonth(first, last) => f.write_str(&interval(first, last)),
            Self::DayTime(first, last) => f.write_str(&interval(first, last)),
            Self::Interval => f.write_str("interval"),
            Self::Array(element) => write!(f, "array<{element}>"),
            Self::Map(key, value) => write!(f, "map<{key},{value}>"),
            Self::Struct(fields) => {
                let field = |field: &Field| format!("{}:{}", field.name, field.data_type);
                write!(f, "struct<{}>", fields.iter().map(field).join(","))
            }
        }
    }
}
