//! The default policy: a GFlowNet that builds a plan vertex by vertex, and the population that it learns from.

mod course;
mod learner;
mod lists;
mod moves;
mod packing;
mod policy;
mod prior;
mod start;
#[cfg(test)]
mod tests;

use super::exchanges::UNMATCHED;
pub(crate) use course::FlowCourse;
pub(crate) use learner::{Learner, PlanPolicy, Recipe};
pub(crate) use moves::Moves;
pub(crate) use packing::Packing;
pub(crate) use policy::{FlowPolicy, Rollouts};
