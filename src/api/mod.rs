//! The public face.

mod builder;
mod context;
mod explain;
mod frame;
mod function;
mod plan_cache;
mod query;
mod rows;
mod session;
mod statement;

pub use builder::{Expression, Grouped, IntoExpression, SortOrder, SqlType, call, col, expr, lit};
pub use context::Context;
pub use frame::DataFrame;
pub use function::SqlSignature;
pub use query::QueryExecution;
pub use rows::{Comparison, Rows, Timing, printable};

use crate::types::{Error, Result};

/// Runs `work` so that no bug and no deep statement can end the host's process. A new stack is
/// mapped only if this thread's is short; the deep recursions extend it further as they go.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    stacker::maybe_grow(1 << 20, 64 << 20, || Error::catch(work))
}
