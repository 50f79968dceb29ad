//! What `EXPLAIN ANALYZE` learns from one thread.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// Word 0 is the operator now running, plus one, and word `1 + i` the rows that left operator `i`.
/// One thread writes them; a timer reads the first.
pub struct Meters(Box<[AtomicU64]>);

impl Meters {
    pub fn new(operators: usize) -> Meters {
        Meters((0..=operators).map(|_| AtomicU64::new(0)).collect())
    }

    pub fn address(&self) -> *const AtomicU64 {
        self.0.as_ptr()
    }

    pub fn enter(&self, operator: usize) {
        self.0[0].store(operator as u64 + 1, Relaxed);
    }

    pub fn leave(&self) {
        self.0[0].store(0, Relaxed);
    }

    pub fn current(&self) -> Option<usize> {
        (self.0[0].load(Relaxed) as usize).checked_sub(1)
    }

    pub fn count(&self, operator: usize, rows: usize) {
        self.0[1 + operator].fetch_add(rows as u64, Relaxed);
    }

    pub fn rows(&self, operator: usize) -> u64 {
        self.0[1 + operator].load(Relaxed)
    }
}
