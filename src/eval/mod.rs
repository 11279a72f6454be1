//! Statistics on the host.

mod importance;
mod throughput;
mod transport;

pub(crate) use importance::{Coverage, Importance};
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

/// log(sum of exp), safe for any size.
pub(crate) fn log_sum_exp(logs: impl IntoIterator<Item = f64>) -> f64 {
    let (best, sum) = logs.into_iter().fold((f64::MIN, 0.0), |(best, sum): (f64, f64), log| {
        if log > best { (log, sum * (best - log).exp() + 1.0) } else { (best, sum + (log - best).exp()) }
    });
    best + sum.ln()
}
