//! Samples, and what they suggest about the whole.

use itertools::Itertools;
use wholestage_runtime::batch::{Batch, Rows, Values, Vector};

use super::{ColumnStatistics, TableStatistics, hashes};
use crate::types::Value;

pub const SAMPLE_ROWS: usize = 2048;

/// Ascending row numbers, one from each of [`SAMPLE_ROWS`] equal stretches of a table. Its place in
/// the stretch varies, lest the sample fall in step with a pattern in the rows.
pub fn sample_rows(rows: usize) -> Vec<usize> {
    let count = rows.min(SAMPLE_ROWS);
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

impl TableStatistics {
    /// Estimates for a table of `rows`, from a sample alone.
    pub fn from_sample(rows: f64, sample: Batch) -> TableStatistics {
        let column = |vector: &Vector| {
            let hashes = hashes(vector);
            let present = hashes.len() as f64 / vector.len().max(1) as f64;
            ColumnStatistics {
                min_max: min_max(vector),
                distinct: Some(distinct(hashes, rows * present)),
                null_fraction: (!vector.is_empty()).then_some(1.0 - present),
                ..ColumnStatistics::default()
            }
        };
        let columns = sample.columns.iter().map(column).collect();
        TableStatistics { rows, columns, sample: Some(sample) }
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

/// The first-order jackknife of Haas and Stokes: values seen once suggest others never seen.
fn distinct(mut hashes: Vec<u64>, population: f64) -> f64 {
    if hashes.is_empty() {
        return 0.0;
    }
    hashes.sort_unstable();
    let counts = hashes.iter().dedup_with_count().map(|(count, _)| count).collect_vec();
    let (sampled, seen) = (hashes.len() as f64, counts.len() as f64);
    let once = counts.iter().filter(|&&count| count == 1).count() as f64;
    (sampled * seen / (sampled - once + once * sampled / population.max(sampled))).round()
}
