//! Tests on byte strings.

use std::sync::Arc;

use memchr::memmem::Finder;

use super::Mask;
use crate::batch::{Strings, Values, Vector};
use crate::value::Wildcards;

#[derive(Clone)]
pub enum TextTest {
    Matches(Arc<Wildcards>),
    OneOf(Arc<[Arc<[u8]>]>),
}

impl TextTest {
    #[inline]
    pub fn passes(&self, text: &[u8]) -> bool {
        match self {
            TextTest::Matches(pattern) => pattern.matches(text),
            TextTest::OneOf(texts) => texts.iter().any(|one| **one == *text),
        }
    }

    pub(super) fn keep(&self, vector: &Vector, mask: &mut Mask) {
        match (&vector.values, &vector.dictionary) {
            (Values::Strings(strings), _) => {
                if let TextTest::Matches(pattern) = self
                    && let Some(rarest) = pattern.middles.iter().max_by_key(|m| m.needle().len())
                    && mask.count() > mask.rows.len() / 4
                {
                    keep_containing(strings, rarest, mask);
                }
                mask.keep_each(|row| self.passes(strings.get(row)));
            }
            (codes, Some(entries)) if entries.len() <= Mask::ROWS / 4 => {
                let mut verdicts = vec![None; entries.len()];
                mask.keep_each(|row| {
                    let code = codes.int(row) as usize;
                    *verdicts[code].get_or_insert_with(|| self.passes(entries.get(code)))
                });
            }
            _ => mask.keep_each(|row| self.passes(vector.bytes(row))),
        }
    }
}

/// Keeps the rows in which a find starts. One search through all their bytes is many times quicker
/// than one for each short string.
fn keep_containing(strings: &Strings, needle: &Finder, mask: &mut Mask) {
    let offsets = &strings.offsets()[mask.rows.start..=mask.rows.end];
    let bytes = &strings.bytes()[..offsets[offsets.len() - 1] as usize];
    let mut found = [0_u64; Mask::ROWS / 64];
    let mut row = 0;
    while let Some(distance) = needle.find(&bytes[offsets[row] as usize..]) {
        let at = offsets[row] + distance as i64;
        row += offsets[row + 1..].iter().take_while(|&&end| end <= at).count();
        found[row / 64] |= 1 << (row % 64);
        row += 1;
    }
    mask.words.iter_mut().zip(found).for_each(|(word, found)| *word &= found);
}
