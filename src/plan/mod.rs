//! Logical plans: what a query computes.

mod node;

pub use node::{Generator, JoinKind, Operator, Plan, Scan, Series, SetOperation, SharedId};
