//! What the draws of one pair of policies have shown, and whether it is enough.

use crate::eval::{Coverage, Importance};

/// Fewer effective draws than this cannot be trusted to show their own error.
const LEAST_EFFECTIVE: f64 = 1000.0;
/// Stopping a little inside the precision keeps an error of four times it very rare, over all recipients.
const MARGIN: f64 = 0.9;
/// A policy is taken to miss the plans that it draws so seldom that a family of them with this share of the
/// target would be expected less than once.
const FAMILY_SHARE: f64 = 0.02;

/// A draw that is on target.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hit {
    pub index: u32,
    /// log(R/q), where q is the even mixture of the two policies.
    pub log_weight: f64,
    /// log(R/q) under each policy alone.
    pub own_log_weights: [f64; 2],
}

#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    Converged,
    DrawMore,
    TrainLonger,
    /// The precision is reached, but both policies miss too much.
    Disagree,
    /// This policy misses plans that the other finds.
    Replace(usize),
}

#[derive(Clone)]
pub(super) struct Estimates {
    /// Over the draws as they came: gives log Z.
    pub raw: Importance,
    /// Over the draws that were kept and polished: gives each vertex's chance.
    pub polished: Importance,
    vertices: usize,
    coverage: [Coverage; 2],
}

impl Estimates {
    pub fn new(vertices: usize) -> Self {
        Self {
            raw: Importance::new(0),
            polished: Importance::new(vertices),
            vertices,
            coverage: Default::default(),
        }
    }

    pub fn add_draws(&mut self, count: usize, hits: &[Hit]) {
        self.raw.draws += count as u64;
        for hit in hits {
            self.raw.add(hit.log_weight, []);
            self.coverage
                .iter_mut()
                .zip(hit.own_log_weights)
                .for_each(|(own, log_own)| own.add(log_own, hit.log_weight));
        }
    }

    /// The cross-check. For each policy: the share of the target, as the two see it together, that this one alone
    /// would have missed.
    pub fn missed(&self) -> [f64; 2] {
        if self.raw.effective() == 0.0 {
            return [1.0; 2];
        }
        let log_limit = self.raw.log_z().0 + (self.raw.draws as f64 * FAMILY_SHARE).max(20.0).ln();
        self.coverage.each_ref().map(|coverage| coverage.share_above(log_limit))
    }

    /// The share of the draws needed for this precision that have been made. It passes 1 when they are enough.
    pub fn share_done(&self, precision: f64) -> f64 {
        if self.raw.effective() == 0.0 {
            return 0.0;
        }
        let chances = (0..self.vertices).map(|vertex| self.polished.mean(vertex).1);
        let worst = chances.fold(self.raw.log_z().1 / 3.0, f64::max);
        (MARGIN * precision / worst).powi(2).min(self.raw.effective() / LEAST_EFFECTIVE)
    }

    /// What to do next, given how many trajectories the policies were trained on.
    pub fn judge(&self, precision: f64, trained: usize) -> Verdict {
        let (done, draws, missed) = (self.share_done(precision), self.raw.draws as f64, self.missed());
        let worse = usize::from(missed[1] > missed[0]);
        let agree = missed[worse] <= (2.0 * precision).min(0.04);
        // A training trajectory costs about what a polished draw does, and doubling the training about halves the
        // draws needed, until the policies are good.
        let efficient = self.raw.effective() > 0.25 * draws;
        let training_pays = !efficient && draws / done - draws > 2.5 * trained as f64;
        match done {
            1.0.. if agree => Verdict::Converged,
            1.0.. if missed[worse] > 0.03 && missed[worse] > 5.0 * missed[1 - worse] => {
                Verdict::Replace(worse)
            }
            // More draws reach further into a long tail, but not to a lost family.
            1.0.. if efficient || done >= 2.0 => Verdict::Disagree,
            _ if training_pays => Verdict::TrainLonger,
            _ => Verdict::DrawMore,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Draws from two policies that are perfect, but for the second's never drawing a share of the target.
    fn verdict(draws: usize, lost: f64) -> Verdict {
        let mut estimates = Estimates::new(1);
        let hit = |index: usize| {
            let q =
                [1.0, if index < (lost * draws as f64 / 2.0) as usize { 1e-9 } else { 1.0 / (1.0 - lost) }];
            Hit { index: 0, log_weight: (2.0 / (q[0] + q[1])).ln(), own_log_weights: q.map(|q: f64| -q.ln()) }
        };
        let hits: Vec<_> = (0..draws).map(hit).collect();
        estimates.add_draws(draws, &hits);
        hits.iter()
            .zip([0.0, 1.0].iter().cycle())
            .for_each(|(hit, &f)| estimates.polished.add(hit.log_weight, [f]));
        estimates.judge(0.005, 20_000)
    }

    #[test]
    fn a_run_converges_only_with_enough_draws_and_two_policies_that_agree() {
        assert_eq!(verdict(10_000, 0.0), Verdict::DrawMore);
        assert_eq!(verdict(20_000, 0.0), Verdict::Converged);
        assert_eq!(verdict(20_000, 0.02), Verdict::Disagree);
        assert_eq!(verdict(20_000, 0.25), Verdict::Replace(1));
    }
}
