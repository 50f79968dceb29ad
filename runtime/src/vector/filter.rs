//! One test on one column.

use std::fmt;
use std::sync::Arc;

use super::mask::{Each, Pairs};
use super::{KeySet, Mask, Simd, TextTest};
use crate::batch::{Batch, Integer, Rows, Values, Vector};
use crate::match_integers;
use crate::value::{Comparison, float_from_ordinal};

#[derive(Clone)]
pub struct Filter {
    /// Its position in the batch.
    pub column: usize,
    pub test: Test,
    /// Whether the rows that fail the test are the ones to keep.
    pub negated: bool,
    pub keeps_nulls: bool,
    /// A later step drops the same rows, so this may be skipped where it does not pay.
    pub optional: bool,
    /// The column's, if the batch is a whole relation.
    pub zones: Option<Arc<[(i64, i64)]>>,
    pub simd: Simd,
}

/// Integers have at most 64 bits here, and codes count as integers.
#[derive(Clone)]
pub enum Test {
    /// Every value passes: the filter is about NULLs.
    Any,
    /// An integer, or a float's ordinal, lies between these or on them.
    Between(i64, i64),
    In(KeySet),
    /// Against the integers of the column at this position. A NULL there fails.
    Compare(Comparison, usize),
    Text(TextTest),
}

/// What bounds tell of the rows within them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    NonePass,
    AllPass,
    Unknown,
}

impl Filter {
    pub fn new(column: usize, test: Test) -> Filter {
        Filter {
            column,
            test,
            negated: false,
            keeps_nulls: false,
            optional: false,
            zones: None,
            simd: Simd::detect(),
        }
    }

    /// Judges rows whose integers lie between `min` and `max`, or are NULL if `nullable`.
    pub fn judge(&self, (min, max): (i64, i64), nullable: bool) -> Verdict {
        let passes = match &self.test {
            Test::Any => true,
            Test::Between(low, high) if *low <= min && max <= *high => true,
            Test::Between(low, high) if max < *low || *high < min => false,
            Test::In(keys) if !keys.meets(min, max) => false,
            _ => return Verdict::Unknown,
        };
        match passes != self.negated {
            kept if nullable && kept != self.keeps_nulls => Verdict::Unknown,
            true => Verdict::AllPass,
            false => Verdict::NonePass,
        }
    }

    /// Roughly what a row costs, in tenths of a nanosecond.
    pub(super) fn cost(&self) -> f32 {
        match &self.test {
            Test::Any | Test::Between(..) => 1.0,
            Test::Compare(..) => 2.0,
            Test::In(KeySet::Exact(bitmap)) if bitmap.span() <= 256 => 1.0,
            Test::In(KeySet::Exact(_)) => 5.0,
            Test::In(KeySet::Approximate(_)) => 10.0,
            Test::Text(_) => 50.0,
        }
    }

    /// Clears the rows that it does not keep.
    pub fn apply(&self, batch: &Batch, mask: &mut Mask) {
        let vector = &batch.columns[self.column];
        if !self.negated && vector.nulls.is_none() {
            return self.test.keep(vector, batch, mask);
        }
        let (mut passing, mut valid) = (mask.copy(), mask.copy());
        self.test.keep(vector, batch, &mut passing);
        keep_valid(vector, &mut valid);
        for ((word, passing), valid) in mask.words.iter_mut().zip(passing.words).zip(valid.words) {
            let values = valid & if self.negated { !passing } else { passing };
            *word &= values | if self.keeps_nulls { !valid } else { 0 };
        }
    }
}

impl Test {
    fn keep(&self, vector: &Vector, batch: &Batch, mask: &mut Mask) {
        let rows = mask.rows.clone();
        match self {
            Test::Any => {}
            Test::Between(min, max) => match_integers!(&vector.values,
                ints => keep_between(&ints[rows], *min, *max, mask),
                Values::F32(floats) => keep_floats(&floats[rows], *min, *max, mask),
                Values::F64(floats) => keep_floats(&floats[rows], *min, *max, mask),
                Values::Strings(_) => unreachable!("not numbers"),
            ),
            Test::In(keys) => match_integers!(&vector.values,
                ints => keys.keep(&ints[rows], mask),
                _ => unreachable!("not integers"),
            ),
            Test::Compare(comparison, other) => {
                let other = &batch.columns[*other];
                keep_valid(other, mask);
                let widest = vector.values.layout().max(other.values.layout());
                let block = |side: &Vector| side.values.take(&Rows::Range(rows.clone()));
                let (left, right) = (block(vector).to_layout(widest), block(other));
                match_integers!(&left,
                    left => keep_pairs(left, *comparison, &right.integers(), mask),
                    _ => unreachable!("not integers"),
                );
            }
            Test::Text(test) => test.keep(vector, mask),
        }
    }
}

fn keep_valid(vector: &Vector, mask: &mut Mask) {
    if let Some(nulls) = &vector.nulls {
        mask.keep(&Each::<_, _, 1>(&nulls[mask.rows.clone()], |null| null == 0));
    }
}

fn keep_between<T: Integer>(ints: &[T], min: i64, max: i64, mask: &mut Mask) {
    let (min, max) = (i128::from(min).max(T::MIN.into()), i128::from(max).min(T::MAX.into()));
    if min > max {
        return mask.words.fill(0);
    }
    let (min, max) = (T::truncate(min), T::truncate(max));
    mask.keep(&Each::<_, _, 1>(ints, move |int| (min <= int) & (int <= max)));
}

fn keep_floats<T: Copy + Into<f64>>(floats: &[T], min: i64, max: i64, mask: &mut Mask) {
    use crate::value::float_ordinal;
    let keeps_nan = (min..=max).contains(&float_ordinal(f64::NAN));
    // No float has the ordinal -1, which would be -0.0's, and none but NaN lies beyond infinity.
    let min = min.max(float_ordinal(f64::NEG_INFINITY));
    let max = if max == -1 { -2 } else { max.min(float_ordinal(f64::INFINITY)) };
    let (min, max) = (float_from_ordinal(min), float_from_ordinal(max));
    mask.keep(&Each::<_, _, 1>(floats, move |float: T| {
        let float: f64 = float.into();
        (min <= float) & (float <= max) | (keeps_nan & float.is_nan())
    }));
}

fn keep_pairs<T: Integer>(left: &[T], comparison: Comparison, right: &[T], mask: &mut Mask) {
    match comparison {
        Comparison::Equal => mask.keep(&Pairs(left, right, |a, b| a == b)),
        Comparison::NotEqual => mask.keep(&Pairs(left, right, |a, b| a != b)),
        Comparison::Less => mask.keep(&Pairs(left, right, |a, b| a < b)),
        Comparison::LessOrEqual => mask.keep(&Pairs(left, right, |a, b| a <= b)),
        Comparison::Greater | Comparison::GreaterOrEqual => {
            keep_pairs(right, comparison.flipped(), left, mask);
        }
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let test = match &self.test {
            Test::Any => "null test",
            Test::Between(..) => "range",
            Test::In(KeySet::Exact(_)) => "bitmap",
            Test::In(KeySet::Approximate(_)) => "Bloom filter",
            Test::Compare(..) => "comparison",
            Test::Text(_) => "text search",
        };
        write!(f, "{}{test}", if self.optional { "join-key " } else { "" })
    }
}
