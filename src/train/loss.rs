//! Losses: from a batch's scores to their gradients. Each is written once, in `shaders/loss`, for every policy.

use super::Batch;
use crate::Result;
use crate::gpu::{Buffer, Gpu, Kernel, Resource, Stream, shader_struct, source};

shader_struct! {
    struct Args { batch: u32, instances: u32, clip: f32, parameter: f32, slot: u32 }
}

shader_struct! {
    /// Means over a batch, and every fault that any of its trajectories met.
    pub(crate) struct Summary { loss: f32, log_z: f32, log_reward: f32, length: f32, faults: u32 }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Formula {
    /// log Z is the first state's log flow if `learned`, and otherwise each instance's best value for the batch.
    TrajectoryBalance {
        learned: bool,
    },
    SubTrajectoryBalance {
        lambda: f32,
    },
    DetailedBalance {
        plain: bool,
    },
    FlowMatching {
        plain: bool,
        epsilon: f32,
    },
}

pub(crate) struct Criterion {
    args: Args,
    centres: Buffer<f32>,
    summaries: Buffer<Summary>,
    log_ratios: Kernel,
    centre: Option<Kernel>,
    loss: Kernel,
    summarise: Kernel,
}

impl Criterion {
    /// How many steps' summaries can wait on the device.
    pub const SUMMARIES: usize = 256;

    /// A residual counts by its square up to `clip`, and linearly beyond. Sub-trajectory balance has no such limit.
    pub fn new(gpu: &Gpu, formula: Formula, instances: usize, clip: f32) -> Result<Self> {
        let (file, switch, parameter) = match formula {
            Formula::TrajectoryBalance { learned } => (source!["loss/trajectory_balance"], learned, 0.0),
            Formula::SubTrajectoryBalance { lambda } => {
                (source!["loss/sub_trajectory_balance"], false, lambda)
            }
            Formula::DetailedBalance { plain } => (source!["loss/detailed_balance"], plain, 0.0),
            Formula::FlowMatching { plain, epsilon } => (source!["loss/flow_matching"], plain, epsilon),
        };
        let shared = source!["shared/scores", "loss/shared"];
        let (files, constants) =
            ([&shared[..], file].concat(), [("LEARNED", switch.into()), ("PLAIN", switch.into())]);
        let [log_ratios, summarise] = gpu.kernels(shared, &[], ["log_ratios", "summarise"])?;
        let centred = formula == Formula::TrajectoryBalance { learned: false };
        Ok(Self {
            args: Args { instances: instances as u32, clip, parameter, ..Args::default() },
            centres: gpu.zeros("log Z", 2 * instances)?,
            summaries: gpu.zeros("metrics", Self::SUMMARIES)?,
            centre: centred.then(|| gpu.kernel(&files, &constants, "centre")).transpose()?,
            loss: gpu.kernel(&files, &constants, "loss")?,
            log_ratios,
            summarise,
        })
    }

    /// Fills in each trajectory's log ratio.
    pub fn log_ratios(&self, stream: &mut Stream, batch: &Batch) -> Result<()> {
        self.run(stream, &self.log_ratios, batch, 0, batch.size)
    }

    /// Fills in each trajectory's log ratio and loss, and the gradients of the scores.
    pub fn differentiate(&self, stream: &mut Stream, batch: &Batch) -> Result<()> {
        if let Some(centre) = &self.centre {
            self.log_ratios(stream, batch)?;
            self.run(stream, centre, batch, 0, self.args.instances as usize)?;
        }
        self.run(stream, &self.loss, batch, 0, batch.size)
    }

    /// Leaves the batch's summary on the device, in one of `SUMMARIES` slots.
    pub fn summarise(&self, stream: &mut Stream, batch: &Batch, slot: usize) -> Result<()> {
        self.run(stream, &self.summarise, batch, slot, 1)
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
            ("centres", &self.centres),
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
