//! Physical plans: how a query runs, as users see it.

mod aggregate;
mod node;

pub use aggregate::{AggregateExec, AggregateExpression, AggregateKind, AggregateMode};
pub use node::{
    BatchOperator, BuildSide, Exec, JoinExec, JoinKey, JoinMethod, Partitioning, PhysicalPlan,
};
