//! A position in one column of a row group, from which rows are taken or passed over.

use std::ops::Range;
use std::sync::Arc;

use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use wholestage_runtime::batch::{Rows, Shape, Vector};

use super::convert::Conversion;
use super::pages::{Decoded, Pages};
use crate::sources::arrow::import_array;
use crate::sources::dictionary::Dictionary;
use crate::sources::files::Fault;
use crate::types::{DataType, Value};

const FALSE_STATISTICS: &str = "its values contradict its statistics or their type. The option \
                                useStatistics 'false' reads it without statistics";

/// One requested column, and what the scan has promised about it.
pub struct Promise {
    pub data_type: DataType,
    pub shape: Shape,
    /// Finds the codes of the shape's dictionary, if it has one.
    pub shared: Option<Dictionary>,
}

/// Where a column's rows come from, a page at a time.
pub enum Supply<'a> {
    Pages(Box<Pages>),
    /// Each batch of the Arrow reader counts as a page.
    Arrow(ParquetRecordBatchReader, Option<&'a Conversion>),
    /// The file has no such column.
    Nulls,
}

pub struct Cursor<'a> {
    promise: &'a Promise,
    supply: Supply<'a>,
    /// The rows of the row group that the current page holds, and how many pages came before it.
    rows: Range<usize>,
    page_number: Option<usize>,
    page: Option<Decoded>,
    /// The chunk's dictionary as the promise wants it, and whether all entries keep the promise.
    dictionary: Option<(Vector, bool)>,
}

impl<'a> Cursor<'a> {
    /// `supply` starts at the row `first`.
    pub fn new(promise: &'a Promise, supply: Supply<'a>, first: usize) -> Cursor<'a> {
        let rows = first..first;
        Cursor { promise, supply, rows, page_number: None, page: None, dictionary: None }
    }

    /// Moves forward to the page that holds `row`, and returns the row at which that page ends.
    pub fn seek(&mut self, row: usize, group_rows: usize) -> Result<usize, Fault> {
        while self.rows.end <= row {
            let unread = self.page.take().is_none() && self.page_number.is_some();
            let len = match &mut self.supply {
                Supply::Pages(pages) => {
                    if unread {
                        pages.skip()?;
                    }
                    pages.peek()?
                }
                Supply::Arrow(reader, conversion) => {
                    let batch =
                        reader.next().ok_or("a column has fewer rows than its row group")??;
                    let mut vector = import_array(batch.column(0))?;
                    if let Some(conversion) = conversion {
                        vector = conversion.apply(&vector, &self.promise.data_type);
                    }
                    self.page = Some(Decoded::Values { vector, checked: false });
                    batch.num_rows()
                }
                Supply::Nulls => group_rows - self.rows.end,
            };
            self.rows = self.rows.end..self.rows.end + len;
            self.page_number = Some(self.page_number.map_or(0, |number| number + 1));
            if self.rows.end > group_rows {
                return Err("a column has more rows than its row group".into());
            }
        }
        Ok(self.rows.end)
    }

    /// Which data page of its chunk the cursor is in, if it goes by them.
    pub fn page_number(&self) -> Option<usize> {
        self.page_number.filter(|_| matches!(self.supply, Supply::Pages(_)))
    }

    /// Decodes the current page, and the dictionary if the page has codes.
    fn load(&mut self) -> Result<(), Fault> {
        let Supply::Pages(pages) = &mut self.supply else { return Ok(()) };
        if self.page.is_none() {
            self.page = Some(pages.decode()?);
        }
        if matches!(self.page, Some(Decoded::Codes(_))) && self.dictionary.is_none() {
            let (entries, checked) = pages.take_dictionary()?;
            let mut entries = Vector::new(entries);
            if let (Some(shared), Some(all)) =
                (&self.promise.shared, &self.promise.shape.dictionary)
            {
                let codes = shared.encode(&entries).to_layout(self.promise.shape.layout);
                entries = Vector::coded(codes, Arc::clone(all));
            }
            self.dictionary = Some((entries, checked));
        }
        Ok(())
    }

    /// The dictionary and the codes of the rows in `window`, if they are coded and none is NULL.
    pub fn codes(&mut self, window: &Range<usize>) -> Result<Option<(&Vector, &[i32])>, Fault> {
        self.load()?;
        Ok(match (&self.page, &self.dictionary) {
            (Some(Decoded::Codes(codes)), Some((entries, _))) if codes.nulls.is_none() => {
                let codes = codes.values.as_slice().unwrap_or_default();
                Some((entries, &codes[window.start - self.rows.start..][..window.len()]))
            }
            _ => None,
        })
    }

    /// The rows of `window`, which lies in the current page; or those `selected`, counted from its
    /// start.
    pub fn take(
        &mut self,
        window: &Range<usize>,
        selected: Option<&[u32]>,
    ) -> Result<Vector, Fault> {
        self.load()?;
        let pick = |page: &Vector| {
            let start = window.start - self.rows.start;
            let all = page.take(&Rows::Range(start..start + window.len()));
            selected.map_or_else(|| all.clone(), |rows| all.take(&Rows::Selected(rows)))
        };
        let (vector, checked) = match (&self.page, &self.dictionary) {
            (Some(Decoded::Values { .. }), _) if self.promise.shared.is_some() => {
                return Err(FALSE_STATISTICS.into());
            }
            (Some(Decoded::Values { vector, checked }), _) => (pick(vector), *checked),
            (Some(Decoded::Codes(codes)), Some((entries, checked))) => {
                let codes = pick(codes);
                let rows = bytemuck::cast_slice(codes.values.as_slice::<i32>().unwrap_or_default());
                (entries.take(&Rows::Selected(rows)).with_nulls(codes.nulls.clone()), *checked)
            }
            _ => {
                let rows = selected.map_or(window.len(), <[u32]>::len);
                let nulls = Vector::repeat(&self.promise.data_type, &Value::Null, rows);
                (nulls.conform(&self.promise.shape), true)
            }
        };
        self.promise.verify(vector, checked)
    }
}

impl Promise {
    /// Promises come from footers, which may lie, and generated code relies on them.
    fn verify(&self, mut vector: Vector, within_bounds: bool) -> Result<Vector, Fault> {
        let strays = |(min, max)| vector.bounds().is_some_and(|held| held.0 < min || held.1 > max);
        let out_of_bounds = !within_bounds && self.shape.bounds.is_some_and(strays);
        let nulls = vector.nulls.take_if(|_| !self.shape.nullable);
        if out_of_bounds || nulls.is_some_and(|nulls| nulls.contains(&1)) {
            return Err(FALSE_STATISTICS.into());
        }
        Ok(vector)
    }
}
