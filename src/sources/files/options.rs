//! The OPTIONS of a table. Each is honoured or refused, never ignored.

use wholestage_runtime::kernels::records::Options;

use super::Format;
use crate::sources::{csv, json, parquet};
use crate::types::{Error, Result, error};

const OF_ANY_FORMAT: &[&str] =
    &["basePath", "detect", "path", "pathGlobFilter", "recursiveFileLookup"];
const OF_TEXT: &[&str] = &[
    "charset",
    "dateFormat",
    "encoding",
    "locale",
    "mode",
    "multiLine",
    "samplingRatio",
    "timeZone",
    "timestampFormat",
    "timestampNTZFormat",
];
const FOR_WRITING: &[&str] =
    &["compression", "escapeQuotes", "ignoreNullFields", "maxRecordsPerFile", "quoteAll"];

pub fn refuse_unknown(options: &Options, format: Format) -> Result<()> {
    let own = match format {
        Format::Parquet => [parquet::OPTIONS, &[]],
        Format::Csv => [csv::OPTIONS, OF_TEXT],
        Format::Json => [json::OPTIONS, OF_TEXT],
    };
    let known = [OF_ANY_FORMAT, FOR_WRITING, own[0], own[1]].concat();
    match options.0.iter().find(|(key, _)| !known.iter().any(|name| name.eq_ignore_ascii_case(key)))
    {
        Some((key, _)) => Err(Error::not_implemented(format!("The {format} option {key}"))),
        None => Ok(()),
    }
}

/// `options`, but with `overrides` in place of any of the same names.
pub fn with_options(options: &Options, overrides: &[(&str, &str)]) -> Options {
    let overrides = overrides.iter().map(|&(name, value)| (name.into(), value.into()));
    Options(options.0.iter().cloned().chain(overrides).collect())
}

pub fn invalid_option(name: &str, value: &str, expected: &str) -> Error {
    error!(INVALID_OPTIONS, "The option `{name}` must be {expected}, not '{value}'.")
}
