//! Sets of integers that a scan can be tested against: a join's keys, an IN list, dictionary codes.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use super::mask::{Each, Lanes, Mask, Simd, count_ones};
use crate::batch::{Integer, Layout, Rows, Vector};
use crate::match_integers;
use crate::memory::Block;
use crate::value::hash::MULTIPLIERS;
use crate::workers::{Workers, chunks};

#[derive(Clone)]
pub enum KeySet {
    Exact(Arc<Bitmap>),
    /// May also admit a few other keys.
    Approximate(Arc<Bloom>),
}

/// A bit for each integer from `min`, and one clear bit after the last, to which all others map.
pub struct Bitmap {
    min: i64,
    span: u64,
    words: Block<u64>,
    /// The 8-bit members again, by their unsigned value.
    bytes: [u8; 32],
    count: usize,
}

/// Each key sets three bits of one word, so that a test is one load.
pub struct Bloom {
    bounds: (i64, i64),
    shift: u32,
    words: Block<u64>,
}

impl KeySet {
    /// Whether any key may lie between `min` and `max`.
    pub fn meets(&self, min: i64, max: i64) -> bool {
        match self {
            KeySet::Exact(bitmap) => bitmap.meets(min, max),
            KeySet::Approximate(bloom) => min <= bloom.bounds.1 && max >= bloom.bounds.0,
        }
    }

    pub(super) fn keep<T: Integer>(&self, keys: &[T], mask: &mut Mask) {
        match self {
            KeySet::Exact(bitmap) => mask.keep(&Members(keys, bitmap, &bitmap.words)),
            KeySet::Approximate(bloom) => {
                let (words, shift): (&[u64], _) = (&bloom.words, bloom.shift);
                mask.keep(&Each::<_, _, 48>(keys, move |key: T| {
                    let (at, bits) = Bloom::place(key.to_word(), shift);
                    // SAFETY: the shift leaves as many bits as index the words.
                    unsafe { words.get_unchecked(at) & bits == bits }
                }));
            }
        }
    }
}

impl Bitmap {
    /// The greatest span.
    pub const LIMIT: u64 = 1 << 31;

    /// The keys that are not NULL, all of which lie between `min` and `max`.
    pub fn new(keys: &Vector, (min, max): (i64, i64), workers: &Workers) -> Bitmap {
        assert!(min <= max && max.abs_diff(min) < Bitmap::LIMIT);
        let span = max.abs_diff(min) + 1;
        let words = set_bits(keys, span as usize / 64 + 1, workers, |key| {
            let bit = key.wrapping_sub(min) as u64;
            (bit as usize / 64, 1 << (bit % 64))
        });
        let count = Simd::detect().run(
            #[inline(always)]
            || count_ones(&words),
        );
        let mut bitmap = Bitmap { min, span, words, bytes: [0; 32], count };
        for byte in min.max(i8::MIN.into())..=max.min(i8::MAX.into()) {
            let bit = u8::from(bitmap.contains(byte)) << (byte as u8 % 8);
            bitmap.bytes[usize::from(byte as u8 / 8)] |= bit;
        }
        bitmap
    }

    pub fn min(&self) -> i64 {
        self.min
    }

    pub fn max(&self) -> i64 {
        self.min + (self.span - 1) as i64
    }

    pub fn span(&self) -> u64 {
        self.span
    }

    pub fn spans_half_of(&self, (min, max): (i128, i128)) -> bool {
        u128::from(self.span()) >= max.abs_diff(min) / 2
    }

    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// How many keys it holds.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Whether it holds every integer of its span.
    pub fn is_full(&self) -> bool {
        self.count as u64 == self.span
    }

    /// The bit of `key`.
    #[inline(always)]
    pub fn position(&self, key: i64) -> usize {
        (key.wrapping_sub(self.min) as u64).min(self.span) as usize
    }

    #[inline]
    pub fn contains(&self, key: i64) -> bool {
        let bit = self.position(key);
        self.words[bit / 64] >> (bit % 64) & 1 != 0
    }

    fn meets(&self, min: i64, max: i64) -> bool {
        let (min, max) = (min.max(self.min), max.min(self.max()));
        min <= max
            && self.words[self.position(min) / 64..=self.position(max) / 64].iter().any(|&w| w != 0)
    }
}

struct Members<'a, T>(&'a [T], &'a Bitmap, &'a [u64]);

impl<T: Integer> Members<'_, T> {
    #[inline(always)]
    fn contains(&self, key: T) -> bool {
        let bit = self.1.position(key.to_word());
        // SAFETY: no position is past `span`, and there is a word for that one.
        unsafe { self.2.get_unchecked(bit / 64) >> (bit % 64) & 1 != 0 }
    }
}

impl<T: Integer> Lanes for Members<'_, T> {
    const DENSE_FROM: u32 = if size_of::<T>() == 1 { 1 } else { 20 };

    #[inline(always)]
    fn one(&self, row: usize) -> bool {
        self.contains(self.0[row])
    }

    #[inline(always)]
    fn word(&self, first: usize, _: impl Fn(&[u8; 64]) -> u64) -> u64 {
        let keys = self.0[first..][..64].iter().rev();
        keys.fold(0, |word, &key| word << 1 | u64::from(self.contains(key)))
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    unsafe fn word_avx2(&self, first: usize) -> u64 {
        use super::avx2::{byte_members, members};
        let keys = &self.0[first..][..64];
        // SAFETY: the caller's promise.
        let found = unsafe {
            match T::LAYOUT {
                Layout::I8 => Some(byte_members(
                    bytemuck::from_bytes(bytemuck::cast_slice(keys)),
                    &self.1.bytes,
                )),
                _ => members(keys, self.1),
            }
        };
        found.unwrap_or_else(|| self.word(first, |_| 0))
    }
}

impl Bloom {
    /// The keys that are not NULL, all of which lie within `bounds`.
    pub fn new(keys: &Vector, bounds: (i64, i64), workers: &Workers) -> Bloom {
        // At 16 to 32 bits a key, under 1% of strangers get in.
        let len = (keys.len() / 4).max(512).next_power_of_two();
        let shift = 64 - len.ilog2();
        let words = set_bits(keys, len, workers, |key| Bloom::place(key, shift));
        Bloom { bounds, shift, words }
    }

    #[inline(always)]
    fn place(key: i64, shift: u32) -> (usize, u64) {
        let hash = (key as u64).wrapping_mul(MULTIPLIERS[0]);
        ((hash >> shift) as usize, PATTERNS[(hash >> 28) as usize % PATTERNS.len()])
    }
}

/// Looking the bits up is quicker than shifting three into place.
static PATTERNS: [u64; 1024] = {
    let (mut patterns, mut at, mut random) = ([0_u64; 1024], 0, 0_u64);
    while at < patterns.len() {
        random = random.wrapping_mul(MULTIPLIERS[0]).wrapping_add(MULTIPLIERS[1]);
        patterns[at] |= 1 << (random >> 58);
        at += (patterns[at].count_ones() == 3) as usize;
    }
    patterns
};

/// `len` words, with the bits set that `place` gives for each key.
fn set_bits(
    keys: &Vector,
    len: usize,
    workers: &Workers,
    place: impl Fn(i64) -> (usize, u64) + Sync,
) -> Block<u64> {
    let fill = |rows: Range<usize>| {
        let keys = keys.take(&Rows::Range(rows));
        let mut block = Block::zeroed(len);
        let words: &mut [u64] = &mut block;
        match_integers!(&keys.values, ints => {
            for (_, key) in ints.iter().enumerate().filter(|(row, _)| !keys.is_null(*row)) {
                let (at, bits) = place(key.to_word());
                words[at] |= bits;
            }
        }, _ => unreachable!("keys are integers"));
        block
    };
    // Threads that shared words would fight over them, so each fills its own, where that pays.
    let share = keys.len().div_ceil(workers.count()).max(len).max(1 << 16);
    let mut parts = workers.map(chunks(0..keys.len(), share), fill);
    let mut whole = parts.pop().unwrap_or_else(|| Block::zeroed(len));
    for part in parts {
        whole.iter_mut().zip(part.iter()).for_each(|(word, other)| *word |= other);
    }
    whole
}
