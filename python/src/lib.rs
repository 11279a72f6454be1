//! `kepflow._native`: it converts arguments and results, and runs each job beside the interpreter. The package in
//! `kepflow/` gives it its public shape.

mod arguments;
mod arrays;
mod call;
mod environment;
mod errors;
mod exchange;
mod job;
mod model;
mod pool;
mod process;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        arguments::File,
        call::{Reply, call, keywords},
        environment::{BitSequence, Environment},
        exchange::{Donor, Exchange, Recipient, Transplant},
        model::{Model, check, check_loss},
        pool::Pool,
        process::{close, driver_variables, main},
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        kepflow::cli::hide_lost_device_panics();
        module.add("VERSION", env!("CARGO_PKG_VERSION"))
    }
}
