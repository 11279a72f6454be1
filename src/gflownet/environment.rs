//! What an environment's author provides.

use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::Settings;
use crate::Result;
use crate::error::require;
use crate::gpu::{Gpu, Kernel, Source, source};

/// A state, as the words of the WGSL type `State`.
pub type State = Vec<u32>;

/// The log rewards of some final states, computed in Rust. A model remembers the answers, and asks only about objects
/// that are new to it.
pub type Reward = Arc<dyn Fn(&[State]) -> Vec<f64> + Send + Sync>;

/// A [`Reward`] that may fail. The call that needed it then fails with [`Error::Input`](crate::Error::Input), which quotes
/// the cause. The step is not taken, and training can go on.
pub type FallibleReward =
    Arc<dyn Fn(&[State]) -> Result<Vec<f64>, Box<dyn std::error::Error + Send + Sync>> + Send + Sync>;

/// A way of building objects step by step, and their rewards. `docs/environments.md` walks through one.
pub trait Environment {
    /// The rules, and the sizes that go with them.
    fn definition(&self) -> Definition;

    /// Settings that suit this environment.
    fn settings(&self) -> Settings {
        Settings::default()
    }
}

/// An environment's WGSL, and what the library must know to run it.
///
/// The WGSL defines these functions, where `State` is `array<u32, WORDS>`:
///
/// | Function | Gives |
/// |---|---|
/// | `initial() -> State` | The state that every trajectory starts from |
/// | `is_final(state) -> bool` | Whether the state is a finished object |
/// | `allows(state, action: u32) -> bool` | Whether the action is legal in a state that is not final |
/// | `apply(state, action) -> State` | The child that a legal action leads to |
/// | `can_undo(state, action) -> bool` | Whether some state leads here by this action |
/// | `undo(state, action) -> State` | That parent |
/// | `log_reward(state) -> f32` | The log reward of a final state, unless `reward` is set |
/// | `feature(state, slot: u32) -> Feature` | `Feature(index, value)`: one of the network's inputs |
#[derive(Clone)]
pub struct Definition {
    /// The WGSL file's name, for messages.
    pub file: String,
    /// Its text.
    pub wgsl: String,
    /// `WORDS`: the `u32`s in a state.
    pub words: usize,
    /// `ACTIONS`: actions are numbered from 0 up to this.
    pub actions: usize,
    /// `STEPS`: the most actions in a trajectory.
    pub steps: usize,
    /// `FEATURES`: the network's inputs.
    pub features: usize,
    /// `SLOTS`: how many of them a state sets.
    pub slots: usize,
    /// More `u32` constants for the WGSL, by name.
    pub constants: Vec<(String, usize)>,
    /// A table that the WGSL reads as `data`.
    pub data: Vec<u32>,
    /// A reward in Rust, in place of the WGSL's `log_reward`.
    pub reward: Option<Reward>,
    /// The same, for a reward that may fail.
    pub fallible_reward: Option<FallibleReward>,
    /// The most loop iterations in one call of `apply`, `undo` or `log_reward`. Some drivers stop long loops, so the
    /// work is cut up by this figure. Too low a one is an error on those drivers. Default 256.
    pub move_loops: usize,
    /// The most loop iterations in one call of any other function. Default 16.
    pub test_loops: usize,
}

impl Definition {
    /// Rules with every size at 1, to be filled in with `Definition { words: 2, ..Definition::new(file, wgsl) }`.
    pub fn new(file: &str, wgsl: &str) -> Self {
        Self {
            file: file.into(),
            wgsl: wgsl.into(),
            words: 1,
            actions: 1,
            steps: 1,
            features: 1,
            slots: 1,
            constants: Vec::new(),
            data: Vec::new(),
            reward: None,
            fallible_reward: None,
            move_loops: 256,
            test_loops: 16,
        }
    }

    pub(super) fn check_sizes(&self) -> Result<()> {
        require((1..=1024).contains(&self.words), "a state must have 1 to 1,024 words")?;
        require((1..=4096).contains(&self.actions), "an environment must have 1 to 4,096 actions")?;
        require((1..=10_000).contains(&self.steps), "the longest trajectory must have 1 to 10,000 steps")?;
        require((1..=1 << 20).contains(&self.features), "an environment must have 1 to 1,048,576 features")?;
        require(
            self.reward.is_none() || self.fallible_reward.is_none(),
            "an environment may have a reward or a fallible reward, but not both",
        )?;
        require((1..=4096).contains(&self.slots), "a state must have 1 to 4,096 slots")
    }

    /// Compiles `files` together with the rules.
    pub(crate) fn kernels<const N: usize>(
        &self,
        gpu: &Gpu,
        files: &[Source],
        constants: &[(&str, usize)],
        entries: [&str; N],
    ) -> Result<[Kernel; N]> {
        let mut files = [source!["shared/loop_limit", "gflownet/states"], files].concat();
        files.extend(self.has_host_reward().then_some(source!["gflownet/host_reward"][0]));
        // The rules come last, so that a clash of names is shown in their file.
        files.push(Source { name: &self.file, text: &self.wgsl });
        gpu.kernels(&files, &[&self.all_constants()[..], constants].concat(), entries)
    }

    fn all_constants(&self) -> Vec<(&str, usize)> {
        let Self { words, actions, steps, features, slots, .. } = *self;
        let sizes = [
            ("WORDS", words),
            ("ACTIONS", actions),
            ("STEPS", steps),
            ("FEATURES", features),
            ("SLOTS", slots),
        ];
        sizes.into_iter().chain(self.constants.iter().map(|(name, value)| (name.as_str(), *value))).collect()
    }

    /// Tells environments apart by their sizes and tables. The text is left out, so that a reworded comment does not
    /// strand a checkpoint.
    pub(super) fn fingerprint(&self) -> String {
        let mut hash = Sha256::new();
        for (name, value) in self.all_constants() {
            hash.update(format!("{name}={value};"));
        }
        for word in &self.data {
            hash.update(word.to_le_bytes());
        }
        crate::input::hex(&hash.finalize())
    }

    pub(super) fn has_host_reward(&self) -> bool {
        self.reward.is_some() || self.fallible_reward.is_some()
    }
}
