//! A batch of trajectories and their scores: all that a loss sees of a policy. See `shaders/shared/scores.wgsl`.

use crate::Result;
use crate::gpu::{Buffer, Gpu, shader_struct};

shader_struct! {
    pub(crate) struct Trajectory { length: u32, instance: u32, log_reward: f32, faults: u32, log_ratio: f32, loss: f32, log_z: f32 }
}

shader_struct! {
    pub(crate) struct Score {
        logit: f32, log_sum: f32, best: f32, log_back: f32, log_flow: f32, log_inflow: f32, log_drawn: f32,
    }
}

/// Clones share the buffers.
#[derive(Clone)]
pub(crate) struct Batch {
    pub size: usize,
    pub trajectories: Buffer<Trajectory>,
    pub scores: Buffer<Score>,
    pub gradients: Buffer<Score>,
}

impl Batch {
    /// Room for `size` trajectories, each of full length until a rollout says otherwise.
    pub fn new(gpu: &Gpu, size: usize, steps: usize) -> Result<Self> {
        let full = Trajectory { length: steps as u32, ..Trajectory::default() };
        Ok(Self {
            size,
            trajectories: gpu.upload("trajectories", &vec![full; size])?,
            scores: gpu.zeros("scores", size * steps)?,
            gradients: gpu.zeros("score gradients", size * steps)?,
        })
    }
}
