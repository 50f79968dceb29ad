//! Turns the elements of arrays into rows.

use wholestage_runtime::batch::{Batch, Vector};
use wholestage_runtime::value::nested::{Item, List};

use crate::eval::evaluate;
use crate::expr::Column;
use crate::plan::Generator;
use crate::types::{DataType, Result};

/// The input row of each output row, and the generated columns.
pub fn apply(
    generator: &Generator,
    columns: &[Column],
    batch: &Batch,
) -> Result<(Vec<u32>, Vec<Vector>)> {
    let arrays = evaluate(&generator.rows, columns, batch)?;
    let (mut rows, mut elements) = (Vec::new(), Vec::<Item>::new());
    for row in 0..batch.len {
        let array = List::new(if arrays.is_null(row) { &[] } else { arrays.bytes(row) });
        elements.extend(array.iter());
        if generator.outer && array.is_empty() {
            elements.push(None);
        }
        rows.resize(elements.len(), row as u32);
    }
    let generated = match (generator.rows.data_type(), &generator.columns[..]) {
        (DataType::Array(element), [only]) if **element == only.data_type => {
            vec![Vector::from_items(&elements, element)]
        }
        (_, fields) => Vector::from_structs(&elements, fields.iter().map(|field| &field.data_type)),
    };
    Ok((rows, generated))
}
