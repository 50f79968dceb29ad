//! Where partitions and groups of peers begin.

use std::ops::Range;

use crate::batch::{Rows, Values, Vector};
use crate::match_integers;
use crate::value::float_ordinal;
use crate::workers::{Workers, chunks};

/// Tasks of about this size keep their working vectors in cache.
const TASK_ROWS: usize = if cfg!(test) { 16 } else { 1 << 14 };

/// How a row stands to the one before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    Peer,
    NewPeers,
    NewPartition,
}

/// The marks of all of a window's rows.
pub struct Boundaries(Vec<Mark>);

/// One or more whole partitions, whose rows are numbered from 0.
#[derive(Clone, Copy)]
pub struct Partitions<'a>(&'a [Mark]);

impl Boundaries {
    /// For `len` rows that are sorted by both lists of keys.
    pub fn find(partition: &[Vector], order: &[Vector], len: usize, workers: &Workers) -> Self {
        let mut marks = vec![Mark::NewPartition; len];
        let later = marks.get_mut(1..).unwrap_or_default();
        workers.map(later.chunks_mut(TASK_ROWS).zip(chunks(1..len, TASK_ROWS)), |(marks, rows)| {
            let rows = Rows::Range(rows.start - 1..rows.end);
            marks.fill(Mark::Peer);
            for (keys, mark) in [(order, Mark::NewPeers), (partition, Mark::NewPartition)] {
                keys.iter().for_each(|key| mark_changes(&key.take(&rows), mark, marks));
            }
        });
        Boundaries(marks)
    }

    /// Cuts the rows between partitions into pieces of work.
    pub fn tasks(&self) -> impl Iterator<Item = (Range<usize>, Partitions<'_>)> {
        runs(&self.0, Mark::NewPartition, TASK_ROWS)
            .map(|rows| (rows.clone(), Partitions(&self.0[rows])))
    }
}

impl Partitions<'_> {
    pub(super) fn len(self) -> usize {
        self.0.len()
    }

    pub(super) fn ranges(self) -> impl Iterator<Item = Range<usize>> {
        runs(self.0, Mark::NewPartition, 1)
    }

    /// The groups of peers in `rows`, which begin and end with one.
    pub(super) fn peers(self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let first = rows.start;
        runs(&self.0[rows], Mark::NewPeers, 1).map(move |run| first + run.start..first + run.end)
    }

    /// The value of `of(partition, row)` for each row.
    pub(super) fn each_row<T>(self, mut of: impl FnMut(&Range<usize>, usize) -> T) -> Vec<T> {
        let mut values = Vec::with_capacity(self.len());
        for partition in self.ranges() {
            values.extend(partition.clone().map(|row| of(&partition, row)));
        }
        values
    }

    /// The value of `of(partition, peers, groups of peers before them)` for each row.
    pub(super) fn each_peer<T: Clone>(
        self,
        of: impl Fn(&Range<usize>, &Range<usize>, usize) -> T,
    ) -> Vec<T> {
        let mut values = Vec::with_capacity(self.len());
        for partition in self.ranges() {
            for (before, peers) in self.peers(partition.clone()).enumerate() {
                values.resize(peers.end, of(&partition, &peers, before));
            }
        }
        values
    }
}

/// Consecutive ranges, each of `least` rows and then up to the next that has `mark` or a higher one.
fn runs(marks: &[Mark], mark: Mark, least: usize) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let end = (start + least..marks.len()).find(|&row| marks[row] >= mark);
        let run = start..end.unwrap_or(marks.len());
        start = run.end;
        (!run.is_empty()).then_some(run)
    })
}

/// Sets `marks[i]` where rows `i` and `i + 1` of `key` differ.
fn mark_changes(key: &Vector, mark: Mark, marks: &mut [Mark]) {
    fn by<K: Eq>(key: &Vector, mark: Mark, marks: &mut [Mark], value: impl Fn(usize) -> K) {
        let value = |row| (!key.is_null(row)).then(|| value(row));
        for (row, held) in marks.iter_mut().enumerate() {
            *held = if value(row) == value(row + 1) { *held } else { mark };
        }
    }
    if key.dictionary.as_ref().is_some_and(|entries| !entries.is_ordered()) {
        return by(key, mark, marks, |row| key.bytes(row));
    }
    match_integers!(&key.values, ints => by(key, mark, marks, |row| ints[row]),
        Values::F32(floats) => by(key, mark, marks, |row| float_ordinal(floats[row].into())),
        Values::F64(floats) => by(key, mark, marks, |row| float_ordinal(floats[row])),
        Values::Strings(strings) => by(key, mark, marks, |row| strings.get(row)),
    );
}
