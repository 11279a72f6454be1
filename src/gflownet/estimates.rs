//! Measures of a policy's fit that need no list of all the states.

use rand::SeedableRng;

use super::{GFlowNet, Object, State};
use crate::Result;
use crate::error::require;
use crate::eval::{Correlation, Estimate, Importance};
use crate::random::Random;

/// What the policy's own draws say of log Z. Each draw has the weight R x P_B / P_F, whose mean is Z.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct LogZEstimate {
    /// The evidence lower bound, or ELBO: the mean log weight. It falls short of log Z by the Kullback-Leibler divergence
    /// of the policy's trajectories from the target's.
    pub lower_bound: Estimate,
    /// The log of the mean weight. It is too low if the policy misses modes, and its error does not show that.
    pub importance: Estimate,
    /// The effective sample size (Kish, 1965) as a share of the draws. It is 1 for a perfect policy.
    pub effective_share: f64,
}

impl GFlowNet {
    /// The lower bound on log Z, and its estimate by importance sampling, from `draws` trajectories.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`](crate::Error::Setting) with fewer than two draws, and the errors of [`sample`](Self::sample).
    pub fn estimate_log_z(&mut self, draws: usize, seed: u64) -> Result<LogZEstimate> {
        Ok(self.weigh_draws(draws, &mut Random::seed_from_u64(seed))?.0)
    }

    pub(super) fn weigh_draws(
        &mut self,
        draws: usize,
        random: &mut Random,
    ) -> Result<(LogZEstimate, Vec<Object>)> {
        require(draws > 1, "at least two draws are needed")?;
        let mut log_weights = Vec::new();
        let objects = self.draw(draws, 0.0, random, Some(&mut log_weights))?;
        let mut weights = Importance::new(0);
        for (log_weight, object) in log_weights.iter_mut().zip(&objects) {
            *log_weight += object.log_reward / self.settings.reward_temperature;
            weights.add(*log_weight, []);
        }
        weights.draws = draws as u64;
        let (value, stderr) = weights.log_z();
        let estimate = LogZEstimate {
            lower_bound: Estimate::mean_of(&log_weights),
            importance: Estimate { value, stderr },
            effective_share: weights.effective() / draws as f64,
        };
        Ok((estimate, objects))
    }

    /// The evidence upper bound on log Z, or EUBO (Blessing and others, 2024): the mean of log(R x P_B / P_F) over one walk
    /// back from each object. It is a bound only if the objects are drawn from the target. Unlike the lower bound, it grows
    /// if the policy misses modes.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`](crate::Error::Setting) with fewer than two objects, and the errors of
    /// [`estimate_log_probability`](Self::estimate_log_probability).
    pub fn log_z_upper_bound(&mut self, objects: &[State], seed: u64) -> Result<Estimate> {
        require(objects.len() > 1, "at least two objects are needed")?;
        let mut log_weights = self.log_rewards(objects)?;
        let temperature = self.settings.reward_temperature;
        self.retrace(objects.iter(), seed, |place, log_ratio| {
            log_weights[place] = log_weights[place] / temperature + log_ratio;
        })?;
        Ok(Estimate::mean_of(&log_weights))
    }

    /// The correlation, over a test set, between the log reward and the log-probability as estimated from `trajectories`
    /// walks back from each object (Zhang and others, 2022).
    ///
    /// # Errors
    ///
    /// [`Error::Input`](crate::Error::Input) if all the rewards or all the probabilities are equal, and the errors of
    /// [`estimate_log_probability`](Self::estimate_log_probability).
    pub fn correlation(&mut self, objects: &[State], trajectories: usize, seed: u64) -> Result<Correlation> {
        let log_rewards = self.log_rewards(objects)?;
        let estimates = self.estimate_log_probabilities(objects, trajectories, seed)?;
        Correlation::between(&log_rewards, &Vec::from_iter(estimates.iter().map(|estimate| estimate.value)))
    }
}
