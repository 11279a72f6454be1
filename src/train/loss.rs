//! Losses: from a batch's scores to their gradients.

use super::Batch;
use crate::Result;
use crate::gpu::{Buffer, Gpu, Kernel, Resource, Stream, shader_struct, source};

shader_struct! {
    struct Args { batch: u32, instances: u32, clip: f32 }
}

/// Trajectory balance, with each instance's log Z at its best value for the batch.
pub(crate) struct TrajectoryBalance {
    instances: usize,
    clip: f32,
    centres: Buffer<f32>,
    kernels: [Kernel; 3],
}

impl TrajectoryBalance {
    /// The loss is quadratic up to a residual of `clip`, and linear beyond.
    pub fn new(gpu: &Gpu, instances: usize, clip: f32) -> Result<Self> {
        let files = source!["shared/scores", "loss/trajectory_balance"];
        let kernels = gpu.kernels(files, &[], ["log_ratios", "log_partitions", "score_gradients"])?;
        Ok(Self { instances, clip, centres: gpu.zeros("log Z", 2 * instances)?, kernels })
    }

    pub fn differentiate(&self, stream: &mut Stream, batch: &Batch) -> Result<()> {
        let resources: [(_, &dyn Resource); _] = [
            ("trajectories", &batch.trajectories),
            ("scores", &batch.scores),
            ("gradients", &batch.gradients),
            ("centres", &self.centres),
        ];
        let args = Args { batch: batch.size as u32, instances: self.instances as u32, clip: self.clip };
        let threads = [[batch.size, 1], [self.instances, 1], [batch.size, batch.steps]];
        self.kernels
            .iter()
            .zip(threads)
            .try_for_each(|(kernel, threads)| stream.run(kernel, &resources, args, threads))
    }
}
