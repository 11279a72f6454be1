//! After each batch of draws: stop, draw more, or go back to training.

use super::sampler::Sampler;
use crate::knob;

/// Fewer effective draws than this cannot be trusted to show their own error.
const LEAST_EFFECTIVE: f64 = 1000.0;
/// Stopping a little inside the precision keeps an error of four times it very rare, over all recipients.
const MARGIN: f64 = 0.9;

pub(super) enum Verdict {
    Converged,
    DrawMore,
    TrainLonger,
    /// This policy misses plans that the other finds.
    Replace(usize),
}

/// The share of the draws needed for this precision that have been made. It passes 1 when they are enough.
pub(super) fn share_done(sampler: &Sampler, precision: f64) -> f64 {
    let estimates = &sampler.estimates;
    if estimates.raw.effective() == 0.0 {
        return 0.0;
    }
    let chances = (0..sampler.packing.vertices()).map(|vertex| estimates.polished.mean(vertex).1);
    let worst = chances.fold(estimates.raw.log_z().1 / 2.0, f64::max);
    (MARGIN * precision / worst).powi(2).min(estimates.raw.effective() / LEAST_EFFECTIVE)
}

pub(super) fn judge(sampler: &Sampler, precision: f64) -> Verdict {
    let (done, draws) = (share_done(sampler, precision), sampler.estimates.raw.draws as f64);
    let missed = sampler.estimates.missed();
    let worse = usize::from(missed[1] > missed[0]);
    let trained = sampler.training_trajectories() as f64;
    let raw = &sampler.estimates.raw;
    let efficiency = raw.effective() / draws;
    if knob("V", 0.0) > 0.0 && (done >= 1.0 || (draws as u64).is_power_of_two()) { eprintln!("steps {:?} beta {:.2} draws {draws} eff {efficiency:.3} done {done:.2} missed {missed:.4?}", sampler.learners.each_ref().map(|l| l.steps), sampler.learners[0].beta); }
    if done >= 1.0 && missed[worse] <= 2.0 * precision {
        Verdict::Converged
    } else if done >= 2.0 || (done >= 1.0 && missed[worse] > 0.05) {
        Verdict::Replace(worse)
    } else if efficiency < 0.3 && draws * (1.0 / done - 1.0) > knob("MORE", 3.0) * trained {
        Verdict::TrainLonger
    } else {
        Verdict::DrawMore
    }
}
