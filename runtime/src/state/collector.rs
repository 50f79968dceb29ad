//! Gathers a pipeline's rows, in its source's order.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::batch::{Batch, Consumer, Flow, Halt, Rows, Shape};

use crate::memory::{Budget, Reservation};

/// How many rows are wanted, and how many all threads have so far.
pub struct Quota {
    wanted: u64,
    gathered: AtomicU64,
}

impl Quota {
    pub fn new(wanted: Option<u64>) -> Quota {
        Quota { wanted: wanted.unwrap_or(u64::MAX), gathered: AtomicU64::new(0) }
    }
}

/// One thread's share.
pub struct Collector<'a> {
    shapes: &'a [Shape],
    quota: &'a Quota,
    morsels: Vec<(u64, Vec<Batch>)>,
    current: Vec<Batch>,
    current_rows: u64,
    reserved: Reservation<'a>,
}

impl<'a> Collector<'a> {
    /// For the budget's error.
    pub const PURPOSE: &'static str = "Holding the rows of a join, sort or result";

    pub fn new(shapes: &'a [Shape], quota: &'a Quota, budget: &'a Budget) -> Collector<'a> {
        Collector {
            shapes,
            quota,
            morsels: Vec::new(),
            current: Vec::new(),
            current_rows: 0,
            reserved: budget.nothing(),
        }
    }

    /// The batches of all threads. Morsels start in order, and one is cut short only if it alone
    /// meets the quota, so the first rows here are the source's first.
    pub fn finish(collectors: Vec<Collector>) -> Vec<Batch> {
        let mut morsels: Vec<_> = collectors.into_iter().flat_map(|one| one.morsels).collect();
        morsels.sort_by_key(|(morsel, _)| *morsel);
        morsels.into_iter().flat_map(|(_, batches)| batches).collect()
    }
}

impl Consumer for Collector<'_> {
    fn push(&mut self, batch: &Batch, rows: Rows) -> Flow {
        self.current_rows += rows.len() as u64;
        let kept = self.current.push_mut(batch.take_as(&rows, self.shapes));
        self.reserved.grow(kept.size(), Collector::PURPOSE)?;
        if self.current_rows >= self.quota.wanted { Err(Halt::Satisfied) } else { Ok(()) }
    }

    fn end_morsel(&mut self, morsel: u64) -> Flow {
        let rows = std::mem::take(&mut self.current_rows);
        if rows == 0 {
            return Ok(());
        }
        self.morsels.push((morsel, std::mem::take(&mut self.current)));
        let gathered = self.quota.gathered.fetch_add(rows, Ordering::Relaxed) + rows;
        if gathered >= self.quota.wanted { Err(Halt::Satisfied) } else { Ok(()) }
    }
}
