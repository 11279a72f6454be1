//! Showing each training batch to a callback.

use std::ops::ControlFlow;

use super::{GFlowNet, Metrics, Object};
use crate::Result;

/// What one training step learned from.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TrainingBatch {
    /// The step's means.
    pub metrics: Metrics,
    /// Each trajectory's object, with its log reward as the environment gives it.
    pub objects: Vec<Object>,
    /// Each trajectory's loss.
    pub losses: Vec<f64>,
    /// How many of the objects, from the first on, the policy drew. The others were replayed.
    pub drawn: usize,
}

impl GFlowNet {
    /// Like [`train`](Self::train), but shows each batch to `watcher` after its step. Training ends early if that breaks.
    /// Watching does not change the run, but each step then waits for the device.
    ///
    /// # Errors
    ///
    /// Those of [`train`](Self::train).
    pub fn train_watched(
        &mut self,
        steps: usize,
        mut watcher: impl FnMut(&TrainingBatch) -> ControlFlow<()>,
    ) -> Result<Vec<Metrics>> {
        let mut taken = Vec::new();
        for _ in 0..steps {
            let metrics = self.train(1)?[0];
            taken.push(metrics);
            let trajectories = self.stream.read(&self.space.batch.trajectories, self.settings.batch)?;
            let batch = TrainingBatch {
                metrics,
                objects: self.network.objects(&mut self.stream, &self.space, 0..self.settings.batch)?,
                losses: trajectories.iter().map(|trajectory| trajectory.loss.into()).collect(),
                drawn: self.drawn,
            };
            if watcher(&batch).is_break() {
                break;
            }
        }
        Ok(taken)
    }
}
