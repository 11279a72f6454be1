//! GFlowNets in WGSL compute shaders, for kidney exchange first.

mod deadline;
mod error;
mod eval;
mod gpu;
mod input;
pub mod kidney;
mod nn;
#[cfg(test)]
mod testing;
mod train;

pub use error::{Error, Result};
pub use eval::Throughput;
pub use gpu::{Adapter, Gpu, adapters, wgpu};
