//! A batch, and which column each of its vectors is.

use wholestage_runtime::batch::{Batch, Rows, Vector};

use crate::eval;
use crate::expr::{Column, Expr};
use crate::types::Result;

#[derive(Clone)]
pub struct Scope {
    pub columns: Vec<Column>,
    pub batch: Batch,
}

impl Scope {
    pub fn evaluate(&self, expr: &Expr) -> Result<Vector> {
        eval::evaluate(expr, &self.columns, &self.batch)
    }

    /// The rows on which `predicate` is TRUE.
    pub fn select(&self, predicate: &Expr) -> Result<Vec<u32>> {
        eval::select(predicate, &self.columns, &self.batch)
    }

    pub fn add(&mut self, column: &Column, vector: Vector) {
        self.columns.push(column.clone());
        self.batch.columns.push(vector);
    }

    pub fn vector(&self, column: &Column) -> Option<&Vector> {
        Some(&self.batch.columns[self.columns.iter().position(|held| held == column)?])
    }

    /// The vectors of `columns`, all of which it must have.
    pub fn project(&self, columns: &[Column]) -> Batch {
        let vectors =
            columns.iter().map(|column| self.vector(column).expect("a live column").clone());
        Batch::new(vectors.collect(), self.batch.len)
    }

    /// Some rows of those of `wanted` that it has.
    pub fn take(&self, wanted: &[Column], rows: &[u32]) -> Scope {
        self.narrow(wanted, &Rows::Selected(rows))
    }

    /// [`Scope::take`] for ascending rows, which costs nothing if they are all there.
    pub fn keep(&self, wanted: &[Column], rows: &[u32]) -> Scope {
        self.narrow(
            wanted,
            &if rows.len() == self.batch.len { self.batch.all() } else { Rows::Selected(rows) },
        )
    }

    fn narrow(&self, wanted: &[Column], rows: &Rows) -> Scope {
        let taken = wanted
            .iter()
            .filter_map(|column| Some((column.clone(), self.vector(column)?.take(rows))));
        let (columns, vectors) = taken.unzip();
        Scope { columns, batch: Batch::new(vectors, rows.len()) }
    }
}
