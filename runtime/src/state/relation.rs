//! Rows at rest: a cached table, a join's build side, a sort's input, a result.

use std::sync::Arc;

use crate::batch::{Batch, Shape, Vector};

/// Rows for which one least and greatest value is kept.
pub const ZONE_ROWS: usize = 8192;

/// Each column is one contiguous vector, so that a row number reaches any value.
#[derive(Clone, Debug, Default)]
pub struct Relation {
    pub columns: Vec<Stored>,
    /// At most `i32::MAX`.
    pub len: usize,
}

#[derive(Clone, Debug)]
pub struct Stored {
    /// Conforms to `shape`.
    pub vector: Vector,
    pub shape: Shape,
    /// Known to have no NULL, and to ascend, perhaps with repeats.
    pub sorted: bool,
    /// Known to have no NULL and no repeat.
    pub unique: bool,
    /// The bounds of each [`ZONE_ROWS`] integers or codes; the least exceeds the greatest where all
    /// are NULL.
    pub zones: Option<Arc<[(i64, i64)]>>,
}

impl Stored {
    /// Nothing is known beyond the shape.
    pub fn new(vector: Vector, shape: Shape) -> Stored {
        Stored { vector, shape, sorted: false, unique: false, zones: None }
    }
}

impl Relation {
    pub fn batch(&self) -> Batch {
        Batch::new(self.columns.iter().map(|column| column.vector.clone()).collect(), self.len)
    }

    /// The columns at `positions`, in that order.
    pub fn project(&self, positions: &[usize]) -> Relation {
        let columns = positions.iter().map(|&at| self.columns[at].clone()).collect();
        Relation { columns, len: self.len }
    }
}
