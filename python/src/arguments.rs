//! Python's values as a call's arguments.

use std::path::PathBuf;

use kepflow::cli::{Argument, Call};
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyFloat, PyInt, PyString};

use crate::errors::{self, Failure};
use crate::exchange;
use crate::pool::Pool;

/// A list of pairs is the deepest that a flag takes.
const MOST_DEPTH: usize = 2;

/// Text that is read in place of a file.
#[pyclass(frozen, module = "kepflow._native")]
pub struct File {
    name: String,
    text: String,
}

#[pymethods]
impl File {
    #[new]
    fn new(name: String, text: String) -> Self {
        Self { name, text }
    }
}

/// The call of a command. A keyword that is `None` is left out. What a function among them raises goes to `failure`.
pub fn call(
    command: &str,
    inputs: &[Bound<'_, PyAny>],
    keywords: &Bound<'_, PyDict>,
    failure: &Failure,
) -> PyResult<Call> {
    let mut call = Call::new(command).map_err(errors::exception)?;
    for input in inputs {
        call.input(argument(input, failure, 0)?);
    }
    for (keyword, value) in keywords.iter().filter(|(_, value)| !value.is_none()) {
        call.keyword(keyword.extract()?, argument(&value, failure, 0)?).map_err(PyTypeError::new_err)?;
    }
    Ok(call)
}

fn argument(value: &Bound<'_, PyAny>, failure: &Failure, depth: usize) -> PyResult<Argument> {
    let py = value.py();
    let as_text = || Ok(Argument::Text(value.str()?.extract()?));
    if let Ok(pool) = value.cast::<Pool>() {
        Ok(Argument::Pool(pool.get().0.clone()))
    } else if value.is_instance_of::<PyString>() {
        Ok(Argument::Text(value.extract()?))
    } else if value.is_exact_instance_of::<PyInt>() || value.is_instance_of::<PyFloat>() {
        as_text()
    } else if let Ok(is_given) = value.extract() {
        Ok(Argument::Switch(is_given))
    } else if let Ok(file) = value.cast::<File>() {
        let File { name, text } = file.get();
        Ok(Argument::File { name: name.clone(), content: text.clone().into() })
    } else if let Ok(pairs) = value.cast::<PyDict>() {
        let text = |(key, value): (Bound<'_, PyAny>, Bound<'_, PyAny>)| {
            Argument::Text(if value.is_none() { format!("{key}=") } else { format!("{key}={value}") }.into())
        };
        Ok(Argument::List(pairs.iter().map(text).collect()))
    } else if value.is_callable() {
        Ok(Argument::Level(exchange::level(value, failure)))
    } else if value.hasattr(intern!(py, "__fspath__"))? {
        Ok(Argument::Text(value.extract::<PathBuf>()?.into()))
    } else if let (Ok(items), false, ..MOST_DEPTH) =
        (value.try_iter(), value.is_instance_of::<PyBytes>(), depth)
    {
        Ok(Argument::List(items.map(|item| argument(&item?, failure, depth + 1)).collect::<PyResult<_>>()?))
    } else if value.hasattr(intern!(py, "__float__"))? {
        as_text()
    } else {
        Err(PyTypeError::new_err(format!("an argument cannot be of the type {}", value.get_type().name()?)))
    }
}
