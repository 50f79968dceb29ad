//! The engine that runs a batch at a time: the fallback, the engine for tiny inputs, and the reference
//! for generated code, whose kernels and state it shares.

mod generate;
mod probe;
mod scope;
mod segment;
pub mod window;

pub use segment::Interpreter;
