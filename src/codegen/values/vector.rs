//! Vectors in memory. A value is loaded where it is used, so a row that is dropped early costs little.

use wholestage_runtime::abi::{Addresses, Field, Frame};
use wholestage_runtime::batch::{Layout, Shape, Vector};

use super::{Data, SqlValue, Text};
use crate::codegen::builder::{Builder, Val, Word};

#[derive(Clone)]
pub struct VectorAt<'b> {
    /// Its [`Addresses`] lie `offset` bytes after `table`.
    table: Val<'b, Word>,
    offset: usize,
    is_input: bool,
    shape: Shape,
    /// Whether a row's code is its number.
    by_row: bool,
}

impl<'b> VectorAt<'b> {
    /// One of the frame's columns.
    pub fn input(b: Builder<'b>, position: usize, shape: Shape, by_row: bool) -> VectorAt<'b> {
        VectorAt {
            table: b.frame(Frame::COLUMNS),
            offset: position * size_of::<Addresses>(),
            is_input: true,
            shape,
            by_row,
        }
    }

    /// A vector that stays where it is for the whole query.
    pub fn resident(b: Builder<'b>, vector: &Vector, shape: Shape) -> VectorAt<'b> {
        let Addresses { values, bytes, nulls } = Addresses::of(vector);
        let Field(offset) = b.reserve(&[values, bytes, nulls].map(|address| address as u64));
        VectorAt {
            table: b.frame(Frame::ARGUMENTS),
            offset,
            is_input: false,
            by_row: vector.is_dictionary_of(&shape),
            shape,
        }
    }

    pub fn is_input(&self) -> bool {
        self.is_input
    }

    pub fn get(&self, row: Val<'b, Word>) -> SqlValue<'b> {
        let address = |Field(field)| self.table.invariant::<Word>(Field(self.offset + field));
        let layout = self.shape.layout;
        let element = || address(Addresses::VALUES).element(row, layout.width());
        let data = match layout {
            _ if self.by_row => Data::Word(row),
            Layout::Strings => {
                Data::Text(Text::at(address(Addresses::VALUES), address(Addresses::BYTES), row))
            }
            Layout::F32 | Layout::F64 => Data::Float(element().load(0, layout)),
            Layout::I128 => Data::Wide(element().load(0, layout)),
            _ => Data::Word(element().load(0, layout)),
        };
        let null =
            self.shape.nullable.then(|| (address(Addresses::NULLS) + row).load(0, Layout::I8));
        SqlValue { data, null, shape: self.shape.clone() }
    }
}
