//! What a look at a finished column establishes: zones, order, uniqueness, distinct values.

use std::ops::Range;

use foldhash::{HashSet, HashSetExt};
use wholestage_runtime::batch::{Shape, Strings, Values, Vector};
use wholestage_runtime::match_integers;
use wholestage_runtime::state::Stored;
use wholestage_runtime::vector::ZONE_ROWS;
use wholestage_runtime::workers::{Workers, chunks};

use super::builder::{Built, slices};
use crate::sources::table::MORSEL_ROWS;
use crate::stats::{self, ColumnStatistics, Sketch};
use crate::types::Value;

/// Strings longer than this on average are prose, not keys: nothing gains from their being unique.
const LONGEST_KEY: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Order {
    None,
    Ascending,
    StrictlyAscending,
}

pub fn examine(built: Built, workers: &Workers) -> (Stored, ColumnStatistics) {
    let Built { mut stored, distinct } = built;
    // Codes into an ordered dictionary stand in for their strings.
    let vector = Vector { dictionary: None, ..stored.vector.clone() };
    let rows = vector.len() as f64;
    let order = order(&vector, workers);
    let distinct = match order {
        Order::StrictlyAscending => rows,
        _ => distinct.unwrap_or_else(|| count_distinct(&vector, workers)).min(rows),
    };
    stored.sorted = order >= Order::Ascending;
    stored.unique = order == Order::StrictlyAscending
        || (order == Order::None && distinct >= 0.9 * rows && is_unique(&vector, workers));
    match (order, &vector.values) {
        (Order::StrictlyAscending, Values::Strings(strings)) => {
            stored.vector.values = Strings::clone(strings).into_ordered().into();
        }
        (_, Values::I128(_)) => {}
        _ => stored.zones = Some(zones(&vector, &stored.shape, workers).into()),
    }
    let domain = stored.shape.bounds.map_or(rows, |(min, max)| max.abs_diff(min) as f64 + 1.0);
    let nulls = vector.nulls.iter().flatten().filter(|&&null| null != 0).count() as f64;
    let statistics = ColumnStatistics {
        min_max: min_max(&stored).filter(|_| nulls < rows),
        distinct: Some(if stored.unique { rows } else { distinct.min(domain) }),
        null_fraction: Some(nulls / rows.max(1.0)),
        never_null: vector.nulls.is_none(),
        unique: stored.unique,
        sorted: stored.sorted,
    };
    (stored, statistics)
}

fn min_max(stored: &Stored) -> Option<(Value, Value)> {
    let value = |int: i128| match &stored.shape.dictionary {
        Some(dictionary) => Value::Bytes(dictionary.get(int as usize).into()),
        None => Value::Int(int),
    };
    stored.shape.bounds.map(|(min, max)| (value(min), value(max)))
}

pub fn count_distinct(vector: &Vector, workers: &Workers) -> f64 {
    let sketches = workers.map(slices(vector, 4 * MORSEL_ROWS), |morsel| {
        let mut sketch = Sketch::default();
        slices(&morsel, 2048).for_each(|slice| sketch.add(&slice));
        sketch
    });
    sketches.into_iter().reduce(Sketch::merged).map_or(0.0, |sketch| sketch.estimate())
}

fn zones(vector: &Vector, shape: &Shape, workers: &Workers) -> Vec<(i64, i64)> {
    workers.map(slices(vector, ZONE_ROWS), |rows| {
        let integers = match shape.layout.is_integer() {
            true => rows,
            false => Vector::new(rows.coarse_ordinals(shape)).with_nulls(rows.nulls),
        };
        integers.bounds().map_or((1, 0), |(min, max)| (min as i64, max as i64))
    })
}

fn order(vector: &Vector, workers: &Workers) -> Order {
    fn of<T: Ord>(at: impl Fn(usize) -> T, rows: Range<usize>) -> Order {
        let mut strict = true;
        for row in rows {
            let step = at(row - 1).cmp(&at(row));
            if step.is_gt() {
                return Order::None;
            }
            strict &= step.is_lt();
        }
        if strict { Order::StrictlyAscending } else { Order::Ascending }
    }
    if vector.nulls.is_some() || is_floating(vector) {
        return Order::None;
    }
    let orders = workers.map(chunks(1..vector.len(), MORSEL_ROWS), |rows| {
        match_integers!(&vector.values,
            ints => of(|row| ints[row], rows),
            _ => of(|row| vector.bytes(row), rows),
        )
    });
    orders.into_iter().min().unwrap_or(Order::StrictlyAscending)
}

fn is_floating(vector: &Vector) -> bool {
    matches!(vector.values, Values::F32(_) | Values::F64(_))
}

fn is_prose(vector: &Vector) -> bool {
    matches!(&vector.values, Values::Strings(all) if all.bytes().len() > LONGEST_KEY * all.len())
}

/// Equal values have equal hashes, so if no hash repeats, no value does.
fn is_unique(vector: &Vector, workers: &Workers) -> bool {
    if vector.nulls.is_some() || is_floating(vector) || is_prose(vector) {
        return false;
    }
    let partitions = vector.len().div_ceil(MORSEL_ROWS).next_power_of_two().min(256);
    let scattered = workers.map(slices(vector, 4 * MORSEL_ROWS), |morsel| {
        let mut parts = vec![Vec::new(); partitions];
        for hash in stats::hashes(&morsel) {
            parts[hash as usize & (partitions - 1)].push(hash);
        }
        parts
    });
    let unique = workers.map(0..partitions, |partition| {
        let mut seen = HashSet::with_capacity(vector.len() / partitions * 9 / 8);
        scattered.iter().flat_map(|parts| &parts[partition]).all(|&hash| seen.insert(hash))
    });
    !unique.contains(&false)
}
