//! The hash of join and group keys. Generated code computes the very same.

use std::hash::{BuildHasher, Hasher};

/// Odd, so that multiplying by them loses nothing.
pub const MULTIPLIERS: [u64; 2] = [0x9E37_79B9_7F4A_7C15, 0xD6E8_FEB8_6659_FD93];

/// Takes one more word into a hash that starts at 0. No two first words give the same hash, so for
/// a one-word key, comparing hashes compares keys. The high bits are the best.
#[inline(always)]
pub fn mix(hash: u64, word: u64) -> u64 {
    let spread = (hash ^ word).wrapping_mul(MULTIPLIERS[0]);
    (spread ^ (spread >> 32)).wrapping_mul(MULTIPLIERS[1])
}

/// The word that stands for an integer: itself, if it fits in one.
#[inline(always)]
pub fn of_integer(integer: i128) -> u64 {
    let (low, high) = (integer as i64, (integer >> 64) as i64);
    low as u64 ^ ((high ^ (low >> 63)) as u64).wrapping_mul(MULTIPLIERS[1])
}

/// The word that stands for a byte string.
#[inline]
pub fn of_bytes(bytes: &[u8]) -> u64 {
    let mut hasher = foldhash::fast::FixedState::default().build_hasher();
    hasher.write(bytes);
    hasher.finish()
}
