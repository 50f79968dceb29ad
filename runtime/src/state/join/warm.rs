//! Brings into the cache what a group of probes will read. Each takes four steps through memory, and
//! each step waits for the one before, so the whole group takes a step together.

use super::{HashIndex, Index, JoinTable};
use crate::abi::Status;
use crate::helpers;
use crate::memory::fetch_all;
use crate::vector::{PREFETCH_GROUP, prefetch};

/// Of a table with more, only the keys are fetched.
const FEW_COLUMNS: usize = 4;

impl JoinTable {
    /// From so many rows on, a table with strings for keys is worth warming.
    pub const UNCACHED_TEXTS: usize = 1 << 16;

    helpers! {
        WARM(table: &JoinTable, hashes: &[u64; PREFETCH_GROUP]) -> Status {
            if let Index::Hashed(index) = &table.index {
                let mut rows = [0; PREFETCH_GROUP];
                let found = index.first_candidates(hashes, &mut rows);
                table.warm_rows(&rows[..found]);
            }
            Status::Ok
        }
    }

    fn warm_rows(&self, rows: &[u32]) {
        let columns = &self.relation.columns;
        let keys = || self.layout.keys.iter().map(|key| &columns[key.column].vector);
        match columns.len() <= FEW_COLUMNS {
            true => columns.iter().for_each(|column| prefetch(&column.vector, rows)),
            false => keys().for_each(|key| prefetch(key, rows)),
        }
        for key in keys().filter(|key| key.is_bytes()) {
            if let Some(dictionary) = &key.dictionary {
                let offsets = &dictionary.offsets()[..];
                rows.iter().for_each(|&row| {
                    fetch_all(&offsets[key.values.int(row as usize) as usize..][..2])
                });
            }
            rows.iter().for_each(|&row| fetch_all(key.bytes(row as usize)));
        }
    }
}

impl HashIndex {
    /// Writes a row for each of `hashes` that one has, and tells how many it wrote.
    fn first_candidates(&self, hashes: &[u64; PREFETCH_GROUP], rows: &mut [u32]) -> usize {
        let (directory, entries): (&[_], &[_]) = (&self.directory, &self.entries);
        hashes.iter().for_each(|hash| fetch_all(&directory[(hash >> self.shift) as usize..][..2]));
        let candidates =
            hashes.map(self.finder()).map(|at| &entries[at.start as usize..at.end as usize]);
        candidates.iter().for_each(|entries| fetch_all(entries));
        let matches = candidates.iter().zip(hashes).filter_map(|(entries, &wanted)| {
            entries.iter().copied().map(HashIndex::unpack).find(|&(hash, _)| hash == wanted)
        });
        rows.iter_mut().zip(matches).map(|(place, (_, row))| *place = row).count()
    }
}
