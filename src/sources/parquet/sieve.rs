//! The filters on one column, or one pair, run before the other columns are decoded.

use std::ops::Range;

use itertools::Itertools;
use wholestage_runtime::batch::Batch;
use wholestage_runtime::vector::Filter;

use super::column::Cursor;
use crate::sources::files::Fault;
use crate::sources::filtering::{columns_read, passing, renumbered};

pub struct Sieve {
    /// The positions in the scan of the columns that `filters` know as 0 and 1.
    columns: Vec<usize>,
    filters: Vec<Filter>,
    /// The most entries for which it pays to test the dictionary in place of the rows.
    max_entries: usize,
    /// For each entry of the chunk's dictionary, 1 if it passes.
    verdicts: Option<Vec<u8>>,
    /// The share of the rows that it kept when it last ran.
    pub share_kept: f32,
}

impl Sieve {
    /// The sieves for a morsel of so many `rows`.
    pub fn all(filters: &[Filter], rows: usize) -> Vec<Sieve> {
        let mut sieves: Vec<Sieve> = Vec::new();
        for filter in filters {
            let columns = columns_read(filter).collect_vec();
            let filter = renumbered(filter, &columns);
            match sieves.iter_mut().find(|sieve| sieve.columns == columns) {
                Some(sieve) => sieve.filters.push(filter),
                None => sieves.push(Sieve {
                    max_entries: if columns.len() == 1 { rows / 4 } else { 0 },
                    filters: vec![filter],
                    verdicts: None,
                    share_kept: 0.0,
                    columns,
                }),
            }
        }
        sieves
    }

    /// The rows of `window` that pass, counted from its start: of those `selected`, or else of all.
    pub fn sift(
        &mut self,
        cursors: &mut [Cursor],
        window: &Range<usize>,
        selected: Option<&[u32]>,
    ) -> Result<Vec<u32>, Fault> {
        let rows = selected.map_or(window.len(), <[u32]>::len);
        let coded = cursors[self.columns[0]].codes(window)?;
        let kept = match coded.filter(|(entries, _)| entries.len() <= self.max_entries) {
            Some((entries, codes)) => {
                let verdicts = self.verdicts.get_or_insert_with(|| {
                    let mut verdicts = vec![0; entries.len()];
                    let entries = Batch::new(vec![entries.clone()], entries.len());
                    passing(&self.filters, &entries).iter().for_each(|&e| verdicts[e as usize] = 1);
                    verdicts
                });
                let verdict = |code: i32| verdicts[code as usize];
                match selected {
                    Some(live) => keep(live.iter().map(|&row| (row, verdict(codes[row as usize])))),
                    None => {
                        keep(codes.iter().enumerate().map(|(row, &c)| (row as u32, verdict(c))))
                    }
                }
            }
            None => {
                let columns = self.columns.iter().map(|&at| cursors[at].take(window, selected));
                let mut kept = passing(&self.filters, &Batch::new(columns.try_collect()?, rows));
                if let Some(live) = selected {
                    kept.iter_mut().for_each(|row| *row = live[*row as usize]);
                }
                kept
            }
        };
        self.share_kept = kept.len() as f32 / rows as f32;
        Ok(kept)
    }
}

/// The rows whose verdict is 1, chosen without a branch.
fn keep(verdicts: impl ExactSizeIterator<Item = (u32, u8)>) -> Vec<u32> {
    let mut rows = vec![0; verdicts.len()];
    let mut kept = 0;
    for (row, verdict) in verdicts {
        rows[kept] = row;
        kept += usize::from(verdict);
    }
    rows.truncate(kept);
    rows
}
