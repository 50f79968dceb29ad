//! The engine that runs a batch at a time.

pub mod generate;
pub mod window;
