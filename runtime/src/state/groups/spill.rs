//! Partitions of groups on disk. The file has no name, so it is private and goes away with its handle.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

use bumpalo::Bump;

use super::partitions::PARTITIONS;
use super::row::Row;
use super::{Buffer, GroupLayout, Storage};
use crate::error;
use crate::error::{Error, Result};

pub(super) struct Spill {
    file: Mutex<File>,
    /// For each partition.
    extents: Vec<Vec<Extent>>,
    pub bytes: usize,
    pub rows: usize,
}

/// Some rows, followed by all their strings.
#[derive(Clone, Copy)]
struct Extent {
    start: usize,
    bytes: usize,
    rows: usize,
}

fn failure(why: io::Error) -> Error {
    error!(
        UNABLE_TO_ACQUIRE_MEMORY,
        "Groups that exceed wholestage.memoryLimit cannot go to disk: {why}"
    )
}

/// Where a row has an address and a length, and whether a capacity follows them.
fn strings(layout: &GroupLayout) -> Vec<(usize, bool)> {
    let keys = (0..layout.texts).map(|index| (layout.text_offset(index), false));
    let slots = layout.slots.iter().filter(|slot| slot.storage == Storage::Bytes);
    keys.chain(slots.map(|slot| (slot.offset, true))).collect()
}

impl Spill {
    pub fn new() -> Result<Spill> {
        let file = Mutex::new(tempfile::tempfile().map_err(failure)?);
        Ok(Spill { file, extents: vec![Vec::new(); PARTITIONS], bytes: 0, rows: 0 })
    }

    pub fn write(&mut self, layout: &GroupLayout, partition: usize, rows: &[Row]) -> Result<()> {
        let mut bytes = Vec::new();
        rows.iter().for_each(|row| bytes.extend_from_slice(row.bytes(0, layout.row_bytes())));
        for (offset, _) in strings(layout) {
            rows.iter().for_each(|row| bytes.extend_from_slice(row.text(offset)));
        }
        self.file
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner)
            .write_all(&bytes)
            .map_err(failure)?;
        self.extents[partition].push(Extent {
            start: self.bytes,
            bytes: bytes.len(),
            rows: rows.len(),
        });
        self.bytes += bytes.len();
        self.rows += rows.len();
        Ok(())
    }

    /// Reads a partition into `arena`, and adds its rows to `rows`.
    pub fn read(
        &self,
        layout: &GroupLayout,
        partition: usize,
        arena: &Bump,
        rows: &mut Vec<Row>,
    ) -> Result<()> {
        for extent in &self.extents[partition] {
            let bytes = arena.alloc_slice_fill_copy(extent.bytes, 0);
            let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
            file.seek(SeekFrom::Start(extent.start as u64))
                .and_then(|_| file.read_exact(bytes))
                .map_err(failure)?;
            drop(file);
            let first = Row::first_of(bytes);
            let read = (0..extent.rows).map(|row| first.after(row * layout.row_bytes()));
            let mut text = first.after(extent.rows * layout.row_bytes());
            for (offset, has_capacity) in strings(layout) {
                for string in read.clone().map(|row| row.after(offset)) {
                    let len: usize = string.get(Buffer::LEN);
                    string.set(Buffer::ADDRESS, text.address());
                    if has_capacity {
                        string.set(Buffer::CAPACITY, len);
                    }
                    text = text.after(len);
                }
            }
            rows.extend(read);
        }
        Ok(())
    }
}
