//! Brings a pipeline's rows to rest: in memory while they fit, and else on disk.

use std::sync::Arc;

use wholestage_runtime::batch::{Batch, Shape, Vector};
use wholestage_runtime::state::{Collected, Collection, Ordering, Relation, Stored, TopK};

use super::held::Held;
use super::open::Opened;
use super::prepare::Prepared;
use super::query::{Mode, Query, Revisable};
use crate::expr::Column;
use crate::pipeline::Pipeline;
use crate::types::{Error, Result, Value};

impl Query<'_> {
    /// A pipeline's rows in order, resident or spilled: all, or at least the first `wanted`.
    pub(super) fn gather(
        &mut self,
        pipeline: &Pipeline,
        wanted: Option<u64>,
        may_spill: bool,
    ) -> Result<Held> {
        let opened = self.open(pipeline)?;
        if let Some(relation) = opened.at_rest().filter(|_| self.mode != Mode::Listed) {
            self.release(pipeline);
            return Ok(Held::Resident(relation));
        }
        let prepared = self.prepare_rows(opened, None)?;
        let may_spill = may_spill && self.revisable > Revisable::Never;
        let (shapes, collected) = self.collect(prepared, wanted, may_spill)?;
        self.release(pipeline);
        Ok(match collected {
            Collected::Batches(batches) => {
                Held::Resident(self.concat(&pipeline.output, &shapes, batches)?)
            }
            Collected::Spilled(spilled) => Held::Spilled(spilled),
        })
    }

    pub(super) fn gather_in_memory(&mut self, pipeline: &Pipeline) -> Result<Relation> {
        self.gather(pipeline, None, false)?.relation().cloned().ok_or_else(spilled_unasked)
    }

    pub(super) fn collect_in_memory(&mut self, opened: Opened) -> Result<Vec<Batch>> {
        let prepared = self.prepare_rows(opened, None)?;
        in_memory(self.collect(prepared, None, false)?.1)
    }

    pub(super) fn collect(
        &mut self,
        prepared: Prepared,
        wanted: Option<u64>,
        may_spill: bool,
    ) -> Result<(Vec<Shape>, Collected)> {
        let budget = self.budget.clone();
        let collection = Collection::new(&prepared.shapes, wanted, may_spill);
        let collectors = self.run(&prepared, |_| collection.collector(&budget))?;
        Ok((prepared.shapes, collection.finish(collectors)?))
    }

    /// Some rows, among which are the first in `ordering`.
    pub(super) fn top_k(&mut self, pipeline: &Pipeline, ordering: &Ordering) -> Result<Relation> {
        let (mut opened, cutoff) = (self.open(pipeline)?, Arc::default());
        opened.rank_zones(ordering, &cutoff);
        let (prepared, budget) = (self.prepare_rows(opened, Some(ordering))?, self.budget.clone());
        let candidates =
            self.run(&prepared, |_| TopK::new(ordering, &prepared.shapes, &cutoff, &budget))?;
        let batches = candidates.into_iter().flat_map(|candidates| candidates.batches).collect();
        self.release(pipeline);
        self.concat(&pipeline.output, &prepared.shapes, batches)
    }

    pub(super) fn concat(
        &self,
        columns: &[Column],
        shapes: &[Shape],
        batches: Vec<Batch>,
    ) -> Result<Relation> {
        if self.mode == Mode::Listed {
            return Ok(stand_in(columns, shapes));
        }
        let size: usize = batches.iter().map(Batch::size).sum();
        let both = self.budget.reserve(2 * size, Collection::PURPOSE)?;
        let relation = Relation::concat(shapes, &batches, self.shared.workers)?;
        drop((batches, both));
        relation.charged(&self.budget, Collection::PURPOSE)
    }
}

pub(super) fn in_memory(collected: Collected) -> Result<Vec<Batch>> {
    match collected {
        Collected::Batches(batches) => Ok(batches),
        Collected::Spilled(_) => Err(spilled_unasked()),
    }
}

fn spilled_unasked() -> Error {
    Error::internal("Rows were spilled that must stay in memory.")
}

/// Shapes that promise nothing.
pub(super) fn any_shapes(columns: &[Column]) -> Vec<Shape> {
    columns.iter().map(|column| Shape::of(&column.data_type, true)).collect()
}

/// Rows for a listing, which has their shapes to go by and never reads them. With fewer than two, a
/// join to them would be specialized away.
pub(super) fn stand_in(columns: &[Column], shapes: &[Shape]) -> Relation {
    let stored = |(column, shape): (&Column, &Shape)| {
        Stored::new(
            Vector::repeat(&column.data_type, &Value::Null, 2).conform(shape),
            shape.clone(),
        )
    };
    Relation { columns: columns.iter().zip(shapes).map(stored).collect(), len: 2 }
}
