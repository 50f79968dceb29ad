//! The state of operators, which either engine may fill and either may read.

mod relation;
pub mod sort;
pub mod window;

pub use relation::{Relation, Stored, ZONE_ROWS};
