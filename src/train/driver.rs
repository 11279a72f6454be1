//! Taking many steps with few read-backs, and turning their summaries into metrics.

use std::ops::Range;

use serde::Serialize;

use super::{LossFunction, Summary};
use crate::{Error, Result};

/// Means over one step's batch, taken before its update.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Metrics {
    /// The steps taken, this one included.
    pub step: u64,
    /// The trajectories in those steps.
    pub trajectories: u64,
    /// A trajectory's loss.
    pub loss: f64,
    /// The model's log Z, at the reward's present temperature.
    pub log_z: f64,
    /// An object's log reward, as the environment gives it.
    pub log_reward: f64,
    /// The actions in a trajectory.
    pub length: f64,
}

/// What [`take_steps`] drives. Steps are numbered from 0.
pub(crate) trait Steps {
    /// The number of the next step.
    fn next_step(&self) -> u64;

    fn trajectories_in_a_step(&self) -> u64;

    /// Takes these steps, of which there are at most [`LossFunction::SUMMARIES`], and returns the summary of each.
    fn take(&mut self, steps: Range<u64>) -> Result<Vec<Summary>>;

    /// Fails if a step's trajectories met a fault. What that means to a user depends on the policy.
    fn check(&self, summary: &Summary) -> Result<()>;
}

/// Takes `count` steps, and returns the metrics of each. Fails at the first that met a fault or diverged.
pub(crate) fn take_steps(model: &mut impl Steps, count: usize) -> Result<Vec<Metrics>> {
    let mut metrics = Vec::new();
    while metrics.len() < count {
        let first = model.next_step();
        let chunk = (count - metrics.len()).min(LossFunction::SUMMARIES) as u64;
        for (summary, step) in model.take(first..first + chunk)?.into_iter().zip(first..) {
            model.check(&summary)?;
            let taken = step + 1;
            if !(summary.loss + summary.log_z).is_finite() {
                return Err(Error::Diverged { step: taken });
            }
            metrics.push(Metrics {
                step: taken,
                trajectories: taken * model.trajectories_in_a_step(),
                loss: summary.loss.into(),
                log_z: summary.log_z.into(),
                log_reward: summary.log_reward.into(),
                length: summary.length.into(),
            });
        }
    }
    Ok(metrics)
}
