//! A scalar function's one body, callable on a batch and from generated code.

use super::{CallContext, Cell, Status};
use crate::batch::Vector;
use crate::error::Result;
use crate::value::Value;

/// An argument or result on a batch.
#[derive(Clone, Debug)]
pub enum Operand {
    Vector(Vector),
    /// The same value in every row.
    Constant(Value),
}

/// Applies a kernel to one row: `arguments` points at a cell per argument.
pub type Entry = unsafe extern "C" fn(
    body: *const (),
    context: &mut CallContext,
    arguments: *const Cell,
    result: &mut Cell,
) -> Status;

#[derive(Clone)]
pub struct Kernel {}

impl Kernel {
    /// Applies the body to `len` rows. Vectors may be narrow or coded.
    pub fn evaluate(&self, _arguments: &[Operand], _len: usize) -> Result<Vector> {
        todo!()
    }

    /// The function that generated code calls, and its first argument. It never unwinds.
    pub fn entry(&self) -> (Entry, *const ()) {
        todo!()
    }

    /// Whether any NULL argument makes the result NULL. Then [`Entry`] is never given one.
    pub fn is_strict(&self) -> bool {
        todo!()
    }

    /// Whether the body itself may return NULL.
    pub fn may_return_null(&self) -> bool {
        todo!()
    }

    pub fn may_fail(&self) -> bool {
        todo!()
    }
}
