//! A scalar function's one body, callable on a batch and from generated code.
#![allow(unsafe_code)]

mod argument;
mod batched;
mod dynamic;
pub mod mask;
mod operand;
mod output;
#[cfg(test)]
mod tests;
mod typed;
mod writing;

use std::ops::Range;
use std::sync::Arc;

pub use argument::Argument;
pub use bumpalo::Bump as Arena;
pub use operand::Operand;
pub use output::Output;
pub use typed::Body;
pub use writing::Writer;

use super::{CallContext, Cell, Status};
use crate::batch::{Rows, Vector};
use crate::error::{Error, Result, class};
use crate::workers;

/// Applies a kernel to one row: `arguments` points at a cell per argument.
pub type Entry = unsafe extern "C" fn(
    body: *const (),
    context: &mut CallContext,
    arguments: *const Cell,
    result: &mut Cell,
) -> Status;

#[derive(Clone)]
pub struct Kernel {
    body: Arc<dyn Callable>,
    entry: Entry,
    strict: bool,
    may_return_null: bool,
    may_fail: bool,
}

/// What a failure on one row does to the others.
#[derive(Clone, Copy, PartialEq, Eq)]
enum OnError {
    Raise,
    Null,
}

/// A body in the two forms that a kernel calls. If it is strict, neither is shown a NULL.
trait Callable: Send + Sync + 'static {
    /// A plain vector with a result for each of `rows`.
    fn on_rows(&self, arguments: &[Operand], rows: &Rows, on_error: OnError) -> Result<Vector>;

    /// # Safety
    /// `arguments` points at a cell of the right type for each argument.
    unsafe fn on_cells(
        &self,
        arguments: *const Cell,
        context: &mut CallContext,
        result: &mut Cell,
    ) -> Result<Status>;

    fn prefers_batches(&self) -> bool {
        false
    }
}

impl Kernel {
    /// A strict kernel whose Rust signature is its SQL signature: `Option` means that the result
    /// may be NULL, and `Result` that it may fail.
    ///
    /// An integer parameter takes any integers that it holds, but `i128` only decimals. A result
    /// may borrow from the arguments if the body is a `fn`.
    pub fn new<Signature>(body: impl Body<Signature>) -> Kernel {
        body.into_kernel()
    }

    fn of<C: Callable>(body: C, may_return_null: bool, may_fail: bool) -> Kernel {
        Kernel { body: Arc::new(body), entry: enter::<C>, strict: true, may_return_null, may_fail }
    }

    /// Promises that the body never fails, whatever its signature allows.
    pub fn infallible(self) -> Kernel {
        Kernel { may_fail: false, ..self }
    }

    /// Promises that the body never returns NULL, whatever its signature allows.
    pub fn never_null(self) -> Kernel {
        Kernel { may_return_null: false, ..self }
    }

    /// Gives NULL wherever it would fail.
    pub fn or_null(self) -> Kernel {
        match self.may_fail {
            true => Kernel { strict: self.strict, ..Kernel::of(OrNull(self.body), true, false) },
            false => self,
        }
    }

    /// Applies the body to `len` rows. Vectors may be narrow or coded.
    pub fn evaluate(&self, arguments: &[Operand], len: usize) -> Result<Vector> {
        if !self.strict {
            return self.body.on_rows(arguments, &Rows::Range(0..len), OnError::Raise);
        }
        let nulls = Operand::any_null(arguments, len);
        if let Some(result) = self.per_entry(arguments, nulls.as_deref()) {
            return result;
        }
        self.skipping(arguments, nulls.as_deref(), len)
    }

    /// NULL where `skipped` is set: the body never sees those rows.
    fn skipping(
        &self,
        arguments: &[Operand],
        skipped: Option<&[u8]>,
        len: usize,
    ) -> Result<Vector> {
        let Some(skipped) = skipped.filter(|skipped| mask::any(skipped)) else {
            return self.body.on_rows(arguments, &Rows::Range(0..len), OnError::Raise);
        };
        let live = mask::positions(skipped, 0);
        let dense = self.body.on_rows(arguments, &Rows::Selected(&live), OnError::Raise)?;
        Ok(mask::spread(&dense, skipped))
    }

    /// If all that varies is one coded vector with few entries, runs once for each entry in use.
    fn per_entry(&self, arguments: &[Operand], nulls: Option<&[u8]>) -> Option<Result<Vector>> {
        let mut vectors =
            arguments.iter().enumerate().filter_map(|(at, a)| Some((at, a.vector()?)));
        let ((position, vector), None) = (vectors.next()?, vectors.next()) else { return None };
        let dictionary = vector.dictionary.as_ref().filter(|d| d.len() * 2 < vector.len())?;
        let codes = vector.values.integers::<i32>();
        let mut unused = vec![1; dictionary.len()];
        for (row, &code) in codes.iter().enumerate() {
            unused[code as usize] &= nulls.map_or(0, |nulls| nulls[row]);
        }
        let mut arguments = arguments.to_vec();
        let entries = crate::batch::Values::Strings(dictionary.clone());
        arguments[position] = Operand::Vector(Vector::new(entries));
        Some(self.skipping(&arguments, Some(&unused), unused.len()).map(|mut table| {
            if !self.may_return_null {
                table.nulls = None;
            }
            mask::nullify(table.take(&Rows::Selected(bytemuck::cast_slice(&codes))), nulls)
        }))
    }

    /// The function that generated code calls, and its first argument. It never unwinds.
    pub fn entry(&self) -> (Entry, *const ()) {
        (self.entry, Arc::as_ptr(&self.body).cast())
    }

    /// Whether any NULL argument makes the result NULL. Then [`Entry`] is never given one.
    pub fn is_strict(&self) -> bool {
        self.strict
    }

    /// Whether the body itself may return NULL.
    pub fn may_return_null(&self) -> bool {
        self.may_return_null
    }

    pub fn may_fail(&self) -> bool {
        self.may_fail
    }
}

unsafe extern "C" fn enter<C: Callable>(
    body: *const (),
    context: &mut CallContext,
    arguments: *const Cell,
    result: &mut Cell,
) -> Status {
    // SAFETY: `Kernel::entry` pairs this function with a `C`, and the caller passes its arguments.
    let outcome =
        Error::catch(|| unsafe { (*body.cast::<C>()).on_cells(arguments, context, result) });
    outcome.unwrap_or_else(|error| {
        context.error = Some(error);
        Status::Stop
    })
}

/// So few rows that widened arguments, repeated constants and results stay in the nearest cache.
const CHUNK: usize = 256;

/// The rows a few at a time, and where each chunk lies among them.
fn chunks<'a>(rows: &Rows<'a>) -> impl Iterator<Item = (Range<usize>, Rows<'a>)> {
    workers::chunks(0..rows.len(), CHUNK).zip(rows.chunks(CHUNK))
}

struct OrNull(Arc<dyn Callable>);

impl Callable for OrNull {
    fn on_rows(&self, arguments: &[Operand], rows: &Rows, _: OnError) -> Result<Vector> {
        self.0.on_rows(arguments, rows, OnError::Null)
    }

    unsafe fn on_cells(
        &self,
        arguments: *const Cell,
        context: &mut CallContext,
        result: &mut Cell,
    ) -> Result<Status> {
        // SAFETY: the caller's promise holds for the wrapped body too.
        let outcome = unsafe { self.0.on_cells(arguments, context, result) };
        outcome.or_else(|error| OnError::Null.handle(error).map(|()| Status::Null))
    }
}

impl OnError {
    /// `Ok` if the row is to be NULL. Our own shortcomings are never hidden.
    #[cold]
    fn handle(self, error: Error) -> Result<()> {
        let ours = [class::INTERNAL_ERROR, class::NOT_IMPLEMENTED].contains(&error.class());
        if self == OnError::Null && !ours { Ok(()) } else { Err(error) }
    }
}
