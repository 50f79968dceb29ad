//! What is known or estimated about tables, for the optimizer.

mod sample;
mod sketch;

pub use sample::{WINDOW_ROWS, WINDOWS, concat, copy_rows, min_max, sample_rows, window_starts};
pub use sketch::{Sketch, hashes};
use wholestage_runtime::batch::{Batch, Bounds};

use crate::types::Value;

#[derive(Clone, Debug, Default)]
pub struct TableStatistics {
    /// An estimate, unless the table is in memory.
    pub rows: f64,
    /// One for each field of the table.
    pub columns: Vec<ColumnStatistics>,
    /// Rows spread evenly over the table, with all its fields, on which to try predicates.
    pub sample: Option<Batch>,
}

#[derive(Clone, Debug, Default)]
pub struct ColumnStatistics {
    /// Estimates: no answer may depend on these.
    pub min_max: Option<(Value, Value)>,
    pub distinct: Option<f64>,
    pub null_fraction: Option<f64>,
    /// Facts checked against the data, which rewrites may rely on. False means not known.
    pub never_null: bool,
    pub unique: bool,
    pub sorted: bool,
}

impl TableStatistics {
    /// Nothing is known but the size.
    pub fn unknown(rows: f64, columns: usize) -> TableStatistics {
        TableStatistics { rows, columns: vec![ColumnStatistics::default(); columns], sample: None }
    }
}

/// The least bounds that include both.
pub fn span(a: Bounds, b: Bounds) -> Bounds {
    (a.0.min(b.0), a.1.max(b.1))
}
