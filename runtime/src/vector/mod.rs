//! The vector stage: cheap tests that cannot fail, run with SIMD in front of each fused loop.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod filter;
mod key_set;
mod mask;
mod prefetch;
mod screen;
mod text;

pub use filter::{Filter, Test, Verdict};
pub use key_set::{Bitmap, Bloom, KeySet};
pub use mask::{Mask, Simd};
pub use prefetch::{PREFETCH, PREFETCH_GROUP, is_sparse, prefetch};
pub use screen::{Screen, ZONE_ROWS};
pub use text::TextTest;

#[cfg(test)]
mod tests;
