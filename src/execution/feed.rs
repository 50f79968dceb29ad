//! The opened source of a pipeline, and its morsels.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use itertools::Itertools;
use wholestage_runtime::batch::{Batch, Consumer, Flow, Rows, Shape};
use wholestage_runtime::state::groups::{GroupLayout, Groups};
use wholestage_runtime::state::{Cutoff, Relation};
use wholestage_runtime::value::{Direction, float_ordinal};
use wholestage_runtime::vector::{Filter, ZONE_ROWS};
use wholestage_runtime::workers::{Workers, gallop};

use super::drive::Shared;
use super::prepare::Prepared;
use crate::pipeline::Bound;
use crate::sources::Reader;
use crate::types::{DataType, Value};

const LARGEST_MORSEL: usize = 8 * ZONE_ROWS;
/// Enough that the threads finish at about the same time.
const MORSELS_PER_THREAD: usize = 8;
/// Where joins may turn few rows into more than this, even those few are shared out.
const WORTH_SHARING: u64 = 1 << 20;

pub enum Feed {
    Leaf(Leaf),
    Union(Vec<Prepared>),
    /// An aggregation that passes on its groups after each of its morsels.
    Runs(Box<Prepared>, Arc<GroupLayout>),
    Rounds(Arc<dyn Rounds>),
}

/// An operator that works through spilled rows a piece at a time, with all threads on each piece.
pub trait Rounds: Send + Sync {
    fn shapes(&self) -> Vec<Shape>;

    fn row_limit(&self) -> u64;

    fn expected_rows(&self) -> u64 {
        self.row_limit()
    }

    fn spilled_bytes(&self) -> usize;

    /// Makes ready the pipeline of each piece in turn, for `run`.
    fn each(&self, shared: &Shared, run: &mut dyn FnMut(&Prepared) -> Flow) -> Flow;
}

pub enum Leaf {
    /// No morsel ends between two rows that agree on the columns at `together`.
    Resident {
        relation: Relation,
        together: Vec<usize>,
    },
    /// The zones of a relation, those most likely to hold a top-k's rows first.
    Ranked(RankedZones),
    Marked(Bound),
    Stream(Box<dyn Reader>),
    Groups {
        groups: Groups,
        row_limit: u64,
        expected_rows: u64,
    },
}

pub struct RankedZones {
    relation: Relation,
    /// The leading rank of each, and its number.
    zones: Vec<(i64, usize)>,
    cutoff: Arc<Cutoff>,
}

/// A leaf, cut up for the threads.
pub enum Morsels<'a> {
    Ranges(Batch, Vec<Range<usize>>),
    Ranked(Batch, &'a RankedZones),
    Stream(&'a dyn Reader),
    Groups(&'a Groups),
}

impl Feed {
    pub fn of(relation: Relation) -> Self {
        Feed::Leaf(Leaf::Resident { relation, together: Vec::new() })
    }

    pub fn keep_together(&mut self, columns: Vec<usize>) {
        if let Feed::Leaf(Leaf::Resident { together, .. }) = self {
            *together = columns;
        }
    }

    /// Lets it pass over the zones that are all beyond `cutoff`, by its column at `key`.
    pub fn rank_by(&mut self, key: usize, direction: Direction, cutoff: &Arc<Cutoff>) {
        if let Feed::Leaf(Leaf::Resident { relation, .. }) = self
            && let Some(ranks) = relation.columns[key].leading_ranks(direction)
        {
            let zones = ranks.into_iter().zip(0..).sorted_unstable().collect();
            let (relation, cutoff) = (relation.clone(), cutoff.clone());
            *self = Feed::Leaf(Leaf::Ranked(RankedZones { relation, zones, cutoff }));
        }
    }

    pub fn resident(&self) -> Option<&Relation> {
        match self {
            Feed::Leaf(
                Leaf::Resident { relation, .. } | Leaf::Ranked(RankedZones { relation, .. }),
            ) => Some(relation),
            Feed::Leaf(Leaf::Marked(table)) => Some(&table.relation),
            _ => None,
        }
    }

    /// Whether it holds finished work that no job's result does.
    pub fn is_irreplaceable(&self) -> bool {
        matches!(self, Feed::Leaf(Leaf::Groups { .. } | Leaf::Marked(_)) | Feed::Rounds(_))
            || self.nested().iter().any(|input| input.feed.is_irreplaceable())
    }

    /// The pipelines that push their rows into this one.
    pub fn nested(&self) -> &[Prepared] {
        match self {
            Feed::Leaf(_) | Feed::Rounds(_) => &[],
            Feed::Union(branches) => branches,
            Feed::Runs(input, _) => std::slice::from_ref(input),
        }
    }

    pub fn shapes(&self) -> Vec<Shape> {
        let stored = self
            .resident()
            .into_iter()
            .flat_map(|all| all.columns.iter().map(|column| column.shape.clone()));
        let union =
            |a: Vec<Shape>, b: Vec<Shape>| a.iter().zip(&b).map(|(a, b)| a.union(b)).collect();
        match self {
            Feed::Leaf(Leaf::Resident { .. } | Leaf::Ranked(_)) => stored.collect(),
            Feed::Leaf(Leaf::Marked(_)) => {
                stored.chain([Shape::of(&DataType::Boolean, false)]).collect()
            }
            Feed::Leaf(Leaf::Stream(reader)) => reader.shapes(),
            Feed::Leaf(Leaf::Groups { groups, .. }) => groups.shapes(),
            Feed::Rounds(rounds) => rounds.shapes(),
            _ => self
                .nested()
                .iter()
                .map(|input| input.shapes.clone())
                .reduce(union)
                .unwrap_or_default(),
        }
    }

    pub fn row_limit(&self) -> u64 {
        match self {
            Feed::Leaf(Leaf::Stream(reader)) => reader.row_limit(),
            Feed::Leaf(Leaf::Groups { row_limit, .. }) => *row_limit,
            Feed::Rounds(rounds) => rounds.row_limit(),
            Feed::Leaf(_) => self.resident().map_or(0, |relation| relation.len as u64),
            _ => self.nested().iter().fold(0, |rows, input| input.row_limit.saturating_add(rows)),
        }
    }

    pub fn expected_rows(&self) -> u64 {
        match self {
            Feed::Leaf(Leaf::Groups { expected_rows, .. }) => *expected_rows,
            Feed::Rounds(rounds) => rounds.expected_rows(),
            Feed::Leaf(_) => self.row_limit(),
            _ => {
                self.nested().iter().fold(0, |rows, input| input.expected_rows.saturating_add(rows))
            }
        }
    }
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

    /// Visits it, and each pipeline that runs as part of it.
    pub fn each_nested(&self, visit: &mut dyn FnMut(&Prepared)) {
        visit(self);
        self.feed.nested().iter().for_each(|input| input.each_nested(visit));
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
