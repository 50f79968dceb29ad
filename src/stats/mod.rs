//! What is known or estimated about tables, for the optimizer.

use wholestage_runtime::batch::Batch;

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
