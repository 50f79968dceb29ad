//! What a generated loop asks of its aggregator.

use super::Aggregator;
use crate::abi::text::Text;
use crate::abi::{CallContext, Status};
use crate::helpers;
use crate::state::groups::SlotLayout;
use crate::state::groups::row::Row;

impl Aggregator<'_> {
    helpers! {
        /// The table is out of room. Afterwards the search for the key starts again.
        MAKE_ROOM(context: &mut CallContext, groups: &mut Aggregator) -> Status {
            context.guard(|| Ok(groups.make_room(1)?))
        }

        /// A partition is out of room. Afterwards the search for the key starts again.
        ADD_CHUNK(context: &mut CallContext, groups: &mut Aggregator, partition: usize) -> Status {
            context.guard(|| {
                groups.merge_partitions()?;
                groups.keep_within_budget()?;
                groups.partitions().ensure_room(partition);
                Ok(())
            })
        }

        /// The current run is in the last row.
        ADD_RUNS(context: &mut CallContext, groups: &mut Aggregator) -> Status {
            context.guard(|| {
                groups.reserve_runs(1);
                Ok(())
            })
        }

        /// The address of a copy that lives as long as the groups.
        KEEP_TEXT(groups: &Aggregator, text: Text, len: usize) -> *const u8 {
            groups.arena.alloc_slice_copy(text.bytes(len)).as_ptr()
        }

        FOLD_BYTES(groups: &Aggregator, slot: usize, row: Row, text: Text, len: usize) -> Status {
            groups.layout.slots[slot].fold_bytes(row, text.bytes(len), &groups.arena);
            Status::Ok
        }

        SUMMARIZE(groups: &Aggregator, slot: usize, row: Row, word: i64, value: Text, len: usize) -> Status {
            groups.layout.slots[slot].summarize(row, word, value.bytes(len), &groups.arena);
            Status::Ok
        }

        OVERFLOW(context: &mut CallContext) -> Status {
            context.guard(|| Err(SlotLayout::overflow().into()))
        }
    }
}
