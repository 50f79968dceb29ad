//! The arguments and results of work on a batch.

use std::borrow::Cow;

use super::mask;
use crate::batch::Vector;
use crate::value::{DataType, Value, ValueRef};

#[derive(Clone, Debug)]
pub enum Operand {
    Vector(Vector),
    /// The same value in every row.
    Constant(Value),
}

impl Operand {
    pub fn vector(&self) -> Option<&Vector> {
        if let Operand::Vector(vector) = self { Some(vector) } else { None }
    }

    pub fn into_vector(self, data_type: &DataType, len: usize) -> Vector {
        match self {
            Operand::Vector(vector) => vector,
            Operand::Constant(value) => Vector::repeat(data_type, &value, len),
        }
    }

    #[inline]
    pub fn get(&self, row: usize) -> ValueRef<'_> {
        match self {
            Operand::Vector(vector) => vector.get(row),
            Operand::Constant(value) => value.as_ref(),
        }
    }

    /// The mask of its NULLs, unless it is known to have none.
    pub fn nulls(&self, len: usize) -> Option<Cow<'_, [u8]>> {
        match self {
            Operand::Vector(vector) => vector.nulls.as_deref().map(Cow::Borrowed),
            Operand::Constant(value) => value.is_null().then(|| vec![1; len].into()),
        }
    }

    /// The mask of the rows in which any operand is NULL.
    pub fn any_null(operands: &[Operand], len: usize) -> Option<Cow<'_, [u8]>> {
        let masks = operands.iter().filter_map(|operand| operand.nulls(len));
        masks.reduce(|a, b| mask::union(&a, &b).into())
    }
}
