//! Ready-made environments for [`GFlowNet`](crate::gflownet::GFlowNet).

mod bayesian_network;
mod bench;
mod bit_sequence;
mod hypergrid;
mod independent_set;
mod smiley;

pub use bayesian_network::BayesianNetwork;
pub use bench::bench;
pub use bit_sequence::BitSequence;
pub use hypergrid::{GridReward, Hypergrid};
pub use independent_set::{Graph, GraphFormat, IndependentSet, Method, Search, SearchGoal};
pub use smiley::{Face, Smiley};
