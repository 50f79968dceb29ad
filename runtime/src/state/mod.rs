//! The state of operators, which either engine may fill and either may read.

mod collector;
pub mod groups;
pub mod join;
mod meters;
mod output;
mod relation;
pub mod sort;
pub mod spill;
mod top_k;
pub mod window;

pub use collector::{Collected, Collection};
pub use meters::Meters;
pub use output::{Output, OutputLayout};
pub use relation::{Relation, Stored};

pub use top_k::{Cutoff, Ordering, TopK};
