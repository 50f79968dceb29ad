//! Logical plans: what a query computes, and what is known about its rows.

mod build;
mod columns;
mod dependencies;
mod display;
mod estimate;
mod expressions;
mod join;
mod node;
mod nulls;
mod sample;
mod selectivity;
mod verify;

pub use columns::Substitution;
pub use dependencies::groups_exactly;
pub use estimate::{ColumnEstimate, Estimate};
pub use join::{EquiKey, Join};
pub use node::{Generator, JoinKind, Operator, Plan, Scan, Series, SetOperation, SharedId};
pub use nulls::{null_rejected, null_sources};
pub use selectivity::{key_selectivity, selectivity};
