//! What one pass over a host's column finds, and how its arrays are then read.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringViewArray};
use wholestage_runtime::batch::{Bounds, Layout, Shape, Vector};
use wholestage_runtime::workers::Workers;

use super::import::{import_array, import_unchecked};
use crate::sources::dictionary::Dictionary;
use crate::stats;
use crate::types::{DataType, Result};

/// A string column with no more distinct values than this is coded as it is scanned.
const MAX_CODED: usize = 1024;

#[derive(Debug)]
pub struct Survey {
    pub shape: Shape,
    /// The bounds of each array of integers.
    pub zones: Vec<Option<Bounds>>,
    /// The distinct strings, if they are few; the shape has them too.
    dictionary: Option<Dictionary>,
}

impl Survey {
    pub fn new(arrays: &[&ArrayRef], data_type: &DataType, workers: &Workers) -> Result<Survey> {
        let nullable = arrays.iter().any(|array| array.logical_null_count() > 0);
        let mut shape = Shape::of(data_type, nullable);
        let (mut zones, mut dictionary) = (vec![None; arrays.len()], None);
        if shape.layout.is_integer() {
            zones = workers.try_map(arrays, |array| Ok(import_array(array)?.bounds()))?;
            let bounds = zones.iter().copied().flatten().reduce(stats::span);
            let narrowest = Shape::integers(bounds.unwrap_or((0, 0)), nullable);
            // Narrowing each batch would cost more than it saves, unless the values take two words.
            let layout = if shape.layout == Layout::I128 { narrowest.layout } else { shape.layout };
            shape = Shape { layout, ..narrowest };
        } else if matches!(data_type, DataType::String | DataType::Binary) {
            dictionary = few_strings(arrays, workers);
            shape = dictionary.as_ref().map_or(shape, |dictionary| dictionary.shape(nullable));
        }
        Ok(Survey { shape, zones, dictionary })
    }

    /// Some rows of the column.
    pub fn import(&self, array: &dyn Array) -> Result<Vector> {
        let (Some(dictionary), Some(entries)) = (&self.dictionary, &self.shape.dictionary) else {
            return import_unchecked(array);
        };
        if let Some(views) = array.as_string_view_opt().filter(|views| views.null_count() == 0) {
            return Ok(Vector::coded(encode_views(views, dictionary), entries.clone()));
        }
        let vector = import_unchecked(array)?;
        Ok(Vector::coded(dictionary.encode(&vector), entries.clone()).with_nulls(vector.nulls))
    }
}

fn few_strings(arrays: &[&ArrayRef], workers: &Workers) -> Option<Dictionary> {
    let distinct = |array: &&ArrayRef| {
        let (mut seen, vector) = (Dictionary::default(), import_unchecked(array).ok()?);
        (0..vector.len()).all(|row| seen.insert(vector.bytes(row)) < MAX_CODED).then_some(seen)
    };
    // Most columns with many strings show it in their first batch.
    distinct(arrays.first()?)?;
    let parts: Vec<Dictionary> =
        workers.map(arrays, distinct).into_iter().collect::<Option<_>>()?;
    let all = Dictionary::from_iter(parts.iter().flat_map(Dictionary::iter));
    (all.len() <= MAX_CODED).then(|| all.ordered())
}

/// Equal views are equal strings, so a view that was seen lately needs no look at its bytes.
fn encode_views(array: &StringViewArray, dictionary: &Dictionary) -> Vec<i16> {
    let mut recent = [(u128::MAX, 0); 512];
    let code = |(row, &view): (usize, &u128)| {
        let hash = (view as u64 ^ (view >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let slot = &mut recent[(hash >> 55) as usize];
        if slot.0 != view {
            *slot = (view, dictionary.find(array.value(row).as_bytes()).unwrap_or(0) as i16);
        }
        slot.1
    };
    array.views().iter().enumerate().map(code).collect()
}
