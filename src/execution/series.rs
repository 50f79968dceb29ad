//! The rows of `range()`.

use std::ops::ControlFlow;

use wholestage_runtime::batch::{Batch, Shape, Vector};
use wholestage_runtime::match_integer_layout;
use wholestage_runtime::workers::chunks;

use crate::plan::Series;
use crate::sources::Reader;
use crate::types::Result;

const MORSEL_ROWS: usize = 1 << 16;
const BATCH_ROWS: usize = 4096;

pub struct SeriesReader {
    series: Series,
    shape: Shape,
}

impl SeriesReader {
    pub fn new(series: &Series) -> SeriesReader {
        let first = i128::from(series.start);
        let last = first + i128::from(series.rows().saturating_sub(1)) * i128::from(series.step);
        SeriesReader {
            series: series.clone(),
            shape: Shape::integers((first.min(last), first.max(last)), false),
        }
    }
}

impl Reader for SeriesReader {
    fn shapes(&self) -> Vec<Shape> {
        vec![self.shape.clone()]
    }

    fn row_limit(&self) -> u64 {
        self.series.rows()
    }

    fn morsels(&self) -> usize {
        (self.series.rows() as usize).div_ceil(MORSEL_ROWS)
    }

    fn read(
        &self,
        morsel: usize,
        consume: &mut dyn FnMut(&Batch) -> ControlFlow<()>,
    ) -> Result<()> {
        let (start, step, first) = (self.series.start, self.series.step, morsel * MORSEL_ROWS);
        let rows = first..first.saturating_add(MORSEL_ROWS).min(self.series.rows() as usize);
        let _ = chunks(rows, BATCH_ROWS).try_for_each(|rows| {
            let ids = match_integer_layout!(self.shape.layout,
                T => {
                    let id = |row: usize| (start as T).wrapping_add((row as T).wrapping_mul(step as T));
                    Vector::new(Vec::from_iter(rows.clone().map(id)))
                },
                _ => unreachable!("ids are integers"),
            );
            consume(&Batch::new(vec![ids], rows.len()))
        });
        Ok(())
    }
}
