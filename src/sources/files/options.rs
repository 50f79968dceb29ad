//! The OPTIONS of a table. Each is honoured or refused, never ignored.

use std::str::FromStr;

use super::Format;
use crate::types::{Error, Result, error};

/// These say where a table lies, or how to write it.
const NOT_FOR_READING: &[&str] =
    &["path", "compression", "escapequotes", "quoteall", "ignorenullfields", "maxrecordsperfile"];

pub struct Options {
    /// Those that nothing has taken yet.
    given: Vec<(String, String)>,
    /// Whether to work out from the files what no option says, or else to use Spark's defaults.
    pub detect: bool,
}

impl Options {
    pub fn new(given: Vec<(String, String)>, detect: bool) -> Options {
        Options { given, detect }
    }

    /// Names match whatever their case, and the last value counts.
    pub fn text(&mut self, name: &str) -> Option<String> {
        let named = self.given.extract_if(.., |(key, _)| key.eq_ignore_ascii_case(name));
        named.last().map(|(_, value)| value)
    }

    /// A number, a flag or a character.
    pub fn parsed<T: FromStr>(&mut self, name: &str, expected: &str) -> Result<Option<T>> {
        let parse = |text: String| {
            let value = text.parse().or_else(|_| text.trim().to_lowercase().parse());
            value.map_err(|_| Options::invalid(name, &text, expected))
        };
        self.text(name).map(parse).transpose()
    }

    pub fn flag(&mut self, name: &str) -> Result<Option<bool>> {
        self.parsed(name, "true or false")
    }

    pub fn invalid(name: &str, value: &str, expected: &str) -> Error {
        error!(INVALID_PARAMETER_VALUE, "The option {name} must be {expected}, not '{value}'.")
    }

    /// Refuses any that is left.
    pub fn finish(self, format: Format) -> Result<()> {
        let matters = |key: &&String| !NOT_FOR_READING.contains(&key.to_lowercase().as_str());
        match self.given.iter().map(|(key, _)| key).find(matters) {
            Some(key) => Err(Error::not_implemented(format!("The {format} option {key}"))),
            None => Ok(()),
        }
    }
}
