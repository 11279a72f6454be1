//! `--verbose`: the library's log, on standard error.

use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use log::{LevelFilter, Log, Metadata, Record};

use super::output::to_standard_error;

struct Logger {
    /// When the latest command began.
    start: Mutex<Option<Instant>>,
}

static LOGGER: Logger = Logger { start: Mutex::new(None) };

impl Log for Logger {
    /// wgpu and the solvers log far more than a user could read.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with(env!("CARGO_PKG_NAME"))
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            let start = *self.start.lock().unwrap_or_else(PoisonError::into_inner);
            let seconds = start.map_or(0.0, |start| start.elapsed().as_secs_f64());
            to_standard_error(format_args!("[{seconds:.2} s] {}", record.args()));
        }
    }

    fn flush(&self) {}
}

/// Shows each decision if the flag was given once, and each step towards it if twice. A program that has a logger of its own
/// keeps it, and its level.
pub fn start(times_given: u8) {
    let mut start = LOGGER.start.lock().unwrap_or_else(PoisonError::into_inner);
    let is_installed = start.is_some() || times_given > 0 && log::set_logger(&LOGGER).is_ok();
    if is_installed {
        *start = Some(Instant::now());
        log::set_max_level(match times_given {
            0 => LevelFilter::Off,
            1 => LevelFilter::Info,
            _ => LevelFilter::Debug,
        });
    }
}
