//! The first rows in an order, without holding the others.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use super::spill::Appetite;
use super::{Relation, Stored, sort};
use crate::batch::{Batch, Consumer, Flow, Layout, Rows, Shape};

use crate::memory::{Budget, Reservation};
use crate::value::Direction;
use crate::workers::Workers;

const PURPOSE: &str = "A sort with a limit";

/// An order over some of a relation's columns, given by position.
#[derive(Clone)]
pub struct Ordering {
    pub keys: Vec<(usize, Direction)>,
    pub limit: Option<usize>,
}

impl Ordering {
    pub const APPETITE: Appetite = Appetite { copies: 3, bytes_per_row: 40 };

    pub fn apply(&self, relation: &Relation, workers: &Workers) -> Relation {
        relation.take(&self.rows(relation, workers), workers)
    }

    /// The numbers of the rows in this order, equal ones in their own.
    pub fn rows(&self, relation: &Relation, workers: &Workers) -> Vec<u32> {
        let keys = self.keys.iter().map(|&(at, direction)| (&relation.columns[at], direction));
        sort::order(&Vec::from_iter(keys), relation.len, self.limit, workers)
    }

    /// The first key, if rows can be cut off by its rank: its coarse ordinal, inverted when descending,
    /// or for a NULL the least or greatest word.
    pub fn ranked_key(&self, shapes: &[Shape]) -> Option<(usize, Direction)> {
        self.keys.first().copied().filter(|&(at, _)| shapes[at].layout != Layout::I128)
    }
}

/// No row whose first key has a greater rank can be in the result. All threads share it.
pub struct Cutoff(AtomicI64);

impl Default for Cutoff {
    fn default() -> Cutoff {
        Cutoff(i64::MAX.into())
    }
}

impl Cutoff {
    pub fn get(&self) -> i64 {
        self.0.load(Relaxed)
    }
}

impl Stored {
    /// For each zone, a rank that none of its rows is ahead of.
    pub fn leading_ranks(&self, direction: Direction) -> Option<Vec<i64>> {
        let zones =
            self.zones.as_ref().filter(|_| !(self.shape.nullable && direction.nulls_first))?;
        Some(
            zones.iter().map(|&(min, max)| if direction.descending { !max } else { min }).collect(),
        )
    }
}

/// One thread's candidates.
pub struct TopK<'a> {
    ordering: &'a Ordering,
    shapes: &'a [Shape],
    pub batches: Vec<Batch>,
    rows: usize,
    cutoff: &'a Cutoff,
    reserved: Reservation,
}

impl<'a> TopK<'a> {
    pub fn new(
        ordering: &'a Ordering,
        shapes: &'a [Shape],
        cutoff: &'a Cutoff,
        budget: &Budget,
    ) -> Self {
        TopK { ordering, shapes, batches: Vec::new(), rows: 0, cutoff, reserved: budget.nothing() }
    }

    /// Drops all but the best, if there are over twice as many, and over twice `least`.
    fn shrink(&mut self, least: usize) -> Flow {
        if self.rows / 2 <= self.ordering.limit.unwrap_or(usize::MAX).max(least) {
            return Ok(());
        }
        let all = Relation::concat(self.shapes, &self.batches, &Workers::ALONE)?;
        let best = self.ordering.apply(&all, &Workers::ALONE).batch().conform(self.shapes);
        if let Some(mut ranks) = self.ranks(&best) {
            self.cutoff.0.fetch_min(ranks.pop().unwrap_or(i64::MIN), Relaxed);
        }
        self.reserved.resize(best.size(), PURPOSE)?;
        (self.rows, self.batches) = (best.len, vec![best]);
        Ok(())
    }

    fn ranks(&self, batch: &Batch) -> Option<Vec<i64>> {
        let (at, Direction { descending, nulls_first }) = self.ordering.ranked_key(self.shapes)?;
        let (key, of_null) = (&batch.columns[at], if nulls_first { i64::MIN } else { i64::MAX });
        let mut ranks = key.coarse_ordinals(&self.shapes[at]);
        for (row, rank) in ranks.iter_mut().enumerate() {
            *rank = if key.is_null(row) { of_null } else { *rank ^ -i64::from(descending) };
        }
        Some(ranks)
    }
}

impl Consumer for TopK<'_> {
    fn push(&mut self, batch: &Batch, rows: Rows) -> Flow {
        let mut batch = batch.take(&rows);
        if let Some(ranks) = self.ranks(&batch) {
            let cutoff = self.cutoff.get();
            let hopeful = (0..).zip(ranks).filter(|&(_, rank)| rank <= cutoff).map(|(row, _)| row);
            batch = batch.take(&Rows::Selected(&Vec::from_iter(hopeful)));
        }
        if batch.len > 0 {
            self.rows += batch.len;
            self.reserved
                .grow(self.batches.push_mut(batch.conform(self.shapes)).size(), PURPOSE)?;
        }
        self.shrink(128)
    }

    /// A tight cutoff lets whole morsels be passed over.
    fn end_morsel(&mut self, _: u64) -> Flow {
        self.shrink(0)
    }

    fn cutoff(&self) -> i64 {
        self.cutoff.get()
    }
}
