//! Training on an environment that is small enough to evaluate exactly, and reporting the fit.

use std::io::{self, Write};
use std::time::Instant;

use clap::ValueEnum;
use indicatif::HumanCount;
use kepflow::gflownet::{Environment, Evaluation, Fit, FitGoal, GFlowNet};
use kepflow::report::Document;
use kepflow::train::{CurvePoint, Session};
use kepflow::{Outcome, Result};
use serde::Serialize;

use super::args::{finite, refuse_idle};
use super::model_flags::{Changes, Start};
use super::output::tell;
use super::training_flags::{Outputs, TrainingArgs};

#[derive(clap::Args)]
pub struct FitArgs {
    /// Stop at the first evaluation whose total variation is at most this
    #[arg(long, value_name = "TV", value_parser = finite)]
    until: Option<f64>,
    /// Trajectories between exact evaluations, for --until, --curve and --plot [default: a twentieth of the run]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    evaluate_every: Option<u64>,
    #[command(flatten)]
    pub training: TrainingArgs<Changes>,
}

#[derive(Serialize)]
pub struct FitReport {
    outcome: Outcome,
    log_z: f64,
    pub true_log_z: Option<f64>,
    total_variation: Option<f64>,
    jensen_shannon: Option<f64>,
    modes: Option<usize>,
    modes_found: Option<usize>,
    not_learned: Option<String>,
    trajectories: u64,
    seconds: f64,
    training_seconds: f64,
    adapter: String,
}

pub struct Fitted {
    outputs: Outputs,
    session: Session,
    pub model: GFlowNet,
    pub evaluation: Option<Evaluation>,
    pub report: FitReport,
}

impl FitArgs {
    /// Trains and, if `evaluate`, evaluates exactly.
    pub fn fit(&self, environment: &impl Environment, evaluate: bool) -> Result<Fitted> {
        let Self { until, evaluate_every, ref training } = *self;
        refuse_idle([(
            until.is_some() && !evaluate,
            "--until needs an environment small enough to evaluate",
        )])?;
        let start = Instant::now();
        let Start { settings, resumed } = training.start(environment.settings())?;
        let outputs = training.open([])?;
        let gpu = training.device.open()?;
        let mut model = match &resumed {
            Some(checkpoint) => GFlowNet::resume(&gpu, environment, checkpoint)?,
            None => GFlowNet::new(&gpu, environment, settings)?,
        };
        let mut session = outputs.session(outputs.control());
        let goal = FitGoal { trajectories: training.trajectories, evaluate, evaluate_every, until };
        let Fit { outcome, evaluation, not_learned, .. } = model.fit(&mut session, &goal)?;

        let total_variation = evaluation.as_ref().map(|evaluation| evaluation.total_variation);
        if outcome.is_done() && until.zip(total_variation).is_some_and(|(until, reached)| reached > until) {
            tell("the total variation of --until was not reached; raise --trajectories");
        }
        let warning = not_learned.map(|sign| sign.to_string());
        if let Some(warning) = &warning {
            tell(warning);
        }
        let report = FitReport {
            outcome,
            log_z: model.log_z(),
            true_log_z: evaluation.as_ref().map(|evaluation| evaluation.log_z),
            total_variation,
            jensen_shannon: evaluation.as_ref().map(|evaluation| evaluation.jensen_shannon),
            not_learned: warning,
            modes: evaluation.as_ref().map(|evaluation| evaluation.modes),
            modes_found: evaluation.as_ref().map(|evaluation| evaluation.modes_found),
            trajectories: model.trajectories(),
            seconds: start.elapsed().as_secs_f64(),
            training_seconds: session.training_time().as_secs_f64(),
            adapter: gpu.adapter().to_string(),
        };
        Ok(Fitted { outputs, session, model, evaluation, report })
    }
}

impl Fitted {
    /// Writes the curve and the plot. `draw` makes that if there is an evaluation to show.
    pub fn finish(&self, draw: impl FnOnce(&Evaluation, &[CurvePoint]) -> String) -> Result<()> {
        self.outputs.finish(&self.session, |curve| match &self.evaluation {
            Some(evaluation) => draw(evaluation, curve),
            None => kepflow::report::plot::training(curve),
        })
    }

    /// The document of a result, with the model's settings.
    pub fn document<T: Serialize>(&self, result: T) -> Document<T> {
        Document::new(self.model.settings(), result)
    }

    pub fn ending(&self) -> Result<()> {
        self.report.outcome.require_done("the last trajectory")
    }

    pub fn summary(&self, out: &mut dyn Write) -> io::Result<()> {
        let fit = &self.report;
        let settings = self.model.settings();
        let loss =
            settings.loss.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
        writeln!(
            out,
            "Model            {loss} loss, {} x {} network, batch {}",
            settings.layers, settings.width, settings.batch
        )?;
        writeln!(
            out,
            "Trained          {} trajectories, {:.1} s on {}",
            HumanCount(fit.trajectories),
            fit.seconds,
            fit.adapter
        )?;
        let truth = fit.true_log_z.map(|log_z| format!(" (true: {log_z:.4})")).unwrap_or_default();
        writeln!(out, "log Z            {:.4}{truth}", fit.log_z)?;
        match &self.evaluation {
            Some(Evaluation { total_variation, modes, modes_found, .. }) => {
                writeln!(
                    out,
                    "Total variation  {total_variation:.4} (exact)\nModes found      {modes_found} of {modes}"
                )
            }
            None => writeln!(out, "Total variation  not computed: there are too many states"),
        }
    }
}
