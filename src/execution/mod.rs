//! Runs physical plans: each pipeline is specialized, compiled and driven by morsels when its turn comes.

mod assumptions;
mod commands;
mod drive;
mod engine;
mod feed;
mod jobs;
mod metrics;
mod prepare;
mod series;

pub use commands::CommandRunner;
pub use engine::{Engine, Outcome, RunOptions};
pub use metrics::{Metrics, SegmentEngine, SegmentMetrics};
