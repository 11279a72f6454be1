//! A GFlowNet. Each method is one job on the library's model.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, TryLockError};

use kepflow::gflownet::{self, CustomLoss, Evaluation, FitGoal, GFlowNet, Object, State};
use kepflow::train::Session;
use kepflow::{Control, Destination, Estimate, Outcome};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::json;

use crate::arrays::{array, states};
use crate::environment::Environment;
use crate::errors::Failure;
use crate::{arguments, job};

/// `train` cannot be cancelled, so it is given this many steps at a time.
const STEPS_AT_ONCE: usize = 32;

/// States and their log rewards.
type Objects<'py> = (Bound<'py, PyAny>, Bound<'py, PyAny>);

/// A loss of one's own: its file's name, its WGSL and its parameter.
type Loss = (String, String, f64);
/// A value and its standard error.
type Pair = (f64, f64);

#[pyclass(frozen, module = "kepflow._native")]
pub struct Model {
    model: Arc<Mutex<GFlowNet>>,
    /// That of the call which holds the model.
    failure: Arc<Mutex<Failure>>,
    words: usize,
}

impl Model {
    /// Waits for the model, which another thread or an interrupted call may hold, and does the `work`.
    fn run<T: Send + 'static>(
        &self,
        watch: &Bound<'_, PyAny>,
        work: impl FnOnce(&mut GFlowNet, &Control) -> kepflow::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let failure = Failure::default();
        let (model, current, own) = (self.model.clone(), self.failure.clone(), failure.clone());
        job::run(watch, &failure, move |control| {
            let mut model = loop {
                match model.try_lock() {
                    Ok(model) => break model,
                    Err(TryLockError::Poisoned(poisoned)) => break poisoned.into_inner(),
                    Err(TryLockError::WouldBlock) => std::thread::sleep(job::TICK),
                }
                go_on(control)?;
            };
            *current.lock().unwrap_or_else(PoisonError::into_inner) = own;
            work(&mut model, control)
        })
    }

    fn objects<'py>(&self, py: Python<'py>, objects: &[Object]) -> PyResult<Objects<'py>> {
        let log_rewards: Vec<f64> = objects.iter().map(|object| object.log_reward).collect();
        Ok((states(py, objects.iter().map(|object| &object.state), self.words)?, array(py, &log_rewards)?))
    }

    fn evaluation<'py>(&self, py: Python<'py>, found: &Evaluation) -> PyResult<Bound<'py, PyDict>> {
        let objects = || found.objects.iter();
        let fields = PyDict::new(py);
        fields.set_item("total_variation", found.total_variation)?;
        fields.set_item("jensen_shannon", found.jensen_shannon)?;
        fields.set_item("log_z", found.log_z)?;
        fields.set_item("modes", found.modes)?;
        fields.set_item("modes_found", found.modes_found)?;
        fields.set_item("states", states(py, objects().map(|object| &object.state), self.words)?)?;
        fields.set_item("target", array(py, &Vec::from_iter(objects().map(|object| object.target)))?)?;
        fields.set_item("learned", array(py, &Vec::from_iter(objects().map(|object| object.learned)))?)?;
        Ok(fields)
    }
}

fn go_on(control: &Control) -> kepflow::Result<()> {
    control.stopped().unwrap_or(Outcome::Done).require_done("the call was over")
}

fn custom_loss((file, wgsl, parameter): Loss) -> CustomLoss {
    CustomLoss::new(&file, &wgsl).with_parameter(parameter)
}

fn pair(estimate: Estimate) -> Pair {
    (estimate.value, estimate.stderr)
}

#[pymethods]
impl Model {
    #[new]
    fn new(
        environment: &Environment,
        loss: Option<Loss>,
        keywords: &Bound<'_, PyDict>,
        watch: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let first = Failure::default();
        let call = arguments::call("gflownet", &[], keywords, &first)?;
        let failure = Arc::new(Mutex::new(first.clone()));
        let current = failure.clone();
        let ready =
            environment.reporting_to(move || current.lock().unwrap_or_else(PoisonError::into_inner).clone());
        let model = job::run(watch, &first, move |_| call.gflownet(&ready, loss.map(custom_loss).as_ref()))?;
        Ok(Self { model: Arc::new(Mutex::new(model)), failure, words: environment.words() })
    }

    /// The settings and how far training has come, as JSON.
    fn status(&self, watch: &Bound<'_, PyAny>) -> PyResult<String> {
        self.run(watch, |model, _| {
            let (steps, trajectories, log_z) = (model.steps(), model.trajectories(), model.log_z());
            let settings = model.settings();
            Ok(json!({"settings": settings, "steps": steps, "trajectories": trajectories, "log_z": log_z})
                .to_string())
        })
    }

    /// The curve as JSON, the last evaluation, and any sign that nothing was learned. `goal` has the fields of the library's `FitGoal`.
    fn fit<'py>(
        &self,
        goal: (Option<u64>, bool, Option<u64>, Option<f64>),
        out: Option<PathBuf>,
        watch: &Bound<'py, PyAny>,
    ) -> PyResult<(String, Option<Bound<'py, PyDict>>, Option<String>)> {
        let (trajectories, evaluate, evaluate_every, until) = goal;
        let (curve, fit) = self.run(watch, move |model, control| {
            let mut session = Session::new(control.clone()).keeping_curve();
            if let Some(path) = out {
                session = session.saving_to(Destination::new(path)?);
            }
            let fit = model.fit(&mut session, &FitGoal { trajectories, evaluate, evaluate_every, until })?;
            Ok((json!(session.curve()).to_string(), fit))
        })?;
        let evaluation = fit.evaluation.map(|found| self.evaluation(watch.py(), &found)).transpose()?;
        Ok((curve, evaluation, fit.not_learned.map(|sign| sign.to_string())))
    }

    /// Each step's metrics, as JSON. `given` are objects to retrace, with their share of each batch.
    fn train(
        &self,
        steps: usize,
        given: Option<(Vec<State>, f64)>,
        watch: &Bound<'_, PyAny>,
    ) -> PyResult<String> {
        self.run(watch, move |model, control| {
            let mut metrics = Vec::new();
            while metrics.len() < steps {
                go_on(control)?;
                let count = STEPS_AT_ONCE.min(steps - metrics.len());
                metrics.extend(match &given {
                    Some((objects, share)) => model.train_on(objects, *share, count)?,
                    None => model.train(count)?,
                });
            }
            Ok(json!(metrics).to_string())
        })
    }

    /// One step: its metrics as JSON, its objects, their losses, and how many the policy drew.
    fn step<'py>(
        &self,
        watch: &Bound<'py, PyAny>,
    ) -> PyResult<(String, Objects<'py>, Bound<'py, PyAny>, usize)> {
        let batch = self.run(watch, |model, _| {
            let mut seen = None;
            model.train_watched(1, |batch| {
                seen = Some(batch.clone());
                ControlFlow::Continue(())
            })?;
            Ok(seen.expect("a step shows its batch"))
        })?;
        let py = watch.py();
        Ok((
            json!(batch.metrics).to_string(),
            self.objects(py, &batch.objects)?,
            array(py, &batch.losses)?,
            batch.drawn,
        ))
    }

    fn sample<'py>(&self, count: usize, seed: u64, watch: &Bound<'py, PyAny>) -> PyResult<Objects<'py>> {
        self.objects(watch.py(), &self.run(watch, move |model, _| model.sample(count, seed))?)
    }

    fn log_probabilities<'py>(
        &self,
        objects: Vec<State>,
        watch: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        array(watch.py(), &self.run(watch, move |model, _| model.log_probabilities(&objects))?)
    }

    fn log_rewards<'py>(
        &self,
        objects: Vec<State>,
        watch: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        array(watch.py(), &self.run(watch, move |model, _| model.log_rewards(&objects))?)
    }

    fn estimate_log_probabilities(
        &self,
        objects: Vec<State>,
        trajectories: usize,
        seed: u64,
        watch: &Bound<'_, PyAny>,
    ) -> PyResult<Vec<Pair>> {
        let found =
            self.run(watch, move |model, _| model.estimate_log_probabilities(&objects, trajectories, seed))?;
        Ok(found.into_iter().map(pair).collect())
    }

    /// The lower bound, the estimate by importance sampling, and the effective share of the draws.
    fn estimate_log_z(
        &self,
        draws: usize,
        seed: u64,
        watch: &Bound<'_, PyAny>,
    ) -> PyResult<(Pair, Pair, f64)> {
        let found = self.run(watch, move |model, _| model.estimate_log_z(draws, seed))?;
        Ok((pair(found.lower_bound), pair(found.importance), found.effective_share))
    }

    fn log_z_upper_bound(&self, objects: Vec<State>, seed: u64, watch: &Bound<'_, PyAny>) -> PyResult<Pair> {
        self.run(watch, move |model, _| model.log_z_upper_bound(&objects, seed)).map(pair)
    }

    /// Pearson's, and Spearman's.
    fn correlation(
        &self,
        objects: Vec<State>,
        trajectories: usize,
        seed: u64,
        watch: &Bound<'_, PyAny>,
    ) -> PyResult<(f64, f64)> {
        let found = self.run(watch, move |model, _| model.correlation(&objects, trajectories, seed))?;
        Ok((found.pearson, found.spearman))
    }

    fn set_condition(&self, condition: Vec<f32>, watch: &Bound<'_, PyAny>) -> PyResult<()> {
        self.run(watch, move |model, _| model.set_condition(&condition))
    }

    fn predicted_log_z(&self, watch: &Bound<'_, PyAny>) -> PyResult<f64> {
        self.run(watch, |model, _| model.predicted_log_z())
    }

    fn evaluate<'py>(&self, watch: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyDict>> {
        self.evaluation(watch.py(), &self.run(watch, |model, _| model.evaluate())?)
    }

    fn save(&self, path: PathBuf, watch: &Bound<'_, PyAny>) -> PyResult<()> {
        self.run(watch, |model, _| model.checkpoint()?.write(&Destination::new(path)?))
    }
}

/// How many states were checked, and whether those are all.
#[pyfunction]
pub fn check(
    environment: &Environment,
    device: Option<String>,
    watch: &Bound<'_, PyAny>,
) -> PyResult<(usize, bool)> {
    let failure = Failure::default();
    let ready = environment.reporting_to({
        let failure = failure.clone();
        move || failure.clone()
    });
    let checked = job::run(watch, &failure, move |_| {
        gflownet::check(&kepflow::cli::device(device.as_deref())?, &ready)
    })?;
    Ok((checked.states, checked.exhaustive))
}

#[pyfunction]
pub fn check_loss(loss: Loss, device: Option<String>, watch: &Bound<'_, PyAny>) -> PyResult<()> {
    job::run(watch, &Failure::default(), move |_| {
        custom_loss(loss).check(&kepflow::cli::device(device.as_deref())?)
    })
}
