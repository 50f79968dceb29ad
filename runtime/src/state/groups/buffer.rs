//! The slots that hold a growing byte string.

use bumpalo::Bump;

use super::SlotLayout;
use super::row::Row;
use crate::batch::Vector;
use crate::value::summary::Store;

/// Three words in a row, which tell of bytes in an arena.
pub struct Buffer<'a> {
    words: Row,
    arena: &'a Bump,
}

impl Buffer<'_> {
    pub const ADDRESS: usize = 0;
    pub const LEN: usize = 8;
    pub const CAPACITY: usize = 16;

    /// Makes it `len` bytes long, of which the first `kept` stay as they are.
    #[inline]
    pub(super) fn resize(&mut self, kept: usize, len: usize) -> &mut [u8] {
        let capacity = self.words.get::<usize>(Buffer::CAPACITY);
        if len > capacity {
            // Each move of a short one costs a cache miss, and saves little room.
            let growth = if (1..128).contains(&kept) { 4 } else { 2 };
            let grown = self.arena.alloc_slice_fill_copy(len.max(capacity * growth), 0);
            grown[..kept].copy_from_slice(&self.bytes()[..kept]);
            self.words.set(Buffer::CAPACITY, grown.len());
            self.words.set(Buffer::ADDRESS, grown.as_mut_ptr() as usize);
        }
        self.words.set(Buffer::LEN, len);
        self.bytes()
    }
}

impl Store for Buffer<'_> {
    #[inline]
    fn bytes(&mut self) -> &mut [u8] {
        match self.words.get(Buffer::LEN) {
            0 => &mut [],
            len => self.words.follow(Buffer::ADDRESS).bytes(0, len),
        }
    }

    #[inline]
    fn reset(&mut self, len: usize) -> &mut [u8] {
        let bytes = self.resize(0, len);
        bytes.fill(0);
        bytes
    }
}

impl SlotLayout {
    #[inline]
    pub(super) fn held<'a>(&self, row: Row, arena: &'a Bump) -> Buffer<'a> {
        Buffer { words: row.after(self.offset), arena }
    }

    /// Whether it summarizes rows, and does not merge the summaries of others.
    pub fn takes_words(&self) -> bool {
        self.spec.fold.keeps_summary() && !self.spec.inputs[0].1.is_bytes()
    }

    /// Takes one row into a summary, and notes that the slot has seen a row.
    #[inline]
    pub(super) fn summarize(&self, row: Row, word: i64, value: &[u8], arena: &Bump) {
        self.spec.fold.summarize(&mut self.held(row, arena), word, value);
        if let Some(seen) = self.seen {
            row.set(seen, 1_u8);
        }
    }

    pub(super) fn summarize_all(
        &self,
        rows: &[Row],
        words: &Vector,
        values: Option<&Vector>,
        arena: &Bump,
    ) {
        let (width, mut number) = (self.appended_width(), [0; 16]);
        words.zip_ordinals(rows.iter().zip(0..), |(&row, at), word| {
            let value = values.map_or(&[][..], |all| all.get(at).appended(width, &mut number));
            self.summarize(row, word as i64, value, arena)
        });
    }
}
