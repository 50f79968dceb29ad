//! Casts.

use crate::expr::Expr;
use crate::types::{DataType, Error, Result, Settings};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CastMode {
    /// `CAST`, and every implicit conversion: checked as the ANSI setting says.
    Explicit,
    /// `TRY_CAST`: NULL wherever ANSI mode would fail.
    Try,
    /// Storing into a column: always checked, and only between related types.
    Assignment,
}

pub fn cast(expr: Expr, to: &DataType, _mode: CastMode, _settings: &Settings) -> Result<Expr> {
    if expr.data_type() == to { Ok(expr) } else { Err(Error::not_implemented("This cast")) }
}

/// `DATE 'text'`, `TIMESTAMP 'text'`, or `INTERVAL 'text' unit [TO unit]`.
pub fn typed_literal(_data_type: &DataType, _text: &str, _settings: &Settings) -> Result<Expr> {
    Err(Error::not_implemented("This literal"))
}

/// An interval that names its units, such as `1 day -2 hours`.
pub fn interval_literal(_text: &str, _settings: &Settings) -> Result<Expr> {
    Err(Error::not_implemented("This literal"))
}
