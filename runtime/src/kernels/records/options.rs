//! The options of a reader or writer, whose names ignore case. Unknown ones mean nothing.

use crate::error;
use crate::error::{Error, Result};

#[derive(Clone, Debug, Default)]
pub struct Options(pub Vec<(String, String)>);

impl Options {
    pub fn text(&self, name: &str) -> Option<&str> {
        let given = self.0.iter().rfind(|(key, _)| key.eq_ignore_ascii_case(name));
        given.map(|(_, value)| value.as_str())
    }

    pub fn flag(&self, name: &str, default: bool) -> Result<bool> {
        self.text(name).map_or(Ok(default), |text| {
            let flag = text.to_ascii_lowercase().parse();
            flag.map_err(|_| error!(INVALID_OPTIONS, "The option `{name}` must be true or false."))
        })
    }

    /// The empty string stands for no character.
    pub fn character(&self, name: &str, default: char) -> Result<Option<char>> {
        let Some(text) = self.text(name) else { return Ok(Some(default)) };
        match text.chars().count() {
            0 | 1 => Ok(text.chars().next()),
            _ => Err(error!(INVALID_OPTIONS, "The option `{name}` must be one character.")),
        }
    }

    /// Fails if any of these options, which would change the answer, is not as it is by default.
    pub fn only_defaults(&self, defaults: &[(&str, &str)]) -> Result<()> {
        defaults.iter().try_for_each(|(name, default)| match self.text(name) {
            Some(value) if !value.eq_ignore_ascii_case(default) => {
                Err(Error::not_implemented(format!("The option {name}={value}")))
            }
            _ => Ok(()),
        })
    }
}
