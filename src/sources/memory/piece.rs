//! One morsel of one column, made small while it is still in cache.

use std::sync::Arc;

use itertools::Itertools;
use wholestage_runtime::batch::{Bounds, Layout, Shape, Strings, Values, Vector};

use crate::sources::dictionary::Dictionary;
use crate::stats;
use crate::types::DataType;

/// Plain strings are coded at once if there are no more distinct ones than this.
const FEW_STRINGS: usize = 2048;

pub struct Piece {
    /// It has NULL flags only if it has a NULL.
    pub vector: Vector,
    /// Of its integers, unless all are NULL.
    pub bounds: Option<Bounds>,
}

impl Piece {
    pub fn new<'a>(data_type: &DataType, parts: impl Iterator<Item = &'a Vector>) -> Piece {
        let parts = parts.collect_vec();
        let nullable = parts.iter().filter_map(|part| part.nulls.as_ref()).any(|n| n.contains(&1));
        let mut shape = Shape::of(data_type, nullable);
        let mut bounds = None;
        if shape.layout.is_integer() {
            bounds = parts.iter().filter_map(|part| part.bounds()).reduce(stats::span);
            shape = Shape::integers(bounds.unwrap_or((0, 0)), nullable);
        } else if let Some(dictionary) = useful_dictionary(&parts) {
            shape = Shape::coded(dictionary.clone(), nullable);
        }
        let vector = Vector::concat(&shape, parts);
        Piece { vector: coded(&vector, FEW_STRINGS).unwrap_or(vector), bounds }
    }
}

/// The dictionary that all of `parts` share, if it is much shorter than they are.
fn useful_dictionary<'a>(parts: &[&'a Vector]) -> Option<&'a Arc<Strings>> {
    let first = parts.first()?.dictionary.as_ref()?;
    let shares = |part: &&Vector| part.dictionary.as_ref().is_some_and(|d| Arc::ptr_eq(d, first));
    let rows: usize = parts.iter().map(|part| part.len()).sum();
    (parts.iter().all(shares) && (1..=rows / 2).contains(&first.len())).then_some(first)
}

/// Plain strings as codes into a dictionary of their own, unless it would exceed `limit` entries.
pub fn coded(vector: &Vector, limit: usize) -> Option<Vector> {
    let Values::Strings(strings) = &vector.values else { return None };
    let mut dictionary = Dictionary::default();
    let mut codes = Vec::with_capacity(strings.len());
    for string in strings.iter() {
        codes.push(Some(dictionary.insert(string)).filter(|&code| code < limit)? as i32);
    }
    let codes = Values::from(codes).to_layout(Layout::holding((0, dictionary.len() as i128)));
    Some(Vector::coded(codes, Arc::new(dictionary.strings())).with_nulls(vector.nulls.clone()))
}
