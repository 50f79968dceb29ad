//! What generated code asks of Rust about byte strings and sets.
#![allow(unsafe_code)]

use foldhash::HashSet;

use crate::helpers;
use crate::value::{Value, Wildcards, float_ordinal, hash, text_ordinal};

/// The first byte of a string that generated code holds. Only such code makes one.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text<'a>(*const u8, std::marker::PhantomData<&'a [u8]>);

impl<'a> Text<'a> {
    /// `len` must be the length that came with it.
    #[inline]
    pub(crate) fn bytes(self, len: usize) -> &'a [u8] {
        if len == 0 {
            return &[];
        }
        // SAFETY: generated code passes a live string's address, and after it its length.
        unsafe { std::slice::from_raw_parts(self.0, len) }
    }
}

/// The members of an IN list too long to compare one by one.
pub struct ValueSet {
    /// Integers, and floats by their ordinals.
    numbers: HashSet<i128>,
    texts: HashSet<Box<[u8]>>,
}

impl ValueSet {
    pub fn new(values: &[Value]) -> ValueSet {
        let number = |v: &Value| v.as_int().or(v.as_float().map(|f| float_ordinal(f).into()));
        let texts = values.iter().filter_map(Value::as_bytes).map(Box::from).collect();
        ValueSet { numbers: values.iter().filter_map(number).collect(), texts }
    }
}

helpers! {
    /// -1, 0 or 1.
    COMPARE(left: Text, left_len: usize, right: Text, right_len: usize) -> i64 {
        left.bytes(left_len).cmp(right.bytes(right_len)) as i64
    }

    HASH(text: Text, len: usize) -> u64 {
        hash::of_bytes(text.bytes(len))
    }

    ORDINAL(text: Text, len: usize) -> i64 {
        text_ordinal(text.bytes(len))
    }

    MATCHES(pattern: &Wildcards, text: Text, len: usize) -> u64 {
        pattern.matches(text.bytes(len)).into()
    }

    HAS_TEXT(set: &ValueSet, text: Text, len: usize) -> u64 {
        set.texts.contains(text.bytes(len)).into()
    }

    HAS_NUMBER(set: &ValueSet, low: u64, high: i64) -> u64 {
        set.numbers.contains(&(i128::from(high) << 64 | i128::from(low))).into()
    }
}
