//! Aggregates.

use crate::expr::{AggregateCall, Expr, SortKey};
use crate::types::{Error, Result, Settings};

/// All that a call of an aggregate may say besides its arguments.
#[derive(Clone, Debug, Default)]
pub struct Modifiers {
    pub distinct: bool,
    pub filter: Option<Expr>,
    pub ignore_nulls: bool,
    pub within_group: Vec<SortKey>,
}

pub fn is_aggregate(name: &str) -> bool {
    ["count", "sum", "avg", "min", "max"].contains(&name)
}

/// Binds a call. `count(*)` has no arguments.
pub fn aggregate(
    name: &str,
    _args: Vec<Expr>,
    _modifiers: Modifiers,
    _settings: &Settings,
) -> Result<AggregateCall> {
    Err(Error::not_implemented(name))
}
