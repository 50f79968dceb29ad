//! The text of the single values that JSON and CSV both hold as strings.

use super::Options;
use crate::error::Result;
use crate::kernels::calendar::{self, DAY};
use crate::kernels::parse::{self, Digits};
use crate::kernels::pattern::Pattern;
use crate::kernels::print::Printer;
use crate::kernels::zone::Zone;
use crate::kernels::{decimal, interval};
use crate::value::{DataType, ValueRef};

pub struct Formats {
    printer: Printer,
    /// Without a pattern, a value is read and written as a cast does it.
    date: Option<Pattern>,
    timestamp: Option<Pattern>,
    timestamp_ntz: Option<Pattern>,
}

impl Formats {
    pub fn for_reading(options: &Options, zone: Zone) -> Result<Formats> {
        Formats::new(options, zone, [None; 2], Pattern::for_reading)
    }

    pub fn for_writing(options: &Options, zone: Zone) -> Result<Formats> {
        let defaults = ["yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "yyyy-MM-dd'T'HH:mm:ss.SSS"];
        Formats::new(options, zone, defaults.map(Some), Pattern::for_writing)
    }

    fn new(
        options: &Options,
        zone: Zone,
        [timestamp, timestamp_ntz]: [Option<&str>; 2],
        compile: fn(&str) -> Result<Pattern>,
    ) -> Result<Formats> {
        options
            .only_defaults(&[("locale", "en-US"), ("enableDateTimeParsingFallback", "false")])?;
        let pattern = |name, default| options.text(name).or(default).map(compile).transpose();
        let zone = options.text("timeZone").map_or(Ok(zone), Zone::named)?;
        Ok(Formats {
            printer: Printer { zone, exponents: true },
            date: pattern("dateFormat", None)?,
            timestamp: pattern("timestampFormat", timestamp)?,
            timestamp_ntz: pattern("timestampNTZFormat", timestamp_ntz)?,
        })
    }

    /// A decimal, a date, a time or an interval, as its integer.
    pub fn read(&self, text: &str, data_type: &DataType) -> Option<i128> {
        let zone = &self.printer.zone;
        let word = match (data_type, self.pattern(data_type)) {
            (DataType::Decimal(to), _) => {
                let plain = text.replace(',', "");
                return decimal::fit(Digits::read(&plain)?.scaled(to.scale.into()), *to).ok();
            }
            (DataType::Date, None) => parse::date(text)?.into(),
            (DataType::Date, Some(pattern)) => calendar::split(pattern.read(text).ok()?.0).0.into(),
            (DataType::Timestamp, None) => parse::timestamp(text, zone)?,
            (DataType::Timestamp, Some(pattern)) => pattern.read_instant(text, zone).ok()?,
            (DataType::TimestampNtz, None) => {
                parse::wall_clock(text).filter(|(_, zone)| zone.is_none())?.0
            }
            (DataType::TimestampNtz, Some(pattern)) => pattern.read(text).ok()?.0,
            (DataType::YearMonth(..) | DataType::DayTime(..), _) => {
                interval::read(text, data_type).ok()?
            }
            _ => return None,
        };
        Some(word.into())
    }

    pub fn write(&self, value: ValueRef, data_type: &DataType, out: &mut String) {
        let Some(pattern) = self.pattern(data_type) else {
            return self.printer.write(value, data_type, out);
        };
        let (at, zone) = (value.int() as i64, &self.printer.zone);
        match data_type {
            DataType::Timestamp => pattern.write(at, zone, out),
            DataType::Date => pattern.write(at.saturating_mul(DAY), &Zone::UTC, out),
            _ => pattern.write(at, &Zone::UTC, out),
        }
    }

    fn pattern(&self, data_type: &DataType) -> Option<&Pattern> {
        match data_type {
            DataType::Date => self.date.as_ref(),
            DataType::Timestamp => self.timestamp.as_ref(),
            DataType::TimestampNtz => self.timestamp_ntz.as_ref(),
            _ => None,
        }
    }
}
