//! A reward in Rust, which is asked once about each object.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::{Definition, FallibleReward, State};
use crate::{Error, Result};

/// About how many bytes of objects one generation of the memory holds.
const GENERATION_BYTES: usize = 1 << 27;
/// What an object takes in a hash table, beside its words.
const ENTRY_BYTES: usize = 64;

/// The closure, and the answers that it has given. When the newer generation is full, the older one is forgotten.
pub(super) struct HostReward {
    reward: FallibleReward,
    newer: HashMap<State, f64>,
    older: HashMap<State, f64>,
    capacity: usize,
}

impl HostReward {
    /// `None` if the reward is in WGSL.
    pub fn of(definition: &Definition) -> Option<Self> {
        let reward: FallibleReward = match definition.reward.clone() {
            Some(reward) => std::sync::Arc::new(move |states| Ok(reward(states))),
            None => definition.fallible_reward.clone()?,
        };
        let capacity = GENERATION_BYTES / (ENTRY_BYTES + size_of::<u32>() * definition.state_words());
        Some(Self { reward, newer: HashMap::new(), older: HashMap::new(), capacity })
    }

    /// The log reward of each object. The closure is called at most once, with those that are new to it.
    pub fn log_rewards(&mut self, objects: &[State]) -> Result<Vec<f64>> {
        if self.newer.len() >= self.capacity {
            self.older = std::mem::take(&mut self.newer);
        }
        let mut unknown = IndexSet::new();
        for object in objects {
            if let Some((object, log_reward)) = self.older.remove_entry(object) {
                self.newer.insert(object, log_reward);
            } else if !self.newer.contains_key(object) {
                unknown.insert(object);
            }
        }
        if !unknown.is_empty() {
            let unknown: Vec<State> = unknown.into_iter().cloned().collect();
            let answers = self.ask(&unknown)?;
            self.newer.extend(unknown.into_iter().zip(answers));
        }
        Ok(objects.iter().map(|object| self.newer[object]).collect())
    }

    fn ask(&self, objects: &[State]) -> Result<Vec<f64>> {
        let answers =
            (self.reward)(objects).map_err(|cause| Error::Input(format!("the reward failed: {cause}")))?;
        if answers.len() != objects.len() {
            let detail = format!("the closure gave {} rewards for {} states", answers.len(), objects.len());
            return Err(Error::Rule { rule: "rewards", detail });
        }
        for (object, &log_reward) in objects.iter().zip(&answers) {
            check_finite(object, log_reward)?;
        }
        Ok(answers)
    }
}

/// Fails unless an object's log reward is a finite number.
pub(super) fn check_finite(object: &[u32], log_reward: f64) -> Result<()> {
    if log_reward.is_finite() {
        return Ok(());
    }
    let detail =
        format!("the log reward of {object:?} is {log_reward}; give a reward of 0 a floor, such as -100");
    Err(Error::Rule { rule: "rewards", detail })
}
