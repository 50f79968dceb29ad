//! Spark's settings that have no field here: a script may set those that cannot change an answer.

use crate::types::{Error, Result};

const PREFIX: &str = "spark.sql.";

/// Settings that change answers, with the one value that this engine implements.
const FIXED: &[(&str, &str)] = &[
    ("ansi.doubleQuotedIdentifiers", "false"),
    ("ansi.enforceReservedKeywords", "false"),
    ("caseSensitive", "false"),
    ("crossJoin.enabled", "true"),
    ("decimalOperations.allowPrecisionLoss", "true"),
    ("files.ignoreCorruptFiles", "false"),
    ("files.ignoreMissingFiles", "false"),
    ("groupByAliases", "true"),
    ("groupByOrdinal", "true"),
    ("legacy.timeParserPolicy", "CORRECTED"),
    ("orderByOrdinal", "true"),
    ("parquet.binaryAsString", "false"),
    ("parser.escapedStringLiterals", "false"),
    ("parser.quotedRegexColumnNames", "false"),
    ("storeAssignmentPolicy", "ANSI"),
    ("timestampType", "TIMESTAMP_LTZ"),
];

/// How the names of settings begin that only tune Spark's own machinery.
const TUNING: &[&str] = &[
    "adaptive.",
    "broadcastTimeout",
    "cbo.",
    "codegen.",
    "debug.",
    "exchange.",
    "execution.",
    "files.max",
    "files.min",
    "files.openCostInBytes",
    "inMemoryColumnarStorage.",
    "join.",
    "optimizer.",
    "parquet.enableVectorizedReader",
    "parquet.filterPushdown",
    "shuffle.",
    "statistics.",
    "ui.",
];

/// The only value that `key` may have, if it is such a setting.
pub(super) fn fixed(key: &str) -> Option<&'static str> {
    let name = key.strip_prefix(PREFIX)?;
    FIXED.iter().find(|(known, _)| *known == name).map(|(_, value)| *value)
}

/// Refuses a value that would go unheeded and could change an answer.
pub(super) fn admit(key: &str, value: &str) -> Result<()> {
    let harmless = match (fixed(key), key.strip_prefix(PREFIX)) {
        (Some(only), _) => only.eq_ignore_ascii_case(value),
        (None, Some(name)) => TUNING.iter().any(|start| name.starts_with(start)),
        (None, None) => true,
    };
    if harmless { Ok(()) } else { Err(Error::not_implemented(format!("Setting `{key}={value}`"))) }
}
