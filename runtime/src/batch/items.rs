//! Between vectors and the items of arrays, maps and structs.

use super::{Integer, Layout, Strings, Values, Vector};
use crate::match_integer_layout;
use crate::value::nested::{Item, List, ListWriter, float, int};
use crate::value::{DataType, ValueRef};

impl Layout {
    /// The value of an item whose type has this layout.
    #[inline]
    pub fn read(self, item: Item<'_>) -> ValueRef<'_> {
        item.map_or(ValueRef::Null, |item| match self {
            Layout::Strings => ValueRef::Bytes(item),
            Layout::F32 | Layout::F64 => ValueRef::Float(float(item)),
            _ => ValueRef::Int(int(item)),
        })
    }
}

impl Vector {
    pub fn from_items(items: &[Item], data_type: &DataType) -> Vector {
        let bytes = items.iter().map(|item| item.unwrap_or_default());
        let values: Values = match_integer_layout!(Layout::of(data_type),
            T => Vec::from_iter(bytes.map(|item| T::truncate(int(item)))).into(),
            Layout::F32 => Vec::from_iter(bytes.map(|item| float(item) as f32)).into(),
            Layout::F64 => Vec::from_iter(bytes.map(float)).into(),
            Layout::Strings => Strings::from_iter(bytes).into(),
        );
        let nulls = || items.iter().map(|item| u8::from(item.is_none())).collect();
        Vector::new(values).with_nulls(items.iter().any(Option::is_none).then(nulls))
    }

    /// A vector for each field of `structs`. The fields of a NULL struct are NULL.
    pub fn from_structs<'t>(
        structs: &[Item],
        types: impl IntoIterator<Item = &'t DataType>,
    ) -> Vec<Vector> {
        let structs =
            Vec::from_iter(structs.iter().map(|item| List::new(item.unwrap_or_default())));
        let field = |(index, data_type)| {
            Vector::from_items(
                &Vec::from_iter(structs.iter().map(|record| record.get(index))),
                data_type,
            )
        };
        types.into_iter().enumerate().map(field).collect()
    }
}

impl ListWriter {
    #[inline]
    pub fn push_row(&mut self, vector: &Vector, row: usize) {
        self.push_ref(vector.get(row));
    }
}
