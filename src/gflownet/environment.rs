//! What an environment's author provides.

use std::collections::HashSet;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::{Conditions, Settings, names};
use crate::error::require;
use crate::gpu::{Gpu, Kernel, Source, source};
use crate::{Error, Result};

/// The functions that all rules define, and the names that all are given.
const FUNCTIONS: [&str; 7] = ["initial", "is_final", "allows", "apply", "can_undo", "undo", "feature"];
const GIVEN: [&str; 9] =
    ["State", "Feature", "data", "WORDS", "ACTIONS", "STEPS", "FEATURES", "SLOTS", "log_reward"];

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
/// | `forward_action(state, backward: u32) -> u32` | With `backward_actions` only: the action that a backward one undoes |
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
    /// `BACKWARD_ACTIONS`: how many actions `can_undo` and `undo` take, if they have fewer of their own. In a sequence, one
    /// may empty a position, whatever token it holds.
    pub backward_actions: Option<usize>,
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
    /// The vectors that the policy is conditioned on, if any. `CONDITIONS` is their size.
    pub conditions: Option<Conditions>,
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
            backward_actions: None,
            conditions: None,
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
        require((1..=16_384).contains(&self.actions), "an environment must have 1 to 16,384 actions")?;
        require(
            (1..=self.actions).contains(&self.backward_count()),
            "there must be at least one backward action, and no more than forward ones",
        )?;
        require(
            self.conditions.as_ref().is_none_or(|conditions| (1..=1024).contains(&conditions.size)),
            "a condition must have 1 to 1,024 numbers",
        )?;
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
        files.extend(self.backward_actions.is_none().then_some(source!["gflownet/same_actions"][0]));
        let derived = [
            ("BACKWARD_ACTIONS", self.backward_count()),
            ("OWN_BACKWARD_ACTIONS", self.backward_actions.is_some().into()),
            ("CONDITIONS", self.condition_size()),
        ];
        let constants = [&self.sizes()[..], &derived, constants].concat();

        let mut theirs = names::declared(&self.wgsl);
        self.check_functions(&theirs)?;
        theirs.extend(self.constants.iter().map(|(name, _)| name.as_str()));
        let team = source!["team/alone", "team/together"];
        let ours = files.iter().chain(team).flat_map(|file| names::declared(file.text));
        let ours = ours.chain(constants.iter().map(|&(name, _)| name)).chain(["LANES", "TEAM"]);
        let clashes: HashSet<&str> =
            ours.filter(|name| theirs.contains(name) && !GIVEN.contains(name)).collect();
        let own_constants = Vec::from_iter(self.constants.iter().map(|(name, value)| {
            (if clashes.contains(name.as_str()) { names::set_apart(name) } else { name.clone() }, *value)
        }));
        let own_constants = own_constants.iter().map(|(name, value)| (name.as_str(), *value));
        let text = names::rename(&self.wgsl, &clashes);
        // The rules come last, so that a second definition of a given name is shown in their file.
        files.push(Source { name: &self.file, text: &text });
        let constants = Vec::from_iter(constants.into_iter().chain(own_constants));
        gpu.kernels(&files, &constants, entries).map_err(|error| match error {
            Error::Shader(message) if !message.starts_with(&self.file) => Error::Shader(format!(
                "{}: check each function's arguments and result, and each constant's name; kepflow stopped at {message}",
                self.file
            )),
            error => error,
        })
    }

    fn check_functions(&self, declared: &HashSet<&str>) -> Result<()> {
        let mut needed = FUNCTIONS.map(|name| (name, "")).to_vec();
        if !self.has_host_reward() {
            needed.push(("log_reward", "; define it, or give a `reward` in Rust"));
        }
        if self.backward_actions.is_some() {
            needed.push(("forward_action", ", which `backward_actions` needs"));
        }
        match needed.iter().find(|(name, _)| !declared.contains(name)) {
            Some((name, why)) => {
                Err(Error::Shader(format!("{}: there is no function `{name}`{why}", self.file)))
            }
            None => Ok(()),
        }
    }

    pub(super) fn backward_count(&self) -> usize {
        self.backward_actions.unwrap_or(self.actions)
    }

    pub(super) fn condition_size(&self) -> usize {
        self.conditions.as_ref().map_or(0, |conditions| conditions.size)
    }

    /// The words of a state, with those of its condition.
    pub(super) fn state_words(&self) -> usize {
        self.words + self.condition_size()
    }

    fn sizes(&self) -> [(&'static str, usize); 5] {
        let Self { words, actions, steps, features, slots, .. } = *self;
        [("WORDS", words), ("ACTIONS", actions), ("STEPS", steps), ("FEATURES", features), ("SLOTS", slots)]
    }

    /// Every size and constant that was given, by name.
    pub(super) fn all_constants(&self) -> Vec<(String, usize)> {
        let mut sizes = self.sizes().to_vec();
        sizes.extend(self.backward_actions.map(|count| ("BACKWARD_ACTIONS", count)));
        sizes.extend(self.conditions.as_ref().map(|conditions| ("CONDITIONS", conditions.size)));
        sizes.into_iter().map(|(name, value)| (name.into(), value)).chain(self.constants.clone()).collect()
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
