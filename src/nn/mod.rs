//! Parameters, layers, the optimiser, and files of parameters.

mod adam;
mod clip;
mod parameters;
mod store;
mod tape;

pub(crate) use adam::Adam;
pub(crate) use clip::GradientClip;
pub(crate) use parameters::{Blocks, Layer, Parameters};
pub(crate) use store::{Store, Stored};
pub(crate) use tape::{Input, Recorder, Tape, Tensor, View};
