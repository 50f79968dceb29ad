//! Runs physical plans: each pipeline is specialized, compiled and driven by morsels when its turn comes.

mod assumptions;
mod commands;
mod delivery;
mod drive;
mod engine;
mod feed;
mod gather;
mod held;
mod jobs;
mod metrics;
mod morsels;
mod open;
mod partitioned;
mod prepare;
mod progress;
mod query;
mod rescans;
mod revision;
mod series;
mod sorted;
mod standalone;

pub use commands::{CommandRunner, stage_rows};
pub use delivery::Delivery;
pub use engine::{Engine, Outcome, RunOptions, budget_of};
pub use metrics::{Metrics, SegmentEngine, SegmentMetrics};
pub use progress::Progress;
pub use standalone::Standalone;
