//! Appends rows to the output buffer: inline for each row, and a call for each batch.

use wholestage_runtime::abi::{Frame, text};
use wholestage_runtime::batch::Layout;
use wholestage_runtime::state::{Output, OutputLayout};
use wholestage_runtime::value::Direction;

use crate::codegen::builder::{Bool, Builder, Val, Var, Word};
use crate::codegen::values::SqlValue;

pub struct OutputBuffer<'b> {
    layout: &'b OutputLayout,
    output: Val<'b, Word>,
    len: Var<'b, Word>,
}

impl<'b> OutputBuffer<'b> {
    pub fn open(b: Builder<'b>, layout: &'b OutputLayout) -> OutputBuffer<'b> {
        let output = b.frame(Frame::SINK);
        OutputBuffer { layout, output, len: b.var(output.field(Output::LEN)) }
    }

    /// Whether a row with this first key may still be among the top k.
    pub fn admits(&self, key: &SqlValue<'b>, direction: Direction) -> Val<'b, Bool> {
        let b = self.output.builder;
        let ordinal = match key.shape.is_text().then(|| key.text()) {
            Some(text) => b.call(text::ORDINAL, [text.address, text.len]),
            None => key.ordinal(),
        };
        let rank = if direction.descending { ordinal ^ -1 } else { ordinal };
        let of_null = b.word(if direction.nulls_first { i64::MIN } else { i64::MAX });
        key.unless_null(rank, of_null).le(self.output.field(Output::CUTOFF))
    }

    pub fn append(&self, values: impl Iterator<Item = SqlValue<'b>>) {
        let (b, base, at) =
            (self.output.builder, self.output.invariant::<Word>(Output::BASE), self.len.get());
        for (value, column) in values.zip(&self.layout.columns) {
            let value = value.conform(&column.shape);
            value.data.store(base.element(at, column.width()), column.values, column.shape.layout);
            value.null.inspect(|&null| (base + at).store(column.nulls, Layout::I8, null));
        }
        self.len.set(at + 1);
        b.if_unlikely(self.len.get().eq(self.layout.capacity as i64), || {
            self.close();
            b.check(b.call(Output::FLUSH, [b.frame(Frame::CONTEXT), self.output]), None);
            self.len.set(0);
        });
    }

    pub fn close(&self) {
        self.output.set_field(Output::LEN, self.len.get());
    }
}
