//! How values are ordered.

use std::cmp::Ordering;

/// The direction of one sort key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Direction {
    pub descending: bool,
    pub nulls_first: bool,
}

impl Direction {
    pub const ASCENDING: Direction = Direction { descending: false, nulls_first: true };
    pub const DESCENDING: Direction = Direction { descending: true, nulls_first: false };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    #[inline(always)]
    pub fn holds(self, ordering: Ordering) -> bool {
        match self {
            Self::Equal => ordering.is_eq(),
            Self::NotEqual => ordering.is_ne(),
            Self::Less => ordering.is_lt(),
            Self::LessOrEqual => ordering.is_le(),
            Self::Greater => ordering.is_gt(),
            Self::GreaterOrEqual => ordering.is_ge(),
        }
    }

    /// The same test with its sides exchanged.
    pub fn flipped(self) -> Comparison {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            Self::Equal | Self::NotEqual => self,
        }
    }

    pub fn negated(self) -> Comparison {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::GreaterOrEqual,
            Self::LessOrEqual => Self::Greater,
            Self::Greater => Self::LessOrEqual,
            Self::GreaterOrEqual => Self::Less,
        }
    }
}

/// An integer that orders as Spark orders floats: -0.0 equals 0.0, and NaN is equal to itself and
/// greater than all else.
#[inline(always)]
pub fn float_ordinal(float: f64) -> i64 {
    flip_negative(if float.is_nan() { f64::NAN } else { float + 0.0 }.to_bits() as i64)
}

#[inline(always)]
pub fn float_from_ordinal(ordinal: i64) -> f64 {
    f64::from_bits(flip_negative(ordinal) as u64)
}

#[inline(always)]
fn flip_negative(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

/// The first 8 bytes, or as many as there are and then zeros.
#[inline(always)]
pub fn leading_word(bytes: &[u8]) -> u64 {
    let padded = || std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0));
    u64::from_be_bytes(bytes.first_chunk().copied().unwrap_or_else(padded))
}

/// An integer that never descends where byte strings ascend. Those that start alike share one.
#[inline(always)]
pub fn text_ordinal(bytes: &[u8]) -> i64 {
    leading_word(bytes) as i64 ^ i64::MIN
}
