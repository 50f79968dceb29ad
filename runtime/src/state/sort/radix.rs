//! Stable radix passes over words, most significant digit first. Each digit is cut from the range
//! that the words really span, so constant and unused bits cost nothing.

use super::TASK_ROWS;
use crate::workers::Workers;

/// More buckets than this would not all stay in the first-level cache.
const MAX_DIGIT_BITS: u32 = 11;
/// Buckets up to this size are left to insertion.
const SMALL: usize = 24;

#[derive(Clone, Copy)]
pub struct Digit {
    least: u64,
    shift: u32,
    buckets: usize,
}

impl Digit {
    /// The leading digit of `len` words within `span`; none if they differ only in their rows.
    pub fn leading((least, greatest): (u64, u64), len: usize, row_bits: u32) -> Option<Digit> {
        let least = least >> row_bits << row_bits;
        let width = u64::BITS - (greatest - least).leading_zeros();
        let shift = width.saturating_sub((len.ilog2() + 1).min(MAX_DIGIT_BITS)).max(row_bits);
        let buckets = ((greatest - least) >> shift) as usize + 1;
        (buckets > 1).then_some(Digit { least, shift, buckets })
    }

    #[inline(always)]
    fn of(self, word: u64) -> usize {
        ((word - self.least) >> self.shift) as usize
    }

    fn count(self, words: &[u64]) -> Vec<u32> {
        let mut counts = vec![0; self.buckets];
        words.iter().for_each(|&word| counts[self.of(word)] += 1);
        counts
    }

    /// The size of each bucket, for words that are in order already.
    pub fn sizes_in_sorted(self, words: &[u64]) -> Vec<usize> {
        let start = |bucket| words.partition_point(|&word| self.of(word) < bucket);
        (0..self.buckets).map(|bucket| start(bucket + 1) - start(bucket)).collect()
    }

    /// Copies `words` to `target` bucket by bucket, and returns the size of each.
    pub fn partition(self, words: &[u64], mut target: &mut [u64], workers: &Workers) -> Vec<usize> {
        let tasks = words.chunks(words.len().div_ceil(4 * workers.count()).max(TASK_ROWS));
        let counts = workers.map(tasks.clone(), |words| self.count(words));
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
pub fn sort(words: &mut [u64], spare: &mut [u64], row_bits: u32) {
    if words.len() <= 4 * SMALL {
        return words.sort_unstable();
    }
    if words.is_sorted() {
        return;
    }
    let Some(digit) = Digit::leading(span(words), words.len(), row_bits) else { return };
    let mut ends = digit.count(words);
    let mut total = 0;
    for end in &mut ends {
        (*end, total) = (total, total + *end);
    }
    for &word in &*words {
        let end = &mut ends[digit.of(word)];
        spare[*end as usize] = word;
        *end += 1;
    }
    let mut start = 0;
    for end in ends.into_iter().map(|end| end as usize) {
        if end - start > SMALL {
            sort(&mut spare[start..end], &mut words[start..end], row_bits);
        }
        start = end;
    }
    insert_all(spare, words);
}

/// An insertion sort, for words that are all near their places.
fn insert_all(words: &[u64], sorted: &mut [u64]) {
    for (mut at, &word) in words.iter().enumerate() {
        while at > 0 && sorted[at - 1] > word {
            sorted[at] = sorted[at - 1];
            at -= 1;
        }
        sorted[at] = word;
    }
}
