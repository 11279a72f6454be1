//! Numbers to and from NumPy.

use kepflow::gflownet::State;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;

/// A number that NumPy has a type for.
pub trait Element: bytemuck::Pod {
    const DTYPE: &str;
}

impl Element for u8 {
    const DTYPE: &str = "uint8";
}

impl Element for u32 {
    const DTYPE: &str = "uint32";
}

impl Element for f64 {
    const DTYPE: &str = "float64";
}

/// An array of one dimension, which may be written to.
pub fn array<'py, T: Element>(py: Python<'py>, numbers: &[T]) -> PyResult<Bound<'py, PyAny>> {
    let bytes = PyByteArray::new(py, bytemuck::cast_slice(numbers));
    py.import(intern!(py, "numpy"))?.call_method1(intern!(py, "frombuffer"), (bytes, T::DTYPE))
}

/// An array with a row for each state.
pub fn states<'py, 'a>(
    py: Python<'py>,
    states: impl IntoIterator<Item = &'a State>,
    words: usize,
) -> PyResult<Bound<'py, PyAny>> {
    let flat: Vec<u32> = states.into_iter().flatten().copied().collect();
    array(py, &flat)?.call_method1(intern!(py, "reshape"), (-1, words))
}
