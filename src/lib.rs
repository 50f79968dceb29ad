//! Spark SQL compiled to machine code.

pub mod analyzer;
pub mod catalog;
pub mod codegen;
pub mod eval;
pub mod execution;
pub mod expr;
pub mod functions;
pub mod interpreter;
pub mod optimizer;
pub mod physical;
pub mod pipeline;
pub mod plan;
pub mod planner;
pub mod sources;
pub mod stats;
pub mod syntax;
pub mod tree;
pub mod types;
