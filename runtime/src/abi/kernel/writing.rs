//! Bodies that write their string into a buffer, so that no row allocates.

use std::marker::PhantomData;

use super::argument::Reader;
use super::output::bytes_cell;
use super::{Argument, Callable, Kernel, OnError, Operand, chunks, mask};
use crate::abi::{CallContext, Cell, Status};
use crate::batch::{Rows, Strings, Vector};
use crate::error::Result;

impl Kernel {
    /// As [`Kernel::new`], for a body that appends its result to its last parameter, a
    /// `&mut String`, and returns `()` or `Result<()>`.
    pub fn writing<Signature>(body: impl Writer<Signature>) -> Kernel {
        body.into_kernel()
    }
}

pub trait Writer<Signature> {
    fn into_kernel(self) -> Kernel;
}

pub trait Outcome: 'static {
    const MAY_FAIL: bool;
    fn result(self) -> Result<()>;
}

impl Outcome for () {
    const MAY_FAIL: bool = false;

    #[inline(always)]
    fn result(self) -> Result<()> {
        Ok(())
    }
}

impl Outcome for Result<()> {
    const MAY_FAIL: bool = true;

    #[inline(always)]
    fn result(self) -> Result<()> {
        self
    }
}

struct Writing<F, Signature>(F, PhantomData<Signature>);

/// The strings of a batch, end to end.
struct Written {
    text: String,
    offsets: Vec<i64>,
    nulls: Vec<u8>,
    on_error: OnError,
}

impl Written {
    fn new(len: usize, on_error: OnError) -> Written {
        let mut offsets = Vec::with_capacity(len + 1);
        offsets.push(0);
        Written { text: String::with_capacity(len * 16), offsets, nulls: vec![0; len], on_error }
    }

    #[inline]
    fn end_row(&mut self, outcome: Result<()>) -> Result<()> {
        if let Err(error) = outcome {
            self.on_error.handle(error)?;
            self.nulls[self.offsets.len() - 1] = 1;
        }
        self.offsets.push(self.text.len() as i64);
        Ok(())
    }

    fn finish(self) -> Vector {
        let strings = Strings::new(self.offsets.into(), self.text.into_bytes().into());
        Vector::new(strings).with_nulls(mask::any(&self.nulls).then(|| self.nulls.into()))
    }
}

macro_rules! arity {
    ($($A:ident $a:ident $position:literal),*) => {
        impl<F, $($A: Argument,)* R: Outcome> Writer<fn($($A),*) -> R> for F
        where
            F: Fn($($A,)* &mut String) -> R,
            Writing<F, fn($($A),*) -> R>: Callable,
        {
            fn into_kernel(self) -> Kernel {
                Kernel::of(Writing(self, PhantomData), false, R::MAY_FAIL)
            }
        }

        impl<F, $($A: Argument,)* R: Outcome> Callable for Writing<F, fn($($A),*) -> R>
        where
            F: for<'a> Fn($($A::Item<'a>,)* &mut String) -> R + Send + Sync + 'static,
        {
            fn on_rows(&self, arguments: &[Operand], rows: &Rows, on_error: OnError) -> Result<Vector> {
                $(let mut $a = Reader::<$A>::new(&arguments[$position]);)*
                let mut written = Written::new(rows.len(), on_error);
                for (_, rows) in chunks(rows) {
                    $(let $a = $a.read(&rows);)*
                    for row in 0..rows.len() {
                        let outcome = (self.0)($($a[row],)* &mut written.text);
                        written.end_row(outcome.result())?;
                    }
                }
                Ok(written.finish())
            }

            #[inline]
            unsafe fn on_cells(
                &self,
                arguments: *const Cell,
                context: &mut CallContext,
                result: &mut Cell,
            ) -> Result<Status> {
                // SAFETY: the caller passes a cell of the right type for each argument.
                $(let $a = unsafe { $A::from_cell(&*arguments.add($position)) };)*
                context.text.clear();
                (self.0)($($a,)* &mut context.text).result()?;
                *result = bytes_cell(context.arena.alloc_slice_copy(context.text.as_bytes()));
                Ok(Status::Ok)
            }
        }
    };
}

arity!(A a 0);
arity!(A a 0, B b 1);
arity!(A a 0, B b 1, C c 2);
arity!(A a 0, B b 1, C c 2, D d 3);
