use itertools::Itertools;
use proptest::prelude::*;

use super::*;
use crate::batch::{Rows, Vector};
use crate::value::{DataType, Direction, Fold, Value};
use crate::workers::Workers;

#[derive(Clone, Copy, Debug)]
struct Row {
    partition: i128,
    key: i128,
    value: Option<i128>,
}

#[derive(Clone, Copy, Debug)]
enum Bound {
    Unbounded,
    Rows(i64),
    Peers,
    Range(i128),
}

impl Bound {
    /// How far row `other` lies past this bound of row `current`.
    fn distance(self, rows: &[Row], current: usize, other: usize) -> i128 {
        match self {
            Bound::Unbounded => 0,
            Bound::Rows(offset) => other as i128 - current as i128 - i128::from(offset),
            Bound::Peers => rows[other].key - rows[current].key,
            Bound::Range(offset) => rows[other].key - rows[current].key - offset,
        }
    }

    fn edge(self, rows: &[Row]) -> Edge {
        match self {
            Bound::Unbounded => Edge::Unbounded,
            Bound::Rows(offset) => Edge::Rows(offset),
            Bound::Peers => Edge::Peers,
            Bound::Range(offset) => {
                let key = column(rows, |row| Some(row.key));
                let target = column(rows, |row| Some(row.key + offset));
                Edge::Reaching { key, target, direction: Direction::ASCENDING }
            }
        }
    }
}

fn bound() -> impl Strategy<Value = Bound> {
    let offsets =
        prop_oneof![(-6..6_i64).prop_map(Bound::Rows), (-3..3_i128).prop_map(Bound::Range)];
    prop_oneof![Just(Bound::Unbounded), Just(Bound::Peers), offsets]
}

fn sorted_rows() -> impl Strategy<Value = Vec<Row>> {
    let row = (0..5_i128, 0..8_i128, prop::option::of(-50..50_i128));
    let row = row.prop_map(|(partition, key, value)| Row { partition, key, value });
    let sort = |rows: Vec<Row>| rows.into_iter().sorted_by_key(|r| (r.partition, r.key)).collect();
    prop::collection::vec(row, 0..70).prop_map(sort)
}

fn column(rows: &[Row], of: impl Fn(&Row) -> Option<i128>) -> Vector {
    let cells = rows.iter().map(|row| of(row).map_or(Value::Null, Value::Int));
    Vector::from_values(&DataType::Long, &cells.collect_vec())
}

/// Runs `function` on each task's partitions, rows and values.
fn run(
    rows: &[Row],
    function: impl Fn(Partitions, &[Row], &Vector) -> Vector,
) -> Vec<Option<i128>> {
    let keys = [column(rows, |row| Some(row.partition)), column(rows, |row| Some(row.key))];
    let boundaries = Boundaries::find(&keys[..1], &keys[1..], rows.len(), &Workers::ALONE);
    let values = column(rows, |row| row.value);
    let results = boundaries.tasks().map(|(range, partitions)| {
        function(partitions, &rows[range.clone()], &values.take(&Rows::Range(range)))
    });
    results
        .flat_map(|result| (0..result.len()).map(move |row| result.value(row).as_int()))
        .collect()
}

fn partition_of(rows: &[Row], current: usize) -> impl DoubleEndedIterator<Item = usize> {
    (0..rows.len()).filter(move |&other| rows[other].partition == rows[current].partition)
}

proptest! {
    #[test]
    fn frames_agree_with_their_definition(rows in sorted_rows(), start in bound(), end in bound()) {
        let in_frames = |function: &dyn Fn(&Frames, &Vector) -> Vector| {
            run(&rows, |partitions, rows, values| {
                let frames = Frames::new(partitions, &start.edge(rows), &end.edge(rows));
                frames.spread(function(&frames, values))
            })
        };
        let frames = (0..rows.len()).map(|row| {
            let inside = |&other: &usize| {
                start.distance(&rows, row, other) >= 0 && end.distance(&rows, row, other) <= 0
            };
            partition_of(&rows, row).filter(inside).filter_map(|other| rows[other].value).collect_vec()
        });
        let naive = |function: &dyn Fn(Vec<i128>) -> Option<i128>| frames.clone().map(function).collect_vec();
        let folds = [
            (Fold::Sum, (|a, b| a + b) as fn(i128, i128) -> i128),
            (Fold::Min, i128::min),
            (Fold::Max, i128::max),
            (Fold::First, |a, _| a),
            (Fold::Last, |_, b| b),
            (Fold::BitXor, |a, b| a ^ b),
        ];
        for (fold, merge) in folds {
            let actual = in_frames(&|frames, values| {
                let inputs = std::slice::from_ref(values);
                frames.fold(fold, inputs, &DataType::Long, &DataType::Long).expect("small sums")
            });
            prop_assert_eq!(actual, naive(&|frame| frame.into_iter().reduce(merge)));
        }
        let second = in_frames(&|frames, values| frames.nth(values, 2, true));
        prop_assert_eq!(second, naive(&|frame| frame.get(1).copied()));
    }

    #[test]
    fn shifts_count_the_right_rows(rows in sorted_rows(), offset in -4..4_i64, ignore_nulls: bool) {
        let naive = (0..rows.len()).map(|row| {
            let counts = |&other: &usize| other == row || !ignore_nulls || rows[other].value.is_some();
            let counted = partition_of(&rows, row).filter(counts).collect_vec();
            let at = counted.binary_search(&row).ok()?.checked_add_signed(offset as isize)?;
            rows[*counted.get(at)?].value
        });
        let actual = run(&rows, |partitions, _, values| partitions.shift(values, offset, ignore_nulls).0);
        prop_assert_eq!(actual, naive.collect_vec());
    }

    #[test]
    fn ranks_count_lesser_keys(rows in sorted_rows()) {
        let lesser = |row: usize| {
            let keys = partition_of(&rows, row).map(|other| rows[other].key);
            keys.filter(|&key| key < rows[row].key).collect_vec()
        };
        let ranks = (0..rows.len()).map(|row| Some(lesser(row).len() as i128 + 1));
        prop_assert_eq!(run(&rows, |partitions, _, _| partitions.rank()), ranks.collect_vec());
        let dense = (0..rows.len()).map(|row| Some(lesser(row).iter().dedup().count() as i128 + 1));
        prop_assert_eq!(run(&rows, |partitions, _, _| partitions.dense_rank()), dense.collect_vec());
    }
}
