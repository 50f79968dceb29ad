//! The buffer in which a generated loop leaves rows for whatever follows it.
#![allow(unsafe_code)]

use crate::abi::{CallContext, Field, Status};
use crate::batch::{Batch, Consumer, Flow, Layout, Shape, Strings, Values, Vector};
use crate::{field, helpers, match_layout};

/// Where each column lies in the one allocation, so that the loop needs one address for all.
#[derive(Clone)]
pub struct OutputLayout {
    pub columns: Vec<OutputColumn>,
    /// Rows.
    pub capacity: usize,
    bytes: usize,
}

#[derive(Clone)]
pub struct OutputColumn {
    pub shape: Shape,
    pub values: usize,
    pub nulls: usize,
}

impl OutputColumn {
    /// Bytes for each value.
    pub fn width(&self) -> usize {
        width(&self.shape)
    }
}

/// A plain string takes two words: its address and its length.
fn width(shape: &Shape) -> usize {
    if shape.layout == Layout::Strings { 16 } else { shape.layout.width() }
}

impl OutputLayout {
    pub fn new(shapes: impl ExactSizeIterator<Item = Shape>) -> OutputLayout {
        let capacity = if shapes.len() > 64 { 256 } else { 2048 };
        let mut bytes = 0;
        // The extra cache line keeps the columns from all falling into one set of the cache.
        let mut claim = |each: usize| {
            let start = bytes;
            bytes += each * capacity + 64;
            start
        };
        let place = |shape: Shape| OutputColumn {
            values: claim(width(&shape)),
            nulls: claim(shape.nullable.into()),
            shape,
        };
        OutputLayout { columns: shapes.map(place).collect(), capacity, bytes }
    }

    /// Whether rows point into the loop's input, and so must leave before it does.
    pub fn borrows(&self) -> bool {
        self.columns.iter().any(|column| column.shape.layout == Layout::Strings)
    }
}

#[repr(C)]
pub struct Output<'a> {
    base: *mut u8,
    len: usize,
    cutoff: i64,
    buffer: Vec<u128>,
    layout: &'a OutputLayout,
    pub next: Box<dyn Consumer + 'a>,
}

// SAFETY: `base` points into `buffer`, which moves with it.
unsafe impl Send for Output<'_> {}

impl<'a> Output<'a> {
    pub const BASE: Field = field!(Output, base);
    pub const LEN: Field = field!(Output, len);
    pub const CUTOFF: Field = field!(Output, cutoff);

    pub fn new(layout: &'a OutputLayout, next: Box<dyn Consumer + 'a>) -> Output<'a> {
        let mut buffer = vec![0; layout.bytes / 16];
        Output {
            base: buffer.as_mut_ptr().cast(),
            len: 0,
            cutoff: next.cutoff(),
            buffer,
            layout,
            next,
        }
    }

    /// Pushes the buffered rows on.
    ///
    /// # Safety
    /// The strings that the loop wrote must still be alive.
    pub unsafe fn flush(&mut self) -> Flow {
        let len = std::mem::take(&mut self.len);
        if len == 0 {
            return Ok(());
        }
        let buffer: &[u8] = bytemuck::cast_slice(&self.buffer);
        let read = |column: &OutputColumn| {
            let bytes = |width: usize| &buffer[column.values..][..len * width];
            let nulls = column.shape.nullable.then(|| &buffer[column.nulls..][..len]);
            let text = |(row, &[address, len]): (usize, &[usize; 2])| match nulls {
                _ if len == 0 => &[][..],
                Some(nulls) if nulls[row] != 0 => &[],
                // SAFETY: the caller's promise.
                _ => unsafe { std::slice::from_raw_parts(address as *const u8, len) },
            };
            let values: Values = match_layout!(column.shape.layout,
                T => bytemuck::cast_slice::<u8, T>(bytes(size_of::<T>())).to_vec().into(),
                Strings => Strings::from_iter(bytemuck::cast_slice(bytes(16)).iter().enumerate().map(text)).into(),
            );
            let nulls = nulls.map(|nulls| nulls.to_vec().into());
            Vector { values, dictionary: column.shape.dictionary.clone(), nulls }
        };
        let batch = Batch::new(self.layout.columns.iter().map(read).collect(), len);
        self.next.push(&batch, batch.all())?;
        self.cutoff = self.next.cutoff();
        Ok(())
    }
}

impl Output<'_> {
    helpers! {
        FLUSH(context: &mut CallContext, output: &mut Output) -> Status {
            // SAFETY: the loop is running, so its input and its arena are alive.
            context.guard(|| unsafe { output.flush() })
        }
    }
}
