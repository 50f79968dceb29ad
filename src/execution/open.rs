//! Opens a pipeline just before it runs: builds its tables, opens its source, and fits it to both.

use std::sync::Arc;

use foldhash::HashMap;
use wholestage_runtime::batch::{Batch, Vector};
use wholestage_runtime::state::groups::{Aggregator, GroupSink, Groups, Method};
use wholestage_runtime::state::{Cutoff, Ordering, Relation};
use wholestage_runtime::vector::Simd;

use super::feed::{Feed, Leaf};
use super::gather::any_shapes;
use super::prepare::Prepared;
use super::query::{Mode, Query, Revisable};
use super::series::SeriesReader;
use crate::eval;
use crate::expr::{Column, Expr};
use crate::pipeline::{
    self, Action, Aggregation, Input, MeterId, Pipeline, Sink, Source, Specialized,
};
use crate::sources::{Scan, ScanRequest};
use crate::tree::with_stack;
use crate::types::{Error, Result};

/// A specialized pipeline that has no sink yet.
pub struct Opened {
    pub(super) feed: Feed,
    pub(super) fitted: Specialized,
    pub(super) meter: Option<MeterId>,
    pub(super) output: Vec<Column>,
    pub(super) scanned_rows: u64,
}

impl Opened {
    /// Its rows, if they are some columns of its source as they stand.
    pub fn at_rest(&self) -> Option<Relation> {
        let Feed::Leaf(Leaf::Resident { relation, .. }) = &self.feed else { return None };
        let unchanged =
            self.fitted.filters.is_empty() && self.fitted.steps.is_empty() && self.meter.is_none();
        Some(relation.project(&self.source_positions(&self.output).filter(|_| unchanged)?))
    }

    /// Lets the source skip what cannot be among the first rows in `ordering`.
    pub fn rank_zones(&mut self, ordering: &Ordering, cutoff: &Arc<Cutoff>) {
        if let Some(&(key, direction)) = ordering.keys.first()
            && let Some(positions) = self.source_positions(&self.output[key..=key])
        {
            self.feed.rank_by(positions[0], direction, cutoff);
        }
    }

    fn source_positions(&self, columns: &[Column]) -> Option<Vec<usize>> {
        columns
            .iter()
            .map(|column| self.fitted.columns.iter().position(|held| held == column))
            .collect()
    }
}

impl Query<'_> {
    pub(super) fn open(&mut self, pipeline: &Pipeline) -> Result<Opened> {
        // The outermost joins come first: their keys may filter the builds of those within.
        let filters = pipeline.key_filters.iter().map(|filter| (filter.table, true));
        let probes = pipeline.steps.iter().rev().filter_map(|step| match &step.action {
            Action::Probe(probe, table) => Some((*table, probe.emit.needs_match())),
            _ => None,
        });
        let mut tables = HashMap::default();
        for (job, needs_match) in filters.chain(probes) {
            let table = with_stack(|| self.table(job))?;
            if needs_match && table.relation.len == 0 {
                return self
                    .open(&Pipeline::new(Source::Values(Vec::new()), pipeline.output.clone()));
            }
            tables.insert(job, table);
        }
        let feed = match self.kept_scan(pipeline, &tables)? {
            Some(rows) => Feed::of(rows),
            None => with_stack(|| self.feed(pipeline))?,
        };
        let (row_limit, expected_rows) = match &pipeline.source {
            Source::Rows(_) | Source::Marked { .. } if self.mode == Mode::Listed => (u64::MAX, 0),
            Source::Table { scan, .. } if feed.row_limit() == u64::MAX => {
                (u64::MAX, scan.table.statistics().rows as u64)
            }
            _ => (feed.row_limit(), feed.expected_rows()),
        };
        let simd = if self.shared.settings.simd { Simd::detect() } else { Simd::PORTABLE };
        let input = Input {
            shapes: feed.shapes(),
            resident: feed.resident(),
            row_limit,
            expected_rows,
            simd,
            workers: self.shared.workers,
        };
        let mut fitted = pipeline::specialize(pipeline, &input, &tables);
        let stage = pipeline.steps.last().and_then(|step| step.stage);
        let output = pipeline.output.iter().map(|column| fitted.column(column, stage)).collect();
        let scanned_rows = match &pipeline.source {
            Source::Table { scan, .. } if self.shared.progress.is_some() => {
                scan.table.statistics().rows as u64
            }
            Source::Range(series) => series.rows(),
            _ => 0,
        };
        Ok(Opened { feed, fitted, meter: pipeline.meter, output, scanned_rows })
    }

    fn feed(&mut self, pipeline: &Pipeline) -> Result<Feed> {
        let (columns, workers) = (&pipeline.columns, self.shared.workers);
        Ok(match &pipeline.source {
            Source::Table { scan, filters } => {
                match scan.table.scan(&ScanRequest {
                    fields: &scan.fields,
                    columns,
                    filters,
                    workers,
                })? {
                    Scan::Resident(relation) => Feed::of(relation),
                    Scan::Stream(reader) => Feed::Leaf(Leaf::Stream(reader)),
                }
            }
            Source::Range(series) => Feed::Leaf(Leaf::Stream(Box::new(SeriesReader::new(series)))),
            Source::Values(rows) => Feed::of(values(columns, rows)?),
            Source::Rows(job) => self.result_of(*job)?.into_feed(columns.len()),
            Source::Partitioned(join) => self.partitioned(join, columns, pipeline.meter)?,
            Source::PreviousRound(id) => Feed::of(
                self.rounds
                    .get(id)
                    .cloned()
                    .ok_or_else(|| Error::internal("No recursion is under way."))?,
            ),
            Source::Marked { table, probe } => {
                let table = self.table(*table)?;
                if let Some(probe) = probe {
                    let opened = self.open(probe)?;
                    self.collect_in_memory(opened)?;
                }
                Feed::Leaf(Leaf::Marked(table))
            }
            Source::Union(branches) => self.union(branches)?,
            Source::Groups(aggregation) => self.aggregate(aggregation, pipeline.meter)?,
        })
    }

    fn union(&mut self, branches: &[Pipeline]) -> Result<Feed> {
        let (mut prepared, mut revisable) = (Vec::<Prepared>::new(), Revisable::ToAdapt);
        for branch in branches {
            let opened = self.holding_back(revisable, |query| query.open(branch))?;
            if prepared.push_mut(self.prepare_rows(opened, None)?).feed.is_irreplaceable() {
                revisable = Revisable::ToSpill;
            }
        }
        Ok(Feed::Union(prepared))
    }

    /// Runs an aggregation. One whose groups come in runs is only prepared: it streams.
    fn aggregate(&mut self, aggregation: &Aggregation, meter: Option<MeterId>) -> Result<Feed> {
        let mut opened = self.open(&aggregation.input)?;
        if aggregation.ordered
            && matches!(aggregation.input.source, Source::Rows(_))
            && opened.feed.resident().is_none()
        {
            return Err(self.revise("A sort aggregate"));
        }
        let keys = Vec::from_iter(
            aggregation.keys.iter().map(|key| opened.fitted.column(key, aggregation.stage)),
        );
        let positions = opened.source_positions(&keys).unwrap_or_default();
        let clustered = aggregation.ordered
            || match (&aggregation.input.source, opened.feed.resident(), &positions[..]) {
                (Source::Range(_), _, [_]) => true,
                (Source::Table { .. }, Some(relation), &[key]) => relation.columns[key].sorted,
                _ => false,
            };
        let (budget, workers) = (&self.budget.clone(), self.shared.workers);

        let grouping =
            opened.fitted.group(aggregation, keys, clustered, workers.count(), budget.limit());
        let layout = grouping.layout.clone();
        let mut prepared = self.prepare(opened, Sink::Groups(grouping), aggregation.stage)?;
        prepared.shapes = layout.shapes();
        if layout.method == Method::Runs {
            prepared.feed.keep_together(positions);
            return Ok(Feed::Runs(Box::new(prepared), layout));
        }
        let sinks = self.run(&prepared, |_| GroupSink {
            aggregator: Aggregator::new(&layout, budget),
            drain: None,
        })?;
        let aggregators = sinks.into_iter().map(|sink| sink.aggregator).collect();
        let Prepared { row_limit, expected_rows, .. } = prepared;
        drop(prepared);
        self.release(&aggregation.input);
        let groups = Groups::new(&layout, aggregators, budget, workers)?;
        self.note_size(meter, groups.bytes(), groups.spilled_bytes());
        let row_limit = (groups.row_limit() as u64).min(row_limit.max(1));
        Ok(Feed::Leaf(Leaf::Groups {
            groups,
            row_limit,
            expected_rows: row_limit.min(expected_rows),
        }))
    }
}

fn values(columns: &[Column], rows: &[Vec<Expr>]) -> Result<Relation> {
    let vector = |(at, column): (usize, &Column)| {
        let cells = rows.iter().map(|row| eval::constant(&row[at])).collect::<Result<Vec<_>>>()?;
        Ok(Vector::from_values(&column.data_type, &cells))
    };
    let batch =
        Batch::new(columns.iter().enumerate().map(vector).collect::<Result<_>>()?, rows.len());
    let mut relation = Relation::concat(
        &any_shapes(columns),
        &[batch],
        &wholestage_runtime::workers::Workers::ALONE,
    )?;
    relation.columns = relation.columns.into_iter().map(|column| column.tightened()).collect();
    Ok(relation)
}
