//! Parameters and their optimiser.

mod adam;
mod parameters;

pub(crate) use adam::Adam;
pub(crate) use parameters::{Blocks, Parameters};
