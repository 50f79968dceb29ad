//! A scan of files that skips whole partitions and buckets, and adds the partition columns to the rest.

use std::sync::Arc;

use itertools::{Either, Itertools};
use wholestage_runtime::batch::{Batch, Shape};
use wholestage_runtime::vector::Filter;

use super::{Bucketing, FileFormat, FileReader, Snapshot};
use crate::expr::{Column, Expr};
use crate::sources::filtering::{columns_read, passing, renumbered};
use crate::sources::{Consume, Reader, ScanRequest};
use crate::types::{Field, Result};

pub struct PartitionedReader {
    snapshot: Arc<Snapshot>,
    /// The positions in the snapshot of the files that `stored` reads.
    files: Vec<u32>,
    stored: Box<dyn FileReader>,
    columns: Vec<Origin>,
}

#[derive(Clone, Copy)]
enum Origin {
    /// A position in the batches of the files.
    Stored(usize),
    /// A position among the partition columns.
    Key(usize),
}

impl PartitionedReader {
    pub(super) fn new(
        format: &dyn FileFormat,
        stored: &[Field],
        bucketing: Option<&Bucketing>,
        snapshot: &Arc<Snapshot>,
        request: &ScanRequest,
    ) -> Result<PartitionedReader> {
        let mut origins = Vec::new();
        let (mut fields, mut columns, mut keys) = (Vec::new(), Vec::new(), Vec::new());
        for (&field, column) in request.fields.iter().zip(request.columns) {
            if let Some(key) = field.checked_sub(stored.len()) {
                origins.push(Origin::Key(key));
                keys.push((key, column.clone()));
            } else {
                origins.push(Origin::Stored(fields.len()));
                fields.push(field);
                columns.push(column.clone());
            }
        }
        let on_keys = request.filters.iter().filter(|filter| decides_files(filter, &keys));
        // A filter that fails on some partition is left to the rows that are really there.
        let everything = |_| (0..snapshot.files.len() as u32).collect();
        let selected = snapshot.partitions.select(&keys, Expr::all(on_keys.cloned()));
        let mut files = selected.unwrap_or_else(everything);
        if let Some(bucketing) = bucketing {
            let wanted = bucketing.select(request.fields, request.columns, request.filters);
            let buckets: Vec<_> =
                snapshot.files.iter().map(|file| bucketing.bucket_of(file)).try_collect()?;
            files.retain(|&file| {
                wanted.as_ref().is_none_or(|only| only.contains(&buckets[file as usize]))
            });
        }
        let chosen = files.iter().map(|&file| snapshot.files[file as usize].clone()).collect_vec();
        let request = ScanRequest { fields: &fields, columns: &columns, ..*request };
        let stored = format.scan(&chosen, stored, &request)?;
        Ok(PartitionedReader { snapshot: snapshot.clone(), files, stored, columns: origins })
    }

    /// `filter` in terms of the stored columns, or else whether `file` may pass it.
    fn translate(&self, filter: &Filter, file: usize) -> Either<Filter, bool> {
        let is_stored = |&column: &usize| matches!(self.columns[column], Origin::Stored(_));
        match *columns_read(filter).collect_vec() {
            ref columns if columns.iter().all(is_stored) => {
                let stored = (0..self.columns.len()).filter(is_stored).collect_vec();
                Either::Left(renumbered(filter, &stored))
            }
            [column] if let Origin::Key(key) = self.columns[column] => {
                let row = Batch::new(vec![self.snapshot.partitions.repeat(key, file, 1)], 1);
                Either::Right(!passing(&[renumbered(filter, &[column])], &row).is_empty())
            }
            _ => Either::Right(true),
        }
    }
}

fn decides_files(filter: &Expr, keys: &[(usize, Column)]) -> bool {
    let is_key = |column: &Column| keys.iter().any(|(_, key)| key == column);
    filter.is_deterministic() && filter.nodes().filter_map(Expr::as_column).all(is_key)
}

impl Reader for PartitionedReader {
    fn shapes(&self) -> Vec<Shape> {
        let stored = self.stored.shapes();
        let shape = |origin: &Origin| match *origin {
            Origin::Stored(at) => stored[at].clone(),
            Origin::Key(key) => self.snapshot.partitions.shape(key),
        };
        self.columns.iter().map(shape).collect()
    }

    fn row_limit(&self) -> u64 {
        self.stored.row_limit()
    }

    fn morsels(&self) -> usize {
        self.stored.morsels()
    }

    fn read(&self, morsel: usize, consume: Consume) -> Result<()> {
        self.read_where(morsel, &[], consume)
    }

    fn read_where(&self, morsel: usize, filters: &[Filter], consume: Consume) -> Result<()> {
        let file = self.files[self.stored.file(morsel)] as usize;
        let (filters, passes): (Vec<Filter>, Vec<bool>) =
            filters.iter().partition_map(|filter| self.translate(filter, file));
        if passes.contains(&false) {
            return Ok(());
        }
        self.stored.read_where(morsel, &filters, &mut |batch| {
            let column = |origin: &Origin| match *origin {
                Origin::Stored(at) => batch.columns[at].clone(),
                Origin::Key(key) => self.snapshot.partitions.repeat(key, file, batch.len),
            };
            consume(&Batch::new(self.columns.iter().map(column).collect(), batch.len))
        })
    }
}
