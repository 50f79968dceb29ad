//! The boundary with generated code, declared once.

mod cell;
mod kernel;

pub use cell::{CallContext, Cell, Status};
pub use kernel::{Entry, Kernel, Operand};
