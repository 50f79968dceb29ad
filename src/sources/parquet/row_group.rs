//! Reads rows of one row group: the filters' columns first, and the others only where rows survive.

use std::ops::Range;

use itertools::Itertools;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::page_index::index_reader::decode_column_index;
use parquet::file::reader::ChunkReader;
use wholestage_runtime::batch::Batch;
use wholestage_runtime::vector::Filter;

use super::column::{Cursor, Promise, Supply};
use super::extent::Extent;
use super::footer::{Binding, Footer};
use super::pages::Pages;
use super::sieve::Sieve;
use super::source::Source;
use crate::sources::files::Fault;
use crate::sources::filtering::MAX_SHARE_KEPT;
use crate::sources::table::BATCH_ROWS;

/// Some rows of one row group of an open file.
pub struct Span<'a> {
    pub source: Source,
    pub footer: &'a Footer,
    pub bindings: &'a [Option<Binding>],
    pub group: usize,
    pub rows: Range<usize>,
}

pub struct RowGroupReader<'a> {
    cursors: Vec<Cursor<'a>>,
    sieves: Vec<Sieve>,
    /// For some columns, whether the page index rules out each page.
    hopeless_pages: Vec<(usize, Vec<bool>)>,
    unread: Range<usize>,
    group_rows: usize,
}

impl<'a> Span<'a> {
    fn chunk(&self, leaf: usize) -> &'a ColumnChunkMetaData {
        self.footer.row_group(self.group).column(leaf)
    }

    fn cursor(
        &self,
        binding: Option<&'a Binding>,
        promise: &'a Promise,
    ) -> Result<Cursor<'a>, Fault> {
        let Some(binding) = binding else { return Ok(Cursor::new(promise, Supply::Nulls, 0)) };
        if let Some((leaf, plain)) = binding.flat
            && Pages::can_decode(self.chunk(leaf))
        {
            let pages = Pages::open(&self.source, self.chunk(leaf), plain, promise.shape.bounds)?;
            return Ok(Cursor::new(promise, Supply::Pages(Box::new(pages)), 0));
        }
        let (source, arrow) = (self.source.clone(), self.footer.arrow.clone());
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(source, arrow)
            .with_projection(ProjectionMask::roots(
                self.footer.arrow.parquet_schema(),
                [binding.root],
            ))
            .with_row_groups(vec![self.group])
            .with_offset(self.rows.start)
            .with_limit(self.rows.len())
            .with_batch_size(BATCH_ROWS)
            .build()?;
        Ok(Cursor::new(
            promise,
            Supply::Arrow(reader, binding.conversion.as_ref()),
            self.rows.start,
        ))
    }

    /// For each page of the filter's column, whether no row of it can pass. The index is optional,
    /// so one that cannot be read is done without.
    fn hopeless_pages(&self, filter: &Filter) -> Option<(usize, Vec<bool>)> {
        let (leaf, plain) = self.bindings[filter.column].as_ref()?.flat?;
        let chunk = self.chunk(leaf);
        let range = chunk.column_index_range().filter(|_| Extent::can_judge(plain, filter))?;
        let bytes = self.source.get_bytes(range.start, (range.end - range.start) as usize).ok()?;
        let index = decode_column_index(&bytes, chunk.column_type()).ok()?;
        let pages = Extent::of_pages(&index).into_iter().map(|page| !page.may_pass(filter));
        Some((filter.column, pages.collect()))
    }
}

impl<'a> RowGroupReader<'a> {
    pub fn new(
        span: &Span<'a>,
        promises: &'a [Promise],
        filters: &[Filter],
        use_statistics: bool,
    ) -> Result<RowGroupReader<'a>, Fault> {
        let columns = span.bindings.iter().zip(promises);
        let indexed = filters.iter().filter(|_| use_statistics);
        Ok(RowGroupReader {
            cursors: columns.map(|(b, promise)| span.cursor(b.as_ref(), promise)).try_collect()?,
            sieves: Sieve::all(filters, span.rows.len()),
            hopeless_pages: indexed.filter_map(|filter| span.hopeless_pages(filter)).collect(),
            unread: span.rows.clone(),
            group_rows: span.footer.row_group(span.group).num_rows() as usize,
        })
    }

    pub fn next_batch(&mut self) -> Result<Option<Batch>, Fault> {
        while !self.unread.is_empty() {
            let window = self.next_window()?;
            if self.is_hopeless() {
                continue;
            }
            let selected = self.sift(&window)?;
            let rows = selected.as_ref().map_or(window.len(), Vec::len);
            if rows > 0 {
                let columns = self.cursors.iter_mut().map(|c| c.take(&window, selected.as_deref()));
                return Ok(Some(Batch::new(columns.try_collect()?, rows)));
            }
        }
        Ok(None)
    }

    /// The next rows, which lie within one page of each column.
    fn next_window(&mut self) -> Result<Range<usize>, Fault> {
        let start = self.unread.start;
        let most = if self.sieves.is_empty() { BATCH_ROWS } else { 4 * BATCH_ROWS };
        let mut end = self.unread.end.min(start + most);
        for cursor in &mut self.cursors {
            end = end.min(cursor.seek(start, self.group_rows)?);
        }
        self.unread.start = end;
        Ok(start..end)
    }

    fn is_hopeless(&self) -> bool {
        self.hopeless_pages.iter().any(|(column, pages)| {
            self.cursors[*column].page_number().and_then(|page| pages.get(page)) == Some(&true)
        })
    }

    /// The rows of `window` that the sieves leave; `None` for all.
    fn sift(&mut self, window: &Range<usize>) -> Result<Option<Vec<u32>>, Fault> {
        let mut selected: Option<Vec<u32>> = None;
        for sieve in &mut self.sieves {
            if selected.as_ref().is_some_and(Vec::is_empty) {
                break;
            }
            let kept = sieve.sift(&mut self.cursors, window, selected.as_deref())?;
            if sieve.share_kept <= MAX_SHARE_KEPT {
                selected = Some(kept);
            }
        }
        self.sieves.retain(|sieve| sieve.share_kept <= MAX_SHARE_KEPT);
        self.sieves.sort_by(|a, b| a.share_kept.total_cmp(&b.share_kept));
        Ok(selected)
    }
}
