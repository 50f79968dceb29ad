//! Tables held in memory in their narrowest form: what CACHE TABLE, CTAS and INSERT make.

mod builder;
mod facts;
mod piece;
mod pile;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use itertools::Itertools;
use wholestage_runtime::batch::{Batch, Rows};
use wholestage_runtime::state::Relation;
use wholestage_runtime::workers::{Workers, chunks};

use self::builder::ColumnBuilder;
use self::piece::Piece;
use super::table::{MORSEL_ROWS, collect};
use super::{Scan, ScanRequest, Table};
use crate::expr::Column;
use crate::stats::{self, ColumnStatistics, TableStatistics};
use crate::types::{Error, Field, Result};

/// Morsels for each thread that are read before any is stored. Only so many are ever held twice.
const WAVE: usize = 6;

/// Each column is one vector: integers as narrow as their values allow, and strings that repeat as
/// codes into one ordered dictionary.
#[derive(Clone, Debug)]
pub struct MemoryTable {
    fields: Vec<Field>,
    relation: Relation,
    statistics: Arc<TableStatistics>,
}

impl MemoryTable {
    pub fn from_batches(
        fields: Vec<Field>,
        batches: &[Batch],
        workers: &Workers,
    ) -> Result<MemoryTable> {
        let mut morsels: Vec<Vec<Batch>> = Vec::new();
        let mut room = 0;
        for batch in batches {
            for rows in chunks(0..batch.len, MORSEL_ROWS) {
                if rows.len() > room {
                    morsels.push(Vec::new());
                    room = MORSEL_ROWS;
                }
                room -= rows.len();
                let last = morsels.len() - 1;
                morsels[last].push(batch.take(&Rows::Range(rows)));
            }
        }
        MemoryTable::build(fields, morsels.len(), &|morsel| Ok(morsels[morsel].clone()), workers)
    }

    /// All rows of `table`, in its order.
    pub fn load(table: &dyn Table, workers: &Workers) -> Result<MemoryTable> {
        let fields = table.fields().to_vec();
        let column = |field: &Field| Column::new(field.name.clone(), field.data_type.clone());
        let (positions, columns): (Vec<_>, Vec<_>) = fields.iter().map(column).enumerate().unzip();
        match table.scan(&ScanRequest::unfiltered(&positions, &columns, workers))? {
            Scan::Resident(relation) => {
                Ok(MemoryTable { fields, relation, statistics: table.statistics() })
            }
            Scan::Stream(reader) => {
                let read = |morsel| collect(|consume| reader.read(morsel, consume));
                MemoryTable::build(fields, reader.morsels(), &read, workers)
            }
        }
    }

    /// A table of these rows followed by `batches`. It takes time in proportion to them all.
    pub fn appended(&self, batches: &[Batch], workers: &Workers) -> Result<MemoryTable> {
        let all = [&[self.relation.batch()], batches].concat();
        MemoryTable::from_batches(self.fields.clone(), &all, workers)
    }

    pub fn relation(&self) -> &Relation {
        &self.relation
    }

    /// The rows that `read` gives for each of `morsels`, in their order.
    pub(super) fn build(
        fields: Vec<Field>,
        morsels: usize,
        read: &(dyn Fn(usize) -> Result<Vec<Batch>> + Sync),
        workers: &Workers,
    ) -> Result<MemoryTable> {
        let mut builders = fields.iter().map(|f| ColumnBuilder::new(&f.data_type)).collect_vec();
        let narrow = |batches: Vec<Batch>| {
            let piece = |at: usize| {
                Piece::new(&fields[at].data_type, batches.iter().map(|batch| &batch.columns[at]))
            };
            let rows: usize = batches.iter().map(|batch| batch.len).sum();
            (rows, (0..fields.len()).map(piece).collect_vec().into_iter())
        };
        let mut len = 0;
        for wave in chunks(0..morsels, WAVE * workers.count()) {
            let progress = wave.end as f64 / morsels as f64;
            let mut read = workers.try_map(wave, |morsel| read(morsel).map(narrow))?;
            read.retain(|(rows, _)| *rows > 0);
            len += read.iter().map(|(rows, _)| rows).sum::<usize>();
            if len > i32::MAX as usize {
                return Err(Error::not_implemented("A table in memory of 2^31 rows or more"));
            }
            for builder in &mut builders {
                let pieces = read.iter_mut().filter_map(|(_, pieces)| pieces.next()).collect();
                builder.append(pieces, progress, workers);
            }
        }
        let finish = |builder: ColumnBuilder| facts::examine(builder.finish(workers), workers);
        let (columns, known) = builders.into_iter().map(finish).unzip();
        let relation = Relation { columns, len };
        let statistics = Arc::new(with_sample(known, &relation));
        Ok(MemoryTable { fields, relation, statistics })
    }
}

fn with_sample(mut columns: Vec<ColumnStatistics>, relation: &Relation) -> TableStatistics {
    let rows = stats::sample_rows(relation.len).into_iter().map(|row| row as u32).collect_vec();
    let sample = stats::copy_rows(&relation.batch(), &rows);
    for (column, sample) in columns.iter_mut().zip(&sample.columns) {
        column.min_max = column.min_max.take().or_else(|| stats::min_max(sample));
    }
    TableStatistics { rows: relation.len as f64, columns, sample: Some(sample) }
}

impl Table for MemoryTable {
    fn scan_name(&self) -> &str {
        "InMemoryTableScan"
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn statistics(&self) -> Arc<TableStatistics> {
        self.statistics.clone()
    }

    fn scan(&self, request: &ScanRequest) -> Result<Scan> {
        Ok(Scan::Resident(self.relation.project(request.fields)))
    }
}
