//! An exchange, as a Python function that is a level of the objective sees it.

use std::sync::Arc;

use kepflow::kidney::{self, Candidate, ExchangeKind, Objective, Party};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors::Failure;
use crate::pool::attributes;

/// The level that a function values. Its name ends in `()`, so a saved result never takes it for one of the library's.
pub fn level(function: &Bound<'_, PyAny>, failure: &Failure) -> Objective {
    let name = function.getattr("__name__").map_or("function".into(), |name| name.to_string());
    let (function, failure) = (function.clone().unbind(), failure.clone());
    Objective::custom(&format!("{name}()"), move |candidate| {
        let value = failure.guard(|py| function.bind(py).call1((Exchange::new(candidate),))?.extract());
        // The library ends a job at a value that is no number.
        value.unwrap_or(Some(f64::NAN))
    })
}

/// A cycle or a chain, with its donors chosen.
#[pyclass(frozen, get_all, module = "kepflow")]
pub struct Exchange {
    /// "cycle" or "chain".
    kind: &'static str,
    /// Its transplants, in giving order.
    transplants: Vec<Transplant>,
    /// The number of its recipients, and of its altruist if it has one.
    ways: usize,
    /// For a three-way exchange: how many two-way exchanges the rules allow among its members.
    back_arcs: usize,
    /// The donor at a chain's end.
    waiting_list_donor: Option<Donor>,
}

impl Exchange {
    fn new(candidate: &Candidate) -> Self {
        let pool = Arc::new(candidate.pool().clone());
        let donor = |donor: &kidney::Donor| Donor::new(&pool, donor);
        let transplants = candidate.transplants().map(|(from, to, score)| Transplant {
            donor: donor(from),
            recipient: Recipient::new(&pool, to),
            score: score.to_f64(),
        });
        Self {
            kind: if candidate.kind() == ExchangeKind::Cycle { "cycle" } else { "chain" },
            transplants: transplants.collect(),
            ways: candidate.ways(),
            back_arcs: candidate.back_arcs(),
            waiting_list_donor: candidate.waiting_list_donor().map(donor),
        }
    }
}

#[pymethods]
impl Exchange {
    fn __repr__(&self) -> String {
        let gifts: Vec<_> = self.transplants.iter().map(Transplant::__repr__).collect();
        format!("Exchange({:?}, [{}])", self.kind, gifts.join(", "))
    }
}

/// One gift.
#[pyclass(frozen, get_all, module = "kepflow")]
#[derive(Clone)]
pub struct Transplant {
    /// Who gives.
    donor: Donor,
    /// Who receives.
    recipient: Recipient,
    /// The arc's score.
    score: f64,
}

#[pymethods]
impl Transplant {
    /// The arc's attributes, such as `failure`.
    #[getter]
    fn attributes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        attributes(py, &self.donor.pool, &Party::Arc(self.donor.id.clone(), self.recipient.id.clone()))
    }

    fn __repr__(&self) -> String {
        format!("Transplant({:?}, {:?}, {})", self.donor.id, self.recipient.id, self.score)
    }
}

/// Someone willing to give a kidney.
#[pyclass(frozen, module = "kepflow")]
#[derive(Clone)]
pub struct Donor {
    pool: Arc<kidney::Pool>,
    /// The id.
    #[pyo3(get)]
    id: String,
    /// The id of the donor's own recipient, or None for an altruist.
    #[pyo3(get)]
    paired_recipient: Option<String>,
    /// "O", "A", "B" or "AB", where known.
    #[pyo3(get)]
    blood_group: Option<String>,
    /// In years, where known.
    #[pyo3(get)]
    age: Option<f64>,
}

impl Donor {
    pub fn new(pool: &Arc<kidney::Pool>, donor: &kidney::Donor) -> Self {
        Self {
            pool: pool.clone(),
            id: donor.id.clone(),
            paired_recipient: donor.recipient.clone(),
            blood_group: donor.blood_group.map(|group| group.to_string()),
            age: donor.age,
        }
    }
}

#[pymethods]
impl Donor {
    /// What else the pool says of them.
    #[getter]
    fn attributes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        attributes(py, &self.pool, &Party::Donor(self.id.clone()))
    }

    fn __repr__(&self) -> String {
        format!("Donor({:?})", self.id)
    }
}

/// A patient who needs a kidney.
#[pyclass(frozen, module = "kepflow")]
#[derive(Clone)]
pub struct Recipient {
    pool: Arc<kidney::Pool>,
    /// The id.
    #[pyo3(get)]
    id: String,
    /// "O", "A", "B" or "AB", where known.
    #[pyo3(get)]
    blood_group: Option<String>,
    /// The PRA as a fraction, where known.
    #[pyo3(get)]
    pra: Option<f64>,
}

impl Recipient {
    pub fn new(pool: &Arc<kidney::Pool>, recipient: &kidney::Recipient) -> Self {
        let blood_group = recipient.blood_group.map(|group| group.to_string());
        Self { pool: pool.clone(), id: recipient.id.clone(), blood_group, pra: recipient.pra }
    }
}

#[pymethods]
impl Recipient {
    /// What else the pool says of them.
    #[getter]
    fn attributes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        attributes(py, &self.pool, &Party::Recipient(self.id.clone()))
    }

    fn __repr__(&self) -> String {
        format!("Recipient({:?})", self.id)
    }
}
