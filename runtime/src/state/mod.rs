//! The state of operators, which either engine may fill and either may read.

mod relation;

pub use relation::{Relation, Stored, ZONE_ROWS};
