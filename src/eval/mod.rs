//! Statistics on the host.

mod correlation;
mod importance;
mod throughput;
mod transport;

pub use correlation::Correlation;
pub(crate) use importance::{Importance, WeightHistogram, WeightedSums};
pub use throughput::Throughput;
pub use transport::{Order, WeightedPoint, wasserstein};

/// A number and its standard error.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Estimate {
    /// The number.
    pub value: f64,
    /// Its standard error.
    pub stderr: f64,
}

impl Estimate {
    /// The mean of two or more independent draws.
    pub(crate) fn mean_of(draws: &[f64]) -> Self {
        use statrs::statistics::Statistics;
        Self { value: draws.mean(), stderr: (draws.variance() / draws.len() as f64).sqrt() }
    }
}

/// log(sum of exp), safe for any size.
pub(crate) fn log_sum_exp(logs: impl IntoIterator<Item = f64>) -> f64 {
    let mut best = f64::MIN;
    let mut sum = 0.0;
    for log in logs {
        if log > best {
            sum = sum * (best - log).exp() + 1.0;
            best = log;
        } else {
            sum += (log - best).exp();
        }
    }
    best + sum.ln()
}
