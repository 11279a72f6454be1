//! The flags that change a GFlowNet's settings.

use kepflow::Result;
use kepflow::gflownet::{BackwardPolicy, Checkpoint, LogZ, Loss, Settings};

use super::args::{finite, refuse_idle};
use super::training_flags::{Overrides, TrainingArgs};

/// The [`Settings`] that the user has given.
#[derive(clap::Args)]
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
    /// Raise the heat to suit the spread of the first batch's log rewards
    #[arg(long, value_name = "true|false")]
    auto_heat: Option<bool>,
    /// Measure log rewards from their mean, which is followed while the heat falls
    #[arg(long, value_name = "true|false")]
    centre: Option<bool>,
    /// Scale a gradient down to this Euclidean norm, if it is above; 0 for never
    #[arg(long, value_name = "NORM", value_parser = finite)]
    clip: Option<f64>,
    /// Keep this many recent objects, and retrace some in half of each batch
    #[arg(long, value_name = "N")]
    replay: Option<usize>,
    /// Fixes every random choice [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

impl Changes {
    fn apply(&self, overrides: &Overrides, settings: &mut Settings) -> Result<()> {
        overrides.set("--loss", &mut settings.loss, &self.loss)?;
        overrides.set("--plain", &mut settings.plain, &self.plain)?;
        overrides.set("--forward-looking", &mut settings.forward_looking, &self.forward_looking)?;
        overrides.set("--log-z", &mut settings.log_z, &self.log_z)?;
        overrides.set("--lambda", &mut settings.lambda, &self.lambda)?;
        overrides.set("--flow-epsilon", &mut settings.flow_epsilon, &self.flow_epsilon)?;
        overrides.set("--backward", &mut settings.backward, &self.backward)?;
        overrides.set("--layers", &mut settings.layers, &self.layers)?;
        overrides.set("--width", &mut settings.width, &self.width)?;
        overrides.set("--batch", &mut settings.batch, &self.batch)?;
        overrides.set("--schedule", &mut settings.schedule, &self.schedule)?;
        overrides.set("--learning-rate", &mut settings.learning_rate, &self.learning_rate)?;
        overrides.set("--log-z-rate", &mut settings.log_z_rate, &self.log_z_rate)?;
        overrides.set("--epsilon", &mut settings.epsilon, &self.epsilon)?;
        overrides.set("--temperature", &mut settings.temperature, &self.temperature)?;
        overrides.set("--reward-temperature", &mut settings.reward_temperature, &self.reward_temperature)?;
        overrides.set("--heat", &mut settings.heat, &self.heat)?;
        overrides.set("--auto-heat", &mut settings.auto_heat, &self.auto_heat)?;
        overrides.set("--centre", &mut settings.centre, &self.centre)?;
        overrides.set("--clip", &mut settings.clip, &self.clip)?;
        overrides.set("--replay", &mut settings.replay, &self.replay)?;
        overrides.set("--seed", &mut settings.seed, &self.seed)?;
        settings.check()?;
        refuse_idle([
            (self.lambda.is_some() && settings.loss != Loss::Subtb, "--lambda needs the loss subtb"),
            (self.flow_epsilon.is_some() && settings.loss != Loss::Fm, "--flow-epsilon needs the loss fm"),
        ])
    }
}

/// What a GFlowNet's run starts from.
pub struct Start {
    pub settings: Settings,
    pub resumed: Option<Checkpoint>,
}

impl TrainingArgs<Changes> {
    /// Reads the checkpoint to resume, or else puts the flags over an environment's defaults.
    pub fn start(&self, mut defaults: Settings) -> Result<Start> {
        // An environment's choice of log Z suits only trajectory balance.
        if self.changes.loss.is_some_and(|loss| loss != Loss::Tb) {
            defaults.log_z = LogZ::default();
        }
        let resumed = self.resume.as_deref().map(Checkpoint::read).transpose()?;
        let mut settings = resumed.as_ref().map_or(defaults, |checkpoint| checkpoint.settings().clone());
        self.changes.apply(&self.overrides(), &mut settings)?;
        Ok(Start { settings, resumed })
    }
}
