//! Exact work on the host: finding and proving the optimum, and answering questions about the plans on target.

mod annealing;
mod branch_and_bound;
mod dive;
mod energy;
pub(crate) mod enumerate;
pub(crate) mod exact;
mod expected;
mod finder;
mod gap;
mod incumbent;
mod mender;
mod model;
mod neighbourhoods;
mod optimum;
mod presolved;
mod probe;
mod query;
mod ruin_recreate;
mod scout;
pub(crate) mod status;
mod tabu;
#[cfg(test)]
mod tests;
pub(crate) mod worm;

pub(crate) use annealing::{Annealing, Attempt};
pub(crate) use energy::Energy;
pub(crate) use expected::optimise_shortlisted;
pub use incumbent::Bound;
pub(crate) use incumbent::Incumbent;
pub(crate) use model::Aim;
pub(crate) use optimum::{Listing, Optimisation, optimise};
pub(crate) use presolved::Presolved;
pub(crate) use query::{Answer, Query};
pub(crate) use scout::{Coverage, Scouts};
