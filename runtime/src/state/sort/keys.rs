//! A row's sort keys as one string of bits, read a word at a time.
//!
//! A word has the next bits of the keys at its top and the row's number at its bottom. Words thus
//! compare as their rows do, as far as those bits go, and then in input order.

use std::ops::Range;

use super::{TASK_ROWS, order};
use crate::batch::{Bounds, Integer, Rows, Shape, Strings, Values, Vector};
use crate::match_integers;
use crate::state::Stored;
use crate::value::{DataType, Direction, float_ordinal, leading_word};
use crate::workers::{Workers, chunks};

/// After a piece of a byte string come these bits: how long the piece is, plus 1 if more follows.
const LENGTH_BITS: u32 = 3;
const MAX_PIECE: u32 = (1 << LENGTH_BITS) - 2;

pub struct Keys<'a> {
    parts: Vec<Part<'a>>,
    pub row_bits: u32,
}

struct Part<'a> {
    vector: &'a Vector,
    source: Source<'a>,
    /// Zero for byte strings, which have no fixed length.
    bits: u32,
    descending: bool,
}

enum Source<'a> {
    IsNull,
    /// The distance from this least value.
    Integer(i128),
    /// The rank of each entry of a dictionary that is not in order.
    Ranks(Vec<u32>),
    Float,
    /// Plain, or the entries that the codes stand for.
    Bytes(&'a Strings),
}

/// A place in the keys: so many bits into a part, or bytes into a byte string.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    part: usize,
    offset: usize,
}

/// What one word holds: the bits from `start` to `end`, then `piece` bytes of the string at `end`.
#[derive(Clone, Copy)]
pub struct Step {
    start: Cursor,
    end: Cursor,
    piece: u32,
    /// How many bits at the word's top are in use.
    pub bits: u32,
}

impl Step {
    fn skipping(mut self, bytes: usize) -> Step {
        self.end.offset += bytes;
        self
    }
}

impl<'a> Keys<'a> {
    pub fn new(keys: &[(&'a Stored, Direction)], len: usize, workers: &Workers) -> Keys<'a> {
        let mut parts = Vec::new();
        for &(key, Direction { descending, nulls_first }) in keys {
            let vector = &key.vector;
            if vector.nulls.is_some() {
                let source = Source::IsNull;
                parts.push(Part { vector, source, bits: 1, descending: nulls_first });
            }
            let (source, bits) = source_of(key, workers);
            if bits > 0 || matches!(source, Source::Bytes(_)) {
                parts.push(Part { vector, source, bits, descending });
            }
        }
        Keys { parts, row_bits: bits_for(len as u128).max(1) }
    }

    #[inline(always)]
    pub fn row(&self, word: u64) -> usize {
        (word & ((1 << self.row_bits) - 1)) as usize
    }

    /// The word without its row.
    #[inline(always)]
    pub fn key(&self, word: u64) -> u64 {
        word >> self.row_bits
    }

    /// As much as fits a word, from `start` on.
    pub fn step(&self, start: Cursor) -> Step {
        let mut step = Step { start, end: start, piece: 0, bits: 0 };
        while let Some(part) = self.parts.get(step.end.part) {
            let room = u64::BITS - self.row_bits - step.bits;
            if let Source::Bytes(_) = part.source {
                step.piece = (room.saturating_sub(LENGTH_BITS) / 8).min(MAX_PIECE);
                step.bits += if step.piece > 0 { 8 * step.piece + LENGTH_BITS } else { 0 };
                break;
            }
            let left = part.bits - step.end.offset as u32;
            step.bits += left.min(room);
            if left > room {
                return step.skipping(room as usize);
            }
            step.end = Cursor { part: step.end.part + 1, offset: 0 };
        }
        step
    }

    /// Whether rows that tie in `step` are equal.
    pub fn is_last(&self, step: &Step) -> bool {
        step.end.part == self.parts.len()
    }

    /// Where to go on with the rows that tie with `word` in `step`, unless they are equal.
    pub fn after(&self, step: &Step, word: u64) -> Option<Cursor> {
        let Cursor { part, offset } = step.end;
        let offset = offset + step.piece as usize;
        let ended = step.piece > 0 && self.parts[part].bytes(self.row(word)).len() <= offset;
        let next =
            if ended { Cursor { part: part + 1, offset: 0 } } else { Cursor { part, offset } };
        (next.part < self.parts.len()).then_some(next)
    }

    /// As [`Keys::step`], but past the leading bytes that the strings of `len` rows all share.
    pub fn telling_step(
        &self,
        start: Cursor,
        len: usize,
        row: impl Fn(usize) -> usize + Sync,
        workers: &Workers,
    ) -> Step {
        let step = self.step(start);
        if step.piece == 0 {
            return step;
        }
        let rest = |at| &self.parts[step.end.part].bytes(row(at))[step.end.offset..];
        let shared = |range: Range<usize>| shared_prefix(rest(0), range.map(rest));
        step.skipping(match len {
            ..TASK_ROWS => shared(0..len),
            _ => workers.map(chunks(0..len, TASK_ROWS), shared).into_iter().min().unwrap_or(0),
        })
    }

    /// Replaces the top of each word with its row's bits for `step`. The rows must ascend.
    pub fn pack(&self, step: &Step, words: &mut [u64]) {
        for block in words.chunks_mut(2048) {
            block.iter_mut().for_each(|word| *word = self.row(*word) as u64);
            let mut position = u64::BITS;
            let parts = self.parts.iter().enumerate().take(step.end.part + 1);
            for (index, part) in parts.skip(step.start.part) {
                let from = if index == step.start.part { step.start.offset } else { 0 };
                let to = if index == step.end.part { step.end.offset } else { part.bits as usize };
                let bits = match part.source {
                    Source::Bytes(_) if step.piece > 0 => 8 * step.piece + LENGTH_BITS,
                    Source::Bytes(_) => 0,
                    _ => (to - from) as u32,
                };
                if bits > 0 {
                    position -= bits;
                    part.pack(
                        Field {
                            bits,
                            position,
                            row_bits: self.row_bits,
                            descending: part.descending,
                        },
                        to,
                        block,
                    );
                }
            }
        }
    }
}

impl Part<'_> {
    #[inline(always)]
    fn bytes(&self, row: usize) -> &[u8] {
        if self.vector.is_null(row) { &[] } else { self.vector.bytes(row) }
    }

    /// Fills `field` with the bits that end at `offset`, or the bytes that start there.
    fn pack(&self, field: Field, offset: usize, words: &mut [u64]) {
        let shift = self.bits.saturating_sub(offset as u32);
        let nulls = self.vector.nulls.as_deref();
        let ordinal = |float| (float_ordinal(float) ^ i64::MIN) as u64 >> shift;
        match (&self.source, &self.vector.values) {
            (Source::IsNull, _) => return field.fill(words, nulls.unwrap_or_default(), u64::from),
            (Source::Bytes(strings), Values::Strings(_)) => {
                field.fill_bytes(words, strings, offset, |row| row)
            }
            (Source::Bytes(entries), codes) => {
                field.fill_bytes(words, entries, offset, |row| codes.int(row) as usize)
            }
            (Source::Ranks(ranks), codes) => match_integers!(codes,
                codes => field.fill(words, codes, |code| u64::from(ranks[code.to_word() as usize]) >> shift),
                _ => unreachable!("not codes"),
            ),
            (&Source::Integer(least), Values::I128(ints)) => {
                field.fill(words, ints, |int| (int.wrapping_sub(least) as u128 >> shift) as u64);
            }
            (&Source::Integer(least), ints) => match_integers!(ints,
                ints => field.fill(words, ints, |int| int.to_word().wrapping_sub(least as i64) as u64 >> shift),
                _ => unreachable!("not integers"),
            ),
            (Source::Float, Values::F32(floats)) => {
                field.fill(words, floats, |float| ordinal(float.into()))
            }
            (Source::Float, floats) => {
                field.fill(words, floats.as_slice().unwrap_or_default(), ordinal)
            }
        }
        if let Some(nulls) = nulls {
            field.update(words, nulls, |word, null| word & !(field.mask() * u64::from(null)));
        }
    }
}

/// A run of bits in each word.
#[derive(Clone, Copy)]
struct Field {
    bits: u32,
    position: u32,
    row_bits: u32,
    descending: bool,
}

impl Field {
    #[inline(always)]
    fn mask(self) -> u64 {
        u64::MAX >> (u64::BITS - self.bits) << self.position
    }

    #[inline(always)]
    fn row(self, word: u64) -> usize {
        (word & ((1 << self.row_bits) - 1)) as usize
    }

    #[inline(always)]
    fn set(self, word: u64, code: u64) -> u64 {
        word | ((code << self.position) ^ u64::from(self.descending).wrapping_neg()) & self.mask()
    }

    #[inline(always)]
    fn fill<T: Copy>(self, words: &mut [u64], values: &[T], code: impl Fn(T) -> u64) {
        self.update(words, values, |word, value| self.set(word, code(value)));
    }

    /// Consecutive rows get a loop of their own, which the compiler can vectorize.
    #[inline(always)]
    fn update<T: Copy>(self, words: &mut [u64], values: &[T], new: impl Fn(u64, T) -> u64) {
        let spanned = &values[self.row(words[0])..=self.row(words[words.len() - 1])];
        if spanned.len() == words.len() {
            words.iter_mut().zip(spanned).for_each(|(word, &value)| *word = new(*word, value));
        } else {
            words.iter_mut().for_each(|word| *word = new(*word, values[self.row(*word)]));
        }
    }

    /// No branch depends on a string's length, so that the cache misses of many rows overlap.
    #[inline(always)]
    fn fill_bytes(
        self,
        words: &mut [u64],
        strings: &Strings,
        skip: usize,
        index: impl Fn(usize) -> usize,
    ) {
        let (offsets, bytes, piece) = (&strings.offsets()[..], &strings.bytes()[..], self.bits / 8);
        for word in words {
            let index = index(self.row(*word));
            let end = offsets[index + 1] as usize;
            let start = end.min(offsets[index] as usize + skip);
            let len = (end - start).min(piece as usize + 1) as u32;
            let padded = leading_word(&bytes[start..]) & !(u64::MAX >> (8 * len));
            *word =
                self.set(*word, padded >> (u64::BITS - 8 * piece) << LENGTH_BITS | u64::from(len));
        }
    }
}

fn shared_prefix<'a>(mut shared: &[u8], others: impl Iterator<Item = &'a [u8]>) -> usize {
    for other in others {
        if !other.starts_with(shared) {
            shared = &shared[..shared.iter().zip(other).take_while(|(a, b)| a == b).count()];
        }
        if shared.is_empty() {
            break;
        }
    }
    shared.len()
}

fn bits_for(greatest: u128) -> u32 {
    u128::BITS - greatest.leading_zeros()
}

fn source_of<'a>(key: &'a Stored, workers: &Workers) -> (Source<'a>, u32) {
    let width = |(least, greatest): Bounds| bits_for(greatest.wrapping_sub(least) as u128);
    match (key.shape.ordinals(), &key.vector.dictionary) {
        (Some(promised), _) => {
            // Bounds this wide most likely say only what the type is.
            let bounds =
                if width(promised) < 32 { promised } else { measure(&key.vector, workers) };
            (Source::Integer(bounds.0), width(bounds))
        }
        (None, Some(entries)) if entries.len() <= key.vector.len() / 2 => {
            (Source::Ranks(ranks(entries, workers)), bits_for(entries.len() as u128 - 1))
        }
        (None, Some(entries)) => (Source::Bytes(entries), 0),
        _ if let Values::Strings(strings) = &key.vector.values => (Source::Bytes(strings), 0),
        _ => (Source::Float, u64::BITS),
    }
}

fn measure(vector: &Vector, workers: &Workers) -> Bounds {
    let tasks = chunks(0..vector.len(), TASK_ROWS);
    let bounds = workers.map(tasks, |rows| vector.take(&Rows::Range(rows)).bounds());
    bounds.into_iter().flatten().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((0, 0))
}

/// How many different strings are less than each.
fn ranks(strings: &Strings, workers: &Workers) -> Vec<u32> {
    let column = Stored::new(Vector::new(strings.clone()), Shape::of(&DataType::Binary, false));
    let sorted = order(&[(&column, Direction::ASCENDING)], strings.len(), None, workers);
    let mut ranks = vec![0; strings.len()];
    let equal = sorted.chunk_by(|&a, &b| strings.get(a as usize) == strings.get(b as usize));
    for (rank, entries) in (0..).zip(equal) {
        entries.iter().for_each(|&entry| ranks[entry as usize] = rank);
    }
    ranks
}
