//! Running a job on a thread of its own. Only the calling thread can hear Ctrl-C, so it stays free to.

use std::ops::ControlFlow;
use std::panic::resume_unwind;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use kepflow::{Control, Error, cli};
use pyo3::prelude::*;

use crate::errors::{self, Failure};
use crate::process;

/// How often the calling thread looks for a signal, and shows the progress.
pub const TICK: Duration = Duration::from_millis(50);
/// How long an interrupted call waits for its job to stop. A job in a longer step stops after the call has raised.
const PATIENCE: Duration = Duration::from_millis(400);
/// That of a main thread on Linux, where the command runs its jobs.
const STACK_BYTES: usize = 8 << 20;

/// Waits for the `work` without the GIL. `watch` is given a line of progress at each tick.
pub fn run<T: Send + 'static>(
    watch: &Bound<'_, PyAny>,
    failure: &Failure,
    work: impl FnOnce(&Control) -> kepflow::Result<T> + Send + 'static,
) -> PyResult<T> {
    let py = watch.py();
    process::check_open()?;
    let latest = Arc::new(Mutex::new(None));
    let control = Control::new().watched({
        let latest = latest.clone();
        move |progress| {
            *latest.lock().unwrap_or_else(PoisonError::into_inner) = Some(*progress);
            ControlFlow::Continue(())
        }
    });
    let (sender, receiver) = channel();
    let running = process::Running::new(&control);
    let _waiting = running.clone();
    let thread =
        std::thread::Builder::new().name("kepflow".into()).stack_size(STACK_BYTES).spawn(move || {
            let result = work(running.control());
            if let Err(Error::Device(fault)) = &result {
                process::after_device_fault(fault);
            }
            // A failed send means that the caller has stopped waiting.
            let _ = sender.send(result);
        })?;
    let receiver = Mutex::new(receiver);
    let wait =
        |time| py.detach(|| receiver.lock().unwrap_or_else(PoisonError::into_inner).recv_timeout(time));

    loop {
        match wait(TICK) {
            Ok(result) => {
                process::check_open()?;
                failure.check(py)?;
                return result.map_err(errors::exception);
            }
            Err(RecvTimeoutError::Disconnected) => {
                failure.check(py)?;
                resume_unwind(py.detach(|| thread.join()).expect_err("the thread sends unless it panics"));
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        let progress = *latest.lock().unwrap_or_else(PoisonError::into_inner);
        let line = progress.as_ref().map(cli::describe).unwrap_or_default();
        if let Err(error) =
            py.check_signals().and_then(|()| failure.check(py)).and_then(|()| watch.call1((line,)))
        {
            control.cancel();
            let _ = wait(PATIENCE);
            failure.abandon();
            return Err(error);
        }
    }
}
