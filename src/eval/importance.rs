//! Importance sampling: a normaliser and means, each with its standard error, from independent weighted draws.

use std::collections::BTreeMap;

use super::log_sum_exp;

/// Running sums over draws. Weights are held relative to the largest so far, so none overflows.
#[derive(Clone, Debug)]
pub(crate) struct Importance {
    pub draws: u64,
    log_scale: f64,
    /// The sums of w and of w^2.
    weights: [f64; 2],
    /// For each quantity f: the sums of w f, of w^2 f and of w^2 f^2.
    sums: Vec<[f64; 3]>,
}

impl Importance {
    /// For this many quantities, each between 0 and 1.
    pub fn new(quantities: usize) -> Self {
        Self { draws: 0, log_scale: f64::MIN, weights: [0.0; 2], sums: vec![[0.0; 3]; quantities] }
    }

    /// Adds a draw of positive weight. Draws of any weight are counted through `draws`.
    pub fn add(&mut self, log_weight: f64, quantities: impl IntoIterator<Item = f64>) {
        if log_weight > self.log_scale {
            let shrink = (self.log_scale - log_weight).exp();
            self.weights = [self.weights[0] * shrink, self.weights[1] * shrink * shrink];
            for [a, b, c] in &mut self.sums {
                (*a, *b, *c) = (*a * shrink, *b * shrink * shrink, *c * shrink * shrink);
            }
            self.log_scale = log_weight;
        }
        let w = (log_weight - self.log_scale).exp();
        self.weights = [self.weights[0] + w, self.weights[1] + w * w];
        for ([a, b, c], f) in self.sums.iter_mut().zip(quantities) {
            (*a, *b, *c) = (*a + w * f, *b + w * w * f, *c + w * w * f * f);
        }
    }

    /// How many draws from the target itself would be worth as much.
    pub fn effective(&self) -> f64 {
        if self.weights[0] > 0.0 { self.weights[0].powi(2) / self.weights[1] } else { 0.0 }
    }

    /// The log of the mean weight that a draw from the target would have: sum of w^2 over sum of w.
    pub fn log_typical_weight(&self) -> f64 {
        self.log_scale + (self.weights[1] / self.weights[0]).ln()
    }

    /// The log of the mean weight, and its standard error.
    pub fn log_z(&self) -> (f64, f64) {
        let draws = self.draws as f64;
        (
            self.log_scale + (self.weights[0] / draws).ln(),
            (1.0 / self.effective() - 1.0 / draws).max(0.0).sqrt(),
        )
    }

    /// A quantity's weighted mean, and its standard error by the delta method.
    ///
    /// The error allows for one more effective draw at the far end, so it is never 0 for want of seeing something.
    pub fn mean(&self, quantity: usize) -> (f64, f64) {
        let ([total, squares], [a, b, c]) = (self.weights, self.sums[quantity]);
        if total == 0.0 {
            return (0.5, 0.5);
        }
        let mean = (a / total).clamp(0.0, 1.0);
        let variance = (c - 2.0 * mean * b + mean * mean * squares).max(0.0) / (total * total);
        (mean, (variance + self.effective().powi(-2)).sqrt().min(0.5))
    }
}

/// How the target's mass is spread over the weights that one sampler alone would give it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Coverage(BTreeMap<i64, f64>);

impl Coverage {
    const BINS_PER_NAT: f64 = 8.0;

    /// Adds a draw's mass, at the weight that the sampler alone would give it.
    pub fn add(&mut self, log_own_weight: f64, log_mass: f64) {
        let bin = self.0.entry((log_own_weight * Self::BINS_PER_NAT).round() as i64).or_insert(f64::MIN);
        *bin = log_sum_exp([*bin, log_mass]);
    }

    /// The share of the mass at weights above a limit.
    pub fn share_above(&self, log_limit: f64) -> f64 {
        let above = self.0.range((log_limit * Self::BINS_PER_NAT).ceil() as i64..).map(|(_, &mass)| mass);
        (log_sum_exp(above) - log_sum_exp(self.0.values().copied())).exp()
    }
}
