//! The one form in which sources, the vector stage and both engines exchange rows.

mod concat;
mod consumer;
mod items;
mod shape;
mod strings;
mod values;
mod vector;
mod words;

use std::ops::Range;

pub use arrow_buffer::ScalarBuffer;
pub use consumer::{Consumer, Flow, Halt};
pub use shape::{Bounds, Shape};
pub use strings::{Strings, StringsBuilder};
pub use values::{Integer, Layout, Native, Values};
pub use vector::Vector;

use crate::workers::chunks;

/// Columns of equal length. It may have rows and no columns.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub columns: Vec<Vector>,
    pub len: usize,
}

/// Which rows of a batch are live, so that filtering copies nothing.
#[derive(Clone, Debug)]
pub enum Rows<'a> {
    Range(Range<usize>),
    Selected(&'a [u32]),
}

impl Rows<'_> {
    pub fn len(&self) -> usize {
        match self {
            Rows::Range(range) => range.len(),
            Rows::Selected(rows) => rows.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Consecutive parts of at most `size` rows.
    pub fn chunks(&self, size: usize) -> impl Iterator<Item = Self> {
        chunks(0..self.len(), size).map(|part| match self {
            Rows::Range(range) => Rows::Range(range.start + part.start..range.start + part.end),
            Rows::Selected(rows) => Rows::Selected(&rows[part]),
        })
    }
}

impl Batch {
    pub fn new(columns: Vec<Vector>, len: usize) -> Batch {
        debug_assert!(columns.iter().all(|column| column.len() == len));
        Batch { columns, len }
    }

    pub fn size(&self) -> usize {
        self.columns.iter().map(Vector::size).sum()
    }

    pub fn all(&self) -> Rows<'static> {
        Rows::Range(0..self.len)
    }

    pub fn take(&self, rows: &Rows) -> Batch {
        Batch::new(self.columns.iter().map(|column| column.take(rows)).collect(), rows.len())
    }

    /// The given rows, laid out as `shapes` say.
    pub fn take_as(&self, rows: &Rows, shapes: &[Shape]) -> Batch {
        let columns =
            self.columns.iter().zip(shapes).map(|(column, shape)| column.take_as(rows, shape));
        Batch::new(columns.collect(), rows.len())
    }

    pub fn conform(&self, shapes: &[Shape]) -> Batch {
        self.take_as(&self.all(), shapes)
    }

    /// The columns at `positions`, in that order.
    pub fn project(&self, positions: &[usize]) -> Batch {
        Batch::new(positions.iter().map(|&at| self.columns[at].clone()).collect(), self.len)
    }
}
