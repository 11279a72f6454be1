//! GFlowNets in WGSL compute shaders, for kidney exchange first.
//!
//! [`kidney`] draws from all the optimal plans of a pool, and [`gflownet`] trains on an environment of your own.
//!
//! ```
//! use kepflow::Gpu;
//! use kepflow::kidney::{Pool, SampleSettings, sample};
//!
//! let pool = Pool::from_csv("donor,paired_recipient,recipient\nd1,r1,r2\nd2,r2,r1\nd2,r2,r3\nd3,r3,r2")?;
//! let found = sample(&Gpu::new()?, &pool, &SampleSettings::default())?;
//! let chance = |id: &str| found.chances.iter().find(|row| row.recipient == id).map(|row| row.chance);
//! assert_eq!(chance("r2"), Some(1.0));
//! assert!(chance("r1").is_some_and(|chance| (chance - 0.5).abs() < 0.02));
//! # Ok::<(), kepflow::Error>(())
//! ```

// `cli` names the library as any other program would.
#[cfg(feature = "cli")]
extern crate self as kepflow;

#[cfg(feature = "cli")]
pub mod cli;
mod conic;
mod control;
pub mod envs;
mod error;
mod eval;
pub mod gflownet;
mod gpu;
mod input;
pub mod kidney;
mod lp;
mod nn;
mod output;
#[cfg(test)]
mod portability;
mod random;
pub mod report;
pub mod survey;
#[cfg(test)]
mod testing;
mod text;
pub mod train;

pub use control::{Control, Outcome, Progress, Stage};
pub use error::{DeviceFault, Error, Limit, Result};
pub use eval::{Estimate, Order, Throughput, WeightedPoint, wasserstein};
pub use gpu::{Adapter, Gpu, Tuning, adapters, wgpu};
pub use output::Destination;
