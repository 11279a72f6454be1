//! Kidney exchange: pools, optimal plans, and each recipient's chance.

mod compare;
mod encoder;
mod exchanges;
mod flow;
mod generate;
mod model;
mod optimise;
mod paper;
mod plan;
mod pool;
mod sample;
mod solve;
mod value;

pub use compare::{CompareSettings, Comparison, Embedding, Method, Row, Weights, compare};
pub use generate::{Compatibility, Demography, Generator, Saidman, Uk};
pub use model::{Model, ModelKind, TrainSettings, Training};
pub use optimise::status::Status;
pub use plan::{Exchange, ExchangeKind, Plan, Transplant};
pub use pool::{BloodGroup, Donor, Pool, PoolBuilder, Recipient};
pub use sample::{
    Chance, Diagnostics, Distinct, Policy, Progress, Run, Sample, SampleSettings, Stage, bench, sample,
};
pub use solve::{Solution, SolveSettings, solve};
pub use value::{Objective, Rules, Target, Value};

const DEFAULT_TIME_LIMIT: std::time::Duration = std::time::Duration::from_secs(3600);
