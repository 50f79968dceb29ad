//! The boundary with generated code, declared once.

mod cell;
mod kernel;

pub use cell::{CallContext, Cell, Status};
pub use kernel::{Arena, Argument, Body, Entry, Kernel, Operand, Output, mask};
