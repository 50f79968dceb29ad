//! A bit for each row of a block, and the loops that clear them.
#![allow(unsafe_code)]

use std::ops::Range;

use super::Filter;

/// The instructions that the vector stage uses. All choices give the same answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Simd {
    avx2: bool,
}

impl Simd {
    pub const PORTABLE: Simd = Simd { avx2: false };

    /// Runs `work`, compiled for these instructions as far as it is inlined.
    #[inline(always)]
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        if self.avx2 {
            // SAFETY: only `Simd::detect` sets the flag.
            return unsafe { super::avx2::run(work) };
        }
        work()
    }

    /// The best that this processor has.
    pub fn detect() -> Simd {
        #[cfg(target_arch = "x86_64")]
        return Simd { avx2: super::avx2::is_available() };
        #[cfg(not(target_arch = "x86_64"))]
        Simd::PORTABLE
    }
}

/// Which rows of a block of at most [`Mask::ROWS`] are still live.
pub struct Mask {
    pub(super) words: [u64; Mask::ROWS / 64],
    pub(super) rows: Range<usize>,
    simd: Simd,
}

/// A test on the rows of one block, counted from its start.
pub(super) trait Lanes {
    /// With fewer live rows than this in a word, testing them one by one is quicker.
    const DENSE_FROM: u32;

    fn one(&self, row: usize) -> bool;

    /// The 64 rows from `first`, as bits. `pack` makes them from bytes of 0 or 255.
    fn word(&self, first: usize, pack: impl Fn(&[u8; 64]) -> u64) -> u64;

    /// # Safety
    /// The processor must have AVX2.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    unsafe fn word_avx2(&self, first: usize) -> u64 {
        // SAFETY: the caller's promise.
        self.word(first, |bytes| unsafe { super::avx2::pack(bytes) })
    }
}

/// A test on the values of one column.
pub(super) struct Each<'a, T, F, const DENSE_FROM: u32>(pub &'a [T], pub F);

impl<T: Copy, F: Fn(T) -> bool, const DENSE_FROM: u32> Lanes for Each<'_, T, F, DENSE_FROM> {
    const DENSE_FROM: u32 = DENSE_FROM;

    #[inline(always)]
    fn one(&self, row: usize) -> bool {
        self.1(self.0[row])
    }

    #[inline(always)]
    fn word(&self, first: usize, pack: impl Fn(&[u8; 64]) -> u64) -> u64 {
        let mut bytes = [0; 64];
        for (byte, &value) in bytes.iter_mut().zip(&self.0[first..][..64]) {
            *byte = u8::from(self.1(value)).wrapping_neg();
        }
        pack(&bytes)
    }

    /// Packing bytes out of word-sized lanes takes more shuffles than the test takes instructions.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    unsafe fn word_avx2(&self, first: usize) -> u64 {
        use super::avx2::{pack, test_words};
        super::prefetch::fetch_ahead(&self.0[first..][..64]);
        let is_vectorized = DENSE_FROM == 1;
        // SAFETY: the caller's promise.
        unsafe {
            if size_of::<T>() == 8 && is_vectorized {
                return test_words(&self.0[first..][..64], &self.1);
            }
            self.word(first, |bytes| pack(bytes))
        }
    }
}

/// A test on the values of two columns.
pub(super) struct Pairs<'a, T, F>(pub &'a [T], pub &'a [T], pub F);

impl<T: Copy, F: Fn(T, T) -> bool> Lanes for Pairs<'_, T, F> {
    const DENSE_FROM: u32 = 1;

    #[inline(always)]
    fn one(&self, row: usize) -> bool {
        self.2(self.0[row], self.1[row])
    }

    #[inline(always)]
    fn word(&self, first: usize, pack: impl Fn(&[u8; 64]) -> u64) -> u64 {
        let mut bytes = [0; 64];
        let pairs = self.0[first..][..64].iter().zip(&self.1[first..][..64]);
        for (byte, (&left, &right)) in bytes.iter_mut().zip(pairs) {
            *byte = u8::from(self.2(left, right)).wrapping_neg();
        }
        pack(&bytes)
    }
}

impl Mask {
    pub const ROWS: usize = 4096;

    /// Every one of `rows`, about to be given to `filters`.
    pub fn all(rows: Range<usize>, filters: &[Filter]) -> Mask {
        let simd = filters.first().map_or(Simd::PORTABLE, |filter| filter.simd);
        assert!(rows.len() <= Mask::ROWS);
        let mut words = [0; Mask::ROWS / 64];
        words[..rows.len() / 64].fill(u64::MAX);
        if let Some(last) = words.get_mut(rows.len() / 64) {
            *last = (1 << (rows.len() % 64)) - 1;
        }
        Mask { words, rows, simd }
    }

    pub(super) fn copy(&self) -> Mask {
        Mask { words: self.words, rows: self.rows.clone(), simd: self.simd }
    }

    pub fn count(&self) -> usize {
        self.simd.run(
            #[inline(always)]
            || count_ones(&self.words),
        )
    }

    pub(super) fn keep(&mut self, lanes: &impl Lanes) {
        #[cfg(target_arch = "x86_64")]
        if self.simd.avx2 {
            // SAFETY: only `Simd::detect` sets the flag.
            return unsafe { super::avx2::keep(self, lanes) };
        }
        self.keep_inline(lanes, |first| lanes.word(first, pack));
    }

    #[inline(always)]
    pub(super) fn keep_inline<L: Lanes>(&mut self, lanes: &L, dense: impl Fn(usize) -> u64) {
        let len = self.rows.len();
        for (word, first) in self.words.iter_mut().zip((0..len).step_by(64)) {
            if word.count_ones() >= L::DENSE_FROM && first + 64 <= len {
                *word &= dense(first);
            } else {
                *word = keep_bits(*word, |bit| lanes.one(first + bit));
            }
        }
    }

    /// Keeps the live rows that pass `test`, which is given their numbers in the batch.
    pub(super) fn keep_each(&mut self, mut test: impl FnMut(usize) -> bool) {
        for (word, first) in self.words.iter_mut().zip(self.rows.clone().step_by(64)) {
            *word = keep_bits(*word, |bit| test(first + bit));
        }
    }

    /// Appends the numbers of the live rows.
    pub fn select_into(&self, selection: &mut Vec<u32>) {
        #[cfg(target_arch = "x86_64")]
        if self.simd.avx2 {
            // SAFETY: only `Simd::detect` sets the flag.
            return unsafe { super::avx2::select_into(self, selection) };
        }
        self.select_inline(selection);
    }

    #[inline(always)]
    pub(super) fn select_inline(&self, selection: &mut Vec<u32>) {
        let count = count_ones(&self.words);
        // Rows are written a group at a time, without a branch, and the surplus is written over.
        selection.reserve(count + 8);
        let mut out = selection.spare_capacity_mut().as_mut_ptr().cast::<u32>();
        let mut emit = |group: &[u32], live: u32| {
            // SAFETY: `out` has advanced by at most `count`, and a group is at most 8 long.
            unsafe {
                out.copy_from_nonoverlapping(group.as_ptr(), group.len());
                out = out.add(live as usize);
            }
        };
        let words = self.words.iter().zip((self.rows.start as u32..).step_by(64));
        if count > Mask::ROWS / 16 {
            for (word, first) in words {
                for (byte, first) in word.to_le_bytes().into_iter().zip((first..).step_by(8)) {
                    emit(&SET_BITS[usize::from(byte)].map(|bit| first + bit), byte.count_ones());
                }
            }
        } else {
            for (&(mut word), first) in words {
                loop {
                    let live = word.count_ones().min(4);
                    let next = |_| {
                        let bit = word.trailing_zeros();
                        word &= word.wrapping_sub(1);
                        first + bit
                    };
                    emit(&std::array::from_fn::<u32, 4, _>(next), live);
                    if word == 0 {
                        break;
                    }
                }
            }
        }
        // SAFETY: one row was written for each set bit.
        unsafe { selection.set_len(selection.len() + count) };
    }
}

#[inline(always)]
pub(super) fn count_ones(words: &[u64]) -> usize {
    words.iter().map(|word| word.count_ones() as usize).sum()
}

#[inline(always)]
fn keep_bits(word: u64, mut test: impl FnMut(usize) -> bool) -> u64 {
    let (mut rest, mut kept) = (word, 0);
    while rest != 0 {
        let bit = rest.trailing_zeros();
        kept |= u64::from(test(bit as usize)) << bit;
        rest &= rest - 1;
    }
    kept
}

/// Multiplying gathers the low bit of each of 8 bytes into the top byte.
#[inline(always)]
fn pack(bytes: &[u8; 64]) -> u64 {
    let eight = |bytes: &[u8; 8]| {
        (u64::from_le_bytes(*bytes) & 0x0101_0101_0101_0101).wrapping_mul(0x0102_0408_1020_4080)
            >> 56
    };
    bytes.as_chunks().0.iter().rev().fold(0, |word, bytes| word << 8 | eight(bytes))
}

/// The positions of each byte's set bits.
static SET_BITS: [[u32; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 256 {
        let (mut rest, mut found) = (byte, 0);
        while rest != 0 {
            table[byte][found] = usize::trailing_zeros(rest);
            (rest, found) = (rest & (rest - 1), found + 1);
        }
        byte += 1;
    }
    table
};
