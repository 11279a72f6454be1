//! Calling a command, and what it gives back.

use kepflow::cli;
use kepflow::report::PlanColumns;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::array;
use crate::errors::{self, Failure};
use crate::pool::Pool;
use crate::{arguments, job};

/// Runs a command. `watch` is given a line of progress now and then.
#[pyfunction]
pub fn call(
    command: &str,
    inputs: Vec<Bound<'_, PyAny>>,
    keywords: &Bound<'_, PyDict>,
    watch: &Bound<'_, PyAny>,
) -> PyResult<Reply> {
    let failure = Failure::default();
    let call = arguments::call(command, &inputs, keywords, &failure)?;
    let reply = job::run(watch, &failure, move |control| call.run(control))?;
    Ok(Reply { reply, failure })
}

/// The name and the help of each of a command's keywords.
#[pyfunction]
pub fn keywords(command: &str) -> PyResult<Vec<(String, String)>> {
    let keywords = cli::keywords(command).map_err(errors::exception)?;
    Ok(keywords.into_iter().map(|keyword| (keyword.name, keyword.help)).collect())
}

/// A command's result. Nothing is converted until it is asked for.
#[pyclass(frozen, module = "kepflow._native")]
pub struct Reply {
    reply: cli::Reply,
    /// That of the functions which the call was given.
    failure: Failure,
}

#[pymethods]
impl Reply {
    #[getter]
    fn document(&self) -> &str {
        &self.reply.document
    }

    /// The document as a file for another command.
    fn saved(&self, watch: &Bound<'_, PyAny>) -> PyResult<String> {
        let reply = self.reply.clone();
        let saved = job::run(watch, &Failure::default(), move |control| reply.saved(control));
        self.failure.check(watch.py()).and(saved)
    }

    #[getter]
    fn notes(&self) -> Vec<String> {
        self.reply.notes.clone()
    }

    #[getter]
    fn unfinished(&self) -> Option<&str> {
        self.reply.unfinished.as_deref()
    }

    #[getter]
    fn pools(&self) -> Vec<Pool> {
        self.reply.pools.iter().cloned().map(Pool).collect()
    }

    #[getter]
    fn plan_count(&self) -> usize {
        self.reply.plans.len()
    }

    /// Each plan's value at each level, one plan after another.
    fn values<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let values = self.reply.plans.iter().flat_map(|plan| &plan.values);
        array(py, &values.map(|value| value.to_f64()).collect::<Vec<_>>())
    }

    /// The donors that a plan leaves for the waiting list, and the transplants that it expects.
    fn details(&self, place: usize) -> Option<(Vec<String>, Option<f64>)> {
        let plan = self.reply.plans.get(place)?;
        Some((plan.waiting_list_donors.clone(), plan.expected_transplants.map(|value| value.to_f64())))
    }

    /// The columns of the plans from `start` up to `end`.
    fn columns<'py>(&self, py: Python<'py>, start: usize, end: usize) -> PyResult<Bound<'py, PyDict>> {
        let plans = self.reply.plans.get(start..end).unwrap_or_default();
        let table = py.detach(|| PlanColumns::new(plans, self.reply.pools.first()));
        let columns = PyDict::new(py);
        columns.set_item("plan", array(py, &table.plan)?)?;
        columns.set_item("exchange", array(py, &table.exchange)?)?;
        columns.set_item("is_chain", array(py, &table.is_chain)?)?;
        columns.set_item("step", array(py, &table.step)?)?;
        columns.set_item("donor", array(py, &table.donor)?)?;
        columns.set_item("recipient", array(py, &table.recipient)?)?;
        columns.set_item("score", array(py, &table.score)?)?;
        columns.set_item("donors", table.donors)?;
        columns.set_item("recipients", table.recipients)?;
        Ok(columns)
    }
}
