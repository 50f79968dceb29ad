//! The loop that fills an aggregation. Its groups are the source of the next pipeline.

use wholestage_runtime::abi::Frame;
use wholestage_runtime::state::groups::Aggregator;

use super::Producer;
use crate::codegen::structures::{GroupTable, Slots};
use crate::codegen::values::{Row, SqlValue};
use crate::expr::Column;
use crate::pipeline::Grouping;

/// Keeps the buffer in registers, and builds no table.
pub fn produce_without_keys<'b>(row: &mut Row<'b>, input: Producer<'b>, grouping: &'b Grouping) {
    let (b, only_row) = (row.b, row.b.frame(Frame::SINK).invariant(Aggregator::ROWS));
    let slots = Slots::in_registers(&grouping.layout, only_row);
    input.produce(row, &mut |row| b.annotate("Aggregate", || update(row, grouping, &slots)));
    slots.write_back();
}

/// Finds or makes each row's group, and updates it in place.
pub fn produce_with_keys<'b>(row: &mut Row<'b>, input: Producer<'b>, grouping: &'b Grouping) {
    let (b, table) = (row.b, GroupTable::open(row.b, &grouping.layout));
    // A run's slots stay in registers: reading back what the row before has stored would stall.
    let mut running = table.current().map(|run| Slots::in_registers(&grouping.layout, run));
    input.produce(row, &mut |row| {
        b.annotate("Aggregate", || {
            table.look_ahead(row, &grouping.keys);
            match (table.row_of(&values(row, &grouping.keys)), &mut running) {
                ((group, Some(is_new)), Some(slots)) => {
                    slots.move_to(group, is_new);
                    update(row, grouping, slots);
                    slots.write_back();
                }
                ((group, _), _) => update(row, grouping, &Slots::in_row(&grouping.layout, group)),
            }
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
