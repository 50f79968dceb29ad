//! Memory: large buffers, and how much of it a query may hold.

mod block;
mod budget;
mod fetch;
pub mod long;
mod spill_file;

pub use block::{Block, fit_pool_to};
pub use budget::{Budget, Reservation};
pub use fetch::{fetch, fetch_all};
pub use spill_file::{Extent, SpillFile};

/// Cuts `buffer` into consecutive pieces of the given lengths, for threads to fill.
pub fn split_by<T>(mut buffer: &mut [T], lengths: impl Iterator<Item = usize>) -> Vec<&mut [T]> {
    lengths.map(|len| buffer.split_off_mut(..len).expect("the pieces fit")).collect()
}

/// The items that are flagged. It takes no branch on the flags, which are often unpredictable.
#[inline(always)]
pub fn compact<T: Copy + Default>(items: impl ExactSizeIterator<Item = (T, bool)>) -> Vec<T> {
    let (mut kept, mut count) = (vec![T::default(); items.len()], 0);
    for (item, keep) in items {
        kept[count] = item;
        count += usize::from(keep);
    }
    kept.truncate(count);
    kept
}
