//! How the value of a setting is read.

use std::time::Duration;

use jiff::SignedDuration;
use jiff::tz::TimeZone;

use crate::types::Error;
use crate::types::error::class::INVALID_CONF_VALUE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FactoryMode {
    Fallback,
    CodegenOnly,
    NoCodegen,
}

/// A size, written as `1024`, `10m` or `2GB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bytes(pub i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MapKeyPolicy {
    Exception,
    LastWin,
}

/// A comma-separated list.
pub type Names = Vec<String>;

/// Why a value was refused.
#[derive(Debug)]
pub(super) struct Invalid {
    subclass: &'static str,
    expected: &'static str,
}

impl Invalid {
    fn mismatch(expected: &'static str) -> Invalid {
        Invalid { subclass: "TYPE_MISMATCH", expected }
    }

    fn option(expected: &'static str) -> Invalid {
        Invalid { subclass: "OUT_OF_RANGE_OF_OPTIONS", expected }
    }

    pub(super) fn of(self, key: &str, value: &str) -> Error {
        let message = format!("`{key}` must be {}, not '{value}'.", self.expected);
        Error::new(INVALID_CONF_VALUE.subclass(self.subclass), message)
    }
}

pub(super) trait FromText: Sized {
    fn from_text(text: &str) -> Result<Self, Invalid>;

    /// `None` stands for unset.
    fn from_setting(text: Option<&str>) -> Result<Self, Invalid> {
        Self::from_text(text.unwrap_or_default())
    }
}

impl<T: FromText> FromText for Option<T> {
    fn from_text(text: &str) -> Result<Self, Invalid> {
        T::from_text(text).map(Some)
    }

    fn from_setting(text: Option<&str>) -> Result<Self, Invalid> {
        text.map_or(Ok(None), Self::from_text)
    }
}

impl FromText for bool {
    fn from_text(text: &str) -> Result<bool, Invalid> {
        text.to_ascii_lowercase().parse().map_err(|_| Invalid::mismatch("true or false"))
    }
}

impl FromText for i64 {
    fn from_text(text: &str) -> Result<i64, Invalid> {
        text.parse().map_err(|_| Invalid::mismatch("an integer"))
    }
}

impl FromText for u64 {
    fn from_text(text: &str) -> Result<u64, Invalid> {
        let invalid = Invalid { subclass: "REQUIREMENT", expected: "0 or more" };
        u64::try_from(i64::from_text(text)?).map_err(|_| invalid)
    }
}

/// A count of which zero would make no sense.
impl FromText for usize {
    fn from_text(text: &str) -> Result<usize, Invalid> {
        let count = usize::try_from(i64::from_text(text)?).ok().filter(|&count| count > 0);
        count.ok_or(Invalid { subclass: "REQUIREMENT", expected: "1 or more" })
    }
}

impl FromText for Bytes {
    fn from_text(text: &str) -> Result<Bytes, Invalid> {
        let text = text.to_ascii_lowercase();
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let unit = unit.strip_suffix('b').unwrap_or(unit);
        let power = ["", "k", "m", "g", "t", "p"].iter().position(|known| *known == unit);
        let bytes = || number.trim().parse::<i64>().ok()?.checked_mul(1 << (10 * power?));
        bytes().map(Bytes).ok_or(Invalid::mismatch("a size such as 1024, 10m or 2GB"))
    }
}

impl FromText for Duration {
    fn from_text(text: &str) -> Result<Duration, Invalid> {
        let duration =
            text.parse::<SignedDuration>().ok().and_then(|signed| signed.try_into().ok());
        duration.ok_or(Invalid::mismatch("a time such as 500ms, 30s or 2m"))
    }
}

impl FromText for String {
    fn from_text(text: &str) -> Result<String, Invalid> {
        Ok(text.into())
    }
}

impl FromText for Names {
    fn from_text(text: &str) -> Result<Names, Invalid> {
        Ok(text.split(',').map(str::trim).filter(|name| !name.is_empty()).map(Into::into).collect())
    }
}

impl FromText for FactoryMode {
    fn from_text(text: &str) -> Result<FactoryMode, Invalid> {
        match text.to_ascii_uppercase().as_str() {
            "FALLBACK" => Ok(FactoryMode::Fallback),
            "CODEGEN_ONLY" => Ok(FactoryMode::CodegenOnly),
            "NO_CODEGEN" => Ok(FactoryMode::NoCodegen),
            _ => Err(Invalid::option("FALLBACK, CODEGEN_ONLY or NO_CODEGEN")),
        }
    }
}

impl FromText for MapKeyPolicy {
    fn from_text(text: &str) -> Result<MapKeyPolicy, Invalid> {
        match text.to_ascii_uppercase().as_str() {
            "EXCEPTION" => Ok(MapKeyPolicy::Exception),
            "LAST_WIN" => Ok(MapKeyPolicy::LastWin),
            _ => Err(Invalid::option("EXCEPTION or LAST_WIN")),
        }
    }
}

impl FromText for log::Level {
    fn from_text(text: &str) -> Result<log::Level, Invalid> {
        text.parse().map_err(|_| Invalid::option("TRACE, DEBUG, INFO, WARN or ERROR"))
    }
}

impl FromText for TimeZone {
    fn from_text(text: &str) -> Result<TimeZone, Invalid> {
        let invalid = Invalid { subclass: "TIME_ZONE", expected: "a region or an offset" };
        wholestage_runtime::kernels::zone::rules(text).ok_or(invalid)
    }
}
