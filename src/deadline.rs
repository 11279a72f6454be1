//! Time limits, cancellation, and host work that runs beside the caller's thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use crate::{Error, Result};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Makes every job of this process that has a time limit, now or later, act as if that had come. It is for a handler of
/// Ctrl-C; to stop one job and go on with others, use a [`Run`](crate::kidney::Run).
pub fn interrupt() {
    INTERRUPTED.store(true, Ordering::Relaxed);
}

/// Whether [`interrupt`] has been called.
pub fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

/// When work must stop. Clones share one cancellation flag.
#[derive(Clone, Debug)]
pub(crate) struct Deadline {
    start: Instant,
    limit: Duration,
    cancelled: Arc<AtomicBool>,
}

impl Deadline {
    pub fn after(limit: Duration) -> Self {
        Self { start: Instant::now(), limit, cancelled: Arc::default() }
    }

    pub fn never() -> Self {
        Self::after(Duration::MAX)
    }

    /// A deadline that comes when half of what is left has gone.
    pub fn halved(&self) -> Self {
        Self { limit: self.limit - self.limit.saturating_sub(self.elapsed()) / 2, ..self.clone() }
    }

    pub fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    pub fn left(&self) -> Duration {
        if self.cancelled.load(Ordering::Relaxed) || (interrupted() && self.limit != Duration::MAX) {
            return Duration::ZERO;
        }
        self.limit.saturating_sub(self.elapsed())
    }

    pub fn passed(&self) -> bool {
        self.left().is_zero()
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }
}

/// Work on its own thread, for solver calls that cannot be cut into short steps.
pub(crate) struct Background<T>(Receiver<Result<T>>);

impl<T: Send + 'static> Background<T> {
    pub fn spawn(work: impl FnOnce() -> Result<T> + Send + 'static) -> Self {
        let (sender, receiver) = channel();
        // A failed send means that the caller has stopped listening.
        std::thread::spawn(move || drop(sender.send(work())));
        Self(receiver)
    }

    /// The result, if it comes within a few milliseconds.
    pub fn poll(&self) -> Result<Option<T>> {
        match self.0.recv_timeout(Duration::from_millis(10)) {
            Ok(result) => result.map(Some),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err(Error::Solver("its thread ended early".into())),
        }
    }
}
