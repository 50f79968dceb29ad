//! Random numbers.

use std::sync::atomic::{AtomicU64, Ordering};

use super::hash::{Mixer, Murmur3};

/// With a seed, the sequence is that of Spark's first partition, shared among all threads.
pub struct Random(Option<AtomicU64>);

impl Random {
    pub fn new(seed: Option<i64>) -> Random {
        Random(seed.map(|seed| {
            let low = Murmur3::mix(&seed.to_be_bytes(), 0x3c07_4a61);
            let high = Murmur3::mix(&seed.to_be_bytes(), low);
            AtomicU64::new((high as u64) << 32 | u64::from(low as u32))
        }))
    }

    /// From 0 up to, but not including, 1.
    #[inline]
    pub fn uniform(&self) -> f64 {
        let Some(state) = &self.0 else { return fastrand::f64() };
        let before = state.update(Ordering::Relaxed, Ordering::Relaxed, |bits| step(step(bits)));
        let (high, low) = (step(before) % (1 << 26), step(step(before)) % (1 << 27));
        (high << 27 | low) as f64 / (1_u64 << 53) as f64
    }

    /// Of digits and ASCII letters.
    pub fn text(&self, length: usize) -> String {
        const SYMBOLS: &[u8] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
        let symbol = |_| char::from(SYMBOLS[(self.uniform() * SYMBOLS.len() as f64) as usize]);
        (0..length).map(symbol).collect()
    }

    /// By the polar method.
    pub fn normal(&self) -> f64 {
        loop {
            let (x, y) = (2.0 * self.uniform() - 1.0, 2.0 * self.uniform() - 1.0);
            let square = x * x + y * y;
            if square < 1.0 && square != 0.0 {
                return x * (-2.0 * square.ln() / square).sqrt();
            }
        }
    }
}

fn step(bits: u64) -> u64 {
    let bits = bits ^ bits << 21;
    let bits = bits ^ bits >> 35;
    bits ^ bits << 4
}

/// Of version 4.
pub fn uuid() -> String {
    let bits = fastrand::u128(..) & !(0xf << 76 | 0x3 << 62) | 0x4 << 76 | 0x2 << 62;
    let hex = format!("{bits:032x}");
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}
