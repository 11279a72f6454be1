//! The flags and the loop that every command which trains a GFlowNet shares.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar};
use kepflow::gflownet::{BackwardPolicy, Checkpoint, LogZ, Loss, Metrics, Settings};
use kepflow::{Destination, Error, Result};
use serde::Serialize;
use serde_json::Value;

use super::args::DeviceArgs;
use super::output;
use super::plot::Figure;

const BETWEEN_CHECKPOINTS: Duration = Duration::from_secs(60);

/// Each environment has defaults of its own; `--json` shows them under `settings`.
#[derive(clap::Args)]
pub struct TrainingArgs {
    /// How many trajectories to have trained on in all, those before a --resume included
    #[arg(long, value_name = "N")]
    pub trajectories: Option<u64>,
    /// Draw the result and the training curve
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Write each step's metrics
    #[arg(long, value_name = "FILE.jsonl")]
    curve: Option<PathBuf>,
    /// Write a checkpoint every minute, and at the end
    #[arg(long, value_name = "FILE.safetensors")]
    out: Option<PathBuf>,
    /// Go on from a checkpoint, with its settings
    #[arg(long, value_name = "FILE.safetensors")]
    resume: Option<PathBuf>,
    #[command(flatten)]
    pub device: DeviceArgs,
    /// Print one JSON document
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    changes: Changes,
}

/// The settings that the user has given. The names are those of [`Settings`].
#[derive(clap::Args, Serialize)]
#[command(next_help_heading = "Model and training")]
struct Changes {
    /// What training minimises [default: tb]
    #[arg(long)]
    loss: Option<Loss>,
    /// fm, db: compare flows, in place of their logs
    #[arg(long, num_args = 0, default_missing_value = "true")]
    plain: Option<bool>,
    /// db, subtb: add each state's own log reward to its log flow
    #[arg(long, num_args = 0, default_missing_value = "true")]
    forward_looking: Option<bool>,
    /// tb: where log Z comes from
    #[arg(long)]
    log_z: Option<LogZ>,
    /// subtb: a run of n steps weighs lambda^n
    #[arg(long, value_parser = finite)]
    lambda: Option<f64>,
    /// fm: added to both flows before their logs are taken
    #[arg(long, value_name = "E", value_parser = finite)]
    flow_epsilon: Option<f64>,
    /// The backward policy
    #[arg(long)]
    backward: Option<BackwardPolicy>,
    /// Hidden layers
    #[arg(long, value_name = "N")]
    layers: Option<usize>,
    /// Their width, a multiple of 16
    #[arg(long, value_name = "N")]
    width: Option<usize>,
    /// Trajectories in a step
    #[arg(long, value_name = "N")]
    batch: Option<usize>,
    /// The trajectories over which the learning rate, epsilon and heat fall
    #[arg(long, value_name = "N")]
    schedule: Option<u64>,
    /// Adam's rate
    #[arg(long, visible_alias = "lr", value_name = "RATE", value_parser = finite)]
    learning_rate: Option<f64>,
    /// Adam's rate for a learned log Z
    #[arg(long, value_name = "RATE", value_parser = finite)]
    log_z_rate: Option<f64>,
    /// The chance of an even draw among the legal actions, at first
    #[arg(long, value_name = "P", value_parser = finite)]
    epsilon: Option<f64>,
    /// Divides the logits when drawing for training
    #[arg(long, value_name = "T", value_parser = finite)]
    temperature: Option<f64>,
    /// The target is the reward to the power of 1/T
    #[arg(long, value_name = "T", value_parser = finite)]
    reward_temperature: Option<f64>,
    /// How many times higher the reward's temperature starts
    #[arg(long, value_name = "FACTOR", value_parser = finite)]
    heat: Option<f64>,
    /// Keep this many recent objects, and retrace some in half of each batch
    #[arg(long, value_name = "N")]
    replay: Option<usize>,
    /// Fixes every random choice [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

fn finite(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or("expected a number")
}

/// One line of the curve.
#[derive(Serialize)]
pub struct Point {
    #[serde(flatten)]
    pub metrics: Metrics,
    /// The time spent in training when this step was done, or a few steps later.
    pub seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_variation: Option<f64>,
}

/// A run's settings, its files and its curve.
pub struct Session {
    pub settings: Settings,
    pub resumed: Option<Checkpoint>,
    pub points: Vec<Point>,
    /// The time spent in training, evaluation aside.
    pub trained: Duration,
    plot: Option<Destination>,
    curve: Option<Destination>,
    out: Option<Destination>,
    saved: Instant,
    spinner: ProgressBar,
}

impl TrainingArgs {
    /// Checks the settings and every path before any long work.
    pub fn begin(&self, defaults: Settings, input: Option<&Path>) -> Result<Session> {
        let resumed = self.resume.as_ref().map(Checkpoint::read).transpose()?;
        let mut settings = to_json(resumed.as_ref().map_or(&defaults, Checkpoint::settings));
        if resumed.is_none() && self.changes.loss.is_some_and(|loss| loss != Loss::Tb) {
            settings["log_z"] = to_json(LogZ::default());
        }
        for (name, value) in
            to_json(&self.changes).as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
        {
            if resumed.is_some() && settings[name] != *value {
                let (flag, stored) = (name.replace('_', "-"), &settings[name]);
                return Err(Error::Setting(format!(
                    "--{flag} is {stored} in the checkpoint, and cannot change"
                )));
            }
            settings[name] = value.clone();
        }
        let settings: Settings =
            serde_json::from_value(settings).expect("the flags have the settings' types");
        settings.check()?;

        // A checkpoint may replace the one that it goes on from. No other file may be written twice, or over an input.
        distinct(&[input, self.plot.as_deref(), self.curve.as_deref(), self.out.as_deref()])?;
        distinct(&[self.resume.as_deref(), self.plot.as_deref(), self.curve.as_deref()])?;
        let open = |path: &Option<PathBuf>| path.as_ref().map(Destination::new).transpose();
        Ok(Session {
            plot: open(&self.plot)?,
            curve: open(&self.curve)?,
            out: open(&self.out)?,
            points: Vec::new(),
            trained: Duration::ZERO,
            saved: Instant::now(),
            spinner: output::spinner(),
            settings,
            resumed,
        })
    }
}

fn to_json(value: impl Serialize) -> Value {
    serde_json::to_value(value).expect("settings are plain data")
}

/// Fails if two of the paths name one file.
fn distinct(paths: &[Option<&Path>]) -> Result<()> {
    let whole = |path: &Path| {
        path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.into())
    };
    let paths: Vec<PathBuf> = paths.iter().flatten().map(|path| whole(path)).collect();
    match (1..paths.len()).find(|&index| paths[..index].contains(&paths[index])) {
        Some(index) => {
            Err(Error::Setting(format!("{} is named for two different uses", paths[index].display())))
        }
        None => Ok(()),
    }
}

impl Session {
    /// Whether the curve is shown to anyone.
    pub fn wants_curve(&self) -> bool {
        self.plot.is_some() || self.curve.is_some()
    }

    /// The settings with a command's own, for JSON.
    pub fn settings_json(&self, own: Value) -> Value {
        output::merged(to_json(&self.settings), own)
    }

    /// Times some training, and adds its metrics to the curve.
    pub fn record(&mut self, train: impl FnOnce() -> Result<Vec<Metrics>>) -> Result<()> {
        let start = Instant::now();
        let metrics = train()?;
        self.trained += start.elapsed();
        if let Some(Metrics { trajectories, loss, log_z, .. }) = metrics.last() {
            self.spinner.set_message(format!(
                "{} trajectories, loss {loss:.4}, log Z {log_z:.3}",
                HumanCount(*trajectories)
            ));
        }
        if self.wants_curve() {
            let seconds = self.trained.as_secs_f64();
            self.points.extend(metrics.into_iter().map(|metrics| Point {
                metrics,
                seconds,
                total_variation: None,
            }));
        }
        Ok(())
    }

    /// Writes the checkpoint if one is wanted, and it is the `last` or it is time for one.
    pub fn save(&mut self, last: bool, checkpoint: impl FnOnce() -> Result<Checkpoint>) -> Result<()> {
        if let Some(out) = self.out.as_ref().filter(|_| last || self.saved.elapsed() > BETWEEN_CHECKPOINTS) {
            checkpoint()?.write(out)?;
            self.saved = Instant::now();
        }
        Ok(())
    }

    /// Writes the curve and the plot, whose first panels `draw` gives.
    pub fn finish(&self, draw: impl FnOnce(&mut Figure)) -> Result<()> {
        self.spinner.finish_and_clear();
        if let Some(curve) = &self.curve {
            curve.write(
                self.points
                    .iter()
                    .map(|point| format!("{}\n", to_json(point)))
                    .collect::<String>()
                    .as_bytes(),
            )?;
        }
        if let Some(plot) = &self.plot {
            let mut figure = Figure::default();
            draw(&mut figure);
            figure.curves(&self.points);
            plot.write(figure.to_svg().as_bytes())?;
        }
        Ok(())
    }
}
