//! Kernels whose body takes whole vectors, such as those that evaluate a lambda.

use std::sync::Arc;

use super::{Callable, Kernel, OnError, Operand};
use crate::abi::{CallContext, Cell, Status};
use crate::batch::{Batch, Rows, Vector};
use crate::error::Result;
use crate::value::{DataType, ValueRef};

type BatchBody = dyn Fn(Batch) -> Result<Vector> + Send + Sync;

struct Batched {
    inputs: Arc<[DataType]>,
    body: Arc<BatchBody>,
    /// The same body on batches of one row.
    by_row: Arc<dyn Callable>,
}

impl Kernel {
    /// A body that is shown a column for each argument, NULLs and all.
    pub fn batched(
        inputs: impl Into<Arc<[DataType]>>,
        output: &DataType,
        body: impl Fn(Batch) -> Result<Vector> + Send + Sync + 'static,
    ) -> Kernel {
        let (inputs, body): (Arc<[DataType]>, Arc<BatchBody>) = (inputs.into(), Arc::new(body));
        let (types, shared) = (inputs.clone(), body.clone());
        let by_row = Kernel::dynamic(inputs.iter(), output, move |args, arena| {
            let cells = types.iter().zip(args);
            let columns = cells.map(|(of, arg)| Vector::from_values(of, &[arg.to_value()]));
            Ok(match shared(Batch::new(columns.collect(), 1))?.get(0) {
                ValueRef::Null => ValueRef::Null,
                ValueRef::Int(int) => ValueRef::Int(int),
                ValueRef::Float(float) => ValueRef::Float(float),
                ValueRef::Bytes(bytes) => ValueRef::Bytes(arena.alloc_slice_copy(bytes)),
            })
        });
        Kernel::of(Batched { inputs, body, by_row: by_row.body }, true, true).accepting_nulls()
    }

    /// Whether a call for each row, as generated code makes them, is far slower than one on a batch.
    pub fn prefers_batches(&self) -> bool {
        self.body.prefers_batches()
    }
}

impl Callable for Batched {
    fn on_rows(&self, arguments: &[Operand], rows: &Rows, on_error: OnError) -> Result<Vector> {
        if on_error == OnError::Null {
            return self.by_row.on_rows(arguments, rows, on_error);
        }
        let column = |(argument, data_type): (&Operand, &DataType)| match argument {
            Operand::Vector(vector) => vector.take(rows),
            Operand::Constant(value) => Vector::repeat(data_type, value, rows.len()),
        };
        let columns = arguments.iter().zip(self.inputs.iter()).map(column);
        Ok((self.body)(Batch::new(columns.collect(), rows.len()))?.decoded())
    }

    unsafe fn on_cells(
        &self,
        arguments: *const Cell,
        context: &mut CallContext,
        result: &mut Cell,
    ) -> Result<Status> {
        // SAFETY: `by_row` takes the same arguments as this body.
        unsafe { self.by_row.on_cells(arguments, context, result) }
    }

    fn prefers_batches(&self) -> bool {
        true
    }
}
