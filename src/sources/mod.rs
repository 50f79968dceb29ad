//! Where rows come from: memory, Arrow and files.

pub mod arrow;
mod dictionary;
mod files;
mod memory;
mod merge;
mod parquet;
mod table;
pub mod tpch;

pub use arrow::ArrowTable;
pub use files::{FileSource, FileTable, Format};
pub use memory::MemoryTable;
pub use table::{Consume, Reader, Scan, ScanRequest, Table};
