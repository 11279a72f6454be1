//! The flags that change a GFlowNet's settings.

use std::path::Path;

use kepflow::gflownet::{BackwardPolicy, Checkpoint, LogZ, Loss, Settings};
use kepflow::{Destination, Result};
use serde::Serialize;

use super::args::{finite, refuse_idle};
use super::training::{Resumable, Session, TrainingArgs};

/// The settings that the user has given. The names are those of [`Settings`].
#[derive(clap::Args, Serialize)]
#[command(next_help_heading = "Model and training")]
pub struct Changes {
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

impl TrainingArgs<Changes> {
    /// Begins with an environment's defaults, but for those that only suit its own loss.
    pub fn begin(&self, mut defaults: Settings, input: Option<&Path>) -> Result<Session<Checkpoint>> {
        if self.changes.loss.is_some_and(|loss| loss != Loss::Tb) {
            defaults.log_z = LogZ::default();
        }
        let (session, Changes { lambda, flow_epsilon, .. }) =
            (self.open::<Checkpoint>(defaults, input)?, &self.changes);
        refuse_idle([
            (lambda.is_some() && session.settings.loss != Loss::Subtb, "--lambda needs the loss subtb"),
            (flow_epsilon.is_some() && session.settings.loss != Loss::Fm, "--flow-epsilon needs the loss fm"),
        ])?;
        Ok(session)
    }
}

impl Resumable for Checkpoint {
    type Settings = Settings;

    const READ: fn(&Path) -> Result<Self> = |path| Self::read(path);
    const WRITE: fn(&Self, &Destination) -> Result<()> = Self::write;
    const SETTINGS: fn(&Self) -> &Settings = Self::settings;
    const CHECK: fn(&Settings) -> Result<()> = Settings::check;
}
