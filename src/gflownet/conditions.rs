//! Conditioning a policy on a vector, such as a temperature, some preferences or an instance (Bengio and others, 2023).

use std::sync::Arc;

use rand::RngExt;

use super::{Definition, GFlowNet, State};
use crate::error::require;
use crate::random::Random;
use crate::{Error, Result};

type Draw = dyn Fn(&mut dyn FnMut() -> f64) -> Vec<f32> + Send + Sync;

/// The vectors that a policy is conditioned on. Each trajectory has one, which the network reads beside the features, and
/// the rules as `condition(state, index)`. Its numbers are the last words of every state, as the bits of `f32`s.
#[derive(Clone)]
pub struct Conditions {
    pub(super) size: usize,
    draw: Arc<Draw>,
}

impl Conditions {
    /// Vectors of `size` numbers. `draw` makes one for a training trajectory, from as many uniform numbers in [0, 1) as it
    /// asks for. If it has no other source of chance, a run repeats exactly.
    pub fn new(
        size: usize,
        draw: impl Fn(&mut dyn FnMut() -> f64) -> Vec<f32> + Send + Sync + 'static,
    ) -> Self {
        Self { size, draw: Arc::new(draw) }
    }

    /// The condition that a state of this many numbers carries, for a reward in Rust or a watcher.
    pub fn of(state: &[u32], size: usize) -> Vec<f32> {
        state[state.len() - size..].iter().map(|&word| f32::from_bits(word)).collect()
    }
}

impl Definition {
    /// The rules' own words of a state, followed by a condition.
    pub(super) fn under(&self, words: &[u32], condition: &[f32]) -> Result<State> {
        let size = self.condition_size();
        if condition.len() != size || !condition.iter().all(|number| number.is_finite()) {
            return Err(Error::Input(format!("the condition {condition:?} is not {size} finite numbers")));
        }
        Ok(words[..self.words].iter().copied().chain(condition.iter().map(|x| x.to_bits())).collect())
    }

    /// The same, with a condition drawn as for training.
    pub(super) fn under_drawn(&self, words: &[u32], random: &mut Random) -> Result<State> {
        let drawn = self.conditions.as_ref().map(|conditions| (conditions.draw)(&mut || random.random()));
        self.under(words, &drawn.unwrap_or_default())
    }
}

impl GFlowNet {
    /// Sets the condition under which the model samples, is evaluated and estimates log Z. Training draws its own, and
    /// objects that are given to a call carry theirs.
    ///
    /// # Errors
    ///
    /// [`Error::Input`] unless the condition has as many numbers as the environment's, and all are finite.
    pub fn set_condition(&mut self, condition: &[f32]) -> Result<()> {
        let definition = &self.network.definition;
        definition.under(&vec![0; definition.words], condition)?;
        if self.condition != condition {
            self.condition = condition.to_vec();
            self.graph = None;
        }
        Ok(())
    }

    pub(super) fn has_its_condition(&self) -> bool {
        self.condition.len() == self.network.definition.condition_size()
    }

    /// The rules' own words of a state, followed by the condition that was set.
    pub(super) fn under_condition(&self, words: &[u32]) -> Result<State> {
        require(self.has_its_condition(), "the policy is conditional, so call set_condition first")?;
        self.network.definition.under(words, &self.condition)
    }
}
