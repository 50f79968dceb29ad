//! Spark 2, and later versions on request, wrote days before 1582-10-15 in the Julian calendar.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use parquet::basic::Type as Physical;
use parquet::file::metadata::FileMetaData;

const MICROS_PER_DAY: i64 = 86_400_000_000;
/// 1582-10-15, the first day on which the two calendars agree.
const FIRST_GREGORIAN_DAY: i64 = -141_427;
/// Before 1900-01-01, the old calendar's time zones know only their standard offset.
const FIRST_ZONED_DAY: i64 = -25_567;
/// Days from 0000-03-01 of each calendar to 1970-01-01.
const JULIAN_EPOCH: i64 = 719_470;
const GREGORIAN_EPOCH: i64 = 719_468;

#[derive(Debug)]
pub struct Calendar {
    pub old_dates: bool,
    /// The writer's time zone, if its timestamps are in the old calendar.
    pub old_timestamps: Option<TimeZone>,
}

impl Calendar {
    pub fn of(file: &FileMetaData) -> Calendar {
        let entry = |key: &str| {
            let mut entries = file.key_value_metadata()?.iter();
            let entry = entries.find(|e| e.key.strip_prefix("org.apache.spark.") == Some(key))?;
            Some(entry.value.as_deref().unwrap_or_default())
        };
        let old = |flag: &str, before: &str| {
            entry(flag).is_some() || entry("version").is_some_and(|version| version < before)
        };
        let old_dates = old("legacyDateTime", "3.0.0");
        // Spark writes all timestamps of a file in one physical type.
        let int96 =
            file.schema_descr().columns().iter().any(|c| c.physical_type() == Physical::INT96);
        let old_timestamps = if int96 { old("legacyINT96", "3.1.0") } else { old_dates };
        let zone = || entry("timeZone").and_then(|name| TimeZone::get(name).ok());
        Calendar {
            old_dates,
            old_timestamps: old_timestamps.then(|| zone().unwrap_or(TimeZone::UTC)),
        }
    }
}

/// The day that has the same year, month and day of month in the Gregorian calendar.
pub fn rebase_days(days: i64) -> i64 {
    if days >= FIRST_GREGORIAN_DAY {
        return days;
    }
    // In years that start in March, the calendars differ only in the leap days that came before.
    let julian = days + JULIAN_EPOCH;
    let year = (4 * julian + 3).div_euclid(1461);
    julian - year.div_euclid(100) + year.div_euclid(400) - GREGORIAN_EPOCH
}

/// The instant at which clocks in `zone` showed what the old calendar shows for `micros`.
pub fn rebase_micros(micros: i64, zone: &TimeZone) -> i64 {
    if micros >= FIRST_ZONED_DAY * MICROS_PER_DAY {
        return micros;
    }
    let offset = |at: Timestamp| i64::from(zone.to_offset(at).seconds()) * 1_000_000;
    // A January and a July of recent times: in one of them there is no daylight saving.
    let recent = |days: i64| Timestamp::UNIX_EPOCH + SignedDuration::from_hours(24 * days);
    let standard = offset(recent(19_737)).min(offset(recent(19_919)));
    let local = micros.saturating_add(standard);
    let days = local.div_euclid(MICROS_PER_DAY);
    let local = local.saturating_add((rebase_days(days) - days) * MICROS_PER_DAY);
    local.saturating_sub(offset(Timestamp::from_microsecond(local).unwrap_or(Timestamp::MIN)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_days_keep_their_year_month_and_day() {
        // 0001-01-01, 1000-01-01, 1582-10-04 and 1582-10-15 in each calendar.
        let pairs = [
            (-719_164, -719_162),
            (-354_280, -354_285),
            (-141_428, -141_438),
            (-141_427, -141_427),
        ];
        for (julian, gregorian) in pairs {
            assert_eq!(rebase_days(julian), gregorian);
            let noon = |days: i64| days * MICROS_PER_DAY + MICROS_PER_DAY / 2;
            assert_eq!(rebase_micros(noon(julian), &TimeZone::UTC), noon(gregorian));
        }
    }
}
