//! The default policy: a GFlowNet that builds a plan vertex by vertex, and the population that it learns from.

mod learner;
mod lists;
mod moves;
mod packing;
mod policy;
mod prior;
#[cfg(test)]
mod tests;

pub(crate) use learner::{Learner, Recipe};
pub(crate) use lists::UNMATCHED;
pub(crate) use moves::Moves;
pub(crate) use packing::Packing;
pub(crate) use policy::Rollouts;
