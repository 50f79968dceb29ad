//! Whole-stage code generation: a segment of a pipeline becomes one fused native loop.
//!
//! The layers, from the top: `operators` produce and consume rows; `structures` are the tables that
//! they probe and fill; `values` are SQL values and expressions; `builder` is typed machine values and
//! control flow; `jit` owns the code. Only the last two see Cranelift.

mod builder;
mod jit;
mod operators;
mod program;
mod structures;
mod values;

pub use jit::{Compiler, Listing};
pub use program::{Draft, Program};
