//! Training a policy: what it shows a loss, the losses, and a population to learn from.

mod anneal;
mod batch;
mod loss;
mod objects;
mod population;
mod replay;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

pub(crate) use anneal::Ensemble;
pub(crate) use batch::Batch;
pub(crate) use loss::{Criterion, Formula, Summary};
pub(crate) use objects::{Objects, Outcome};
pub(crate) use population::Population;
pub(crate) use replay::Replay;

use crate::Result;
use crate::gpu::Stream;
use crate::nn::{Adam, Parameters};

/// The host's generator, which also hands each dispatch its key.
pub(crate) type Random = Xoshiro256PlusPlus;

/// A generator that depends on nothing but a seed and a number, such as that of a step.
pub(crate) fn random_at(seed: u64, number: u64) -> Random {
    Random::seed_from_u64(Random::seed_from_u64(seed).random::<u64>().wrapping_add(number))
}

/// A key for the shaders' counter-based generator.
pub(crate) fn key(random: &mut Random) -> glam::UVec2 {
    glam::UVec2::new(random.random(), random.random())
}

/// A policy whose forward pass has filled a batch with scores.
pub(crate) trait Policy {
    fn parameters(&self) -> &Parameters;

    fn batch(&self) -> &Batch;

    /// Turns the gradients of the batch's scores into gradients of the parameters.
    fn backward(&self, stream: &mut Stream) -> Result<()>;
}

/// A loss and an optimiser.
pub(crate) struct Trainer {
    pub loss: Criterion,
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
