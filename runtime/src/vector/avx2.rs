//! The vector stage's loops compiled for AVX2, and the few that the compiler cannot vectorize.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::key_set::Bitmap;
use super::mask::{Lanes, Mask};
use crate::batch::{Integer, Layout};

pub fn is_available() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt")
}

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
pub fn keep(mask: &mut Mask, lanes: &impl Lanes) {
    // SAFETY: this function has AVX2.
    mask.keep_inline(lanes, |first| unsafe { lanes.word_avx2(first) });
}

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
pub fn run<R>(work: impl FnOnce() -> R) -> R {
    work()
}

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
pub fn select_into(mask: &Mask, selection: &mut Vec<u32>) {
    mask.select_inline(selection);
}

#[inline]
#[target_feature(enable = "avx2")]
pub fn pack(bytes: &[u8; 64]) -> u64 {
    let [low, high]: [__m256i; 2] = bytemuck::cast(*bytes);
    u64::from(_mm256_movemask_epi8(low) as u32) | u64::from(_mm256_movemask_epi8(high) as u32) << 32
}

/// Which of 64 word-sized values pass `test`.
#[inline]
#[target_feature(enable = "avx2")]
pub fn test_words<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> u64 {
    let mut passing = 0;
    for (four, shift) in values.as_chunks::<4>().0.iter().zip((0..64).step_by(4)) {
        let lane = |at: usize| -i64::from(test(four[at]));
        passing |= (_mm256_movemask_pd(bytemuck::cast([lane(0), lane(1), lane(2), lane(3)]))
            as u64)
            << shift;
    }
    passing
}

/// Which of 64 bytes are in a set of 256, given as a bit for each byte value: two shuffles find the
/// byte of the set, and a third the bit.
#[inline]
#[target_feature(enable = "avx2")]
pub fn byte_members(bytes: &[u8; 64], set: &[u8; 32]) -> u64 {
    let [low, high]: [__m128i; 2] = bytemuck::cast(*set);
    let (low, high) = (_mm256_broadcastsi128_si256(low), _mm256_broadcastsi128_si256(high));
    let bits = _mm256_set1_epi64x(0x8040_2010_0804_0201_u64 as i64);
    let test = |values: __m256i| {
        let at = _mm256_and_si256(_mm256_srli_epi16::<3>(values), _mm256_set1_epi8(15));
        let found = (_mm256_shuffle_epi8(low, at), _mm256_shuffle_epi8(high, at));
        let byte = _mm256_blendv_epi8(found.0, found.1, values);
        let bit = _mm256_shuffle_epi8(bits, _mm256_and_si256(values, _mm256_set1_epi8(7)));
        u64::from(_mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_and_si256(byte, bit), bit)) as u32)
    };
    let [first, second]: [__m256i; 2] = bytemuck::cast(*bytes);
    test(first) | test(second) << 32
}

/// Which of 64 keys are in a bitmap, eight to a gather; `None` where 32-bit lanes will not do.
#[inline]
#[target_feature(enable = "avx2")]
pub fn members<T: Integer>(keys: &[T], bitmap: &Bitmap) -> Option<u64> {
    let (Ok(min), Ok(_)) = (i32::try_from(bitmap.min()), i32::try_from(bitmap.max())) else {
        return None;
    };
    let (min, outside) = (_mm256_set1_epi32(min), _mm256_set1_epi32(bitmap.span() as i32));
    let words = bitmap.words().as_ptr().cast::<i32>();
    let mut found = 0;
    for (eight, shift) in keys[..64].chunks_exact(8).zip((0..64).step_by(8)) {
        let bytes = bytemuck::cast_slice(eight);
        let keys = match T::LAYOUT {
            Layout::I16 => _mm256_cvtepi16_epi32(bytemuck::pod_read_unaligned(bytes)),
            Layout::I32 => bytemuck::pod_read_unaligned(bytes),
            _ => return None,
        };
        let bit = _mm256_min_epu32(_mm256_sub_epi32(keys, min), outside);
        // SAFETY: no bit is past `span`, and the bitmap has a clear bit there.
        let word = unsafe { _mm256_i32gather_epi32::<4>(words, _mm256_srli_epi32::<5>(bit)) };
        let signs = _mm256_sllv_epi32(word, _mm256_andnot_si256(bit, _mm256_set1_epi32(31)));
        found |= u64::from(_mm256_movemask_ps(_mm256_castsi256_ps(signs)) as u8) << shift;
    }
    Some(found)
}
