//! Vectors as Arrow arrays.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, IntervalMonthDayNanoArray, ListArray, MapArray, NullArray,
    RecordBatch, RecordBatchOptions, StringArray, StructArray, make_array,
};
use arrow_buffer::{BooleanBuffer, IntervalMonthDayNano, NullBuffer, OffsetBuffer};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType as Arrow};
use wholestage_runtime::batch::{Batch, Layout, Values, Vector};
use wholestage_runtime::match_fixed;
use wholestage_runtime::value::nested::{Item, List};

use super::{export_schema, export_type};
use crate::types::{DataType, Error, Field, Result};

type ArrowResult<T> = Result<T, ArrowError>;

/// # Errors
/// If the strings of one column exceed 2 GiB, which Arrow's offsets cannot reach.
pub fn export_batch(batch: &Batch, fields: &[Field]) -> Result<RecordBatch> {
    let columns = batch.columns.iter().zip(fields);
    let arrays = columns.map(|(vector, field)| export_array(vector, &field.data_type));
    let options = RecordBatchOptions::new().with_row_count(Some(batch.len));
    let arrays = arrays.collect::<Result<_>>()?;
    RecordBatch::try_new_with_options(export_schema(fields), arrays, &options)
        .map_err(Error::internal)
}

pub fn export_array(vector: &Vector, data_type: &DataType) -> Result<ArrayRef> {
    export(vector, data_type).map_err(Error::internal)
}

fn export(vector: &Vector, data_type: &DataType) -> ArrowResult<ArrayRef> {
    let bits = |bit: &dyn Fn(usize) -> bool| BooleanBuffer::collect_bool(vector.len(), bit);
    let valid = vector.nulls.as_ref().map(|nulls| NullBuffer::new(bits(&|row| nulls[row] == 0)));
    let valid = valid.filter(|valid| valid.null_count() > 0);
    Ok(match (data_type, export_type(data_type)) {
        (DataType::Null, _) => Arc::new(NullArray::new(vector.len())),
        (DataType::Boolean, _) => {
            Arc::new(BooleanArray::new(bits(&|row| vector.values.int(row) != 0), valid))
        }
        (DataType::String, _) => Arc::new(StringArray::try_from_binary(binary(vector, valid)?)?),
        (DataType::Binary, _) => Arc::new(binary(vector, valid)?),
        (DataType::Interval, _) => {
            let intervals = cells(vector).map(|cell| cell.map(month_day_nano).transpose());
            Arc::new(intervals.collect::<ArrowResult<IntervalMonthDayNanoArray>>()?)
        }
        (DataType::Array(element), Arrow::List(field)) => {
            let (offsets, items) = flatten(vector)?;
            Arc::new(ListArray::try_new(field, offsets, members(&items, element)?, valid)?)
        }
        (DataType::Map(key, value), Arrow::Map(field, _)) => {
            let (offsets, items) = flatten(vector)?;
            let entries = structs(&items, [&**key, value], field.data_type(), None)?;
            Arc::new(MapArray::try_new(field, offsets, entries.as_struct().clone(), valid, false)?)
        }
        (DataType::Struct(fields), arrow) => {
            let types = fields.iter().map(|field| &field.data_type);
            structs(&Vec::from_iter(cells(vector)), types, &arrow, valid)?
        }
        (_, arrow) => primitive(&vector.values.to_layout(Layout::of(data_type)), arrow, valid)?,
    })
}

fn primitive(values: &Values, arrow: Arrow, valid: Option<NullBuffer>) -> ArrowResult<ArrayRef> {
    let buffer = match_fixed!(values, fixed => fixed.inner(), strings => strings.bytes().inner());
    let data = ArrayData::builder(arrow).len(values.len()).add_buffer(buffer.clone()).nulls(valid);
    data.build().map(make_array)
}

fn month_day_nano(interval: &[u8]) -> ArrowResult<IntervalMonthDayNano> {
    let [months, days] = bytemuck::pod_read_unaligned(&interval[..8]);
    let nanos = bytemuck::pod_read_unaligned::<i64>(&interval[8..]).checked_mul(1000);
    let overflow = || ArrowError::ArithmeticOverflow("an interval in nanoseconds".into());
    Ok(IntervalMonthDayNano::new(months, days, nanos.ok_or_else(overflow)?))
}

/// The bytes of each row that is not NULL.
fn cells(vector: &Vector) -> impl Iterator<Item = Item<'_>> + Clone {
    (0..vector.len()).map(|row| (!vector.is_null(row)).then(|| vector.bytes(row)))
}

fn offsets(lengths: impl Iterator<Item = usize>) -> ArrowResult<OffsetBuffer<i32>> {
    let lengths = Vec::from_iter(lengths);
    let total = lengths.iter().sum();
    i32::try_from(total).map_err(|_| ArrowError::OffsetOverflowError(total))?;
    Ok(OffsetBuffer::from_lengths(lengths))
}

fn binary(vector: &Vector, valid: Option<NullBuffer>) -> ArrowResult<BinaryArray> {
    let strings = Vec::from_iter(cells(vector).map(Option::unwrap_or_default));
    let offsets = offsets(strings.iter().map(|string| string.len()))?;
    BinaryArray::try_new(offsets, strings.concat().into(), valid)
}

/// The items of all lists, and where each list starts among them.
fn flatten(vector: &Vector) -> ArrowResult<(OffsetBuffer<i32>, Vec<Item<'_>>)> {
    let lists = cells(vector).map(|cell| List::new(cell.unwrap_or_default()));
    Ok((offsets(lists.clone().map(List::len))?, lists.flat_map(List::iter).collect()))
}

fn members(items: &[Item], data_type: &DataType) -> ArrowResult<ArrayRef> {
    export(&Vector::from_items(items, data_type), data_type)
}

fn structs<'a>(
    rows: &[Item],
    types: impl IntoIterator<Item = &'a DataType>,
    arrow: &Arrow,
    valid: Option<NullBuffer>,
) -> ArrowResult<ArrayRef> {
    let Arrow::Struct(fields) = arrow else { unreachable!("not a struct") };
    let column = |(at, data_type)| {
        members(&Vec::from_iter(rows.iter().map(|&row| List::new(row?).get(at))), data_type)
    };
    let columns = types.into_iter().enumerate().map(column).collect::<ArrowResult<_>>()?;
    Ok(Arc::new(StructArray::try_new_with_length(fields.clone(), columns, valid, rows.len())?))
}
