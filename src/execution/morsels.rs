//! Cuts a source into morsels, so that all threads have work.

use std::ops::{ControlFlow, Range};

use wholestage_runtime::batch::{Batch, Consumer, Flow, Rows};
use wholestage_runtime::state::groups::Groups;
use wholestage_runtime::value::float_ordinal;
use wholestage_runtime::vector::{Filter, ZONE_ROWS};
use wholestage_runtime::workers::{Workers, gallop};

use super::feed::{Feed, Leaf, RankedZones};
use super::prepare::Prepared;
use crate::sources::Reader;
use crate::types::Value;

const LARGEST_MORSEL: usize = 8 * ZONE_ROWS;
/// Enough that the threads finish at about the same time.
const MORSELS_PER_THREAD: usize = 8;
/// Where joins may turn few rows into more than this, even those few are shared out.
const WORTH_SHARING: u64 = 1 << 20;

/// A leaf, cut up for the threads.
pub enum Morsels<'a> {
    Ranges(Batch, Vec<Range<usize>>),
    Ranked(Batch, &'a RankedZones),
    Stream(&'a dyn Reader),
    Groups(&'a Groups),
}

impl Prepared {
    /// How many threads can be kept busy.
    pub fn parallelism(&self, workers: &Workers) -> usize {
        let morsels = match &self.feed {
            Feed::Leaf(Leaf::Stream(reader)) => reader.morsels(),
            Feed::Leaf(Leaf::Groups { groups, .. }) => groups.pieces(),
            Feed::Rounds(_) => workers.count(),
            Feed::Leaf(_) => (self.feed.row_limit() as usize).div_ceil(self.morsel_rows(workers)),
            _ => {
                self.feed.nested().iter().map(|input| input.parallelism(workers)).max().unwrap_or(0)
            }
        };
        morsels.min(workers.count())
    }

    fn morsel_rows(&self, workers: &Workers) -> usize {
        let even =
            (self.feed.row_limit() as usize).div_ceil(workers.count() * MORSELS_PER_THREAD).max(1);
        if even < ZONE_ROWS && self.expected_rows > WORTH_SHARING {
            return even;
        }
        even.next_multiple_of(ZONE_ROWS).min(LARGEST_MORSEL)
    }

    /// Marks are read here, so the probes that set them must be done.
    pub fn morsels<'a>(&self, leaf: &'a Leaf, workers: &Workers) -> Morsels<'a> {
        let (batch, together) = match leaf {
            Leaf::Stream(reader) => return Morsels::Stream(reader.as_ref()),
            Leaf::Groups { groups, .. } => return Morsels::Groups(groups),
            Leaf::Ranked(ranked) => return Morsels::Ranked(ranked.relation.batch(), ranked),
            Leaf::Resident { relation, together } => (relation.batch(), &together[..]),
            Leaf::Marked(table) => {
                let mut batch = table.relation.batch();
                batch.columns.push(table.matched());
                (batch, &[][..])
            }
        };
        let key = |column: usize, row: usize| match batch.columns[column].value(row) {
            Value::Float(float) => Value::Int(float_ordinal(float).into()),
            other => other,
        };
        let same_group = |a: usize, b: usize| {
            !together.is_empty() && together.iter().all(|&at| key(at, a) == key(at, b))
        };
        let (size, mut ranges, mut start) = (self.morsel_rows(workers), Vec::new(), 0);
        while start < batch.len {
            let even = (start + 1).next_multiple_of(size).min(batch.len);
            let end = gallop(even..batch.len, |row| same_group(even - 1, row));
            ranges.push(start..end);
            start = end;
        }
        Morsels::Ranges(batch, ranges)
    }
}

impl Morsels<'_> {
    pub fn len(&self) -> usize {
        match self {
            Morsels::Ranges(_, ranges) => ranges.len(),
            Morsels::Ranked(_, ranked) => ranked.zones.len(),
            Morsels::Stream(reader) => reader.morsels(),
            Morsels::Groups(groups) => groups.pieces(),
        }
    }

    /// A stream may leave out rows that fail `filters`.
    pub fn push(&self, morsel: usize, filters: &[Filter], to: &mut dyn Consumer) -> Flow {
        match self {
            Morsels::Ranges(batch, ranges) => to.push(batch, Rows::Range(ranges[morsel].clone())),
            Morsels::Ranked(batch, RankedZones { zones, cutoff, .. }) => match zones[morsel] {
                (rank, _) if rank > cutoff.get() => Ok(()),
                (_, zone) => to.push(
                    batch,
                    Rows::Range(zone * ZONE_ROWS..batch.len.min((zone + 1) * ZONE_ROWS)),
                ),
            },
            Morsels::Groups(groups) => {
                groups.read(morsel, &mut |batch| to.push(batch, batch.all()))
            }
            Morsels::Stream(reader) => {
                let mut flow = Ok(());
                reader.read_where(morsel, filters, &mut |batch| {
                    flow = to.push(batch, batch.all());
                    if flow.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
                })?;
                flow
            }
        }
    }
}
