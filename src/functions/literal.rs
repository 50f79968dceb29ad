//! Literals of dates, timestamps and intervals.

use itertools::Itertools;
use wholestage_runtime::error;
use wholestage_runtime::kernels::interval::{self, Interval};
use wholestage_runtime::kernels::zone::Zone;
use wholestage_runtime::kernels::{calendar, parse};

use crate::expr::Expr;
use crate::types::{DataType, Result, Settings, Value};

/// `DATE 'text'`, `TIMESTAMP 'text'`, or `INTERVAL 'text' unit [TO unit]`.
pub fn typed_literal(data_type: &DataType, text: &str, settings: &Settings) -> Result<Expr> {
    if let Some(special) = special_datetime(&Expr::string(text), data_type, settings) {
        return Ok(special);
    }
    let value = match data_type {
        DataType::Date => parse::date(text).map(i64::from),
        DataType::Timestamp => parse::timestamp(text, &Zone::from(&settings.time_zone)),
        DataType::TimestampNtz => parse::wall_clock(text).map(|(wall, _)| wall),
        DataType::YearMonth(..) | DataType::DayTime(..) => Some(read_interval(text, data_type)?),
        _ => None,
    };
    let invalid = || error!(INVALID_TYPED_LITERAL, "'{text}' is not a valid {data_type}.");
    Ok(integer(value.ok_or_else(invalid)?, data_type.clone()))
}

/// A single field is read more freely than a cast reads it: its sign may stand apart.
fn read_interval(text: &str, data_type: &DataType) -> Result<i64> {
    interval::read(text, data_type).or_else(|error| {
        let (negative, rest) = parse::sign(parse::trim(text));
        let joined = format!("{}{}", if negative { "-" } else { "" }, parse::trim(rest));
        let is_single = !data_type.to_string().contains(" to ");
        if is_single { interval::read(&joined, data_type) } else { Err(error) }
    })
}

/// An interval that names its units, such as `1 day -2 hours`.
pub fn interval_literal(text: &str, _settings: &Settings) -> Result<Expr> {
    let (Interval { months, days, micros }, named) = Interval::read(text)?;
    let year_month = named.year_month.into_iter().minmax().into_option();
    let (data_type, value) = match (year_month, named.day_time.into_iter().minmax().into_option()) {
        (Some((first, last)), None) => (DataType::YearMonth(first, last), months.into()),
        (None, Some((first, last))) => {
            let micros = i128::from(days) * i128::from(calendar::DAY) + i128::from(micros);
            (DataType::DayTime(first, last), micros)
        }
        _ => {
            return Err(error!(
                INVALID_INTERVAL_FORMAT.UNSUPPORTED_FROM_TO_EXPRESSION,
                "The interval '{text}' mixes years or months with days or times."
            ));
        }
    };
    Ok(integer(interval::fit(Some(value), &data_type)?, data_type))
}

pub(super) fn integer(value: i64, data_type: DataType) -> Expr {
    Expr::literal(Value::Int(value.into()), data_type)
}

/// The instant at which the statement began.
pub(super) fn now(settings: &Settings) -> i64 {
    settings.moment.observe().as_microsecond()
}

/// What a literal `epoch`, `now`, `today`, `yesterday` or `tomorrow` means as a date or time.
pub(super) fn special_datetime(text: &Expr, to: &DataType, settings: &Settings) -> Option<Expr> {
    let word = text.as_literal().filter(|_| *text.data_type() == DataType::String)?.as_str()?;
    let zone = Zone::from(&settings.time_zone);
    let midnight = |days_ahead: i64| {
        let today = i64::from(calendar::split(zone.to_wall(now(settings))).0);
        let wall = (today + days_ahead) * calendar::DAY;
        (wall, zone.to_instant(wall))
    };
    let (wall, instant) = match word.trim().to_ascii_lowercase().as_str() {
        "epoch" => (0, 0),
        "now" => (zone.to_wall(now(settings)), now(settings)),
        "today" => midnight(0),
        "yesterday" => midnight(-1),
        "tomorrow" => midnight(1),
        _ => return None,
    };
    let value = match to {
        DataType::Date => calendar::split(wall).0.into(),
        DataType::Timestamp => instant,
        DataType::TimestampNtz => wall,
        _ => return None,
    };
    Some(integer(value, to.clone()))
}
