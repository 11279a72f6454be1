//! Kidney exchange: pools, optimal plans, and each recipient's chance.

mod appraise;
mod compare;
mod encoder;
mod exchanges;
mod flow;
mod generate;
mod learner;
mod lottery;
mod model;
mod objective;
mod optimise;
mod packing;
mod paper;
mod plan;
mod pool;
mod sample;
mod simulate;
mod solve;
mod training;
mod value;

pub use appraise::Candidate;
pub use compare::{CompareSettings, Comparison, Embedding, Method, Row, Weights, bench_paper, compare};
pub use generate::{Compatibility, Demography, Generator, Saidman, Uk};
pub use lottery::{Drawn, Fairness, Lottery, LotterySettings, Prize, SavedLottery, draw, lottery};
pub use model::{Model, ModelKind, TrainSettings};
pub use objective::{Custom, Objective};
pub use optimise::status::Status;
pub use plan::{Exchange, ExchangeKind, Plan, Transplant};
pub use pool::{
    BloodGroup, Donor, Party, Pool, PoolBuilder, ReadOptions, Recipient, Source, Written, csv_cell,
};
pub use sample::{
    Chance, Diagnostics, Distinct, Policy, Progress, Run, Sample, SampleSettings, Stage, bench, sample,
};
pub use simulate::{
    Arrivals, Design, Interval, MatchPolicy, Outcomes, Replicate, SimulateSettings, Study, Tally, simulate,
};
pub use solve::{Solution, SolveSettings, solve};
pub use training::Training;
pub use value::{Rules, Target, Value};

const DEFAULT_TIME_LIMIT: std::time::Duration = std::time::Duration::from_secs(3600);
