//! A scan of a host's batches: the filters' columns first, and the others only where rows survive.

use std::sync::Arc;

use arrow_array::{RecordBatch, UInt32Array};
use itertools::Itertools;
use wholestage_runtime::batch::{Batch, Shape};
use wholestage_runtime::vector::{Filter, Test};

use super::survey::Survey;
use crate::sources::filtering::{MAX_SHARE_KEPT, columns_read, may_pass, passing, renumbered};
use crate::sources::table::{BATCH_ROWS, MORSEL_ROWS};
use crate::sources::{Consume, Reader};
use crate::types::{Error, Result};

const BATCHES_PER_MORSEL: usize = 2 * MORSEL_ROWS / BATCH_ROWS;

pub struct ArrowReader {
    pub batches: Arc<[RecordBatch]>,
    /// The position in a batch of each requested column.
    pub columns: Vec<(usize, Arc<Survey>)>,
}

impl ArrowReader {
    fn is_read_in_place(&self) -> bool {
        let in_place = |batch: &RecordBatch, (at, survey): &(usize, Arc<Survey>)| {
            let same_width = batch.column(*at).data_type().primitive_width()
                == Some(survey.shape.layout.width());
            same_width && !survey.shape.nullable && !survey.shape.is_bytes()
        };
        self.batches
            .first()
            .is_some_and(|batch| self.columns.iter().all(|column| in_place(batch, column)))
    }

    /// Some of the requested columns: all their rows, or those `selected`.
    fn import(
        &self,
        batch: &RecordBatch,
        columns: impl Iterator<Item = usize>,
        selected: Option<&UInt32Array>,
    ) -> Result<Batch> {
        let vectors = columns.map(|column| &self.columns[column]).map(|(at, survey)| {
            let Some(rows) = selected else { return survey.import(batch.column(*at)) };
            let taken = arrow_select::take::take(batch.column(*at), rows, None);
            survey.import(&taken.map_err(Error::internal)?)
        });
        let rows = selected.map_or(batch.num_rows(), UInt32Array::len);
        Ok(Batch::new(vectors.try_collect()?, rows))
    }

    /// The rows that pass the filters; `None` for all. Each filter sees only the survivors of the
    /// last, and is dropped if it does not pay.
    fn sift(&self, batch: &RecordBatch, filters: &mut Vec<&Filter>) -> Result<Option<UInt32Array>> {
        let mut selected: Option<UInt32Array> = None;
        let mut at = 0;
        while let Some(filter) = filters.get(at) {
            let columns = columns_read(filter).collect_vec();
            let tested = self.import(batch, columns.iter().copied(), selected.as_ref())?;
            let mut kept = passing(&[renumbered(filter, &columns)], &tested);
            if kept.len() as f32 > MAX_SHARE_KEPT * tested.len as f32 {
                filters.remove(at);
                continue;
            }
            if let Some(earlier) = &selected {
                kept.iter_mut().for_each(|row| *row = earlier.value(*row as usize));
            }
            (selected, at) = (Some(kept.into()), at + 1);
        }
        Ok(selected)
    }
}

impl Reader for ArrowReader {
    fn shapes(&self) -> Vec<Shape> {
        self.columns.iter().map(|(_, survey)| survey.shape.clone()).collect()
    }

    fn row_limit(&self) -> u64 {
        self.batches.iter().map(|batch| batch.num_rows() as u64).sum()
    }

    fn morsels(&self) -> usize {
        self.batches.len().div_ceil(BATCHES_PER_MORSEL)
    }

    fn read(&self, morsel: usize, consume: Consume) -> Result<()> {
        self.read_where(morsel, &[], consume)
    }

    fn read_where(&self, morsel: usize, filters: &[Filter], consume: Consume) -> Result<()> {
        // Sifting spares only the work of importing, and most numbers need none.
        let mut useful =
            if self.is_read_in_place() { Vec::new() } else { filters.iter().collect_vec() };
        useful.sort_by_key(|filter| matches!(filter.test, Test::Text(_)));
        let batches = self.batches.iter().enumerate().skip(morsel * BATCHES_PER_MORSEL);
        for (number, batch) in batches.take(BATCHES_PER_MORSEL) {
            let may_match = |filter: &Filter| {
                let survey = &self.columns[filter.column].1;
                may_pass(filter, survey.zones[number], survey.shape.nullable)
            };
            if !filters.iter().all(may_match) {
                continue;
            }
            let selected = self.sift(batch, &mut useful)?;
            let batch = self.import(batch, 0..self.columns.len(), selected.as_ref())?;
            if batch.len > 0 && consume(&batch).is_break() {
                break;
            }
        }
        Ok(())
    }
}
