//! What a run reports about itself.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use wholestage_runtime::state::Meters;

use crate::codegen::Listing;
use crate::physical::PhysicalPlan;

const SAMPLE_EVERY: Duration = Duration::from_micros(100);

#[derive(Default)]
pub struct Metrics {
    /// In the order in which they were prepared.
    pub segments: Vec<SegmentMetrics>,
    /// Only of a metered run. An operator that is read from several places appears for each.
    pub operators: Vec<OperatorMetrics>,
}

/// One fused loop, or the interpreted steps between two.
pub struct SegmentMetrics {
    /// The last stage of the plan that it takes steps from.
    pub stage: Option<u32>,
    pub engine: SegmentEngine,
    pub compile_time: Duration,
    /// Of its whole pipeline.
    pub run_time: Duration,
    /// What it was specialized to, a line for each. Only of a metered or listed run.
    pub assumptions: Vec<String>,
    pub listing: Option<Listing>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SegmentEngine {
    Compiled,
    Cached,
    /// The plan says so, or it only passes columns on.
    Interpreted,
    /// Interpreted, because that is quicker than compiling.
    SmallInput,
    /// Interpreted, because compiling failed for this reason.
    Fallback(String),
}

pub struct OperatorMetrics {
    pub plan: PhysicalPlan,
    pub rows: u64,
    /// Sampled, and summed over the threads.
    pub time: Duration,
    /// Of the table or the rows that it held.
    pub bytes: usize,
}

impl Metrics {
    pub fn compile_time(&self) -> Duration {
        self.segments.iter().map(|segment| segment.compile_time).sum()
    }
}

/// Runs `work` while a timer thread notes which of `operators` each worker is in.
pub(super) fn sample<R>(
    meters: &[Meters],
    operators: usize,
    work: impl FnOnce() -> R,
) -> (R, Vec<Duration>) {
    let (running, finished) = mpsc::channel::<()>();
    let timer = move || {
        let (mut times, mut last) = (vec![Duration::ZERO; operators], Instant::now());
        while finished.recv_timeout(SAMPLE_EVERY) == Err(RecvTimeoutError::Timeout) {
            let elapsed = std::mem::replace(&mut last, Instant::now()).elapsed();
            meters
                .iter()
                .filter_map(Meters::current)
                .for_each(|operator| times[operator] += elapsed);
        }
        times
    };
    std::thread::scope(|scope| {
        let timer = scope.spawn(timer);
        let result = work();
        drop(running);
        (result, timer.join().unwrap_or_default())
    })
}
