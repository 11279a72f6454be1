//! The cross-checks that guard against a family of plans which the policies never draw, and what follows a failure.
//!
//! There is one rule for a failure. The estimates are thrown away at once, so nothing later can report them. One policy is
//! taught all that has been found, and the other starts again.

use std::collections::HashSet;

use super::estimates::{Estimates, Verdict};
use super::sampler::Sampler;
use crate::Result;
use crate::eval::log_sum_exp;
use crate::kidney::problem::Assignment;
use crate::kidney::search::Coverage;
use crate::kidney::source::COARSE_PRECISION;

/// A run recovers from so many failed checks, each time with more training. The next one leaves it inconclusive.
const MOST_FAILURES: usize = 8;
/// No training is added once there has been this much, in trajectories times the loop iterations of a sweep: about half
/// a minute on two cores. A run then goes on only if as much again in draws would reach the coarse precision.
const MOST_WORK: f64 = 5e10;
/// A training that has begun is given up at so many times that.
const MOST_OVERRUN: f64 = 8.0;
/// No scout may weigh more than this share of all the draws together. Under a beta, a family of better plans can hold
/// any share of the target, however small. So there it may not weigh more than so many times the precision either.
const HEAVIEST_SCOUT: f64 = 0.25;
const HEAVIEST_PER_PRECISION: f64 = 5.0;
/// The scouts' own rewards may pass the estimate of Z by so many standard errors of its log, and by this much for the
/// round-off of f32.
const LOG_Z_ERRORS: f64 = 4.5;
const LOG_Z_ROUND_OFF: f64 = 0.01;
/// The share of the target that a witness must have reached the level of.
const WITNESSED_SHARE: f64 = 0.8;

#[derive(Debug, PartialEq)]
pub(super) enum Review {
    DrawMore,
    /// The policies have been asked for more training, and the estimates have started afresh.
    Retrain,
    Passed,
    GaveUp,
}

pub(super) struct CrossChecks {
    precision: f64,
    pub coverage: Coverage,
    pub scouts: Vec<Assignment>,
    pub failures_left: usize,
    /// The best checked estimates of policies that have since been trained further, for a run that is stopped before the
    /// present ones have better.
    earlier: Option<Estimates>,
}

impl CrossChecks {
    pub fn new(scouts: Vec<Assignment>, coverage: Coverage, precision: f64) -> Self {
        Self { precision, coverage, scouts, failures_left: MOST_FAILURES, earlier: None }
    }

    /// Whether a training is to be given up before its end. That is sooner if nothing could vouch for its result.
    pub fn is_overrun(&self, sampler: &Sampler) -> bool {
        let times = if matches!(self.coverage, Coverage::Unexplored(_)) { 1.0 } else { MOST_OVERRUN };
        sampler.training_work() > times * MOST_WORK
    }

    /// Decides what follows a batch of draws, and arranges any more training.
    pub fn review(&mut self, sampler: &mut Sampler) -> Result<Review> {
        let veteran = match sampler.estimates.judge(self.precision, sampler.training_cost()) {
            Verdict::DrawMore => return Ok(Review::DrawMore),
            Verdict::TrainLonger if sampler.training_work() < MOST_WORK => return self.train_longer(sampler),
            Verdict::TrainLonger => {
                let share_done = sampler.estimates.share_done(self.precision.max(COARSE_PRECISION));
                if sampler.drawing_work() < share_done * MOST_WORK {
                    return Ok(Review::DrawMore);
                }
                log::info!("too few draws are effective, after all the training that a run may have");
                return Ok(Review::GaveUp);
            }
            Verdict::Converged if self.has_witness(&sampler.estimates) => {
                return self.against_scouts(sampler);
            }
            // Two policies that know the target only from the same scouts may agree on a small part of it.
            Verdict::Converged => {
                log::info!("cross-check failed: no population reached the target by itself");
                sampler.veteran.unwrap_or(0)
            }
            Verdict::Misses(policy) => {
                let share = sampler.estimates.missed_share();
                log::info!("cross-check failed: policy {policy} misses {share:.3} of the target");
                sampler.veteran.unwrap_or(1 - policy)
            }
        };
        self.recover(sampler, veteran, &[])
    }

    /// The second check. If it fails, the veteran is taught the scouts that the policies do not know.
    pub fn against_scouts(&mut self, sampler: &mut Sampler) -> Result<Review> {
        let unknown = unknown_plans(&self.scouts, sampler, self.heaviest(sampler))?;
        self.teach(sampler, &unknown)
    }

    /// The same check, on plans that a later search has found. Those that fail it are scouts from then on.
    pub fn against_new_plans(&mut self, sampler: &mut Sampler, plans: &[Assignment]) -> Result<Review> {
        let unknown = unknown_plans(plans, sampler, self.heaviest(sampler))?;
        self.scouts.extend(unknown.iter().cloned());
        self.teach(sampler, &unknown)
    }

    /// The share of all the draws that one scout may weigh, in a run that is to converge.
    fn heaviest(&self, sampler: &Sampler) -> f64 {
        if sampler.packing.beta > 0.0 {
            HEAVIEST_SCOUT.min(HEAVIEST_PER_PRECISION * self.precision)
        } else {
            HEAVIEST_SCOUT
        }
    }

    fn teach(&mut self, sampler: &mut Sampler, unknown: &[Assignment]) -> Result<Review> {
        if unknown.is_empty() {
            return Ok(Review::Passed);
        }
        log::info!("cross-check failed: the policies do not know {} scouts", unknown.len());
        self.recover(sampler, sampler.veteran.unwrap_or(0), unknown)
    }

    /// Puts the estimates of a run that was stopped to the second check, and throws them away if they fail it.
    pub fn at_stop(&self, sampler: &mut Sampler) -> Result<()> {
        if sampler.estimates.effective() > 0.0
            && !unknown_plans(&self.scouts, sampler, HEAVIEST_SCOUT)?.is_empty()
        {
            log::info!("the estimates at the stop do not allow for the scouts, and are not reported");
            sampler.take_estimates();
        }
        Ok(())
    }

    /// The estimates to report, if there are any.
    pub fn reportable<'a>(&'a self, sampler: &'a Sampler, is_cut_short: bool) -> Option<&'a Estimates> {
        let present = Some(&sampler.estimates).filter(|estimates| estimates.effective() > 0.0);
        let earlier = self.earlier.as_ref().filter(|_| is_cut_short);
        present.into_iter().chain(earlier).min_by(|a, b| a.inflation().total_cmp(&b.inflation()))
    }

    /// Whether the checks had the means to show that a family is missing from these estimates.
    pub fn can_vouch_for(&self, estimates: &Estimates) -> bool {
        !matches!(self.coverage, Coverage::Unexplored(_)) && self.has_witness(estimates)
    }

    /// The third check: whether the first compares policies that owe nothing to each other.
    fn has_witness(&self, estimates: &Estimates) -> bool {
        self.coverage == Coverage::Complete || estimates.witnessed_share() >= WITNESSED_SHARE
    }

    /// Nothing has failed, so estimates that pass the checks are worth keeping.
    pub fn train_longer(&mut self, sampler: &mut Sampler) -> Result<Review> {
        let estimates = &sampler.estimates;
        log::info!(
            "{:.0} of {} draws are effective, so training goes on",
            estimates.effective(),
            estimates.draws()
        );
        let is_better =
            estimates.inflation() < self.earlier.as_ref().map_or(f64::INFINITY, Estimates::inflation);
        let is_kept = is_better
            && self.can_vouch_for(estimates)
            && unknown_plans(&self.scouts, sampler, HEAVIEST_SCOUT)?.is_empty();
        let estimates = sampler.take_estimates();
        if is_kept {
            self.earlier = Some(estimates);
        }
        sampler.train_longer();
        Ok(Review::Retrain)
    }

    /// After a failed check: forgets every estimate so far and, unless the run has had all that it may, trains again.
    fn recover(&mut self, sampler: &mut Sampler, veteran: usize, unknown: &[Assignment]) -> Result<Review> {
        let review = match self.failures_left.checked_sub(1).filter(|_| sampler.training_work() < MOST_WORK) {
            Some(left) => {
                self.failures_left = left;
                sampler.teach_one_restart_other(veteran, unknown).map(|()| Review::Retrain)
            }
            None => Ok(Review::GaveUp),
        };
        // This holds even if the deadline broke off the teaching.
        sampler.take_estimates();
        self.earlier = None;
        review
    }
}

/// The scouts, or other plans from a search, that the estimates do not allow for.
///
/// Those are all of them if their own rewards add up to more than Z. Otherwise they are the ones that weigh more
/// than the `heaviest` share of all the draws: a large family like them would have gone undrawn. Each is rejuvenated
/// first, since a search may end on a rare plan of a well-known family.
fn unknown_plans(plans: &[Assignment], sampler: &mut Sampler, heaviest: f64) -> Result<Vec<Assignment>> {
    let log_z = sampler.estimates.log_z();
    let log_heaviest = log_z.value + (heaviest * sampler.estimates.draws() as f64).ln();
    let mut counted = HashSet::new();
    let mut log_rewards = Vec::new();
    let mut unknown = Vec::new();
    let mut log_largest = f64::MIN;
    for scouts in plans.chunks(sampler.capacity()) {
        for (scout, log_reward) in scouts.iter().zip(sampler.log_rewards(scouts)?) {
            if counted.insert(scout) {
                log_rewards.push(log_reward);
            }
        }
        let moved = sampler.rejuvenate_plans(scouts)?;
        for draw in sampler.weigh_plans(&moved)? {
            log_largest = log_largest.max(draw.log_weight);
            if draw.log_weight >= log_heaviest {
                unknown.push(moved[draw.index as usize].clone());
            }
        }
    }
    let share = (log_largest - log_z.value).exp() / sampler.estimates.draws() as f64;
    log::debug!("the heaviest scout weighs {share:.4} of all the draws");
    if log_sum_exp(log_rewards) > log_z.value + LOG_Z_ERRORS * log_z.stderr + LOG_Z_ROUND_OFF {
        unknown.extend(plans.iter().cloned());
    }
    Ok(unknown)
}
