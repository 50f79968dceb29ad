//! The range of rows that each row's function sees.

use std::ops::Range;

use super::Partitions;
use crate::batch::{Rows, Values, Vector};
use crate::value::{Direction, float_ordinal};

/// One end of a frame.
pub enum Edge {
    Unbounded,
    /// So many rows after the current one; negative for before.
    Rows(i64),
    Peers,
    /// Where `key`, by which the rows are sorted, reaches the current row's `target`.
    Reaching {
        key: Vector,
        target: Vector,
        direction: Direction,
    },
}

/// Neither the starts nor the ends of frames ever go back. Neighbours with one frame share it, so
/// that a whole partition's aggregate is worked out once.
pub struct Frames {
    pub(super) ranges: Vec<Range<u32>>,
    of_row: Vec<u32>,
}

impl Frames {
    pub fn new(partitions: Partitions, start: &Edge, end: &Edge) -> Frames {
        let (starts, ends) = (start.positions(partitions, false), end.positions(partitions, true));
        let mut ranges: Vec<Range<u32>> = Vec::new();
        let frame_of = |(start, end): (u32, u32)| {
            let range = start..end.max(start);
            if ranges.last() != Some(&range) {
                ranges.push(range);
            }
            ranges.len() as u32 - 1
        };
        let of_row = starts.into_iter().zip(ends).map(frame_of).collect();
        Frames { ranges, of_row }
    }

    /// How many different frames there are.
    pub fn count(&self) -> usize {
        self.ranges.len()
    }

    /// From a value for each frame to a value for each row.
    pub fn spread(&self, values: Vector) -> Vector {
        if self.count() == self.of_row.len() {
            values
        } else {
            values.take(&Rows::Selected(&self.of_row))
        }
    }
}

impl Edge {
    /// For each row, the first row of its frame, or at the `end` the row after the last.
    fn positions(&self, partitions: Partitions, end: bool) -> Vec<u32> {
        let side = |rows: &Range<usize>| if end { rows.end as u32 } else { rows.start as u32 };
        match self {
            Edge::Unbounded => partitions.each_row(|partition, _| side(partition)),
            Edge::Peers => partitions.each_peer(|_, peers, _| side(peers)),
            Edge::Rows(offset) => partitions.each_row(|partition, row| {
                let position = offset.saturating_add(row as i64 + i64::from(end));
                position.clamp(partition.start as i64, partition.end as i64) as u32
            }),
            Edge::Reaching { key, target, direction } => {
                let (keys, targets) = (ordinals(key, *direction), ordinals(target, *direction));
                let mut position = 0;
                partitions.each_row(|partition, row| {
                    let passed = |&key: &i128| key < targets[row] || (end && key == targets[row]);
                    position = position.max(partition.start);
                    position +=
                        keys[position..partition.end].iter().take_while(|k| passed(k)).count();
                    position as u32
                })
            }
        }
    }
}

/// Integers that ascend as the numbers do when sorted in `direction`.
pub(super) fn ordinals(numbers: &Vector, direction: Direction) -> Vec<i128> {
    let null = if direction.nulls_first { i128::MIN } else { i128::MAX };
    let ordinal = |row: usize| match &numbers.values {
        Values::F32(floats) => float_ordinal(floats[row].into()).into(),
        Values::F64(floats) => float_ordinal(floats[row]).into(),
        ints => ints.int(row),
    };
    let flip = -i128::from(direction.descending);
    let rows = 0..numbers.len();
    rows.map(|row| if numbers.is_null(row) { null } else { ordinal(row) ^ flip }).collect()
}
