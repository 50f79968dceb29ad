//! Samples, and what they suggest about the whole.

use foldhash::HashMap;
use itertools::Itertools;
use wholestage_runtime::batch::{Batch, Rows, Shape, Values, Vector};

use super::{ColumnStatistics, TableStatistics, hashes};
use crate::types::{DataType, Field, Value};

const SAMPLE_ROWS: usize = 2048;
/// Where single rows are dear to reach, so many runs of so many rows are read.
pub const WINDOWS: usize = 8;
pub const WINDOW_ROWS: usize = 4096;

/// Ascending row numbers, one from each of two thousand equal stretches of a table.
pub fn sample_rows(rows: usize) -> Vec<usize> {
    spread(rows, SAMPLE_ROWS)
}

/// The first rows of the windows of a table, which do not overlap.
pub fn window_starts(rows: usize) -> impl Iterator<Item = usize> {
    let starts = spread(rows.saturating_sub(WINDOWS * WINDOW_ROWS).max(WINDOWS), WINDOWS);
    starts.into_iter().enumerate().map(|(window, start)| start + window * WINDOW_ROWS)
}

/// One row from each of `most` equal stretches. Its place in the stretch varies, lest the sample fall
/// in step with a pattern in the rows.
fn spread(rows: usize, most: usize) -> Vec<usize> {
    let count = rows.min(most);
    let pick = |stretch: usize| {
        let (start, end) = (stretch * rows / count, (stretch + 1) * rows / count);
        start + ((stretch * stretch).wrapping_mul(0x9e37_79b9) >> 7) % (end - start)
    };
    (0..count).map(pick).collect()
}

/// Unlike [`Batch::take`], this leaves plain strings plain and holds on to none of the others.
pub fn copy_rows(batch: &Batch, rows: &[u32]) -> Batch {
    let rows = Rows::Selected(rows);
    let copy = |vector: &Vector| match vector.dictionary {
        Some(_) => vector.take(&rows),
        None => vector.take(&rows).decoded(),
    };
    Batch::new(batch.columns.iter().map(copy).collect(), rows.len())
}

/// The rows of `batches` in one, in the layouts of their types.
pub fn concat<'a>(types: impl Iterator<Item = &'a DataType>, batches: &[Batch]) -> Batch {
    let column = |(at, data_type)| {
        let parts = batches.iter().map(|batch| &batch.columns[at] as &Vector);
        let nullable = parts.clone().any(|part| part.nulls.is_some());
        Vector::concat(&Shape::of(data_type, nullable), parts)
    };
    Batch::new(types.enumerate().map(column).collect(), batches.iter().map(|b| b.len).sum())
}

impl TableStatistics {
    /// Estimates for a table of `rows`, from a few runs of its rows.
    pub fn from_windows(rows: f64, fields: &[Field], windows: &[Batch]) -> TableStatistics {
        if windows.is_empty() {
            return TableStatistics::unknown(rows, fields.len());
        }
        let all = concat(fields.iter().map(|field| &field.data_type), windows);
        let share = (all.len as f64 / rows.max(1.0)).min(1.0);
        let column = |(at, vector): (usize, &Vector)| {
            let nulls = (0..all.len).filter(|&row| vector.is_null(row)).count();
            ColumnStatistics {
                min_max: min_max(vector),
                distinct: Some(distinct(windows.iter().map(|window| &window.columns[at]), share)),
                null_fraction: (all.len > 0).then(|| nulls as f64 / all.len as f64),
                ..ColumnStatistics::default()
            }
        };
        let columns = all.columns.iter().enumerate().map(column).collect();
        let picked = sample_rows(all.len).into_iter().map(|row| row as u32).collect_vec();
        TableStatistics { rows, columns, sample: Some(copy_rows(&all, &picked)) }
    }
}

impl ColumnStatistics {
    /// Takes in the least and greatest value of the whole column, if they are known.
    pub fn narrow_to(&mut self, extremes: Option<(Value, Value)>) {
        if let Some((Value::Int(min), Value::Int(max))) = extremes {
            self.distinct = self.distinct.map(|count| count.min(max.abs_diff(min) as f64 + 1.0));
        }
        self.min_max = extremes.or(self.min_max.take());
    }
}

/// The least and greatest value that is not NULL.
pub fn min_max(vector: &Vector) -> Option<(Value, Value)> {
    let rows = (0..vector.len()).filter(|&row| !vector.is_null(row));
    let extremes = match &vector.values {
        _ if vector.is_bytes() => rows.minmax_by_key(|&row| vector.bytes(row)),
        Values::F32(floats) => rows.minmax_by(|&a, &b| floats[a].total_cmp(&floats[b])),
        Values::F64(floats) => rows.minmax_by(|&a, &b| floats[a].total_cmp(&floats[b])),
        ints => rows.minmax_by_key(|&row| ints.int(row)),
    };
    extremes.into_option().map(|(min, max)| (vector.value(min), vector.value(max)))
}

/// The first-order jackknife of Haas and Stokes: values seen in only one window suggest others
/// never seen. Repeats within a window do not count, since equal values tend to lie together.
fn distinct<'a>(windows: impl Iterator<Item = &'a Vector>, share_sampled: f64) -> f64 {
    // For each value, the last window it was in, and whether that was the first.
    let mut seen: HashMap<u64, (usize, bool)> = HashMap::default();
    let mut sightings = 0.0;
    for (number, window) in windows.enumerate() {
        for hash in hashes(window) {
            let last = seen.entry(hash).or_insert((usize::MAX, false));
            if last.0 != number {
                *last = (number, last.0 == usize::MAX);
                sightings += 1.0;
            }
        }
    }
    let once = seen.values().filter(|(_, first)| *first).count() as f64;
    let repeated = sightings - once * (1.0 - share_sampled);
    if seen.is_empty() { 0.0 } else { (seen.len() as f64 * sightings / repeated).round() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_do_not_fall_in_step_with_a_cycle() {
        let (rows, cycle) = (8_000_000, 100_000);
        let window = |start: usize| {
            Vector::new(Vec::from_iter(
                (start..start + WINDOW_ROWS).map(|row| (row % cycle) as i64),
            ))
        };
        let windows = window_starts(rows).map(window).collect_vec();
        let estimate = distinct(windows.iter(), (WINDOWS * WINDOW_ROWS) as f64 / rows as f64);
        assert!(estimate > cycle as f64 / 3.0, "{estimate}");
    }
}
