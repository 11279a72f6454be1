//! What all training shares: a run's metrics, and the [`Session`] that stops it, saves it and keeps its curve.
//!
//! ```
//! use kepflow::gflownet::{Environment, FitGoal, GFlowNet};
//! use kepflow::train::Session;
//! use kepflow::{Control, Gpu, Outcome, envs::Smiley};
//!
//! let mut model = GFlowNet::new(&Gpu::new()?, &Smiley, Smiley.settings())?;
//! let mut session = Session::new(Control::new()).keeping_curve();
//! let fit = model.fit(&mut session, &FitGoal { trajectories: Some(320), ..FitGoal::default() })?;
//! assert_eq!((fit.outcome, session.curve().len()), (Outcome::Done, 10));
//! # Ok::<(), kepflow::Error>(())
//! ```

mod anneal;
mod batch;
mod checkpoint;
mod driver;
mod loss;
mod objects;
mod population;
mod replay;
mod schedule;
mod session;

pub(crate) use anneal::Particles;
pub(crate) use batch::{Batch, Score, Trajectory};
pub(crate) use checkpoint::{Checkpoint, Metadata};
pub use driver::Metrics;
pub(crate) use driver::{Steps, take_steps};
pub(crate) use loss::{LogZSource, LossFunction, LossKind, Summary};
pub(crate) use objects::{Appraisal, Objects};
pub(crate) use population::Population;
pub(crate) use replay::Replay;
pub(crate) use schedule::Schedule;
pub(crate) use session::Trainable;
pub use session::{CurvePoint, Session};

use crate::Result;
use crate::gpu::Stream;
use crate::nn::{Adam, Parameters};

/// A policy whose forward pass has filled a batch with scores.
pub(crate) trait Policy {
    fn parameters(&self) -> &Parameters;

    fn batch(&self) -> &Batch;

    /// Turns the gradients of the batch's scores into gradients of the parameters.
    fn backward(&self, stream: &mut Stream) -> Result<()>;
}

/// A loss and an optimiser.
pub(crate) struct Trainer {
    pub loss: LossFunction,
    pub adam: Adam,
}

impl Trainer {
    /// One gradient step on the policy's batch. Nothing is read back.
    pub fn step(&mut self, stream: &mut Stream, policy: &(impl Policy + ?Sized), rate: f32) -> Result<()> {
        self.loss.differentiate(stream, policy.batch())?;
        policy.backward(stream)?;
        self.adam.step(stream, policy.parameters(), rate)
    }
}
