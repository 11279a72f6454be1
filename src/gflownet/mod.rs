//! GFlowNets on any environment that can be written as WGSL rules for one state.
//!
//! A GFlowNet (Bengio and others, 2021) builds an object step by step, and learns to build each with a probability in
//! proportion to its reward.
//!
//! ```
//! use kepflow::gflownet::{Environment, GFlowNet};
//! use kepflow::{Gpu, envs::Smiley};
//!
//! let mut model = GFlowNet::new(&Gpu::new()?, &Smiley, Smiley.settings())?;
//! let metrics = model.train(300)?;
//! assert!(metrics[299].loss < 0.01 && model.evaluate()?.total_variation < 0.05);
//! let faces = model.sample(5, 0)?;
//! assert_eq!(faces.len(), 5);
//! # Ok::<(), kepflow::Error>(())
//! ```

mod check;
mod checkpoint;
mod conditions;
mod custom_loss;
mod diagnosis;
mod discoveries;
mod environment;
mod estimates;
mod exact;
mod fit;
mod inspect;
mod kernels;
mod model;
mod names;
mod network;
mod off_policy;
mod query;
mod rewards;
mod scale;
mod settings;
#[cfg(test)]
mod tests;
mod walk;
mod watch;
mod workspace;

pub use check::{Checked, check, check_within};
pub use checkpoint::Checkpoint;
pub use conditions::Conditions;
pub use custom_loss::CustomLoss;
pub use diagnosis::NotLearned;
pub use discoveries::{ModesSeen, TopK};
pub use environment::{Definition, Environment, FallibleReward, Reward, State};
pub use estimates::LogZEstimate;
pub use exact::{Evaluation, ObjectProbability};
pub use fit::{Fit, FitGoal};
pub use model::GFlowNet;
pub(crate) use off_policy::OffPolicySource;
pub use query::Object;
pub(crate) use scale::RewardScale;
pub use settings::{BackwardPolicy, LogZ, Loss, Settings};
pub use watch::TrainingBatch;
pub(crate) use workspace::Workspace;

pub use crate::train::Metrics;
