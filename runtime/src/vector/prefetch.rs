//! Asks for the rows of a sparse selection before a loop needs them. Left to itself, a loop that
//! mispredicts a branch on each row would wait for memory on each too.
#![allow(unsafe_code)]

use crate::abi::Addresses;
use crate::batch::Vector;

/// Whether `rows` lie too far apart for the processor to fetch them ahead by itself.
pub fn is_sparse(rows: &[u32]) -> bool {
    matches!(rows, [first, .., last] if last.abs_diff(*first) as usize > rows.len() * 8)
}

pub fn prefetch(vector: &Vector, rows: &[u32]) {
    let (values, width) = (Addresses::of(vector).values, vector.values.layout().width());
    for address in rows.iter().map(|&row| (values + row as usize * width) as *const i8) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch reads nothing that the program can see, and cannot fault.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address);
        }
        #[cfg(not(target_arch = "x86_64"))]
        let _ = address;
    }
}
