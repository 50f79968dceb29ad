//! Work on masks: a byte per row, 0 or 1.

use crate::batch::{Rows, Strings, Vector};
use crate::match_layout;

pub fn any(mask: &[u8]) -> bool {
    mask.iter().fold(0, |any, byte| any | byte) != 0
}

/// The rows whose byte is `wanted`.
pub fn positions(mask: &[u8], wanted: u8) -> Vec<u32> {
    let mut rows = vec![0; mask.len()];
    let mut count = 0;
    for (row, &byte) in mask.iter().enumerate() {
        rows[count] = row as u32;
        count += usize::from(byte == wanted);
    }
    rows.truncate(count);
    rows
}

pub fn union(a: &[u8], b: &[u8]) -> Vec<u8> {
    a.iter().zip(b).map(|(a, b)| a | b).collect()
}

/// Makes the rows in `nulls` NULL too.
pub fn nullify(vector: Vector, nulls: Option<&[u8]>) -> Vector {
    let Some(nulls) = nulls else { return vector };
    let all = vector.nulls.as_ref().map_or_else(|| nulls.to_vec(), |own| union(own, nulls));
    vector.with_nulls(Some(all.into()))
}

/// Deals the rows of `dense` out to those not `skipped`. The others are NULL.
pub fn spread(dense: &Vector, skipped: &[u8]) -> Vector {
    let Some(last) = (dense.len() as u32).checked_sub(1) else {
        let len = skipped.len();
        let blanks = match_layout!(dense.values.layout(),
            T => Vector::new(vec![T::default(); len]),
            Strings => Vector::new(Strings::from_iter(std::iter::repeat_n("", len))),
        );
        return nullify(Vector { dictionary: dense.dictionary.clone(), ..blanks }, Some(skipped));
    };
    let mut next = 0;
    let source = |&skip: &u8| {
        let row = last.min(next);
        next += u32::from(skip == 0);
        row
    };
    let sources: Vec<u32> = skipped.iter().map(source).collect();
    nullify(dense.take(&Rows::Selected(&sources)), Some(skipped))
}
