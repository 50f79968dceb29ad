//! The state of an aggregation: a row of packed keys and slots for each group.
//!
//! Each thread fills an [`Aggregator`]; together they become [`Groups`], which are merged piece by
//! piece as the next pipeline reads them.

mod aggregator;
mod buffer;
mod folding;
mod keys;
mod layout;
mod merge;
mod partitions;
mod row;
mod sink;
mod slots;
mod spill;

pub use aggregator::Aggregator;
pub use buffer::Buffer;
pub use keys::{Bits, KeyLayout, KeyValue, SHORT_TEXT};
pub use layout::{GroupLayout, GroupSpec, Method};
pub use merge::Groups;
pub use partitions::Cursor;
pub use sink::GroupSink;
pub use slots::{SlotLayout, SlotSpec, Storage};
