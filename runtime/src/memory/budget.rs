//! The limit on a query's operator state.

use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::error;
use crate::error::Result;

pub struct Budget {
    limit: usize,
    used: AtomicUsize,
}

/// Some of a budget, until it is dropped.
pub struct Reservation<'a> {
    budget: &'a Budget,
    bytes: usize,
}

/// The memory of the machine, or of its control group if that has less; unbounded if neither says.
static AVAILABLE: LazyLock<usize> = LazyLock::new(|| {
    let first_number = |(path, unit): (&str, usize)| {
        let text = std::fs::read_to_string(path).ok()?;
        Some(text.split_whitespace().find_map(|word| word.parse::<usize>().ok())? * unit)
    };
    let sources = [
        ("/proc/meminfo", 1024),
        ("/sys/fs/cgroup/memory.max", 1),
        ("/sys/fs/cgroup/memory/memory.limit_in_bytes", 1),
    ];
    sources.into_iter().filter_map(first_number).min().unwrap_or(usize::MAX)
});

impl Budget {
    /// With no `limit`, half of what is available.
    pub fn new(limit: Option<usize>) -> Budget {
        Budget { limit: limit.unwrap_or_else(|| *AVAILABLE / 2), used: AtomicUsize::new(0) }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn nothing(&self) -> Reservation<'_> {
        Reservation { budget: self, bytes: 0 }
    }

    /// `purpose` is the subject of the error: "A sort" needs more memory.
    pub fn reserve(&self, bytes: usize, purpose: &str) -> Result<Reservation<'_>> {
        let mut reservation = self.nothing();
        reservation.grow(bytes, purpose)?;
        Ok(reservation)
    }
}

impl Reservation<'_> {
    pub fn grow(&mut self, bytes: usize, purpose: &str) -> Result<()> {
        self.resize(self.bytes.saturating_add(bytes), purpose)
    }

    /// On an error, it stays as it was.
    pub fn resize(&mut self, bytes: usize, purpose: &str) -> Result<()> {
        let Budget { limit, used } = self.budget;
        let resized =
            |used: usize| (used - self.bytes).checked_add(bytes).filter(|total| total <= limit);
        if bytes != self.bytes && used.try_update(Relaxed, Relaxed, resized).is_err() {
            return Err(error!(
                UNABLE_TO_ACQUIRE_MEMORY,
                "{purpose} needs more memory than the {limit} bytes that wholestage.memoryLimit allows a query."
            ));
        }
        self.bytes = bytes;
        Ok(())
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.bytes, Relaxed);
    }
}
