//! The threads and the code cache, which queries share.

use std::sync::atomic::{AtomicBool, Ordering};

use wholestage_runtime::batch::Batch;
use wholestage_runtime::state::Meters;
use wholestage_runtime::vector::Simd;
use wholestage_runtime::workers::Workers;

use super::drive::Shared;
use super::jobs::{Mode, Query};
use super::metrics::{self, Metrics, OperatorMetrics};
use crate::codegen::Compiler;
use crate::physical::PhysicalPlan;
use crate::pipeline::{self, Graph};
use crate::types::{Result, Settings, error};

pub struct Engine {
    workers: Workers,
    compiler: Compiler,
}

#[derive(Clone, Copy, Default)]
pub struct RunOptions<'a> {
    /// Whether to count rows and sample time for each operator.
    pub metered: bool,
    /// Setting it ends the run with `OPERATION_CANCELED`.
    pub cancel: Option<&'a AtomicBool>,
}

pub struct Outcome {
    /// In order. Their vectors may be narrow or coded.
    pub batches: Vec<Batch>,
    pub metrics: Metrics,
}

impl Engine {
    pub fn new(threads: usize) -> Result<Engine> {
        Ok(Engine { workers: Workers::new(threads)?, compiler: Compiler::default() })
    }

    pub fn workers(&self) -> &Workers {
        &self.workers
    }

    pub fn run(
        &self,
        plan: &PhysicalPlan,
        settings: &Settings,
        options: RunOptions,
    ) -> Result<Outcome> {
        let graph = pipeline::lower(plan, options.metered)?;
        let never = AtomicBool::new(false);
        let shared = self.shared(&graph, settings, options.cancel.unwrap_or(&never));
        let mode = if options.metered { Mode::Metered } else { Mode::Plain };
        let mut query = Query::new(&graph, &shared, &self.compiler, settings, mode);
        let (batches, times) = match mode {
            Mode::Metered => {
                metrics::sample(&shared.meters, graph.metered.len(), || query.result())
            }
            _ => (query.result(), Vec::new()),
        };
        if shared.stop.load(Ordering::Relaxed) {
            return Err(error!(OPERATION_CANCELED, "The query was cancelled."));
        }
        let operators =
            graph.metered.iter().zip(times).enumerate().map(|(at, (plan, time))| OperatorMetrics {
                plan: plan.clone(),
                rows: shared.meters.iter().map(|meters| meters.rows(at)).sum(),
                time,
                bytes: query.held_bytes[at],
            });
        let operators = operators.collect();
        Ok(Outcome { batches: batches?, metrics: Metrics { operators, segments: query.segments } })
    }

    /// The code of each loop, from what is known before any runs.
    pub fn generated_code(&self, plan: &PhysicalPlan, settings: &Settings) -> Result<Metrics> {
        let (graph, never) = (pipeline::lower(plan, false)?, AtomicBool::new(false));
        let (shared, cross) = (
            self.shared(&graph, settings, &never),
            settings.listing_target.as_deref().map(Compiler::cross).transpose()?,
        );
        let mut query = Query::new(
            &graph,
            &shared,
            cross.as_ref().unwrap_or(&self.compiler),
            settings,
            Mode::Listed,
        );
        query.result()?;
        Ok(Metrics { segments: query.segments, operators: Vec::new() })
    }

    fn shared<'a>(
        &'a self,
        graph: &Graph,
        settings: &Settings,
        stop: &'a AtomicBool,
    ) -> Shared<'a> {
        let meters = (0..self.workers.count()).map(|_| Meters::new(graph.metered.len())).collect();
        let simd = if settings.simd { Simd::detect() } else { Simd::PORTABLE };
        Shared { workers: &self.workers, meters, simd, stop }
    }
}
