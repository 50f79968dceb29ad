//! Rows at rest: a cached table, a join's build side, a sort's input, a result.

use std::ops::Range;
use std::sync::Arc;

use crate::batch::{Batch, Layout, Rows, Shape, Values, Vector};
use crate::error::{Error, Result};
use crate::memory::Budget;
use crate::workers::{Workers, chunks};

/// Rows that one thread gathers at a time.
const GATHER_ROWS: usize = 1 << 16;
/// A column with fewer bytes is not worth counting.
const LEAST_CHARGE: usize = 1 << 12;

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
    /// The least and greatest [coarse ordinal](Vector::coarse_ordinals) in each
    /// [`ZONE_ROWS`](crate::vector::ZONE_ROWS) rows. The least exceeds the greatest where all are NULL.
    pub zones: Option<Arc<[(i64, i64)]>>,
}

impl Stored {
    /// Nothing is known beyond the shape.
    pub fn new(vector: Vector, shape: Shape) -> Stored {
        Stored { vector, shape, sorted: false, unique: false, zones: None }
    }

    /// How a pipeline carries the column. Plain strings go by row number, as codes into the column
    /// itself, so that only those that are needed in the end are ever read.
    pub fn carried(&self) -> Shape {
        match &self.vector.values {
            Values::Strings(strings) if !strings.is_empty() => {
                Shape { layout: Layout::I32, ..Shape::coded(strings.clone(), self.shape.nullable) }
            }
            _ => self.shape.clone(),
        }
    }

    /// Some rows, in the [`Stored::carried`] shape.
    pub fn gather(&self, rows: &[u32]) -> Vector {
        self.vector.take(&Rows::Selected(rows))
    }

    /// The same column, with the promises that its values really keep.
    pub fn tightened(self) -> Stored {
        let nullable = self.vector.nulls.as_ref().is_some_and(|nulls| nulls.contains(&1));
        let bounds = self.vector.bounds().or(self.shape.bounds);
        let nulls = self.vector.nulls.clone().filter(|_| nullable);
        let shape = Shape { nullable, bounds, ..self.shape };
        Stored { vector: self.vector.with_nulls(nulls), shape, ..self }
    }
}

impl Relation {
    /// All rows of `batches`, whose columns meet the promises of `shapes`.
    pub fn concat(shapes: &[Shape], batches: &[Batch], workers: &Workers) -> Result<Relation> {
        let len: usize = batches.iter().map(|batch| batch.len).sum();
        if len > i32::MAX as usize {
            return Err(Error::not_implemented("Holding over 2,147,483,647 rows in one operator"));
        }
        let column = |(at, shape): (usize, &Shape)| {
            let parts = batches.iter().map(|batch| &batch.columns[at]);
            Stored::new(Vector::concat_on(workers, shape, parts), shape.clone())
        };
        Ok(Relation { columns: shapes.iter().enumerate().map(column).collect(), len })
    }

    /// The given rows, in that order.
    pub fn take(&self, rows: &[u32], workers: &Workers) -> Relation {
        let column = |stored: &Stored| {
            let shape = stored.carried();
            let parts =
                workers.map(chunks(0..rows.len(), GATHER_ROWS), |at| stored.gather(&rows[at]));
            Stored::new(Vector::concat_on(workers, &shape, &parts), shape)
        };
        Relation { columns: self.columns.iter().map(column).collect(), len: rows.len() }
    }

    /// Of its values and NULL flags, without the dictionaries that it shares.
    pub fn bytes(&self) -> usize {
        self.batch().size()
    }

    /// The same rows, which count towards `budget` for as long as anything refers to them.
    pub fn charged(mut self, budget: &Budget, purpose: &str) -> Result<Relation> {
        for Stored { vector, .. } in &mut self.columns {
            if vector.size() >= LEAST_CHARGE {
                vector.values = vector.values.holding(budget.reserve(vector.size(), purpose)?);
            }
        }
        Ok(self)
    }

    pub fn batch(&self) -> Batch {
        Batch::new(self.columns.iter().map(|column| column.vector.clone()).collect(), self.len)
    }

    /// Those of `rows` that it has.
    pub fn slice(&self, rows: Range<usize>) -> Relation {
        let rows = Rows::Range(rows.start.min(self.len)..rows.end.min(self.len));
        let column = |stored: &Stored| Stored::new(stored.vector.take(&rows), stored.shape.clone());
        Relation { columns: self.columns.iter().map(column).collect(), len: rows.len() }
    }

    /// The columns at `positions`, in that order.
    pub fn project(&self, positions: &[usize]) -> Relation {
        let columns = positions.iter().map(|&at| self.columns[at].clone()).collect();
        Relation { columns, len: self.len }
    }
}
