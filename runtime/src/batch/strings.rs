//! Byte strings laid end to end.

use std::ops::Range;

use arrow_buffer::ScalarBuffer;

use crate::memory::{Reservation, fetch_all, long};

/// The values of a string column, or the dictionary that its codes refer to.
#[derive(Clone, Debug)]
pub struct Strings {
    offsets: ScalarBuffer<i64>,
    bytes: ScalarBuffer<u8>,
    ordered: bool,
}

impl Strings {
    /// String `i` is `bytes[offsets[i]..offsets[i + 1]]`.
    ///
    /// # Panics
    /// If the offsets descend or leave `bytes`: generated code reads through them unchecked.
    pub fn new(offsets: ScalarBuffer<i64>, bytes: ScalarBuffer<u8>) -> Strings {
        let ascending = offsets.iter().zip(&offsets[1..]).fold(true, |ok, (a, b)| ok & (a <= b));
        assert!(ascending && offsets[0] >= 0 && offsets[offsets.len() - 1] <= bytes.len() as i64);
        Strings { offsets, bytes, ordered: false }
    }

    /// Marks strings that ascend strictly, so that their codes compare and group as they do.
    pub fn into_ordered(self) -> Strings {
        debug_assert!(self.iter().is_sorted_by(|a, b| a < b));
        Strings { ordered: true, ..self }
    }

    pub fn is_ordered(&self) -> bool {
        self.ordered
    }

    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.bytes[self.offsets[index] as usize..self.offsets[index + 1] as usize]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// All of them, end to end.
    pub fn joined(&self) -> &[u8] {
        &self.bytes[self.offsets[0] as usize..self.offsets[self.len()] as usize]
    }

    /// Copies of some. A group of them is found before any is read, so that their cache misses overlap.
    pub fn gather(&self, indexes: &[u32]) -> Strings {
        let (mut copies, mut found) = (StringsBuilder::with_capacity(indexes.len()), [&[][..]; 64]);
        for group in indexes.chunks(found.len()) {
            for (string, &index) in found.iter_mut().zip(group) {
                *string = self.get(index as usize);
                fetch_all(string);
            }
            found[..group.len()].iter().for_each(|string| copies.push(string));
        }
        copies.finish()
    }

    pub fn offsets(&self) -> &ScalarBuffer<i64> {
        &self.offsets
    }

    pub fn bytes(&self) -> &ScalarBuffer<u8> {
        &self.bytes
    }

    pub(super) fn holding(&self, reservation: Reservation) -> Strings {
        Strings { offsets: reservation.attach(&self.offsets), ..self.clone() }
    }

    pub fn slice(&self, range: Range<usize>) -> Strings {
        let offsets = self.offsets.slice(range.start, range.len() + 1);
        Strings { offsets, bytes: self.bytes.clone(), ordered: self.ordered }
    }
}

impl<T: AsRef<[u8]>> FromIterator<T> for Strings {
    fn from_iter<I: IntoIterator<Item = T>>(strings: I) -> Strings {
        let strings = strings.into_iter();
        let mut builder = StringsBuilder::with_capacity(strings.size_hint().0);
        strings.for_each(|string| builder.push(string.as_ref()));
        builder.finish()
    }
}

pub struct StringsBuilder {
    offsets: Vec<i64>,
    bytes: Vec<u8>,
}

impl StringsBuilder {
    pub fn with_capacity(strings: usize) -> StringsBuilder {
        let mut offsets = Vec::with_capacity(strings + 1);
        offsets.push(0);
        StringsBuilder { offsets, bytes: Vec::with_capacity(strings * 16) }
    }

    #[inline]
    pub fn push(&mut self, string: &[u8]) {
        long::holding(string.len(), || self.bytes.len() + string.len());
        self.bytes.extend_from_slice(string);
        self.offsets.push(self.bytes.len() as i64);
    }

    pub fn finish(self) -> Strings {
        Strings { offsets: self.offsets.into(), bytes: self.bytes.into(), ordered: false }
    }
}
