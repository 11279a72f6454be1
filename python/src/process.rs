//! The start and the end of the Python process.
//!
//! `exit` runs the destructors of the driver's libraries, and Mesa crashes if it is at work then. So every job is stopped
//! first. The work of a device that was lost cannot be waited for, so then those destructors are skipped.

use std::ffi::OsString;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::thread::{self, ThreadId};

use kepflow::{Control, DeviceFault, cli};
use pyo3::exceptions::PySystemExit;
use pyo3::prelude::*;

use crate::job::TICK;

/// The thread that is ending the interpreter.
static CLOSER: OnceLock<ThreadId> = OnceLock::new();

/// Each running job, with the id of its process: one that was forked has none of its parent's threads.
fn jobs() -> MutexGuard<'static, Vec<(u32, Weak<Control>)>> {
    static JOBS: Mutex<Vec<(u32, Weak<Control>)>> = Mutex::new(Vec::new());
    let mut jobs = JOBS.lock().unwrap_or_else(PoisonError::into_inner);
    jobs.retain(|(process, job)| *process == std::process::id() && job.strong_count() > 0);
    jobs
}

/// A job that [`close`] waits for, until every clone is dropped.
#[derive(Clone)]
pub struct Running(Arc<Control>);

impl Running {
    pub fn new(control: &Control) -> Self {
        let control = Arc::new(control.clone());
        jobs().push((std::process::id(), Arc::downgrade(&control)));
        Self(control)
    }

    pub fn control(&self) -> &Control {
        &self.0
    }
}

/// Ends a daemon thread's call once the interpreter is ending, which would otherwise kill the thread inside Rust's frames.
pub fn check_open() -> PyResult<()> {
    match CLOSER.get() {
        Some(&closer) if closer != thread::current().id() => Err(PySystemExit::new_err(())),
        _ => Ok(()),
    }
}

/// Stops the jobs that are still running, and closes the devices.
#[pyfunction]
pub fn close(py: Python<'_>) -> PyResult<()> {
    CLOSER.get_or_init(|| thread::current().id());
    loop {
        let running: Vec<_> = jobs().iter().filter_map(|(_, job)| job.upgrade()).collect();
        if running.is_empty() {
            py.detach(cli::close_devices);
            return Ok(());
        }
        for control in running {
            control.cancel();
        }
        py.detach(|| thread::sleep(TICK));
        py.check_signals()?;
    }
}

/// Has the next call open a new device.
pub fn after_device_fault(fault: &DeviceFault) {
    cli::close_devices();
    if *fault == DeviceFault::Lost {
        skip_destructors();
    }
}

/// Has `exit` end the process with its status, before it reaches the handlers that were registered earlier. Python has
/// finished by then.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "the handler ignores its argument, and a null stream means every stream")]
fn skip_destructors() {
    use std::ffi::{c_int, c_void};

    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    extern "C" fn end(status: c_int, _: *mut c_void) {
        unsafe {
            libc::fflush(std::ptr::null_mut());
            libc::_exit(status)
        }
    }
    unsafe { on_exit(end, std::ptr::null_mut()) };
}

/// Only glibc tells a handler the status.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn skip_destructors() {}

/// The environment variables to set before an adapter is opened.
#[pyfunction]
pub fn driver_variables() -> Vec<(&'static str, String)> {
    cli::driver_variables()
}

/// Runs the `kepflow` command, and returns its exit code.
#[pyfunction]
pub fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| cli::main(arguments))
}
