//! The threads that a query runs on. The calling thread is always one of them.

use std::ops::Range;
use std::sync::Mutex;

use crate::error::{Error, Result};

pub struct Workers {
    count: usize,
    /// All threads but the caller's.
    helpers: Option<rayon::ThreadPool>,
}

impl Workers {
    /// Only the calling thread.
    pub const ALONE: Workers = Workers { count: 1, helpers: None };

    pub fn new(count: usize) -> Result<Workers> {
        let pool = || {
            rayon::ThreadPoolBuilder::new()
                .num_threads(count - 1)
                .thread_name(|index| format!("wholestage-{index}"))
                .build()
        };
        let helpers = (count > 1).then(pool).transpose().map_err(Error::internal)?;
        Ok(Workers { count: count.max(1), helpers })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// These workers, or for a job too small to share, only the calling thread.
    pub fn if_worthwhile(&self, worthwhile: bool) -> &Workers {
        static ALONE: Workers = Workers::ALONE;
        if worthwhile { self } else { &ALONE }
    }

    /// Hands out `tasks` in order, each to one thread, and returns the results in that order.
    pub fn map<T: Send, R: Send>(
        &self,
        tasks: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> R + Sync,
    ) -> Vec<R> {
        let tasks: Vec<T> = tasks.into_iter().collect();
        let threads = self.count.min(tasks.len());
        let mut results: Vec<Option<R>> = tasks.iter().map(|_| None).collect();
        let queue = Mutex::new(tasks.into_iter().zip(&mut results));
        let next = || queue.lock().ok()?.next();
        self.on_threads(threads, &|| {
            while let Some((task, result)) = next() {
                *result = Some(work(task));
            }
        });
        results.into_iter().flatten().collect()
    }

    /// [`Workers::map`] for work that may fail; the earliest task's error wins.
    pub fn try_map<T: Send, R: Send>(
        &self,
        tasks: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.map(tasks, work).into_iter().collect()
    }

    fn on_threads(&self, threads: usize, work: &(dyn Fn() + Sync)) {
        match &self.helpers {
            Some(helpers) if threads > 1 => helpers.in_place_scope(|scope| {
                (1..threads).for_each(|_| scope.spawn(|_| work()));
                work();
            }),
            _ => work(),
        }
    }
}

/// Cuts `rows` into consecutive ranges of at most `size`.
pub fn chunks(rows: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let end = rows.end;
    rows.step_by(size).map(move |start| start..end.min(start + size))
}

/// The first of `range` that is not `before`, in time logarithmic in how far on it lies.
pub fn gallop(range: Range<usize>, before: impl Fn(usize) -> bool) -> usize {
    let (mut at, mut stride, mut growing) = (range.start, 1, true);
    while stride > 0 {
        let skips = at + stride <= range.end && before(at + stride - 1);
        at += if skips { stride } else { 0 };
        growing &= skips;
        stride = if growing { stride * 2 } else { stride / 2 };
    }
    at
}
