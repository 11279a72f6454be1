//! How a GFlowNet is built and trained.

use serde::{Deserialize, Serialize};

use super::RewardScale;
use crate::Result;
use crate::error::require;
use crate::train::{LossKind, Schedule};

/// The last share of the schedule, over which the learning rate falls so that the noise of the gradients averages out.
const DECAY_SHARE: f64 = 0.5;
/// The share of the learning rate that is left at the end, so that a run which goes on past its schedule still learns.
const RATE_FLOOR: f64 = 0.02;

/// What training minimises.
///
/// The losses are flow matching (Bengio and others, 2021), detailed balance (Bengio and others, 2023), trajectory balance
/// (Malkin and others, 2022) and sub-trajectory balance (Madan and others, 2023).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Loss {
    /// Flow matching: each state's inflow against its outflow
    Fm,
    /// Detailed balance: each step's flow, forward against backward
    Db,
    /// Trajectory balance: the same over a whole trajectory
    #[default]
    Tb,
    /// Sub-trajectory balance: the same over every run of steps
    Subtb,
}

/// How a state's parents share its flow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum BackwardPolicy {
    /// Evenly
    Uniform,
    /// By a second head on the network
    #[default]
    Learned,
}

/// Where trajectory balance gets log Z. With `Batch` it is the log-variance loss, or VarGrad (Richter and others, 2020).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum LogZ {
    /// From a parameter
    #[default]
    Learned,
    /// From each batch: its mean log(R x P_B / P_F)
    Batch,
}

/// Start from [`Environment::settings`](super::Environment::settings), or from the default, and change what you need.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// What training minimises.
    pub loss: Loss,
    /// Flow matching and detailed balance: compare flows, in place of their logs.
    pub plain: bool,
    /// Detailed and sub-trajectory balance: a state's log flow is the network's plus its own `log_reward`, which
    /// must then make sense for every state (Pan and others, 2023).
    pub forward_looking: bool,
    /// Trajectory balance: where log Z comes from.
    pub log_z: LogZ,
    /// Sub-trajectory balance: a run of n steps weighs lambda^n.
    pub lambda: f64,
    /// Flow matching: added to both flows before their logs are taken.
    pub flow_epsilon: f64,
    /// The backward policy. Flow matching has none to learn.
    pub backward: BackwardPolicy,
    /// The number of hidden layers. With 0, the logits are linear in the features.
    pub layers: usize,
    /// The width of a hidden layer, a multiple of 16.
    pub width: usize,
    /// Trajectories in a step.
    pub batch: usize,
    /// The trajectories over which the schedules below run. It does not depend on how long training goes on, so a
    /// run that is stopped and resumed equals an unbroken one.
    pub schedule: u64,
    /// Adam's learning rate. It falls to a fiftieth over the second half of the schedule.
    pub learning_rate: f64,
    /// Adam's learning rate for a learned log Z. It falls in the same way.
    pub log_z_rate: f64,
    /// The chance that a training step is drawn evenly from the legal actions. It falls to 0 over the schedule.
    pub epsilon: f64,
    /// Divides the logits when drawing for training.
    pub temperature: f64,
    /// The target is the reward to the power of one over this.
    pub reward_temperature: f64,
    /// The reward's temperature starts this many times higher, and falls over the first half of the schedule.
    pub heat: f64,
    /// Raises the heat, if need be, until the first batch's tempered log rewards have a standard deviation of 1.
    #[serde(default)]
    pub auto_heat: bool,
    /// Measures log rewards from their mean, which is followed while the heat falls. Neither an offset nor the annealing
    /// then leaves log Z or the flows far to go. It does nothing with `plain`, `flow_epsilon` or `forward_looking`.
    #[serde(default)]
    pub centre: bool,
    /// A gradient whose Euclidean norm is above this is scaled down to it. With 0, none is.
    #[serde(default)]
    pub clip: f64,
    /// How many recent objects to keep. If any, half of each batch retraces some of them, favouring high rewards.
    pub replay: usize,
    /// Fixes every random choice.
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            loss: Loss::Tb,
            plain: false,
            forward_looking: false,
            log_z: LogZ::Learned,
            lambda: 0.9,
            flow_epsilon: 0.0,
            backward: BackwardPolicy::Learned,
            layers: 2,
            width: 32,
            batch: 32,
            schedule: 32_000,
            learning_rate: 0.006,
            log_z_rate: 0.03,
            epsilon: 0.0,
            temperature: 1.0,
            reward_temperature: 1.0,
            heat: 1.0,
            auto_heat: true,
            centre: true,
            clip: 1.0,
            replay: 0,
            seed: 0,
        }
    }
}

impl Settings {
    /// Checks that the settings make sense together.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`](crate::Error::Setting), naming the setting that does not.
    pub fn check(&self) -> Result<()> {
        let positive = |number: f64| (1e-6..=1e6).contains(&number);
        require(!self.plain || matches!(self.loss, Loss::Fm | Loss::Db), "plain needs the loss fm or db")?;
        let has_flows = matches!(self.loss, Loss::Db | Loss::Subtb);
        require(!self.forward_looking || has_flows, "forward-looking needs the loss db or subtb")?;
        require(self.log_z == LogZ::Learned || self.loss == Loss::Tb, "log-z batch needs the loss tb")?;
        require(self.log_z == LogZ::Learned || self.batch > 1, "log-z batch needs a batch of at least 2")?;
        require((0.01..=1.0).contains(&self.lambda), "lambda must be from 0.01 to 1")?;
        require((0.0..=1e6).contains(&self.flow_epsilon), "flow-epsilon must be from 0 to 1e6")?;
        require(self.layers <= 8, "layers must be at most 8")?;
        require(
            (16..=1024).contains(&self.width) && self.width.is_multiple_of(16),
            "width must be a multiple of 16, up to 1,024",
        )?;
        require((1..=16_384).contains(&self.batch), "batch must be from 1 to 16,384")?;
        require(self.schedule > 0, "schedule must be at least 1")?;
        require((1e-9..=10.0).contains(&self.learning_rate), "learning-rate must be from 1e-9 to 10")?;
        require((0.0..=10.0).contains(&self.log_z_rate), "log-z-rate must be from 0 to 10")?;
        require((0.0..=1.0).contains(&self.epsilon), "epsilon must be from 0 to 1")?;
        require(positive(self.temperature), "temperature must be from 1e-6 to 1e6")?;
        require(positive(self.reward_temperature), "reward-temperature must be from 1e-6 to 1e6")?;
        require((1.0..=1e6).contains(&self.heat), "heat must be from 1 to 1e6")?;
        require(self.clip == 0.0 || positive(self.clip), "clip must be 0, or from 1e-6 to 1e6")?;
        require(self.replay <= 1 << 24, "replay must be at most 16,777,216")?;
        require(self.replay == 0 || self.batch > 1, "replay needs a batch of at least 2")
    }

    pub(super) fn loss_kind(&self) -> LossKind {
        match self.loss {
            Loss::Fm => LossKind::FlowMatching { plain: self.plain, epsilon: self.flow_epsilon as f32 },
            Loss::Db => LossKind::DetailedBalance { plain: self.plain },
            Loss::Tb => {
                let learned = self.log_z == LogZ::Learned;
                LossKind::TrajectoryBalance { learned, log_variance: !learned }
            }
            Loss::Subtb => LossKind::SubTrajectoryBalance { lambda: self.lambda as f32 },
        }
    }

    /// Plain flows and an epsilon are in the rewards' own units, and forward-looking flows take up an offset by themselves.
    pub(super) fn centres_rewards(&self) -> bool {
        self.centre && !self.plain && self.flow_epsilon == 0.0 && !self.forward_looking
    }

    /// Where the schedules stand before a step.
    pub(crate) fn at(&self, step: u64, scale: RewardScale) -> ScheduleState {
        let schedule = Schedule {
            peak: self.learning_rate,
            length: self.schedule,
            decay_share: DECAY_SHARE,
            floor: RATE_FLOOR,
        };
        let done = step.saturating_mul(self.batch as u64);
        let left = schedule.share_left(done);
        // The temperature falls geometrically, and reaches its last value as the learning rate starts to fall.
        let annealing_left = ((left - DECAY_SHARE) / (1.0 - DECAY_SHARE)).max(0.0);
        ScheduleState {
            learning_rate: schedule.rate(done),
            epsilon: self.epsilon * left,
            inverse_temperature: 1.0 / self.temperature,
            beta: self.heat.max(scale.heat).powf(-annealing_left) / self.reward_temperature,
            scale,
        }
    }
}

/// The values that change as a run goes on, at one step.
#[derive(Clone, Copy)]
pub(crate) struct ScheduleState {
    pub learning_rate: f64,
    pub epsilon: f64,
    /// Multiplies the logits when drawing.
    pub inverse_temperature: f64,
    /// Multiplies the log reward.
    pub beta: f64,
    pub scale: RewardScale,
}
