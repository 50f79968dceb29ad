//! The index of a key whose values are close together: a bitmap, and no hashing.

use std::ops::Range;
use std::sync::Arc;

use super::buckets::{Buckets, NO_BUCKET};
use crate::batch::Rows;
use crate::match_integers;
use crate::memory::Block;
use crate::state::Stored;
use crate::vector::{Bitmap, Simd};
use crate::workers::Workers;

/// Key to rank, rank to entries, entry to row. Each step is left out where it would be the identity,
/// so that for a sorted and gapless key a probe is a subtraction.
pub struct DenseIndex {
    pub keys: Arc<Bitmap>,
    /// How many keys lie before each word of the bitmap.
    pub ranks: Option<Block<u32>>,
    /// Rank `r` has the entries `starts[r]..starts[r + 1]`.
    pub starts: Option<Block<u32>>,
    pub rows: Option<Block<u32>>,
}

impl DenseIndex {
    /// Tells which keys are there. The rows that it gives for them mean nothing.
    pub(super) fn membership(keys: Arc<Bitmap>) -> DenseIndex {
        let ranks = (!keys.is_full()).then(|| {
            let mut ranks = Block::scratch(keys.words().len());
            Simd::detect().run(
                #[inline(always)]
                || {
                    let mut before = 0;
                    for (rank, word) in ranks.iter_mut().zip(keys.words()) {
                        *rank = before;
                        before += word.count_ones();
                    }
                },
            );
            ranks
        });
        DenseIndex { keys, ranks, starts: None, rows: None }
    }

    pub(super) fn new(key: &Stored, keys: Arc<Bitmap>, workers: &Workers) -> DenseIndex {
        let (mut index, vector) = (DenseIndex::membership(keys), &key.vector);
        let distinct = index.keys.count();
        let sorted = key.sorted
            || vector.nulls.is_none()
                && match_integers!(&vector.values, ints => ints.is_sorted(), _ => false);
        if sorted && distinct < vector.len() {
            index.starts = match_integers!(&vector.values, ints => Some(run_starts(ints, distinct)), _ => None);
        } else if !sorted {
            let Buckets { starts, rows } = Buckets::new(vector.len(), distinct, workers, |rows| {
                let (keys, rank) = (vector.take(&Rows::Range(rows)), index.ranker());
                let mut ranks = vec![NO_BUCKET; keys.len()];
                keys.zip_ordinals(ranks.iter_mut().enumerate(), |(row, to), key| {
                    if !keys.is_null(row) {
                        *to = rank(key as i64).unwrap_or(NO_BUCKET);
                    }
                });
                ranks
            });
            index.starts = (distinct < rows.len()).then_some(starts);
            index.rows = Some(rows);
        }
        index
    }

    fn ranker(&self) -> impl Fn(i64) -> Option<u32> {
        let (keys, words, ranks) = (&*self.keys, self.keys.words(), self.ranks.as_deref());
        move |key| {
            let (at, bit) = (keys.position(key) / 64, keys.position(key) % 64);
            let rank = || match ranks {
                Some(ranks) => ranks[at] + (words[at] & !(u64::MAX << bit)).count_ones(),
                None => keys.position(key) as u32,
            };
            (words[at] >> bit & 1 != 0).then(rank)
        }
    }

    /// A function from a key to its entries.
    pub fn finder(&self) -> impl Fn(i64) -> Range<u32> {
        let (rank, starts) = (self.ranker(), self.starts.as_deref());
        move |key| match (rank(key), starts) {
            (None, _) => 0..0,
            (Some(rank), None) => rank..rank + 1,
            (Some(rank), Some(starts)) => starts[rank as usize]..starts[rank as usize + 1],
        }
    }

    pub(super) fn longest_run(&self) -> u32 {
        let starts = self.starts.as_deref().unwrap_or_default();
        starts.windows(2).map(|run| run[1] - run[0]).max().unwrap_or(1)
    }
}

fn run_starts<T: PartialEq>(sorted: &[T], runs: usize) -> Block<u32> {
    let mut block = Block::scratch(runs + 1);
    let (starts, mut run): (&mut [u32], _) = (&mut block, 1);
    starts[0] = 0;
    for (pair, row) in sorted.windows(2).zip(1..) {
        starts[run] = row;
        run += usize::from(pair[0] != pair[1]);
    }
    starts[runs] = sorted.len() as u32;
    block
}
