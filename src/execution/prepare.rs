//! Gives an opened pipeline its sink and its code, and runs it.

use std::time::{Duration, Instant};

use wholestage_runtime::batch::{Consumer, Halt, Shape};
use wholestage_runtime::state::{Ordering, Relation};
use wholestage_runtime::vector::Filter;

use super::feed::Feed;
use super::open::Opened;
use super::query::{Mode, Query};
use super::{SegmentEngine, SegmentMetrics, assumptions};
use crate::codegen::{Draft, Program};
use crate::pipeline::{MeterId, Segment, Sink};
use crate::types::{Error, FactoryMode, Result, error};

/// The vector stage's estimate of its survivors is not trusted below this share of its input.
const LEAST_SHARE_KEPT: u64 = 16;

pub struct Prepared {
    pub feed: Feed,
    pub filters: Vec<Filter>,
    pub segments: Vec<(Segment, Option<Program>)>,
    pub meter: Option<MeterId>,
    /// Of the rows, or of the groups, that it gives.
    pub shapes: Vec<Shape>,
    pub row_limit: u64,
    pub expected_rows: u64,
    /// What it adds to the query's progress.
    pub scanned_rows: u64,
    /// Where its segments' metrics begin.
    first_metrics: usize,
}

impl Prepared {
    /// Visits it, and each pipeline that runs as part of it.
    pub fn each_nested(&self, visit: &mut dyn FnMut(&Prepared)) {
        visit(self);
        self.feed.nested().iter().for_each(|input| input.each_nested(visit));
    }

    /// The rows of `feed` as they are.
    pub fn bare(feed: Feed) -> Prepared {
        Prepared {
            shapes: feed.shapes(),
            row_limit: feed.row_limit(),
            expected_rows: feed.expected_rows(),
            feed,
            filters: Vec::new(),
            segments: Vec::new(),
            meter: None,
            scanned_rows: 0,
            first_metrics: 0,
        }
    }
}

impl Query<'_> {
    /// `ordering` is that of the top-k that the rows go to, if they do.
    pub(super) fn prepare_rows(
        &mut self,
        opened: Opened,
        ordering: Option<&Ordering>,
    ) -> Result<Prepared> {
        let shapes = opened.fitted.shapes.of_all(&opened.output);
        let ranked = ordering.and_then(|ordering| ordering.ranked_key(&shapes));
        let sink = Sink::Rows { columns: opened.output.clone(), ranked };
        Ok(Prepared { shapes, ..self.prepare(opened, sink, None)? })
    }

    pub(super) fn prepare(
        &mut self,
        opened: Opened,
        sink: Sink,
        sink_stage: Option<u32>,
    ) -> Result<Prepared> {
        let Opened { feed, mut fitted, meter, scanned_rows, .. } = opened;
        let (filters, row_limit, expected_rows) =
            (std::mem::take(&mut fitted.filters), fitted.row_limit, fitted.expected_rows);
        let work = expected_rows.max(feed.row_limit() / LEAST_SHARE_KEPT);
        let worthwhile = work >= self.shared.settings.codegen_min_rows
            || self.shared.settings.factory_mode == FactoryMode::CodegenOnly
            || self.mode == Mode::Listed;
        let (first_metrics, mut segments) = (self.segments.len(), Vec::new());
        for segment in fitted.segments(sink, sink_stage) {
            let (filters, resident) =
                if segments.is_empty() { (&filters[..], feed.resident()) } else { (&[][..], None) };
            let mut metrics = SegmentMetrics {
                stage: segment.stage,
                engine: if segment.stage.is_some() {
                    SegmentEngine::SmallInput
                } else {
                    SegmentEngine::Interpreted
                },
                compile_time: Duration::ZERO,
                run_time: Duration::ZERO,
                assumptions: if self.mode == Mode::Plain {
                    Vec::new()
                } else {
                    assumptions::describe(&segment, filters)
                },
                listing: None,
            };
            let compiles = worthwhile && segment.stage.is_some();
            let program = compiles
                .then(|| self.compile(&segment, !filters.is_empty(), resident, &mut metrics));
            segments.push((segment, program.transpose()?.flatten()));
            self.segments.push(metrics);
        }
        Ok(Prepared {
            feed,
            filters,
            segments,
            meter,
            shapes: Vec::new(),
            row_limit,
            expected_rows,
            scanned_rows,
            first_metrics,
        })
    }

    fn compile(
        &self,
        segment: &Segment,
        selected: bool,
        resident: Option<&Relation>,
        metrics: &mut SegmentMetrics,
    ) -> Result<Option<Program>> {
        let (settings, started) = (self.shared.settings, Instant::now());
        let by_row = |at: usize| {
            let stored = resident.and_then(|relation| relation.columns.get(at));
            stored.is_some_and(|stored| {
                stored.vector.is_dictionary_of(segment.shapes.of(&segment.input[at]))
            })
        };
        let program = Error::catch(|| {
            let draft = Draft::new(self.shared.compiler, segment, selected, by_row)?;
            if draft.instructions() > settings.huge_method_limit {
                let (size, limit) = (draft.instructions(), settings.huge_method_limit);
                return Err(Error::internal(format!(
                    "{size} instructions exceed spark.sql.codegen.hugeMethodLimit={limit}"
                )));
            }
            if self.mode == Mode::Listed {
                (metrics.listing, metrics.engine) =
                    (Some(draft.list(self.shared.compiler)?), SegmentEngine::Compiled);
                return Ok(None);
            }
            let name =
                format!("wholestage_{}_{}", segment.stage.unwrap_or_default(), segment.summary());
            let (program, fresh) =
                draft.compile(self.shared.compiler, &name, settings.code_cache_entries as usize)?;
            metrics.engine = if fresh { SegmentEngine::Compiled } else { SegmentEngine::Cached };
            Ok(Some(program))
        });
        metrics.compile_time = started.elapsed();
        program.or_else(|error| {
            if !settings.codegen_fallback || settings.factory_mode == FactoryMode::CodegenOnly {
                return Err(error);
            }
            log::warn!("A stage is interpreted: {}", error.message());
            metrics.engine = SegmentEngine::Fallback(error.message().to_owned());
            Ok(None)
        })
    }

    /// Drives all rows of a pipeline into sinks, one for each thread that takes part.
    pub(super) fn run<S: Consumer>(
        &mut self,
        prepared: &Prepared,
        sink: impl Fn(usize) -> S + Sync,
    ) -> Result<Vec<S>> {
        if self.mode == Mode::Listed {
            return Ok(Vec::new());
        }
        let (workers, started) = (self.shared.workers, Instant::now());
        let mut sinks = workers.map(0..prepared.parallelism(workers), sink);
        let ends = sinks.iter_mut().map(|sink| Box::new(sink) as Box<dyn Consumer>).collect();
        let flow = self.shared.drive(prepared, ends, &mut 0);
        let elapsed = started.elapsed();
        prepared.each_nested(&mut |nested| {
            let metrics = &mut self.segments[nested.first_metrics..][..nested.segments.len()];
            metrics.iter_mut().for_each(|metrics| metrics.run_time = elapsed);
        });
        match flow {
            Err(Halt::Failed(error)) => Err(error),
            // Its rows are cut short, so nothing may be made of them.
            _ if self.shared.is_ending() => {
                Err(error!(OPERATION_CANCELED, "The query was stopped."))
            }
            _ => Ok(sinks),
        }
    }
}
