//! Losses: from a batch's scores to their gradients. Each is written once, in `shaders/train/loss`, for every policy.

use super::Batch;
use crate::Result;
use crate::gpu::{Buffer, Gpu, Kernel, Resource, Source, Stream, shader_struct, source};

/// On a GPU, so many invocations share a sum over a trajectory's steps or over a batch.
const TEAM: usize = 32;
const SHARED: &[Source] = source!["shared/scores", "team/merge", "team/sum", "train/loss/shared"];

shader_struct! {
    struct Args { batch: u32, instances: u32, clip: f32, parameter: f32, slot: u32 }
}

shader_struct! {
    /// Means over a batch, and every fault that any of its trajectories met.
    pub(crate) struct Summary { loss: f32, log_z: f32, log_reward: f32, length: f32, faults: u32 }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum LossKind {
    /// Malkin and others, 2022.
    TrajectoryBalance {
        /// Whether the first state's log flow learns log Z.
        learned: bool,
        /// Holds the policy to each instance's mean log ratio over the batch, in place of that log flow. The loss is then
        /// the variance of the log ratios: VarGrad (Richter and others, 2020).
        log_variance: bool,
    },
    /// Madan and others, 2023.
    SubTrajectoryBalance { lambda: f32 },
    /// Bengio and others, 2023. With `plain`, flows are compared in place of their logs.
    DetailedBalance { plain: bool },
    /// Bengio and others, 2021.
    FlowMatching { plain: bool, epsilon: f32 },
    /// REINFORCE with a baseline (Williams, 1992) or, if `proximal`, PPO (Schulman and others, 2017).
    PolicyGradient { proximal: bool, entropy: f32 },
    /// Q(lambda) (Peng and Williams, 1996).
    QLearning { lambda: f32 },
}

impl LossKind {
    fn files(self) -> &'static [Source<'static>] {
        match self {
            Self::TrajectoryBalance { .. } => source!["train/loss/baseline", "train/loss/trajectory_balance"],
            Self::SubTrajectoryBalance { .. } => source!["train/loss/sub_trajectory_balance"],
            Self::DetailedBalance { .. } => source!["train/loss/detailed_balance"],
            Self::FlowMatching { .. } => source!["train/loss/flow_matching"],
            Self::PolicyGradient { .. } => source!["train/loss/baseline", "train/loss/policy_gradient"],
            Self::QLearning { .. } => source!["train/loss/baseline", "train/loss/q_learning"],
        }
    }

    /// The switches that those files read.
    fn constants(self) -> Vec<(&'static str, usize)> {
        match self {
            Self::TrajectoryBalance { learned, log_variance } => {
                vec![("LEARNED", learned.into()), ("LOG_VARIANCE", log_variance.into())]
            }
            Self::DetailedBalance { plain } | Self::FlowMatching { plain, .. } => {
                vec![("PLAIN", plain.into())]
            }
            Self::PolicyGradient { proximal, .. } => vec![("PROXIMAL", proximal.into())],
            Self::SubTrajectoryBalance { .. } | Self::QLearning { .. } => Vec::new(),
        }
    }

    /// The one number that the loss takes, if any.
    fn parameter(self) -> f32 {
        match self {
            Self::SubTrajectoryBalance { lambda } | Self::QLearning { lambda } => lambda,
            Self::FlowMatching { epsilon, .. } => epsilon,
            Self::PolicyGradient { entropy, .. } => entropy,
            Self::TrajectoryBalance { .. } | Self::DetailedBalance { .. } => 0.0,
        }
    }

    /// Whether each trajectory is measured against its instance's mean over the batch.
    fn has_baseline(self) -> bool {
        matches!(
            self,
            Self::TrajectoryBalance { log_variance: true, .. }
                | Self::PolicyGradient { .. }
                | Self::QLearning { .. }
        )
    }
}

/// What a custom loss reports as log Z: a score of the first step, or the log ratio. The numbers are those of
/// `shaders/train/loss/custom.wgsl`.
#[derive(Clone, Copy)]
pub(crate) enum LogZSource {
    Flow = 0,
    Sum = 1,
    Ratio = 2,
}

pub(crate) struct LossFunction {
    args: Args,
    /// That of `log_ratios` and `summarise`, and that of the loss and its baseline.
    shared_team: usize,
    team: usize,
    baselines: Buffer<f32>,
    summaries: Buffer<Summary>,
    log_ratios: Kernel,
    /// Whether the whole batch's log ratios are found before the loss runs.
    needs_log_ratios: bool,
    baseline: Option<Kernel>,
    loss: Kernel,
    summarise: Kernel,
}

impl LossFunction {
    /// How many steps' summaries can wait on the device.
    pub const SUMMARIES: usize = 256;
    /// The `clip` of a plain squared loss.
    pub const NO_CLIP: f32 = f32::MAX;

    /// A residual counts by its square up to `clip`, and linearly beyond (Huber, 1964). Sub-trajectory balance has no
    /// such limit, and for PPO `clip` limits the ratio. The `instances` have equal shares of a batch, one after another.
    pub fn new(gpu: &Gpu, kind: LossKind, instances: usize, clip: f32) -> Result<Self> {
        // The other losses take a trajectory's steps in order.
        let team = if matches!(kind, LossKind::TrajectoryBalance { .. }) { gpu.team(TEAM) } else { 1 };
        let files = [SHARED, kind.files()].concat();
        let constants = [kind.constants(), vec![("TEAM", team)]].concat();
        let args = Args { instances: instances as u32, clip, parameter: kind.parameter(), ..Args::default() };
        Ok(Self {
            baseline: kind.has_baseline().then(|| gpu.kernel(&files, &constants, "baseline")).transpose()?,
            needs_log_ratios: kind.has_baseline(),
            ..Self::around(gpu, gpu.kernel(&files, &constants, "loss")?, team, args)?
        })
    }

    /// A loss whose file defines `trajectory_loss`. See `shaders/train/loss/custom.wgsl`.
    pub fn custom(gpu: &Gpu, file: Source, parameter: f32, log_z: LogZSource) -> Result<Self> {
        let files = [SHARED, source!["train/loss/custom"], &[file]].concat();
        let loss = gpu.kernel(&files, &[("LOG_Z_SOURCE", log_z as usize), ("TEAM", 1)], "loss")?;
        Self::around(gpu, loss, 1, Args { instances: 1, clip: Self::NO_CLIP, parameter, ..Args::default() })
    }

    fn around(gpu: &Gpu, loss: Kernel, team: usize, args: Args) -> Result<Self> {
        let shared_team = gpu.team(TEAM);
        let [log_ratios, summarise] =
            gpu.kernels(SHARED, &[("TEAM", shared_team)], ["log_ratios", "summarise"])?;
        Ok(Self {
            baselines: gpu.zeros("baselines", 2 * args.instances as usize)?,
            summaries: gpu.zeros("metrics", Self::SUMMARIES)?,
            baseline: None,
            needs_log_ratios: true,
            args,
            loss,
            shared_team,
            team,
            log_ratios,
            summarise,
        })
    }

    /// Fills in each trajectory's log ratio.
    pub fn log_ratios(&self, stream: &mut Stream, batch: &Batch) -> Result<()> {
        self.run(stream, &self.log_ratios, batch, 0, batch.size * self.shared_team)
    }

    /// Fills in each trajectory's log ratio and loss, and the gradients of the scores.
    pub fn differentiate(&self, stream: &mut Stream, batch: &Batch) -> Result<()> {
        if self.needs_log_ratios {
            self.log_ratios(stream, batch)?;
        }
        if let Some(baseline) = &self.baseline {
            self.run(stream, baseline, batch, 0, self.args.instances as usize * self.team)?;
        }
        self.run(stream, &self.loss, batch, 0, batch.size * self.team)
    }

    /// Leaves the batch's summary on the device, in one of `SUMMARIES` slots.
    pub fn summarise(&self, stream: &mut Stream, batch: &Batch, slot: usize) -> Result<()> {
        self.run(stream, &self.summarise, batch, slot, self.shared_team)
    }

    pub fn summaries(&self, stream: &mut Stream, count: usize) -> Result<Vec<Summary>> {
        stream.read(&self.summaries, count)
    }

    fn run(
        &self,
        stream: &mut Stream,
        kernel: &Kernel,
        batch: &Batch,
        slot: usize,
        threads: usize,
    ) -> Result<()> {
        let resources: [(_, &dyn Resource); _] = [
            ("trajectories", &batch.trajectories),
            ("scores", &batch.scores),
            ("gradients", &batch.gradients),
            ("baselines", &self.baselines),
            ("metrics", &self.summaries),
        ];
        stream.run(
            kernel,
            &resources,
            Args { batch: batch.size as u32, slot: slot as u32, ..self.args },
            [threads, 1],
        )
    }
}
