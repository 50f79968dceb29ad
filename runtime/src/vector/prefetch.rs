//! Asks for scattered memory before a loop needs it. Left to itself, a loop that
//! mispredicts a branch on each row would wait for memory on each too.

use crate::abi::{Addresses, Status};
use crate::batch::Vector;
use crate::helpers;
use crate::memory::fetch;

/// Whether `rows` lie too far apart for the processor to fetch them ahead by itself.
pub fn is_sparse(rows: &[u32]) -> bool {
    matches!(rows, [first, .., last] if last.abs_diff(*first) as usize > rows.len() * 8)
}

pub fn prefetch(vector: &Vector, rows: &[u32]) {
    let (values, width) = (Addresses::of(vector).values, vector.values.layout().width());
    rows.iter().for_each(|&row| fetch(values + row as usize * width));
}

/// Asks for as much as `values`, further on in their column. The processor's own prefetcher loses its
/// stride each time that a scan turns to another column.
#[inline(always)]
pub(super) fn fetch_ahead<T>(values: &[T]) {
    const DISTANCE: usize = 4096;
    let start = values.as_ptr() as usize + DISTANCE;
    (0..size_of_val(values)).step_by(64).for_each(|offset| fetch(start + offset));
}

/// How many addresses generated code hands over at a time.
pub const PREFETCH_GROUP: usize = 32;

helpers! {
    /// Cranelift has no instruction for this. What lies at an address may end in the next cache line.
    PREFETCH(addresses: &[usize; PREFETCH_GROUP], bytes: usize) -> Status {
        addresses.iter().flat_map(|&start| [start, start + bytes - 1]).for_each(fetch);
        Status::Ok
    }
}
