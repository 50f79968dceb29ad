//! Columns of a file that a query probes with twice are decoded once.

use foldhash::HashMap;
use wholestage_runtime::batch::Shape;
use wholestage_runtime::state::Relation;
use wholestage_runtime::vector::KeySet;

use super::feed::{Feed, Leaf};
use super::gather::in_memory;
use super::prepare::Prepared;
use super::query::{Mode, Query};
use crate::pipeline::{Bound, JobId, KeyFilter, Pipeline, ScanId, Source};
use crate::sources::{Scan, ScanRequest};
use crate::types::Result;

/// They may take this much, and at most this part of the budget.
const MOST_BYTES: u64 = 256 << 20;
const BUDGET_PART: usize = 16;

impl Query<'_> {
    /// All rows of the pipeline's source, if they are worth keeping for another.
    pub(super) fn kept_scan(
        &mut self,
        pipeline: &Pipeline,
        tables: &HashMap<JobId, Bound>,
    ) -> Result<Option<Relation>> {
        let Source::Table { scan, .. } = &pipeline.source else { return Ok(None) };
        let id = ScanId::of(scan);
        if self.graph.probing_scans.get(&id).is_none_or(|&count| count < 2)
            || self.mode == Mode::Listed
        {
            return Ok(None);
        }
        if let Some(kept) = self.kept_scans.get(&id) {
            return Ok(Some(kept.clone()));
        }
        let request = ScanRequest::unfiltered(&scan.fields, &pipeline.columns, self.shared.workers);
        let Scan::Stream(reader) = scan.table.scan(&request)? else { return Ok(None) };
        let shapes = reader.shapes();
        let row_bytes: usize = shapes.iter().map(|shape| shape.layout.width()).sum();
        let room = MOST_BYTES.min((self.budget.limit() / BUDGET_PART) as u64);
        let may_skip = |filter: &KeyFilter| {
            let at = pipeline.columns.iter().position(|column| *column == filter.column);
            let keys = tables[&filter.table].key_sets.get(filter.key).and_then(Option::as_ref);
            at.zip(keys).is_some_and(|(at, keys)| is_narrow(keys, &shapes[at]))
        };
        if shapes.iter().any(Shape::is_bytes)
            || reader.row_limit().saturating_mul(row_bytes as u64) > room
            || pipeline.key_filters.iter().any(may_skip)
        {
            return Ok(None);
        }
        let (_, collected) =
            self.collect(Prepared::bare(Feed::Leaf(Leaf::Stream(reader))), None, false)?;
        let rows = self.concat(&pipeline.columns, &shapes, in_memory(collected)?)?;
        Ok(Some(self.kept_scans.entry(id).or_insert(rows).clone()))
    }
}

/// Whether the keys lie so close together that a scan might skip most of the file.
fn is_narrow(keys: &KeySet, column: &Shape) -> bool {
    match (keys, column.bounds) {
        (KeySet::Exact(keys), Some(bounds)) => !keys.spans_half_of(bounds),
        _ => false,
    }
}
