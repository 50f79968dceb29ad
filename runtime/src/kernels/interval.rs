//! Intervals: their text, and their scaling.

use super::arithmetic::overflow;
use super::calendar::{DAY, HOUR, MILLISECOND, MINUTE, SECOND};
use super::decimal::{self, Rounding};
use super::parse::{self, Cursor};
use super::print;
use crate::error;
use crate::error::{Error, Result};
use crate::value::{DataType, DayTimeUnit, YearMonthUnit};

/// One field of a year-month or day-time interval.
#[derive(Clone, Copy)]
pub struct Unit {
    name: &'static str,
    /// In months or microseconds.
    pub size: i64,
    /// What precedes it in the text, and how many of it make the field before.
    separator: u8,
    limit: i64,
}

const UNITS: [Unit; 6] = [
    Unit { name: "YEAR", size: 12, separator: 0, limit: 0 },
    Unit { name: "MONTH", size: 1, separator: b'-', limit: 12 },
    Unit { name: "DAY", size: DAY, separator: 0, limit: 0 },
    Unit { name: "HOUR", size: HOUR, separator: b' ', limit: 24 },
    Unit { name: "MINUTE", size: MINUTE, separator: b':', limit: 60 },
    Unit { name: "SECOND", size: SECOND, separator: b':', limit: 60 },
];

/// The fields of an interval type, of which there is at least one.
fn units(data_type: &DataType) -> &'static [Unit] {
    match *data_type {
        DataType::YearMonth(first, last) => &UNITS[first as usize..=last as usize],
        DataType::DayTime(first, last) => &UNITS[2 + first as usize..=2 + last as usize],
        _ => unreachable!("not an interval type"),
    }
}

pub fn last_unit(data_type: &DataType) -> Unit {
    let units = units(data_type);
    units[units.len() - 1]
}

/// Such as `DAY TO HOUR`.
fn qualifier(data_type: &DataType) -> String {
    match units(data_type) {
        [first, .., last] => format!("{} TO {}", first.name, last.name),
        units => units[0].name.to_owned(),
    }
}

pub fn write(value: i64, data_type: &DataType, out: &mut String) {
    out.push_str(if value < 0 { "INTERVAL '-" } else { "INTERVAL '" });
    let mut rest = value.unsigned_abs();
    for (position, unit) in units(data_type).iter().enumerate() {
        if position > 0 {
            out.push(unit.separator.into());
        }
        let width = if (SECOND..DAY).contains(&unit.size) { 2 } else { 1 };
        print::padded(rest / unit.size as u64, width, out);
        rest %= unit.size as u64;
        if unit.size == SECOND {
            print::fraction(rest as i64, out);
        }
    }
    out.push_str("' ");
    out.push_str(&qualifier(data_type));
}

/// Reads the fields of `data_type`, as in `-1 02:03`, bare or inside a whole literal.
pub fn read(text: &str, data_type: &DataType) -> Result<i64> {
    let malformed = || {
        let expected = qualifier(data_type);
        error!(
            INVALID_INTERVAL_FORMAT.UNMATCHED_FORMAT_STRING,
            "'{text}' is not an INTERVAL {expected}."
        )
    };
    let (negated, fields) = unwrap_literal(parse::trim(text), data_type).ok_or_else(malformed)?;
    let (negative, fields) = parse::sign(fields);
    let magnitude = read_fields(fields, units(data_type)).ok_or_else(malformed)?;
    fit(Some(if negative == negated { magnitude } else { -magnitude }), data_type).map_err(|_| {
        error!(INVALID_INTERVAL_FORMAT.INTERVAL_PARSING, "The interval '{text}' is too long.")
    })
}

/// Takes off `INTERVAL [-]'` and `' qualifier`, if they are there.
fn unwrap_literal<'a>(text: &'a str, data_type: &DataType) -> Option<(bool, &'a str)> {
    let mut cursor = Cursor(text);
    if !cursor.eat_word("interval") {
        return Some((false, text));
    }
    let (negated, quoted) = parse::sign(cursor.0.trim_start());
    let (fields, units) = quoted.strip_prefix('\'')?.split_once('\'')?;
    let units = itertools::join(units.split_whitespace(), " ");
    units.eq_ignore_ascii_case(&qualifier(data_type)).then_some((negated, fields))
}

fn read_fields(text: &str, units: &[Unit]) -> Option<i128> {
    let mut cursor = Cursor(text);
    let mut total = i128::from(cursor.number(1..=18)?) * i128::from(units[0].size);
    for unit in &units[1..] {
        let value = cursor.eat(unit.separator).then(|| cursor.number(1..=2))??;
        total += i128::from((value < unit.limit).then_some(value)? * unit.size);
    }
    if units[units.len() - 1].size == SECOND && cursor.eat(b'.') {
        let digits = Some(cursor.digits()).filter(|digits| (1..=9).contains(&digits.len()))?;
        total += i128::from(parse::fraction_micros(digits));
    }
    cursor.is_done().then_some(total)
}

/// The months or microseconds, if there are any and `data_type` holds them.
#[inline]
pub fn fit(value: Option<i128>, data_type: &DataType) -> Result<i64> {
    let held = |value: &i128| data_type.bounds().is_some_and(|(a, b)| (a..=b).contains(value));
    value.filter(held).map(|value| value as i64).ok_or_else(|| overflow(data_type))
}

#[cold]
pub fn divided_by_zero() -> Error {
    error!(INTERVAL_DIVIDED_BY_ZERO, "An interval was divided by zero.")
}

/// `value * numerator / denominator`, rounded half up.
pub fn scale(value: i64, numerator: i128, denominator: i128, data_type: &DataType) -> Result<i64> {
    if denominator == 0 {
        return Err(divided_by_zero());
    }
    let product = numerator.checked_mul(value.into()).filter(|&product| product != i128::MIN);
    let rounded = product.map(|p| decimal::divide_rounded(p, denominator, Rounding::HalfUp));
    fit(rounded, data_type)
}

/// Months or microseconds that were scaled as a float, rounded half up.
pub fn round(scaled: f64, data_type: &DataType) -> Result<i64> {
    fit(scaled.is_finite().then(|| scaled.round() as i128), data_type)
}

/// A value of [`DataType::Interval`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}

/// Which fields the text of an [`Interval`] named.
#[derive(Default)]
pub struct Named {
    pub year_month: Vec<YearMonthUnit>,
    pub day_time: Vec<DayTimeUnit>,
}

impl Interval {
    pub fn from_bytes(bytes: &[u8]) -> Interval {
        let bits = u128::from_le_bytes(bytes.try_into().unwrap_or_default());
        Interval { months: bits as i32, days: (bits >> 32) as i32, micros: (bits >> 64) as i64 }
    }

    pub fn to_bytes(self) -> Vec<u8> {
        [&self.months.to_le_bytes()[..], &self.days.to_le_bytes(), &self.micros.to_le_bytes()]
            .concat()
    }

    pub fn checked(months: i128, days: i128, micros: i128) -> Result<Interval> {
        match (months.try_into(), days.try_into(), micros.try_into()) {
            (Ok(months), Ok(days), Ok(micros)) => Ok(Interval { months, days, micros }),
            _ => Err(overflow(&DataType::Interval)),
        }
    }

    /// `self + other * factor`.
    pub fn plus(self, other: Interval, factor: i128) -> Result<Interval> {
        let field = |own: i64, other: i64| i128::from(own) + i128::from(other) * factor;
        Interval::checked(
            field(self.months.into(), other.months.into()),
            field(self.days.into(), other.days.into()),
            field(self.micros, other.micros),
        )
    }

    /// Scales each field. A fraction of a month is dropped; that of a day becomes time.
    pub fn scaled(self, scale: impl Fn(f64) -> f64) -> Result<Interval> {
        let days = scale(self.days.into());
        let micros = scale(self.micros as f64) + days.fract() * DAY as f64;
        Interval::checked(scale(self.months.into()) as i128, days as i128, micros.round() as i128)
    }

    /// Reads amounts and their units, as in `1 year -2 days`.
    pub fn read(text: &str) -> Result<(Interval, Named)> {
        let malformed = |subclass| {
            let class = crate::error::class::INVALID_INTERVAL_FORMAT.subclass(subclass);
            Error::new(class, format!("'{text}' is not an interval."))
        };
        let text = text.to_ascii_lowercase();
        let mut words = text.split(|c| c <= ' ').filter(|word| !word.is_empty()).peekable();
        words.next_if_eq(&"interval");
        words.peek().ok_or_else(|| malformed("INPUT_IS_EMPTY"))?;
        let (mut total, mut named) = (Interval::default(), Named::default());
        while let Some(word) = words.next() {
            let (negative, amount) = parse::sign(word);
            let amount = if amount.is_empty() { words.next().unwrap_or("") } else { amount };
            let (whole, fraction) = amount.split_once('.').unwrap_or((amount, ""));
            let unit = words.next().ok_or_else(|| malformed("MISSING_UNIT"))?;
            let unit = named.unit(unit).ok_or_else(|| malformed("INVALID_UNIT"))?;
            let valid = parse::is_digits(whole) && parse::is_digits(fraction) && amount != ".";
            if !valid || fraction.len() > 9 || amount.contains('.') && unit.micros != SECOND {
                return Err(malformed("INVALID_VALUE"));
            }
            let sign = if negative { -1 } else { 1 };
            let part = Interval { micros: parse::fraction_micros(fraction), ..Interval::default() };
            total = (format!("0{whole}").parse::<i64>().ok())
                .and_then(|whole| total.plus(unit, sign * i128::from(whole)).ok())
                .and_then(|total| total.plus(part, sign).ok())
                .ok_or_else(|| malformed("ARITHMETIC_EXCEPTION"))?;
        }
        Ok((total, named))
    }

    pub fn write(self, out: &mut String) {
        let Interval { months, days, micros } = self;
        let whole = [
            (i64::from(months / 12), "years"),
            ((months % 12).into(), "months"),
            (days.into(), "days"),
            (micros / HOUR, "hours"),
            (micros % HOUR / MINUTE, "minutes"),
        ];
        let present = whole.iter().filter(|(amount, _)| *amount != 0);
        let mut parts: Vec<String> = present.map(|(n, unit)| format!("{n} {unit}")).collect();
        if micros % MINUTE != 0 || parts.is_empty() {
            parts.push(format!("{} seconds", (micros % MINUTE) as f64 / SECOND as f64));
        }
        out.push_str(&parts.join(" "));
    }
}

impl Named {
    /// Notes a unit, and gives its length.
    fn unit(&mut self, word: &str) -> Option<Interval> {
        let mut months = |unit, months| {
            self.year_month.push(unit);
            Some(Interval { months, ..Interval::default() })
        };
        let mut time = |unit, days, micros| {
            self.day_time.push(unit);
            Some(Interval { months: 0, days, micros })
        };
        match word.strip_suffix('s').unwrap_or(word) {
            "year" => months(YearMonthUnit::Year, 12),
            "month" => months(YearMonthUnit::Month, 1),
            "week" => time(DayTimeUnit::Day, 7, 0),
            "day" => time(DayTimeUnit::Day, 1, 0),
            "hour" => time(DayTimeUnit::Hour, 0, HOUR),
            "minute" => time(DayTimeUnit::Minute, 0, MINUTE),
            "second" => time(DayTimeUnit::Second, 0, SECOND),
            "millisecond" => time(DayTimeUnit::Second, 0, MILLISECOND),
            "microsecond" => time(DayTimeUnit::Second, 0, 1),
            _ => None,
        }
    }
}
