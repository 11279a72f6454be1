//! GFlowNets in WGSL compute shaders, for kidney exchange first.

mod deadline;
pub mod envs;
mod error;
mod eval;
pub mod gflownet;
mod gpu;
mod input;
pub mod kidney;
mod nn;
mod output;
#[cfg(test)]
mod testing;
mod train;

pub use error::{Error, Result};
pub use eval::{Estimate, Order, Throughput, WeightedPoint, wasserstein};
pub use gpu::{Adapter, Gpu, adapters, wgpu};
pub use output::Destination;
