//! Making lists.

use std::cell::Cell;
use std::ops::Range;

use bumpalo::Bump;

use super::{Item, List, Word, entry_width, int_width, leading};
use crate::value::ValueRef;

/// Each thread keeps a buffer up to this size from one list to the next.
const MAX_SPARE_BYTES: usize = 1 << 16;

/// Writes a list, and any lists inside it, into one buffer.
#[derive(Default)]
pub struct ListWriter {
    bytes: Vec<u8>,
    /// The table entries of all open lists, as offsets into `bytes`.
    ends: Vec<usize>,
}

impl ListWriter {
    /// The encoded list of whatever `fill` pushes.
    #[inline]
    pub fn build(fill: impl FnOnce(&mut ListWriter)) -> Vec<u8> {
        ListWriter::with_spare(|writer| writer.rebuild(fill).to_vec())
    }

    /// As [`ListWriter::build`], with no allocation but that in `arena`.
    #[inline]
    pub fn build_in(arena: &Bump, fill: impl FnOnce(&mut ListWriter)) -> &[u8] {
        ListWriter::with_spare(|writer| &*arena.alloc_slice_copy(writer.rebuild(fill)))
    }

    #[inline]
    fn with_spare<R>(work: impl FnOnce(&mut ListWriter) -> R) -> R {
        thread_local!(static SPARE: Cell<Option<Box<ListWriter>>> = const { Cell::new(None) });
        let mut writer = SPARE.take().unwrap_or_default();
        let result = work(&mut writer);
        SPARE.set((writer.bytes.len() <= MAX_SPARE_BYTES).then_some(writer));
        result
    }

    /// Pushes the item whose bytes `write` appends.
    #[inline]
    pub fn push_written(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        write(&mut self.bytes);
        self.push(Some(&[]));
    }

    #[inline(always)]
    pub fn push(&mut self, item: Item) {
        // Most items are numbers, and a copy of known length takes no call.
        match item.unwrap_or_default() {
            word if word.len() == 8 => self.bytes.extend_from_slice(&leading::<8>(word)),
            bytes => self.bytes.extend_from_slice(bytes),
        }
        self.ends.push(self.bytes.len() << 1 | usize::from(item.is_none()));
    }

    #[inline]
    pub fn push_int(&mut self, int: i128) {
        self.push(Some(&int.to_le_bytes()[..int_width(int)]));
    }

    #[inline]
    pub fn push_float(&mut self, float: f64) {
        self.push(Some(&float.to_le_bytes()));
    }

    #[inline]
    pub fn push_ref(&mut self, value: ValueRef) {
        match value {
            ValueRef::Null => self.push(None),
            ValueRef::Int(int) => self.push_int(int),
            ValueRef::Float(float) => self.push_float(float),
            ValueRef::Bytes(bytes) => self.push(Some(bytes)),
        }
    }

    #[inline]
    pub fn push_words(&mut self, words: &[Word]) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(words.as_flattened());
        self.end_words(start, words.len());
    }

    /// Pushes those of `words` whose byte in `keep` is 1, with no branch on that.
    #[inline]
    pub fn push_words_if(&mut self, words: &[Word], keep: &[u8]) {
        let (start, mut count) = (self.bytes.len(), 0);
        for (word, &keep) in words.iter().zip(keep) {
            self.bytes.extend_from_slice(word);
            count += usize::from(keep);
            self.bytes.truncate(start + count * size_of::<Word>());
        }
        self.end_words(start, count);
    }

    #[inline(always)]
    fn end_words(&mut self, start: usize, count: usize) {
        self.ends.extend((0..count).map(|at| (start + (at + 1) * size_of::<Word>()) << 1));
    }

    /// Pushes some neighbouring items of `list`, in one copy.
    #[inline]
    pub fn push_range(&mut self, list: List, range: Range<usize>) {
        let offset = |index: usize| index.checked_sub(1).map_or(0, |last| list.end(last)) >> 1;
        let (from, to) = (offset(range.start), self.bytes.len());
        self.bytes.extend_from_slice(&list.items[from..offset(range.end)]);
        self.ends.extend(range.map(|index| list.end(index) - 2 * from + 2 * to));
    }

    /// Keeps the items that `fill` pushes only if it returns true.
    #[inline]
    pub fn push_or_undo(&mut self, fill: impl FnOnce(&mut ListWriter) -> bool) -> bool {
        let (size, len, kept) = (self.bytes.len(), self.ends.len(), fill(self));
        if !kept {
            self.bytes.truncate(size);
            self.ends.truncate(len);
        }
        kept
    }

    /// Pushes one item: the list of whatever `fill` pushes.
    #[inline]
    pub fn push_list<R>(&mut self, fill: impl FnOnce(&mut ListWriter) -> R) -> R {
        let result = self.append(fill);
        self.push(Some(&[]));
        result
    }

    /// Writes the list of whatever `fill` pushes after the lists that have been written.
    #[inline(always)]
    pub fn append<R>(&mut self, fill: impl FnOnce(&mut ListWriter) -> R) -> R {
        let (start, first) = (self.bytes.len(), self.ends.len());
        let result = fill(self);
        self.write_table(start, first);
        result
    }

    #[inline]
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }

    /// As [`ListWriter::push_list`], but if `fill` returns false the item is NULL instead.
    pub fn push_list_or_null(&mut self, fill: impl FnOnce(&mut ListWriter) -> bool) {
        if !self.push_or_undo(|list| list.push_list(fill)) {
            self.push(None);
        }
    }

    /// Pushes an entry of a map.
    pub fn push_entry(&mut self, key: &[u8], value: Item) {
        self.push_list(|pair| pair.extend([Some(key), value]));
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.write_table(0, 0);
        self.bytes
    }

    /// Starts afresh in the same buffer, and returns the list of whatever `fill` pushes.
    #[inline]
    pub fn rebuild(&mut self, fill: impl FnOnce(&mut ListWriter)) -> &[u8] {
        self.clear();
        self.append(fill);
        &self.bytes
    }

    /// Closes the list whose bytes begin at `start` and whose entries at `first`.
    #[inline]
    fn write_table(&mut self, start: usize, first: usize) {
        let (size, len) = (self.bytes.len() - start, self.ends.len() - first);
        if entry_width(size + len) == 1 {
            self.bytes.extend(self.ends[first..].iter().map(|end| (end - 2 * start) as u8));
        } else {
            self.write_wide_table(start, first);
        }
        self.ends.truncate(first);
    }

    fn write_wide_table(&mut self, start: usize, first: usize) {
        let (size, len) = (self.bytes.len() - start, self.ends.len() - first);
        let ends = self.ends[first..].iter().map(|end| end - 2 * start);
        match [2, 4].into_iter().find(|&width| entry_width(size + len * width) == width) {
            Some(2) => self.bytes.extend(ends.flat_map(|end| (end as u16).to_le_bytes())),
            Some(_) => self.bytes.extend(ends.flat_map(|end| (end as u32).to_le_bytes())),
            None => self.bytes.extend(ends.flat_map(|end| (end as u64).to_le_bytes())),
        }
    }
}

impl AsRef<[u8]> for ListWriter {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl From<ListWriter> for Vec<u8> {
    fn from(writer: ListWriter) -> Vec<u8> {
        writer.bytes
    }
}

impl<'a> Extend<Item<'a>> for ListWriter {
    #[inline]
    fn extend<I: IntoIterator<Item = Item<'a>>>(&mut self, items: I) {
        items.into_iter().for_each(|item| self.push(item));
    }
}
