//! Stable radix passes over words, most significant digit first. Each digit is cut from the range
//! that the words really span, so constant and unused bits cost nothing.

use super::TASK_ROWS;
use crate::workers::Workers;

/// With more buckets than this, a pass over words that are not in cache slows down.
const WIDE_DIGIT_BITS: u32 = 9;
/// So many words, and as many spare ones, fit the second-level cache.
const CACHED: usize = if cfg!(test) { 128 } else { 1 << 16 };
/// So few words are best compared.
const FEW: usize = if cfg!(test) { 4 } else { 48 };

#[derive(Clone, Copy)]
pub struct Digit {
    least: u64,
    shift: u32,
    buckets: usize,
}

impl Digit {
    /// The leading digit of words within a span; none if they differ only in their rows.
    pub fn leading(span: (u64, u64), row_bits: u32) -> Option<Digit> {
        Digit::of_width(WIDE_DIGIT_BITS, span, row_bits)
    }

    fn of_width(bits: u32, (least, greatest): (u64, u64), row_bits: u32) -> Option<Digit> {
        let least = least >> row_bits << row_bits;
        let width = u64::BITS - (greatest - least).leading_zeros();
        let shift = width.saturating_sub(bits).max(row_bits);
        let buckets = ((greatest - least) >> shift) as usize + 1;
        (buckets > 1).then_some(Digit { least, shift, buckets })
    }

    #[inline(always)]
    fn of(self, word: u64) -> usize {
        ((word - self.least) >> self.shift) as usize
    }

    /// The size of each bucket, for words that are in order already.
    pub fn sizes_in_sorted(self, words: &[u64]) -> Vec<usize> {
        let start = |bucket| words.partition_point(|&word| self.of(word) < bucket);
        (0..self.buckets).map(|bucket| start(bucket + 1) - start(bucket)).collect()
    }

    /// Copies `words` to `target` bucket by bucket, and returns the size of each.
    pub fn partition(self, words: &[u64], mut target: &mut [u64], workers: &Workers) -> Vec<usize> {
        let tasks = words.chunks(words.len().div_ceil(4 * workers.count()).max(TASK_ROWS));
        let counts =
            workers.map(tasks.clone(), |words| count(words, self.buckets, |word| self.of(word)));
        let mut places: Vec<Vec<_>> = counts.iter().map(|_| Vec::new()).collect();
        for bucket in 0..self.buckets {
            for (places, counts) in places.iter_mut().zip(&counts) {
                let place = target.split_off_mut(..counts[bucket] as usize);
                places.push(place.unwrap_or_default().iter_mut());
            }
        }
        workers.map(tasks.zip(places), |(words, mut places)| {
            for &word in words {
                if let Some(place) = places[self.of(word)].next() {
                    *place = word;
                }
            }
        });
        let size = |bucket: usize| counts.iter().map(|counts| counts[bucket] as usize).sum();
        (0..self.buckets).map(size).collect()
    }
}

/// The least and greatest word.
pub fn span(words: &[u64]) -> (u64, u64) {
    words.iter().fold((u64::MAX, 0), |(least, greatest), &w| (least.min(w), greatest.max(w)))
}

/// Sorts words whose rows ascend, on this thread. `spare` is as long as `words`.
///
/// In cache, the digit is so wide that few words share one, and is sorted in two halves.
pub fn sort(words: &mut [u64], spare: &mut [u64], row_bits: u32) {
    if words.len() <= FEW {
        return words.sort_unstable();
    }
    if words.is_sorted() {
        return;
    }
    let bits = if words.len() > CACHED { WIDE_DIGIT_BITS } else { words.len().ilog2() + 5 };
    let Some(digit) = Digit::of_width(bits, span(words), row_bits) else { return };
    if digit.buckets <= words.len().min(1 << WIDE_DIGIT_BITS) {
        scatter(words, spare, digit.buckets, |word| digit.of(word));
        words.copy_from_slice(spare);
    } else {
        let half = digit.buckets.ilog2().div_ceil(2);
        scatter(words, spare, 1 << half, |word| digit.of(word) & ((1 << half) - 1));
        scatter(spare, words, (digit.buckets >> half) + 1, |word| digit.of(word) >> half);
    }
    let mut done = 0;
    while let Some(descent) = words[done..].windows(2).position(|pair| pair[0] > pair[1]) {
        let (before, after) = words.split_at(done + descent);
        let is_tied = |word: &&u64| digit.of(**word) == digit.of(after[0]);
        let start = before.len() - before.iter().rev().take_while(is_tied).count();
        done = before.len() + after.iter().take_while(is_tied).count();
        sort(&mut words[start..done], &mut spare[..done - start], row_bits);
    }
}

#[inline(always)]
fn scatter(words: &[u64], target: &mut [u64], buckets: usize, bucket: impl Fn(u64) -> usize) {
    let mut places = count(words, buckets, &bucket);
    let mut total = 0;
    for place in &mut places {
        (*place, total) = (total, total + *place);
    }
    for &word in words {
        let place = &mut places[bucket(word)];
        target[*place as usize] = word;
        *place += 1;
    }
}

#[inline(always)]
fn count(words: &[u64], buckets: usize, bucket: impl Fn(u64) -> usize) -> Vec<u32> {
    let mut counts = vec![0; buckets];
    words.iter().for_each(|&word| counts[bucket(word)] += 1);
    counts
}
