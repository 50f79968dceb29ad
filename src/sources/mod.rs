//! Where rows come from: memory, Arrow and files.

pub mod arrow;
mod dictionary;
mod memory;
mod table;
pub mod tpch;

pub use arrow::ArrowTable;
pub use memory::MemoryTable;
pub use table::{Consume, Reader, Scan, ScanRequest, Table};
