//! Where rows come from: memory, Arrow and files.

mod table;

pub use table::{Reader, Scan, ScanRequest, Table};
