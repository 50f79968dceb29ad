//! A key column as one machine word per row.

use super::{Integer, Shape, Values, Vector};
use crate::match_integers;
use crate::value::{float_ordinal, hash, text_ordinal};

impl Vector {
    /// Calls `visit` on each of `targets` with the word that stands for its row's value: the integer
    /// itself, a float's ordinal, a byte string's hash. What it gives for a NULL is arbitrary.
    #[inline]
    pub fn zip_words<T>(&self, targets: impl Iterator<Item = T>, mut visit: impl FnMut(T, u64)) {
        if self.is_bytes() {
            return targets
                .zip(0..)
                .for_each(|(to, row)| visit(to, hash::of_bytes(self.bytes(row))));
        }
        self.zip_ordinals(targets, |to, ordinal| visit(to, hash::of_integer(ordinal)));
    }

    /// Like [`Vector::zip_words`], with integers and codes as they are, and floats as ordinals.
    #[inline]
    pub fn zip_ordinals<T>(
        &self,
        targets: impl Iterator<Item = T>,
        mut visit: impl FnMut(T, i128),
    ) {
        #[inline(always)]
        fn widen<I: Integer>(integer: I) -> i128 {
            integer.into()
        }
        let ordinal = |float: f64| i128::from(float_ordinal(float));
        match_integers!(&self.values,
            ints => targets.zip(ints).for_each(|(to, &int)| visit(to, widen(int))),
            Values::F32(floats) => targets.zip(floats).for_each(|(to, &f)| visit(to, ordinal(f.into()))),
            Values::F64(floats) => targets.zip(floats).for_each(|(to, &f)| visit(to, ordinal(f))),
            Values::Strings(_) => unreachable!("strings have no ordinals"),
        );
    }

    /// Of values that fit in a word.
    pub fn ordinals(&self) -> Vec<i64> {
        let mut ordinals = vec![0; self.len()];
        self.zip_ordinals(ordinals.iter_mut(), |to, ordinal| *to = ordinal as i64);
        ordinals
    }

    /// [`Vector::ordinals`], or of byte strings their [`text_ordinal`]s, if `shape` gives them no other.
    pub fn coarse_ordinals(&self, shape: &Shape) -> Vec<i64> {
        match shape.is_text() {
            true => (0..self.len()).map(|row| text_ordinal(self.bytes(row))).collect(),
            false => self.ordinals(),
        }
    }

    /// The hash of each row of `keys`, in which a NULL counts as the word 0.
    pub fn hash_rows(keys: &[Vector], len: usize) -> Vec<u64> {
        let mut hashes = vec![0; len];
        for key in keys {
            match &key.nulls {
                None => key.zip_words(hashes.iter_mut(), |to, word| *to = hash::mix(*to, word)),
                Some(nulls) => key.zip_words(hashes.iter_mut().zip(nulls), |(to, &null), word| {
                    *to = hash::mix(*to, if null == 0 { word } else { 0 });
                }),
            }
        }
        hashes
    }
}
