//! Rows of groups, split by the high bits of their hashes so that each part merges in cache.

use super::row::Row;
use crate::abi::Field;
use crate::field;
use crate::memory::Block;

const SLAB_BYTES: usize = 4 << 20;
const CHUNK_BYTES: usize = 8 << 10;

/// The free end of one partition's last chunk.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Cursor {
    next: Row,
    end: Row,
}

impl Cursor {
    pub const NEXT: Field = field!(Cursor, next);
    pub const END: Field = field!(Cursor, end);
    /// A hash is shifted by this to give its partition.
    pub const SHIFT: u32 = 56;
}

pub(super) const PARTITIONS: usize = 1 << (64 - Cursor::SHIFT);

pub(super) struct Partitions {
    pub cursors: Box<[Cursor]>,
    /// The first rows of each partition's chunks.
    chunks: Vec<Vec<Row>>,
    slabs: Vec<Block<u64>>,
    /// The free end of the last slab.
    free: Cursor,
    row_bytes: usize,
    chunk_bytes: usize,
}

impl Partitions {
    pub fn new(row_bytes: usize) -> Partitions {
        let empty = Cursor { next: Row::NONE, end: Row::NONE };
        Partitions {
            cursors: vec![empty; PARTITIONS].into(),
            chunks: vec![Vec::new(); PARTITIONS],
            slabs: Vec::new(),
            free: empty,
            row_bytes,
            chunk_bytes: CHUNK_BYTES.next_multiple_of(row_bytes),
        }
    }

    pub fn bytes(&self) -> usize {
        self.slabs.len() * SLAB_BYTES
            - (self.free.end.address() - self.free.next.address()).min(SLAB_BYTES)
    }

    /// Room for one row.
    #[inline]
    pub fn append(&mut self, hash: u64) -> Row {
        let partition = (hash >> Cursor::SHIFT) as usize;
        self.ensure_room(partition);
        let next = &mut self.cursors[partition].next;
        std::mem::replace(next, next.after(self.row_bytes))
    }

    #[inline]
    pub fn ensure_room(&mut self, partition: usize) {
        if self.cursors[partition].next.address() == self.cursors[partition].end.address() {
            self.add_chunk(partition);
        }
    }

    fn add_chunk(&mut self, partition: usize) {
        if self.free.end.address() - self.free.next.address() < self.chunk_bytes {
            let bytes = SLAB_BYTES.max(self.chunk_bytes);
            let next = Row::first_of(self.slabs.push_mut(Block::scratch(bytes / 8)));
            self.free = Cursor { next, end: next.after(bytes) };
        }
        let chunk = Cursor { next: self.free.next, end: self.free.next.after(self.chunk_bytes) };
        self.chunks[partition].push(chunk.next);
        (self.cursors[partition], self.free.next) = (chunk, chunk.end);
    }

    /// Adds the rows of a partition to `rows`.
    pub fn list(&self, partition: usize, rows: &mut Vec<Row>) {
        let chunks = &self.chunks[partition];
        for (at, &first) in chunks.iter().enumerate() {
            let written = self.cursors[partition].next.address().wrapping_sub(first.address());
            let bytes = if at + 1 == chunks.len() { written } else { self.chunk_bytes };
            rows.extend((0..bytes / self.row_bytes).map(|row| first.after(row * self.row_bytes)));
        }
    }

    /// No fewer than it holds.
    pub fn row_limit(&self) -> usize {
        self.chunks.iter().map(Vec::len).sum::<usize>() * (self.chunk_bytes / self.row_bytes)
    }
}
