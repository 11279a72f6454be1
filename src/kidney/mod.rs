//! Kidney exchange: pools, optimal plans, and each recipient's chance.
//!
//! Read a [`Pool`], state the programme's [`Rules`], and run a job:
//!
//! | Job | Gives |
//! |---|---|
//! | [`crossmatch`] | A pool, from a laboratory's tables |
//! | [`solve`] | One proved optimal plan, or a list of them |
//! | [`sample`] | Each recipient's chance over all the optimal plans, and draws from them |
//! | [`lottery`], [`draw`] | A fair lottery over them, and the plan that a public seed picks |
//! | [`explain`] | Why a recipient is never matched, and what matching them would cost |
//! | [`simulate`] | A programme over many match runs |
//! | [`Training`], [`compare`], [`sample_raw`] | Graph networks that serve many pools, and how good their plans are |
//!
//! Jobs on one pool can share a [`Problem`]. Each takes a [`Control`](crate::Control) in its settings, and its result has
//! an [`Outcome`](crate::Outcome). [`report`](crate::report) turns results into JSON, CSV, plots and a page.

// The layers, from the lowest up. `tests/layers.rs` holds imports to this order.
mod ids;
mod value;

mod pool;

mod generate;
mod objective;

mod plan;

mod problem;

mod search;

mod packing;

mod policy;

mod source;

mod jobs;

pub use generate::{Compatibility, Demography, Details, Generator, Saidman, Uk};
pub use jobs::booking::{Booking, Terms};
pub use jobs::briefing::{Alternative, Briefing, MainJob, Scheme};
pub use jobs::compare::{
    CompareSettings, Comparison, Embedding, Method, RawSample, Row, Weights, bench_paper, compare, sample_raw,
};
pub use jobs::explain::{ExplainSettings, Explanation, Reason, Standing, explain};
pub use jobs::groups::Group;
pub use jobs::lottery::{Drawn, Fairness, Lottery, LotterySettings, Prize, SavedLottery, draw, lottery};
pub use jobs::problem::Problem;
pub use jobs::recourse::Fallbacks;
pub use jobs::sample::{Chance, Diagnostics, Distinct, Run, Sample, SampleSettings, bench, sample};
pub use jobs::simulate::{
    Arrivals, Design, Interval, MatchPolicy, Outcomes, Replicate, RoundTally, SimulateSettings, Study, Tally,
    Timeline, simulate,
};
pub use jobs::solve::{Solution, SolveSettings, solve};
pub use jobs::training::Training;
pub use objective::{Candidate, Custom, ExchangeKind, Objective, Rules, Target};
pub use plan::{Exchange, Plan, Transplant};
pub use policy::model::{Model, ModelKind, TrainSettings};
pub use pool::{
    Attribute, BloodGroup, Crossmatch, CrossmatchSettings, Donor, Format, Obstacle, Party, Pool, PoolBuilder,
    ReadOptions, Recipient, Source, TableOptions, Written, crossmatch, crossmatch_with, csv_cell,
};
pub use search::Bound;
pub use search::status::Status;
pub use source::{Policy, SampleMethod};
pub use value::Value;

pub use crate::control::{Progress, Stage};
