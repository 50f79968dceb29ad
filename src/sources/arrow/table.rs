//! A host's Arrow batches, scanned where they lie.

use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{DataType as Arrow, Schema};
use itertools::Itertools;
use wholestage_runtime::batch::{Batch, Layout, Shape, Values, Vector};
use wholestage_runtime::workers::{Workers, chunks};

use super::import::import_unchecked;
use super::{import_array, import_fields};
use crate::sources::dictionary::Dictionary;
use crate::sources::table::{BATCH_ROWS, Consume, MORSEL_ROWS};
use crate::sources::{Reader, Scan, ScanRequest, Table};
use crate::stats::{self, Sketch, TableStatistics};
use crate::types::{DataType, Field, Result, error};

/// A string column with no more distinct values than this is coded as it is scanned.
const MAX_CODED: usize = 1024;

/// Nothing is copied but a batch at a time, and only where Arrow's layout is not ours.
#[derive(Debug)]
pub struct ArrowTable {
    fields: Vec<Field>,
    /// The rows in slices of at most [`BATCH_ROWS`].
    batches: Arc<[RecordBatch]>,
    surveys: Vec<OnceLock<Result<Arc<Survey>>>>,
    statistics: OnceLock<Arc<TableStatistics>>,
}

/// What one pass over a column found.
#[derive(Debug)]
struct Survey {
    shape: Shape,
    /// The distinct strings, if they are few; the shape has them too.
    dictionary: Option<Dictionary>,
}

impl ArrowTable {
    /// # Errors
    /// If a column has no SQL type, or a batch has other types than `schema`.
    pub fn new(schema: &Schema, batches: Vec<RecordBatch>) -> Result<ArrowTable> {
        let mut fields = import_fields(schema)?;
        let types = |schema: &Schema| {
            schema.fields().iter().map(|field| field.data_type().clone()).collect_vec()
        };
        let expected = types(schema);
        if let Some(at) = batches.iter().position(|batch| types(batch.schema_ref()) != expected) {
            return Err(error!(
                ARROW_TYPE_MISMATCH,
                "Batch {at} has other columns than the table."
            ));
        }
        for (at, field) in fields.iter_mut().enumerate() {
            field.nullable |= batches.iter().any(|batch| batch.column(at).null_count() > 0);
        }
        let slices = batches.iter().flat_map(|batch| {
            chunks(0..batch.num_rows(), BATCH_ROWS).map(|rows| batch.slice(rows.start, rows.len()))
        });
        Ok(ArrowTable {
            surveys: fields.iter().map(|_| OnceLock::new()).collect(),
            statistics: OnceLock::new(),
            batches: slices.collect(),
            fields,
        })
    }

    fn arrays(&self, field: usize) -> impl Iterator<Item = &ArrayRef> {
        self.batches.iter().map(move |batch| batch.column(field))
    }

    fn survey(&self, field: usize, workers: &Workers) -> Result<Arc<Survey>> {
        let data_type = &self.fields[field].data_type;
        let nullable = self.arrays(field).any(|array| array.logical_null_count() > 0);
        let bounds = |array: &ArrayRef| Ok(import_array(array)?.bounds());
        let mut survey = Survey { shape: Shape::of(data_type, nullable), dictionary: None };
        if matches!(data_type, DataType::String | DataType::Binary) {
            survey.dictionary = self.few_strings(field, workers);
            if let Some(dictionary) = &survey.dictionary {
                survey.shape = dictionary.shape(nullable);
            }
        } else if Layout::of(data_type).is_integer() {
            let all = workers.try_map(self.arrays(field), bounds)?.into_iter().flatten();
            survey.shape = Shape::integers(all.reduce(stats::span).unwrap_or((0, 0)), nullable);
        }
        Ok(Arc::new(survey))
    }

    fn few_strings(&self, field: usize, workers: &Workers) -> Option<Dictionary> {
        let distinct = |array: &ArrayRef| {
            let (mut seen, vector) = (Dictionary::default(), import_unchecked(array).ok()?);
            (0..vector.len()).all(|row| seen.insert(vector.bytes(row)) < MAX_CODED).then_some(seen)
        };
        // Most columns with many strings show it in their first batch.
        distinct(self.arrays(field).next()?)?;
        let parts: Option<Vec<_>> = workers.map(self.arrays(field), distinct).into_iter().collect();
        Some(Dictionary::from_iter(parts?.iter().flat_map(Dictionary::iter)).ordered())
            .filter(|all| all.len() <= MAX_CODED)
    }

    fn estimate(&self) -> Result<TableStatistics> {
        let rows: usize = self.batches.iter().map(RecordBatch::num_rows).sum();
        let mut picks = stats::sample_rows(rows).into_iter().peekable();
        let (mut start, mut samples) = (0, Vec::new());
        let mut sketches = vec![Sketch::default(); self.fields.len()];
        for batch in self.batches.iter() {
            let end = start + batch.num_rows();
            let here = picks.peeking_take_while(|&row| row < end).map(|row| (row - start) as u32);
            let batch = super::import_batch(batch)?;
            sketches.iter_mut().zip(&batch.columns).for_each(|(sketch, vector)| sketch.add(vector));
            samples.push(stats::copy_rows(&batch, &here.collect_vec()));
            start = end;
        }
        let mut statistics = TableStatistics::from_windows(rows as f64, &self.fields, &samples);
        for (at, (column, sketch)) in statistics.columns.iter_mut().zip(sketches).enumerate() {
            column.distinct = Some(sketch.estimate().min(rows as f64));
            column.never_null = self.arrays(at).all(|array| array.logical_null_count() == 0);
        }
        Ok(statistics)
    }
}

impl Table for ArrowTable {
    fn scan_name(&self) -> &str {
        "Scan arrow"
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn statistics(&self) -> Arc<TableStatistics> {
        // A value that cannot be imported is reported by the scan that reads it.
        let unknown = |_| TableStatistics::unknown(row_count(&self.batches), self.fields.len());
        self.statistics.get_or_init(|| Arc::new(self.estimate().unwrap_or_else(unknown))).clone()
    }

    fn scan(&self, request: &ScanRequest) -> Result<Scan> {
        let column = |&field: &usize| {
            let survey = self.surveys[field].get_or_init(|| self.survey(field, request.workers));
            Ok((field, survey.clone()?))
        };
        let columns = request.fields.iter().map(column).collect::<Result<_>>()?;
        Ok(Scan::Stream(Box::new(ArrowReader { batches: self.batches.clone(), columns })))
    }
}

fn row_count(batches: &[RecordBatch]) -> f64 {
    batches.iter().map(RecordBatch::num_rows).sum::<usize>() as f64
}

struct ArrowReader {
    batches: Arc<[RecordBatch]>,
    columns: Vec<(usize, Arc<Survey>)>,
}

const BATCHES_PER_MORSEL: usize = MORSEL_ROWS / BATCH_ROWS;

impl Reader for ArrowReader {
    fn shapes(&self) -> Vec<Shape> {
        self.columns.iter().map(|(_, survey)| survey.shape.clone()).collect()
    }

    fn row_limit(&self) -> u64 {
        row_count(&self.batches) as u64
    }

    fn morsels(&self) -> usize {
        self.batches.len().div_ceil(BATCHES_PER_MORSEL)
    }

    fn read(&self, morsel: usize, consume: Consume) -> Result<()> {
        for batch in self.batches[morsel * BATCHES_PER_MORSEL..].iter().take(BATCHES_PER_MORSEL) {
            let columns = self.columns.iter().map(|(at, survey)| survey.import(batch.column(*at)));
            let batch = Batch::new(columns.collect::<Result<_>>()?, batch.num_rows());
            if consume(&batch) == ControlFlow::Break(()) {
                break;
            }
        }
        Ok(())
    }
}

impl Survey {
    fn import(&self, array: &dyn Array) -> Result<Vector> {
        let (Some(dictionary), Some(entries)) = (&self.dictionary, &self.shape.dictionary) else {
            return import_unchecked(array);
        };
        let code = |string: &[u8]| dictionary.find(string).unwrap_or(0) as i16;
        if array.data_type() == &Arrow::Utf8View && array.null_count() == 0 {
            let codes = array.as_string_view().bytes_iter().map(code).collect_vec();
            return Ok(Vector::coded(codes, entries.clone()));
        }
        let vector = import_unchecked(array)?;
        let codes: Values = dictionary.encode(&vector);
        Ok(Vector::coded(codes, entries.clone()).with_nulls(vector.nulls))
    }
}
