//! A join's build side: its rows as they came, and an index chosen once they have all been seen.

mod buckets;
mod dense;
mod hashed;
mod intervals;
mod recode;
mod warm;

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

pub use dense::DenseIndex;
pub use hashed::{Entry, HashIndex};
pub use intervals::IntervalIndex;

use super::spill::Appetite;
use super::{Relation, Stored};
use crate::abi::{CallContext, Status};
use crate::batch::{Layout, Vector};
use crate::error::Error;
use crate::vector::{Bitmap, Bloom, KeySet};
use crate::workers::Workers;
use crate::{error, helpers};

/// With several keys, one alone may index the table if none of its values has more rows than this.
const LONGEST_RUN: u32 = 16;
const DENSE_BYTES_PER_ROW: usize = 16;
/// With fewer rows, trying them all is quicker than searching.
const LEAST_INTERVALS: usize = 16;

/// What the plan asks of the table.
#[derive(Clone)]
pub struct JoinLayout {
    pub keys: Vec<BuildKey>,
    /// Without keys: the columns of each row's low and high end, if a match must overlap the probe's.
    pub interval: Option<[usize; 2]>,
    /// Whether a probe asks only if its keys are there, and never for the rows that have them.
    pub membership_only: bool,
    /// Whether probes mark the rows that they match.
    pub marked: bool,
    /// How many rows may probe, or be filtered: what a large bitmap is weighed against.
    pub probe_rows: u64,
}

#[derive(Clone)]
pub struct BuildKey {
    /// Its position in the relation.
    pub column: usize,
    pub null_safe: bool,
    /// Whether some scan wants to filter by it.
    pub published: bool,
}

pub struct JoinTable {
    pub relation: Relation,
    pub index: Index,
    /// For each key that is published and an integer, its values.
    pub key_sets: Vec<Option<KeySet>>,
    /// A byte for each row, if rows are marked.
    pub marks: Arc<[AtomicU8]>,
    layout: JoinLayout,
}

/// Gives a probe its candidate rows.
pub enum Index {
    /// No keys: every row is a candidate.
    Everything,
    /// By the key at this position. Any other keys remain to be compared.
    Dense(usize, DenseIndex),
    /// By the hash of all keys, which remain to be compared unless there is one of one word.
    Hashed(HashIndex),
    Intervals(IntervalIndex),
}

impl JoinTable {
    /// The most that building one takes, for any keys.
    pub const APPETITE: Appetite = Appetite { copies: 2, bytes_per_row: 48 };

    /// The most that indexing `relation` takes, beyond its own memory.
    pub fn peak_bytes(relation: &Relation, layout: &JoinLayout) -> usize {
        let range =
            |key| bitmap_range(relation, key, layout).map(|(min, max)| max.abs_diff(min) as usize);
        let bytes_per_row = match &layout.keys[..] {
            [] if layout.interval.is_none() => 0,
            [key] if range(key).is_some() => {
                if layout.membership_only {
                    0
                } else {
                    DENSE_BYTES_PER_ROW
                }
            }
            _ => JoinTable::APPETITE.bytes_per_row,
        };
        // A bit for each value, and half as much again for the ranks.
        let bitmaps = layout.keys.iter().filter_map(range).sum::<usize>() / 16 * 3;
        relation.len * (bytes_per_row + usize::from(layout.marked)) + bitmaps
    }

    pub fn new(mut relation: Relation, layout: &JoinLayout, workers: &Workers) -> JoinTable {
        let workers = workers.if_worthwhile(relation.len >= 1 << 15);
        let columns = relation.columns.drain(..);
        // Zones come with bounds that are tight already.
        relation.columns =
            workers.map(
                columns,
                |column| if column.zones.is_some() { column } else { column.tightened() },
            );
        let stored = |key: &BuildKey| &relation.columns[key.column];
        let bitmap = |key: &BuildKey| {
            let range = bitmap_range(&relation, key, layout)?;
            Some(Arc::new(Bitmap::new(&stored(key).vector, range, workers)))
        };
        let bitmaps: Vec<Option<Arc<Bitmap>>> = layout.keys.iter().map(bitmap).collect();
        let index = Index::new(&relation, layout, &bitmaps, workers);
        let key_set = |(key, bitmap): (&BuildKey, Option<Arc<Bitmap>>)| {
            let bounds = word_bounds(stored(key)).filter(|_| key.published)?;
            let bloom =
                || KeySet::Approximate(Arc::new(Bloom::new(&stored(key).vector, bounds, workers)));
            Some(bitmap.map_or_else(bloom, KeySet::Exact))
        };
        let key_sets = layout.keys.iter().zip(bitmaps).map(key_set).collect();
        let marks = (0..if layout.marked { relation.len } else { 0 }).map(|_| AtomicU8::new(0));
        JoinTable { index, key_sets, marks: marks.collect(), relation, layout: layout.clone() }
    }

    /// Of its index, beyond the rows.
    pub fn index_bytes(&self) -> usize {
        let index = match &self.index {
            Index::Everything => 0,
            Index::Intervals(index) => index.rows.len() * IntervalIndex::BYTES_PER_ROW,
            Index::Dense(_, DenseIndex { keys, ranks, starts, rows }) => {
                let arrays = [ranks, starts, rows].into_iter().flatten();
                size_of_val(keys.words()) + arrays.map(|array| size_of_val(&**array)).sum::<usize>()
            }
            Index::Hashed(index) => size_of_val(&*index.directory) + size_of_val(&*index.entries),
        };
        index + self.marks.len()
    }

    /// Whether no probe has more than one candidate.
    pub fn is_unique(&self) -> bool {
        match &self.index {
            Index::Everything | Index::Intervals(_) => self.relation.len <= 1,
            Index::Dense(_, index) => index.starts.is_none(),
            Index::Hashed(index) => index.unique,
        }
    }

    /// Roughly how many candidates a probe has, if it has any.
    pub fn candidates_each(&self) -> usize {
        let keys = match &self.index {
            Index::Everything | Index::Intervals(_) => 1,
            Index::Dense(_, index) => index.keys.count(),
            Index::Hashed(index) => index.occupied,
        };
        self.relation.len.div_ceil(keys.max(1))
    }

    /// For code that is only to be listed: the most general table, over rows that mean nothing.
    pub fn assumed(relation: Relation, layout: &JoinLayout) -> JoinTable {
        let keys = Vec::from_iter(
            layout.keys.iter().map(|key| (&relation.columns[key.column].vector, true)),
        );
        let hashed = || Index::Hashed(HashIndex::new(&keys, relation.len, &Workers::ALONE));
        let index = if keys.is_empty() { Index::Everything } else { hashed() };
        JoinTable {
            relation,
            index,
            key_sets: Vec::new(),
            marks: Arc::default(),
            layout: layout.clone(),
        }
    }

    pub fn second_match() -> Error {
        error!(
            SCALAR_SUBQUERY_TOO_MANY_ROWS,
            "A subquery that stands for one value gave more than one row."
        )
    }

    helpers! {
        SECOND_MATCH(context: &mut CallContext) -> Status {
            context.guard(|| Err(JoinTable::second_match().into()))
        }
    }

    /// Which rows were matched, as booleans.
    pub fn matched(&self) -> Vector {
        Vector::new(Vec::from_iter(
            self.marks.iter().map(|mark| mark.load(Ordering::Relaxed) as i8),
        ))
    }
}

impl Index {
    fn new(
        relation: &Relation,
        layout: &JoinLayout,
        bitmaps: &[Option<Arc<Bitmap>>],
        workers: &Workers,
    ) -> Index {
        let stored = |key: &BuildKey| &relation.columns[key.column];
        let alone = layout.keys.len() == 1;
        let dense =
            bitmaps.iter().enumerate().filter_map(|(at, bitmap)| Some((at, bitmap.clone()?)));
        if let Some((at, bitmap)) = dense.max_by_key(|(_, bitmap)| bitmap.count()) {
            if alone && layout.membership_only {
                return Index::Dense(at, DenseIndex::membership(bitmap));
            }
            if alone || relation.len <= bitmap.count() * 4 {
                let index = DenseIndex::new(stored(&layout.keys[at]), bitmap, workers);
                if alone || index.longest_run() <= LONGEST_RUN {
                    return Index::Dense(at, index);
                }
            }
        }
        if let Some([low, high]) = layout.interval.filter(|_| relation.len >= LEAST_INTERVALS) {
            return Index::Intervals(IntervalIndex::new(
                &relation.columns[low],
                &relation.columns[high],
                workers,
            ));
        }
        if layout.keys.is_empty() {
            return Index::Everything;
        }
        let keys: Vec<_> =
            layout.keys.iter().map(|key| (&stored(key).vector, key.null_safe)).collect();
        Index::Hashed(HashIndex::new(&keys, relation.len, workers))
    }
}

/// The bounds of a key, if a bit for each value between them is affordable.
fn bitmap_range(relation: &Relation, key: &BuildKey, layout: &JoinLayout) -> Option<(i64, i64)> {
    let (min, max) = word_bounds(&relation.columns[key.column]).filter(|_| !key.null_safe)?;
    let affordable = (relation.len as u64 * 64).saturating_add(layout.probe_rows.saturating_mul(8));
    (max.abs_diff(min) < affordable.clamp(1 << 16, Bitmap::LIMIT)).then_some((min, max))
}

/// The bounds of a key whose values are integers of one word.
pub fn word_bounds(key: &Stored) -> Option<(i64, i64)> {
    let (min, max) = key.shape.bounds.filter(|_| !key.shape.is_bytes())?;
    (Layout::holding((min, max)) <= Layout::I64).then_some((min as i64, max as i64))
}
