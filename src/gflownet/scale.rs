//! The scale on which a loss sees the rewards: beta x (log R - centre) - shift.
//!
//! A constant factor on all rewards leaves the target as it is, but moves log Z and every log flow. Adam moves those by
//! hundredths in a step, while annealing may move them by hundreds in all. So the factor is chosen to keep them still.

use serde::{Deserialize, Serialize};

use super::{LogZ, Loss, Settings};

/// With `auto_heat`, the standard deviation of the first batch's tempered log rewards is at most this. The untrained
/// policy's draws then overlap the tempered target, and no mode is dropped before it has been seen.
const FIRST_SPREAD: f64 = 1.0;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RewardScale {
    /// The heat that the first batch called for. It counts if it is above that of the settings.
    pub heat: f64,
    pub centre: f64,
    pub shift: f64,
}

impl RewardScale {
    /// From the first batch: its log rewards, and its mean log(P_B / P_F).
    pub fn fitted(settings: &Settings, log_rewards: &[f64], log_ratio: f64) -> Self {
        let count = log_rewards.len() as f64;
        let mean = log_rewards.iter().sum::<f64>() / count;
        let variance = log_rewards.iter().map(|log_reward| (log_reward - mean).powi(2)).sum::<f64>() / count;
        let mut scale = Self::default();
        if settings.auto_heat {
            scale.heat = variance.sqrt() / settings.reward_temperature / FIRST_SPREAD;
        }
        if settings.centres_rewards() {
            scale.centre = mean;
        }
        if settings.loss == Loss::Tb && settings.log_z == LogZ::Learned {
            // The learned part of log Z starts at 0, which this makes its best value for the batch.
            scale.shift = settings.at(0, scale).beta * (mean - scale.centre) + log_ratio;
        }
        scale
    }

    /// A log reward, as a loss sees it.
    pub fn apply(&self, beta: f64, log_reward: f64) -> f64 {
        beta * (log_reward - self.centre) - self.shift
    }

    /// What must be added to a log flow on this scale, to give that of the tempered reward.
    pub fn level(&self, beta: f64) -> f64 {
        beta * self.centre + self.shift
    }

    /// Moves the centre to the policy's mean log reward, and leaves the level at this beta as it was. That mean is the
    /// slope of log Z in beta, so the level follows log Z from here on (thermodynamic integration: Kirkwood, 1935).
    pub fn recentre(&mut self, beta: f64, mean_log_reward: f64) {
        self.shift += beta * (self.centre - mean_log_reward);
        self.centre = mean_log_reward;
    }
}
