//! The shipped environments, and one's own.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use kepflow::envs::{self, BayesianNetwork, Graph, IndependentSet, Smiley};
use kepflow::gflownet::{self, Conditions, Definition, Settings};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arguments;
use crate::arrays::states;
use crate::errors::{self, Failure};

/// A uniform number has this many values.
const SEEDS: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// What a final state stands for.
#[derive(IntoPyObject)]
enum Meaning {
    Numbers(Vec<usize>),
    Edges(Vec<(usize, usize)>),
    Face((bool, bool, bool)),
}

type Decoder = Arc<dyn Fn(&[u32]) -> Meaning + Send + Sync>;

/// An environment's rules and settings, and perhaps a reward in Python.
#[pyclass(frozen, module = "kepflow._native")]
#[derive(Clone)]
pub struct Environment {
    definition: Definition,
    settings: Settings,
    decoder: Decoder,
    reward: Option<Arc<Py<PyAny>>>,
    /// Their size, and the function that draws one from a seed.
    conditions: Option<(usize, Arc<Py<PyAny>>)>,
}

impl gflownet::Environment for Environment {
    fn definition(&self) -> Definition {
        self.definition.clone()
    }

    fn settings(&self) -> Settings {
        self.settings.clone()
    }
}

impl Environment {
    fn shipped<E: gflownet::Environment + Send + Sync + 'static>(
        environment: E,
        decode: impl Fn(&E, &[u32]) -> Meaning + Send + Sync + 'static,
    ) -> Self {
        Self {
            definition: environment.definition(),
            settings: environment.settings(),
            decoder: Arc::new(move |state| decode(&environment, state)),
            reward: None,
            conditions: None,
        }
    }

    /// The environment, ready to run. What its functions raise goes to the `failure` of the call that is under way.
    pub fn reporting_to(&self, failure: impl Fn() -> Failure + Clone + Send + Sync + 'static) -> Self {
        let mut ready = self.clone();
        if let Some(function) = self.reward.clone() {
            let (words, failure) = (self.words(), failure.clone());
            ready.definition.fallible_reward = Some(Arc::new(move |batch| {
                let rewards =
                    failure().guard(|py| function.bind(py).call1((states(py, batch, words)?,))?.extract());
                rewards.ok_or_else(|| "it raised an exception".into())
            }));
        }
        if let Some((size, function)) = self.conditions.clone() {
            ready.definition.conditions = Some(Conditions::new(size, move |uniform| {
                let seed = (uniform() * SEEDS) as u64;
                // The library refuses a condition that is empty.
                failure().guard(|py| function.bind(py).call1((seed,))?.extract()).unwrap_or_default()
            }));
        }
        ready
    }
}

fn numbers(words: &[u32]) -> Meaning {
    Meaning::Numbers(words.iter().map(|&word| word as usize).collect())
}

fn independent_sets(graph: kepflow::Result<Graph>) -> PyResult<Environment> {
    let graph = graph.map_err(errors::exception)?;
    Ok(Environment::shipped(IndependentSet::new(&graph), move |sets, state| {
        Meaning::Numbers(sets.set(state).into_iter().map(|vertex| graph.label(vertex)).collect())
    }))
}

#[pymethods]
impl Environment {
    /// `sizes` are fields of the library's `Definition`.
    #[new]
    fn new(
        file: &str,
        wgsl: &str,
        sizes: BTreeMap<String, usize>,
        constants: BTreeMap<String, usize>,
        data: Vec<u32>,
        conditions: Option<(usize, Py<PyAny>)>,
    ) -> PyResult<Self> {
        let mut definition =
            Definition { constants: constants.into_iter().collect(), data, ..Definition::new(file, wgsl) };
        for (name, size) in sizes {
            *match name.as_str() {
                "words" => &mut definition.words,
                "actions" => &mut definition.actions,
                "backward_actions" => definition.backward_actions.insert(size),
                "steps" => &mut definition.steps,
                "features" => &mut definition.features,
                "slots" => &mut definition.slots,
                "move_loops" => &mut definition.move_loops,
                "test_loops" => &mut definition.test_loops,
                _ => return Err(PyTypeError::new_err(format!("unexpected keyword argument '{name}'"))),
            } = size;
        }
        let conditions = conditions.map(|(size, draw)| (size, Arc::new(draw)));
        Ok(Self {
            definition,
            settings: Settings::default(),
            decoder: Arc::new(numbers),
            reward: None,
            conditions,
        })
    }

    #[staticmethod]
    fn smiley() -> Self {
        Self::shipped(Smiley, |_, state| {
            let face = Smiley::face(state);
            Meaning::Face((face.smiles, face.brows_up[0], face.brows_up[1]))
        })
    }

    #[staticmethod]
    fn hypergrid(keywords: &Bound<'_, PyDict>) -> PyResult<Self> {
        let call = arguments::call("grid", &[], keywords, &Failure::default())?;
        Ok(Self::shipped(call.hypergrid().map_err(errors::exception)?, |grid, state| {
            numbers(grid.cell(state))
        }))
    }

    #[staticmethod]
    fn independent_set(vertices: usize, edges: Vec<[usize; 2]>) -> PyResult<Self> {
        independent_sets(Graph::new(vertices, edges.into_iter().map(Into::into)))
    }

    #[staticmethod]
    fn read_independent_set(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        independent_sets(py.detach(|| Graph::read(path)))
    }

    #[staticmethod]
    fn bayesian_network(py: Python<'_>, rows: Vec<Vec<f64>>) -> PyResult<Self> {
        let network = py.detach(|| BayesianNetwork::from_data(&rows)).map_err(errors::exception)?;
        Ok(Self::shipped(network, |network, state| Meaning::Edges(network.edges(state))))
    }

    fn with_reward(&self, function: Py<PyAny>) -> Self {
        let mut changed = Self { reward: Some(Arc::new(function)), ..self.clone() };
        // The library supplies a `log_reward` that stands in for the function.
        changed.definition.wgsl = self.definition.wgsl.replace("fn log_reward(", "fn replaced_log_reward(");
        changed
    }

    /// The words of a state, with those of its condition.
    #[getter]
    pub fn words(&self) -> usize {
        self.definition.words + self.conditions.as_ref().map_or(0, |(size, _)| *size)
    }

    fn decode(&self, states: Vec<Vec<u32>>) -> PyResult<Vec<Meaning>> {
        if states.iter().any(|state| state.len() != self.words()) {
            let cause = format!("each state must have {} words", self.words());
            return Err(errors::exception(kepflow::Error::Input(cause)));
        }
        Ok(states.iter().map(|state| (self.decoder)(state)).collect())
    }
}

#[pyclass(frozen, module = "kepflow._native")]
pub struct BitSequence(envs::BitSequence);

#[pymethods]
impl BitSequence {
    #[new]
    fn new(bits: usize, token_bits: usize, modes: usize, beta: f64, seed: u64) -> PyResult<Self> {
        envs::BitSequence::new(bits, token_bits, modes, beta, seed).map(Self).map_err(errors::exception)
    }

    fn environment(&self) -> Environment {
        Environment::shipped(self.0.clone(), |strings, state| {
            Meaning::Numbers(strings.bits(state).into_iter().map(usize::from).collect())
        })
    }

    fn modes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        states(py, &self.0.modes(), self.environment().words())
    }

    fn test_set<'py>(&self, py: Python<'py>, seed: u64) -> PyResult<Bound<'py, PyAny>> {
        states(py, &self.0.test_set(seed), self.environment().words())
    }
}
