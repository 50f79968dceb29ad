//! Long calls that Ctrl-C can stop.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use pyo3::prelude::*;

use crate::exception;

/// How long a signal may wait for its handler.
const PATIENCE: Duration = Duration::from_millis(50);
/// That of a main thread. On a short stack, the engine maps another for each call.
const STACK_BYTES: usize = 8 << 20;

/// The calls that are running on one context, and the flag that cancels them.
#[derive(Default)]
pub struct Calls {
    cancel: Arc<AtomicBool>,
    running: Mutex<usize>,
    resumed: Condvar,
}

impl Calls {
    pub fn on(context: &wholestage::Context) -> Arc<Calls> {
        let calls = Calls::default();
        context.set_cancel_flag(calls.cancel.clone());
        Arc::new(calls)
    }

    /// Does `work` on another thread, since Python runs signal handlers only when its main thread
    /// asks it to. If one raises an exception, the work is cancelled and that is the result.
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce() -> wholestage::Result<T> + Send,
    ) -> PyResult<T> {
        let signals = || Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(()));
        py.detach(|| {
            let mut call = Call::begin(self);
            thread::scope(|scope| {
                let (alive, ended) = mpsc::channel::<()>();
                let worker = thread::Builder::new().stack_size(STACK_BYTES);
                let worker = worker.spawn_scoped(scope, move || {
                    let _alive = alive;
                    work()
                })?;
                while ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
                    signals().inspect_err(|_| call.cancel())?;
                }
                worker.join().unwrap_or_else(|panic| resume_unwind(panic)).map_err(exception)
            })
        })
    }

    fn running(&self) -> MutexGuard<'_, usize> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Keeps the flag from being lowered: a query that has seen it must still see it at its end, or it
/// would pass off some of its rows as all.
struct Call<'a> {
    calls: &'a Calls,
    has_cancelled: bool,
}

impl Call<'_> {
    fn begin(calls: &Calls) -> Call<'_> {
        *calls.running() += 1;
        Call { calls, has_cancelled: false }
    }

    fn cancel(&mut self) {
        self.has_cancelled = true;
        self.calls.cancel.store(true, Ordering::Relaxed);
    }
}

impl Drop for Call<'_> {
    /// The last to leave lowers the flag. The one that raised it waits for that, so that its
    /// thread's next query is not cancelled too.
    fn drop(&mut self) {
        let Calls { cancel, resumed, .. } = self.calls;
        let mut running = self.calls.running();
        *running -= 1;
        if *running == 0 {
            cancel.store(false, Ordering::Relaxed);
            resumed.notify_all();
        } else if self.has_cancelled {
            drop(resumed.wait_while(running, |_| cancel.load(Ordering::Relaxed)));
        }
    }
}
