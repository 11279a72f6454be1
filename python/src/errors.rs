//! The library's errors as the exceptions of `kepflow.errors`, and the way back for one that a callback raised.

use std::sync::{Arc, OnceLock};

use kepflow::{Error, cli};
use pyo3::exceptions::{PyOSError, PyRuntimeError};
use pyo3::prelude::*;

pub fn exception(error: Error) -> PyErr {
    let class = match &error {
        Error::Io { path, source } => {
            let Some(code) = source.raw_os_error() else {
                return PyOSError::new_err(cli::in_keywords(&error));
            };
            // Given a code, `OSError` makes its subclass, such as `FileNotFoundError`.
            let words = source.to_string().replace(&format!(" (os error {code})"), "");
            return PyOSError::new_err((
                code,
                words,
                path.clone().into_os_string(),
                cfg!(windows).then_some(code),
            ));
        }
        Error::File { .. } | Error::Input(_) => "InputError",
        Error::Setting(_) => "SettingError",
        Error::Limit(_) => "LimitError",
        Error::NoAdapter(_) => "NoAdapterError",
        Error::Shader(_) => "ShaderError",
        Error::Rule { .. } => "RuleError",
        Error::Diverged { .. } => "DivergedError",
        Error::Device(_) => "DeviceError",
        Error::Solver(_) => "SolverError",
        Error::Unfinished { .. } => "UnfinishedError",
        _ => "KepflowError",
    };
    // The compiler's message has several lines, and quotes only the user's own shader.
    let message = if let Error::Shader(message) = error { message } else { cli::in_keywords(&error) };
    Python::attach(|py| {
        let made = py.import("kepflow.errors").and_then(|module| module.call_method1(class, (message,)));
        made.map_or_else(|error| error, PyErr::from_value)
    })
}

/// The first exception that a job's callbacks raised. Clones share it.
#[derive(Clone, Default)]
pub struct Failure(Arc<OnceLock<PyErr>>);

impl Failure {
    /// Runs a callback, unless one has failed. `None` means that the job must end.
    pub fn guard<T>(&self, callback: impl FnOnce(Python<'_>) -> PyResult<T>) -> Option<T> {
        if self.0.get().is_some() {
            return None;
        }
        Python::attach(callback).map_err(|error| self.0.set(error)).ok()
    }

    /// Keeps a job that nobody waits for from calling back.
    pub fn abandon(&self) {
        let _ = self.0.set(PyRuntimeError::new_err("the call was abandoned"));
    }

    pub fn check(&self, py: Python<'_>) -> PyResult<()> {
        self.0.get().map_or(Ok(()), |error| Err(error.clone_ref(py)))
    }
}
