//! Asks the processor for memory that will be read soon.
#![allow(unsafe_code)]

#[inline(always)]
pub fn fetch(_address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing that the program can see, and cannot fault.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_address as *const i8);
    }
}

/// Both ends of `values`, which is all of them if they are few.
#[inline(always)]
pub fn fetch_all<T>(values: &[T]) {
    let start = values.as_ptr() as usize;
    fetch(start);
    fetch(start + size_of_val(values).saturating_sub(1));
}
