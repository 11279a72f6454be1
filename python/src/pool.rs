//! A pool's people and arcs, to and from Python's values.

use std::sync::Arc;

use kepflow::kidney::{self, Attribute, Party, PoolBuilder};
use kepflow::report::summary;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyDict, PyTuple};

use crate::errors;
use crate::exchange::{Donor, Recipient};

#[pyclass(frozen, module = "kepflow._native")]
pub struct Pool(pub kidney::Pool);

#[derive(FromPyObject)]
enum Value {
    Flag(bool),
    Number(f64),
    Text(String),
}

/// A dictionary's entries, in its order.
struct Attributes(Vec<(String, Value)>);

impl FromPyObject<'_, '_> for Attributes {
    type Error = PyErr;

    fn extract(entries: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        entries.cast::<PyDict>()?.items().extract().map(Self)
    }
}

/// The id, the blood group, the PRA and the attributes.
type RecipientRow = (String, Option<String>, Option<f64>, Attributes);
/// The id, the paired recipient, the blood group, the age and the attributes.
type DonorRow = (String, Option<String>, Option<String>, Option<f64>, Attributes);
/// The donor, the recipient, the score and any attributes.
type ArcRow = (PyBackedStr, PyBackedStr, f64, Option<Attributes>);

#[pymethods]
impl Pool {
    #[new]
    fn new(
        py: Python<'_>,
        recipients: Vec<RecipientRow>,
        donors: Vec<DonorRow>,
        arcs: Vec<ArcRow>,
    ) -> PyResult<Self> {
        py.detach(|| build(recipients, donors, arcs)).map(Self).map_err(errors::exception)
    }

    #[getter]
    fn size(&self) -> String {
        summary::size(&self.0)
    }

    #[getter]
    fn sha256(&self) -> Option<&str> {
        self.0.sha256()
    }

    #[getter]
    fn notes(&self) -> Vec<String> {
        self.0.notes().into()
    }

    fn recipients(&self) -> Vec<Recipient> {
        let pool = Arc::new(self.0.clone());
        pool.recipients().iter().map(|recipient| Recipient::new(&pool, recipient)).collect()
    }

    fn donors(&self) -> Vec<Donor> {
        let pool = Arc::new(self.0.clone());
        pool.donors().iter().map(|donor| Donor::new(&pool, donor)).collect()
    }

    /// Each arc's donor, recipient, score and attributes. Those into recipients with no donor are among them.
    fn arcs<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyTuple>>> {
        let pool = self.0.with_waiting_list();
        let mut arcs = Vec::new();
        for (donor, recipient, score) in pool.gifts() {
            let more = attributes(py, &pool, &Party::Arc(donor.id.clone(), recipient.id.clone()))?;
            arcs.push((&donor.id, &recipient.id, score.to_f64(), more).into_pyobject(py)?);
        }
        Ok(arcs)
    }
}

fn build(
    recipients: Vec<RecipientRow>,
    donors: Vec<DonorRow>,
    arcs: Vec<ArcRow>,
) -> kepflow::Result<kidney::Pool> {
    let parse = |group: Option<String>| group.map(|group| group.parse()).transpose();
    let mut pool = PoolBuilder::new();
    for (id, group, pra, attributes) in recipients {
        pool.recipient(kidney::Recipient { id: id.clone(), blood_group: parse(group)?, pra })?;
        describe(&mut pool, &Party::Recipient(id), attributes)?;
    }
    for (id, recipient, group, age, attributes) in donors {
        pool.donor(kidney::Donor { id: id.clone(), recipient, blood_group: parse(group)?, age })?;
        describe(&mut pool, &Party::Donor(id), attributes)?;
    }
    for (donor, recipient, score, attributes) in arcs {
        pool.arc(&donor, &recipient, score)?;
        if let Some(attributes) = attributes {
            describe(&mut pool, &Party::Arc(donor.to_string(), recipient.to_string()), attributes)?;
        }
    }
    pool.build()
}

fn describe(pool: &mut PoolBuilder, party: &Party, attributes: Attributes) -> kepflow::Result<()> {
    for (name, value) in attributes.0 {
        let value = match value {
            Value::Flag(flag) => Attribute::Flag(flag),
            Value::Number(number) => Attribute::Number(number),
            Value::Text(text) => Attribute::Text(text),
        };
        pool.attribute(party, &name, value)?;
    }
    Ok(())
}

pub fn attributes<'py>(py: Python<'py>, pool: &kidney::Pool, party: &Party) -> PyResult<Bound<'py, PyDict>> {
    let attributes = PyDict::new(py);
    for (name, value) in pool.attributes(party) {
        match value {
            Attribute::Flag(flag) => attributes.set_item(name, flag),
            Attribute::Number(number) => attributes.set_item(name, number),
            text => attributes.set_item(name, text.to_string()),
        }?;
    }
    Ok(attributes)
}
