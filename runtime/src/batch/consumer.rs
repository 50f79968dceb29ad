//! Batches are pushed, from a source through a chain of consumers.

use std::ops::DerefMut;

use super::{Batch, Rows};
use crate::error::Error;

/// Why no more rows are wanted.
#[derive(Debug)]
pub enum Halt {
    /// A limit has been reached.
    Satisfied,
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Halt {
        Halt::Failed(error)
    }
}

pub type Flow = Result<(), Halt>;

/// One thread's part of an operator.
pub trait Consumer: Send {
    fn push(&mut self, batch: &Batch, rows: Rows) -> Flow;

    /// Passes on what it has held back of a morsel. Morsels are numbered in the source's order.
    fn end_morsel(&mut self, morsel: u64) -> Flow;

    /// For the consumer of a top-k: no row whose first key has a greater rank can be in the result.
    fn cutoff(&self) -> i64 {
        i64::MAX
    }

    /// The address of the state that a generated loop fills in place, instead of pushing batches.
    fn state(&mut self) -> *mut () {
        std::ptr::null_mut()
    }
}

/// Boxes and references.
impl<P: DerefMut<Target: Consumer> + Send> Consumer for P {
    fn push(&mut self, batch: &Batch, rows: Rows) -> Flow {
        (**self).push(batch, rows)
    }

    fn end_morsel(&mut self, morsel: u64) -> Flow {
        (**self).end_morsel(morsel)
    }

    fn cutoff(&self) -> i64 {
        (**self).cutoff()
    }

    fn state(&mut self) -> *mut () {
        (**self).state()
    }
}
