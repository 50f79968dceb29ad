//! The opened source of a pipeline.

use std::sync::Arc;

use itertools::Itertools;
use wholestage_runtime::batch::{Flow, Shape};
use wholestage_runtime::state::groups::{GroupLayout, Groups};
use wholestage_runtime::state::{Cutoff, Relation};
use wholestage_runtime::value::Direction;

use super::drive::Shared;
use super::prepare::Prepared;
use crate::pipeline::Bound;
use crate::sources::Reader;
use crate::types::DataType;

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
    pub relation: Relation,
    /// The leading rank of each, and its number.
    pub zones: Vec<(i64, usize)>,
    pub cutoff: Arc<Cutoff>,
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
