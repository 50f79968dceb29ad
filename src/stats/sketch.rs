//! Counting distinct values approximately: HyperLogLog.

use std::hash::BuildHasher;

use wholestage_runtime::batch::{Values, Vector};
use wholestage_runtime::match_integers;
use wholestage_runtime::value::float_ordinal;

/// The standard error is 1.04 / sqrt(2 ^ `INDEX_BITS`), or 1.6%.
const INDEX_BITS: u32 = 12;
const REGISTERS: usize = 1 << INDEX_BITS;

#[derive(Clone)]
pub struct Sketch(Box<[u8; REGISTERS]>);

impl Default for Sketch {
    fn default() -> Sketch {
        Sketch(Box::new([0; REGISTERS]))
    }
}

impl Sketch {
    pub fn add(&mut self, vector: &Vector) {
        for hash in hashes(vector) {
            let rank = (hash | 1 << (64 - INDEX_BITS)).trailing_zeros() as u8 + 1;
            let register = &mut self.0[(hash >> (64 - INDEX_BITS)) as usize];
            if rank > *register {
                *register = rank;
            }
        }
    }

    pub fn merged(mut self, other: Sketch) -> Sketch {
        self.0.iter_mut().zip(*other.0).for_each(|(own, other)| *own = other.max(*own));
        self
    }

    pub fn estimate(&self) -> f64 {
        let mut histogram = [0_u32; 64];
        self.0.iter().for_each(|&rank| histogram[usize::from(rank)] += 1);
        let weights = (0..).zip(histogram).map(|(rank, n)| f64::from(n) / (1_u64 << rank) as f64);
        let (registers, empty) = (REGISTERS as f64, f64::from(histogram[0]));
        let raw = 0.7211 * registers * registers / weights.sum::<f64>();
        let few = raw <= 3.0 * registers && empty > 0.0;
        if few { registers * (registers / empty).ln() } else { raw }.round()
    }
}

/// A hash of each value that is not NULL. No two integers of up to 64 bits share one.
pub fn hashes(vector: &Vector) -> Vec<u64> {
    fn of_int(int: i128) -> u64 {
        let mix = |word: u64| (word ^ word >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
        let excess = (int - i128::from(int as i64)) >> 64;
        let mixed = mix(mix((int as u64 ^ mix(excess as u64)).wrapping_add(0x9e37_79b9)));
        mixed ^ mixed >> 32
    }
    let of_float = |float: f64| of_int(float_ordinal(float).into());
    let of_bytes = |bytes: &[u8]| foldhash::quality::FixedState::default().hash_one(bytes);
    let mut hashes: Vec<u64> = match vector.dictionary {
        Some(_) => (0..vector.len()).map(|row| of_bytes(vector.bytes(row))).collect(),
        None => match_integers!(&vector.values,
            ints => ints.iter().map(|&int| of_int(Into::into(int))).collect(),
            Values::F32(floats) => floats.iter().map(|&float| of_float(float.into())).collect(),
            Values::F64(floats) => floats.iter().map(|&float| of_float(float)).collect(),
            Values::Strings(strings) => strings.iter().map(of_bytes).collect(),
        ),
    };
    if let Some(nulls) = &vector.nulls {
        let mut nulls = nulls.iter();
        hashes.retain(|_| nulls.next() == Some(&0));
    }
    hashes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn estimates_are_within_a_few_percent() {
        for (distinct, stride) in [(3, 1), (900, -7), (12_000, 1), (200_000, 1 << 32)] {
            let mut sketch = Sketch::default();
            let values = (0..2 * distinct).map(|value: i64| value % distinct * stride);
            sketch.add(&Vector::new(Vec::from_iter(values)));
            let error = sketch.estimate() / distinct as f64 - 1.0;
            assert!(error.abs() < 0.05, "{distinct} values, off by {error}");
        }
    }
}
