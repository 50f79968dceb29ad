//! The loop that fills an aggregation. Its groups are the source of the next pipeline.

use super::Producer;
use crate::codegen::structures::{GroupTable, Slots};
use crate::codegen::values::{Row, SqlValue};
use crate::expr::Column;
use crate::pipeline::Grouping;

/// Keeps the buffer in registers, and builds no table.
pub fn produce_without_keys<'b>(row: &mut Row<'b>, input: Producer<'b>, grouping: &'b Grouping) {
    let (b, slots) = (row.b, Slots::in_registers(row.b, &grouping.layout));
    input.produce(row, &mut |row| b.annotate("Aggregate", || update(row, grouping, &slots)));
    slots.write_back();
}

/// Finds or makes each row's group, and updates it in place.
pub fn produce_with_keys<'b>(row: &mut Row<'b>, input: Producer<'b>, grouping: &'b Grouping) {
    let (b, table) = (row.b, GroupTable::open(row.b, &grouping.layout));
    input.produce(row, &mut |row| {
        b.annotate("Aggregate", || {
            let group = table.row_of(&values(row, &grouping.keys));
            update(row, grouping, &Slots::in_row(&grouping.layout, group));
        });
    });
    table.close();
}

fn update<'b>(row: &Row<'b>, grouping: &Grouping, slots: &Slots<'b>) {
    for (index, inputs) in grouping.inputs.iter().enumerate() {
        slots.update(index, &values(row, inputs));
    }
}

fn values<'b>(row: &Row<'b>, columns: &[Column]) -> Vec<SqlValue<'b>> {
    columns.iter().map(|column| row.get(column)).collect()
}
