//! Plans a scan from the footers: which row groups to read, and what to promise about them.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use parquet::file::metadata::ColumnChunkMetaData;
use wholestage_runtime::batch::{Shape, Values};
use wholestage_runtime::vector::Filter;
use wholestage_runtime::workers::{Workers, chunks};

use super::Parquet;
use super::column::Promise;
use super::extent::{Extent, may_hold};
use super::footer::{Binding, Footer};
use super::pages::Pages;
use super::plain::Plain;
use super::row_group::{RowGroupReader, Span};
use super::source::Source;
use crate::expr::Column;
use crate::sources::dictionary::Dictionary;
use crate::sources::files::{DataFile, FileReader, Sample};
use crate::sources::table::{MORSEL_ROWS, collect};
use crate::sources::{Consume, Reader, ScanRequest};
use crate::stats::{self, WINDOW_ROWS, WINDOWS};
use crate::types::{DataType, Field, Result, Value};

/// A row group is cut into morsels if it has more rows than this, though each then decodes the
/// dictionaries again.
const MAX_MORSEL_ROWS: usize = 16 * MORSEL_ROWS;
/// Limits within which it pays to read a column's dictionaries twice, so as to give it a single one.
const MAX_SHARED_CHUNKS: usize = 4096;
const MAX_SHARED_PAGE_BYTES: i64 = 32 << 10;
const MAX_SHARED_ENTRIES: usize = 1 << 14;
/// Sampling more columns would cost more than a query that reads a few of them.
const MAX_SAMPLED_COLUMNS: usize = 200;

pub struct ParquetReader {
    options: Parquet,
    files: Vec<BoundFile>,
    promises: Vec<Promise>,
    /// Of each column, over all morsels.
    extents: Vec<Extent>,
    morsels: Vec<Morsel>,
}

struct BoundFile {
    file: Arc<DataFile>,
    footer: Arc<Footer>,
    /// One for each requested column.
    bindings: Vec<Option<Binding>>,
}

#[derive(Clone)]
struct Morsel {
    file: usize,
    group: usize,
    rows: Range<usize>,
}

impl ParquetReader {
    pub(super) fn new(
        options: Parquet,
        files: &[Arc<DataFile>],
        fields: &[Field],
        request: &ScanRequest,
    ) -> Result<ParquetReader> {
        let fields = request.fields.iter().map(|&at| &fields[at]).collect_vec();
        let files = request.workers.try_map(files, |file| {
            let footer = Footer::of(file)?;
            let bindings = fields.iter().map(|field| footer.bind(field, file)).try_collect()?;
            Ok(BoundFile { file: file.clone(), footer, bindings })
        })?;
        let mut reader =
            ParquetReader { options, files, promises: vec![], extents: vec![], morsels: vec![] };
        reader.morsels = reader.choose_morsels(request);
        for (column, field) in fields.iter().enumerate() {
            let extents = reader.morsels.iter().map(|morsel| reader.extent(morsel, column));
            let extent = extents.reduce(Extent::union).unwrap_or(Extent::UNKNOWN);
            let (shape, data_type) = (shape(&field.data_type, &extent), field.data_type.clone());
            reader.promises.push(Promise { data_type, shape, shared: None });
            reader.extents.push(extent);
        }
        Ok(reader)
    }

    /// The row groups in which a row may pass the filters, cut so that every thread has work.
    fn choose_morsels(&self, request: &ScanRequest) -> Vec<Morsel> {
        let groups = self.files.iter().enumerate().flat_map(|(file, bound)| {
            let sizes = bound.footer.metadata().row_groups().iter().map(|g| g.num_rows() as usize);
            sizes.enumerate().map(move |(group, rows)| Morsel { file, group, rows: 0..rows })
        });
        let may_pass = |group: &Morsel| {
            let extent = |column: &Column| {
                let at = request.columns.iter().position(|requested| requested == column);
                at.map_or(Extent::UNKNOWN, |at| self.extent(group, at))
            };
            !group.rows.is_empty() && request.filters.iter().all(|filter| may_hold(filter, &extent))
        };
        let groups = groups.filter(may_pass).collect_vec();
        let share = row_count(&groups) / (2 * request.workers.count());
        let most = share.clamp(2 * MORSEL_ROWS, MAX_MORSEL_ROWS);
        let cut = |group: Morsel| {
            let size = group.rows.len().div_ceil(group.rows.len().div_ceil(most));
            chunks(group.rows.clone(), size).map(move |rows| Morsel { rows, ..group })
        };
        groups.into_iter().flat_map(cut).collect()
    }

    fn flat_chunk(&self, morsel: &Morsel, column: usize) -> Option<(&ColumnChunkMetaData, Plain)> {
        let file = &self.files[morsel.file];
        let (leaf, plain) = file.bindings[column].as_ref()?.flat?;
        Some((file.footer.row_group(morsel.group).columns().get(leaf)?, plain))
    }

    fn extent(&self, morsel: &Morsel, column: usize) -> Extent {
        match self.flat_chunk(morsel, column) {
            _ if self.files[morsel.file].bindings[column].is_none() => Extent::NULLS,
            Some((chunk, plain)) if self.options.use_statistics => Extent::of_chunk(chunk, plain),
            _ => Extent::UNKNOWN,
        }
    }

    /// Gives each string column that has only small dictionaries one for the whole scan, so that
    /// operators can work on its codes.
    pub fn share_dictionaries(&mut self, workers: &Workers) -> Result<()> {
        let groups = self.morsels.iter().filter(|morsel| morsel.rows.start == 0).collect_vec();
        let shareable = |column: &usize| {
            let small = |group: &&Morsel| self.flat_chunk(group, *column).is_some_and(is_shareable);
            (1..=MAX_SHARED_CHUNKS).contains(&groups.len()) && groups.iter().all(small)
        };
        let columns = (0..self.promises.len()).filter(shareable).collect_vec();
        if columns.is_empty() || !self.options.use_statistics {
            return Ok(());
        }
        let entries = workers.try_map(groups, |group| self.dictionaries(group, &columns))?;
        for (at, column) in columns.into_iter().enumerate() {
            let strings = entries.iter().filter_map(|group| match &group[at] {
                Values::Strings(strings) => Some(strings.iter()),
                _ => None,
            });
            let distinct = Dictionary::from_iter(strings.flatten());
            if distinct.len() <= MAX_SHARED_ENTRIES {
                let (shared, promise) = (distinct.ordered(), &mut self.promises[column]);
                promise.shape = shared.shape(promise.shape.nullable);
                promise.shared = Some(shared);
            }
        }
        Ok(())
    }

    fn dictionaries(&self, group: &Morsel, columns: &[usize]) -> Result<Vec<Values>> {
        let file = &self.files[group.file].file;
        let source = Source::open(file)?;
        let chunks = columns.iter().filter_map(|&column| self.flat_chunk(group, column));
        let entries =
            |(chunk, plain)| Ok(Pages::open(&source, chunk, plain, None)?.take_dictionary()?.0);
        file.attempt(|| chunks.map(entries).collect())
    }

    fn read_morsel(&self, morsel: &Morsel, filters: &[Filter], consume: Consume) -> Result<()> {
        let BoundFile { file, footer, bindings } = &self.files[morsel.file];
        let (source, group, rows) = (Source::open(file)?, morsel.group, morsel.rows.clone());
        let span = Span { source, footer, bindings, group, rows };
        let use_statistics = self.options.use_statistics;
        let mut reader =
            file.attempt(|| RowGroupReader::new(&span, &self.promises, filters, use_statistics))?;
        while let Some(batch) = file.attempt(|| reader.next_batch())?
            && consume(&batch).is_continue()
        {}
        Ok(())
    }

    pub fn sample(self, workers: &Workers) -> Result<Sample> {
        let types = || self.promises.iter().map(|promise| &promise.data_type);
        let windows = workers.try_map(self.windows(), |window| {
            let batches = collect(|consume| self.read_morsel(&window, &[], consume))?;
            Ok((window.file, stats::concat(types(), &batches)))
        })?;
        let is_known = |(_, max): &(Value, Value)| !max.as_float().is_some_and(f64::is_nan);
        let extremes = self.extents.into_iter().map(|extent| extent.range.filter(is_known));
        Ok(Sample { rows: row_count(&self.morsels) as f64, windows, extremes: extremes.collect() })
    }

    /// All rows if they are few, or else some runs of them.
    fn windows(&self) -> Vec<Morsel> {
        if self.promises.len() > MAX_SAMPLED_COLUMNS {
            return Vec::new();
        }
        let stride = row_count(&self.morsels).div_ceil(WINDOWS);
        if stride <= 4 * WINDOW_ROWS && self.morsels.len() <= 4 * WINDOWS {
            return self.morsels.clone();
        }
        let (mut windows, mut passed) = (Vec::new(), 0);
        let mut starts = stats::window_starts(row_count(&self.morsels)).peekable();
        for morsel in &self.morsels {
            while let Some(start) = starts.next_if(|start| start - passed < morsel.rows.len()) {
                let start = morsel.rows.start + (start - passed);
                windows.push(Morsel {
                    rows: start..morsel.rows.end.min(start + WINDOW_ROWS),
                    ..*morsel
                });
            }
            passed = passed.saturating_add(morsel.rows.len());
        }
        windows
    }
}

fn row_count(morsels: &[Morsel]) -> usize {
    morsels.iter().fold(0, |rows, morsel| rows.saturating_add(morsel.rows.len()))
}

fn shape(data_type: &DataType, extent: &Extent) -> Shape {
    let within = |(min, max): &(i128, i128)| {
        data_type.bounds().is_some_and(|(least, most)| least <= *min && *max <= most)
    };
    match extent.bounds().filter(within) {
        Some(bounds) => Shape::integers(bounds, extent.may_be_null),
        None => Shape::of(data_type, extent.may_be_null),
    }
}

fn is_shareable((chunk, plain): (&ColumnChunkMetaData, Plain)) -> bool {
    let page_bytes =
        chunk.dictionary_page_offset().map(|at| chunk.data_page_offset().wrapping_sub(at));
    matches!(plain, Plain::Utf8 | Plain::Binary)
        && Pages::is_all_coded(chunk)
        && page_bytes.is_some_and(|bytes| (1..=MAX_SHARED_PAGE_BYTES).contains(&bytes))
}

impl Reader for ParquetReader {
    fn shapes(&self) -> Vec<Shape> {
        self.promises.iter().map(|promise| promise.shape.clone()).collect()
    }

    fn row_limit(&self) -> u64 {
        row_count(&self.morsels) as u64
    }

    fn morsels(&self) -> usize {
        self.morsels.len()
    }

    fn read(&self, morsel: usize, consume: Consume) -> Result<()> {
        self.read_where(morsel, &[], consume)
    }

    fn read_where(&self, morsel: usize, filters: &[Filter], consume: Consume) -> Result<()> {
        let morsel = &self.morsels[morsel];
        if filters.iter().all(|filter| self.extent(morsel, filter.column).may_pass(filter)) {
            self.read_morsel(morsel, filters, consume)?;
        }
        Ok(())
    }
}

impl FileReader for ParquetReader {
    fn file(&self, morsel: usize) -> usize {
        self.morsels[morsel].file
    }
}
