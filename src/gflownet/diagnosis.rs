//! Telling when a policy has plainly not learned. A low loss does not show it: a policy that has dropped most of the
//! target fits what is left very well.

use std::collections::BTreeMap;
use std::fmt;

use rand::SeedableRng;

use super::{Evaluation, GFlowNet, Loss};
use crate::Result;
use crate::eval::log_sum_exp;
use crate::random::Random;

/// The trajectories that are drawn from the policy, and as many again with each of these chances of an even step.
const DRAWS: usize = 512;
const EXPLORATION: [f64; 3] = [0.1, 0.3, 1.0];
/// Each sign must be well past what a usable policy shows.
const FAR: f64 = 0.3;
const MOST_MISSED: f64 = 0.5;
const LEAST_EFFECTIVE_SHARE: f64 = 0.02;

/// A sign that a policy has not learned its target. It displays as a sentence with advice.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum NotLearned {
    /// The exact total variation is this.
    FarFromTarget(f64),
    /// The objects that a short search met have more reward than the policy accounts for in all. It misses about this share
    /// of the target, or more.
    MissesModes(f64),
    /// The effective sample size of its draws is this share of them.
    UnevenWeights(f64),
}

impl fmt::Display for NotLearned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the policy has not learned its target: ")?;
        match *self {
            Self::FarFromTarget(distance) => write!(f, "their total variation is {distance:.2}"),
            Self::MissesModes(share) => write!(f, "it misses {:.0}% of it or more", (100.0 * share).floor()),
            Self::UnevenWeights(share) => {
                write!(f, "its draws are worth {:.1}% of their number", 100.0 * share)
            }
        }?;
        write!(f, "; train to the end of a longer schedule, or raise the heat or the width")
    }
}

impl NotLearned {
    pub(super) fn by(evaluation: &Evaluation) -> Option<Self> {
        (evaluation.total_variation > FAR).then_some(Self::FarFromTarget(evaluation.total_variation))
    }
}

impl GFlowNet {
    /// Looks for signs that the policy has not learned, in 2,048 trajectories, most of which explore. This works at any
    /// size. `None` is no proof of a good fit, since a mode that no trajectory comes near leaves no sign.
    ///
    /// # Errors
    ///
    /// Those of [`sample`](Self::sample).
    pub fn diagnose(&mut self) -> Result<Option<NotLearned>> {
        let mut random = Random::seed_from_u64(self.settings.seed);
        let (estimate, mut objects) = self.weigh_draws(DRAWS, &mut random)?;
        for epsilon in EXPLORATION {
            objects.extend(self.draw(DRAWS, epsilon, &mut random, None)?);
        }
        // Z is at least the sum of the rewards of any distinct objects.
        let distinct: BTreeMap<_, _> =
            objects.iter().map(|object| (&object.state, object.log_reward)).collect();
        let least_log_z = log_sum_exp(distinct.values().map(|log| log / self.settings.reward_temperature));
        // Flow matching fits no backward policy, so its weights may be uneven though its objects are right.
        let has_even_weights = self.settings.loss != Loss::Fm;
        if has_even_weights && estimate.effective_share < LEAST_EFFECTIVE_SHARE {
            return Ok(Some(NotLearned::UnevenWeights(estimate.effective_share)));
        }
        let log_z = if has_even_weights { estimate.importance.value } else { self.predicted_log_z()? };
        let missed = 1.0 - (log_z - least_log_z).exp();
        Ok((missed > MOST_MISSED).then_some(NotLearned::MissesModes(missed)))
    }
}
