//! Distinct strings, each with a code.

use std::hash::BuildHasher;
use std::sync::Arc;

use itertools::Itertools;
use wholestage_runtime::batch::{Shape, Strings, Values, Vector};

/// Codes count up from 0, in the order in which strings are first inserted.
#[derive(Debug)]
pub struct Dictionary {
    /// Open addressing over a power of two, at most a quarter full. Each holds a code, or `FREE`.
    slots: Vec<u32>,
    entries: Vec<Entry>,
    bytes: Vec<u8>,
}

const FREE: u32 = u32::MAX;

#[derive(Debug)]
struct Entry {
    key: Key,
    start: usize,
}

/// Tells strings of up to 16 bytes apart by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Key {
    head: u64,
    tail: u64,
    len: usize,
}

impl Key {
    #[inline(always)]
    fn of(string: &[u8]) -> Key {
        fn ends<const N: usize>(string: &[u8]) -> Option<([u8; N], [u8; N])> {
            Some((*string.first_chunk()?, *string.last_chunk()?))
        }
        let len = string.len();
        let (head, tail) = if let Some((head, tail)) = ends(string) {
            let hash = || foldhash::fast::FixedState::default().hash_one(string);
            (if len > 16 { hash() } else { u64::from_le_bytes(head) }, u64::from_le_bytes(tail))
        } else if let Some((head, tail)) = ends(string) {
            (u32::from_le_bytes(head).into(), u32::from_le_bytes(tail).into())
        } else if len > 0 {
            (u16::from_le_bytes([string[0], string[len / 2]]).into(), string[len - 1].into())
        } else {
            (0, 0)
        };
        Key { head, tail, len }
    }

    #[inline(always)]
    fn hash(self) -> usize {
        let head = (self.head ^ 0x243f_6a88_85a3_08d3).wrapping_add(self.len as u64);
        let product = u128::from(head) * u128::from(self.tail ^ 0x9e37_79b9_7f4a_7c15);
        ((product ^ product >> 64) as u64).wrapping_mul(0xd6e8_feb8_6659_fd93) as usize >> 32
    }
}

impl Default for Dictionary {
    fn default() -> Dictionary {
        Dictionary { slots: vec![FREE; 256], entries: Vec::new(), bytes: Vec::new() }
    }
}

impl Dictionary {
    /// The same strings, with codes that ascend as they do.
    pub fn ordered(&self) -> Dictionary {
        self.iter().sorted_unstable().collect()
    }

    /// That of codes into this dictionary, which must be ordered and not empty.
    pub fn shape(&self, nullable: bool) -> Shape {
        Shape::coded(Arc::new(self.strings().into_ordered()), nullable)
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.entries.iter().map(|entry| self.string(entry))
    }

    pub fn strings(&self) -> Strings {
        self.iter().collect()
    }

    #[inline]
    fn string(&self, entry: &Entry) -> &[u8] {
        &self.bytes[entry.start..][..entry.key.len]
    }

    /// The code of `string`, or else the free slot in which it belongs.
    #[inline(always)]
    fn probe(&self, key: Key, string: &[u8]) -> Result<usize, usize> {
        let mut slot = key.hash();
        loop {
            slot &= self.slots.len() - 1;
            let code = self.slots[slot] as usize;
            let Some(entry) = self.entries.get(code) else { return Err(slot) };
            if entry.key == key && (key.len <= 16 || self.string(entry) == string) {
                return Ok(code);
            }
            slot += 1;
        }
    }

    #[inline]
    pub fn find(&self, string: &[u8]) -> Option<usize> {
        self.probe(Key::of(string), string).ok()
    }

    /// The code of `string`, which is new if the string is.
    #[inline]
    pub fn insert(&mut self, string: &[u8]) -> usize {
        let key = Key::of(string);
        self.probe(key, string).unwrap_or_else(|slot| self.add(slot, key, string))
    }

    fn add(&mut self, slot: usize, key: Key, string: &[u8]) -> usize {
        let code = self.len();
        self.slots[slot] = code as u32;
        self.entries.push(Entry { key, start: self.bytes.len() });
        self.bytes.extend_from_slice(string);
        if self.len() * 4 > self.slots.len() {
            self.grow();
        }
        code
    }

    #[cold]
    fn grow(&mut self) {
        self.slots = vec![FREE; self.slots.len() * 2];
        let mask = self.slots.len() - 1;
        for (code, entry) in self.entries.iter().enumerate() {
            let mut slot = entry.key.hash() & mask;
            while self.slots[slot] != FREE {
                slot = (slot + 1) & mask;
            }
            self.slots[slot] = code as u32;
        }
    }

    /// The code of each row of a vector of strings, plain or coded; 0 for one that is not here.
    pub fn encode(&self, vector: &Vector) -> Values {
        let codes = |strings: &Strings| {
            strings.iter().map(|string| self.find(string).unwrap_or(0) as i32).collect_vec()
        };
        match (&vector.values, &vector.dictionary) {
            (Values::Strings(strings), _) => codes(strings).into(),
            (own, Some(entries)) if entries.len() <= own.len() => {
                let translated = codes(entries);
                let own = own.integers::<i32>();
                own.iter().map(|&code| translated[code as usize]).collect_vec().into()
            }
            _ => self.encode(&vector.decoded()),
        }
    }
}

impl<'a> FromIterator<&'a [u8]> for Dictionary {
    fn from_iter<I: IntoIterator<Item = &'a [u8]>>(strings: I) -> Dictionary {
        let mut dictionary = Dictionary::default();
        strings.into_iter().for_each(|string| _ = dictionary.insert(string));
        dictionary
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn codes_ascend_with_the_distinct_strings(
            strings in prop::collection::vec(prop::collection::vec(0..2_u8, 0..24), 0..300),
        ) {
            let dictionary = Dictionary::from_iter(strings.iter().map(Vec::as_slice)).ordered();
            let distinct = strings.iter().sorted().dedup().collect_vec();
            prop_assert!(dictionary.iter().eq(&mut distinct.iter().map(|string| &string[..])));
            for (code, string) in distinct.iter().enumerate() {
                prop_assert_eq!(dictionary.find(string), Some(code));
            }
            prop_assert_eq!(dictionary.find(&[2]), None);
        }
    }
}
