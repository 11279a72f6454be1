//! Models that serve many pools: their settings, their training and their files.

mod settings;
mod training;

use std::path::Path;

use serde::{Deserialize, Serialize};

pub use settings::{ModelKind, TrainSettings};
pub(super) use training::Course;
pub use training::Training;

use crate::nn::Store;
use crate::{Destination, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Run {
    settings: TrainSettings,
    /// The SHA-256 of the pools that were given.
    pools: String,
    steps: u64,
    /// The optimiser's steps, of which one of ours may hold several.
    updates: u64,
}

/// A network's parameters, with the run that made them. [`Training`] makes one.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    run: Run,
    pub(super) store: Store,
}

impl Model {
    /// Reads a file that [`write`](Self::write) made.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::checked(Store::read(path.as_ref())?)
    }

    /// The model of this kind that is inside the library, if there is one. `models/README.md` says how they were made.
    pub fn shipped(kind: ModelKind) -> Option<Self> {
        let bytes: &[u8] = match kind {
            ModelKind::Flow => return None,
            ModelKind::Paper => include_bytes!("../../../models/paper.safetensors"),
            ModelKind::QLearning => include_bytes!("../../../models/q-learning.safetensors"),
            ModelKind::Ppo => include_bytes!("../../../models/ppo.safetensors"),
            ModelKind::PolicyGradient => include_bytes!("../../../models/policy-gradient.safetensors"),
        };
        Some(
            Store::parse(Path::new("the shipped model"), bytes)
                .and_then(Self::checked)
                .expect("the tests read it"),
        )
    }

    pub(super) fn paper() -> Self {
        Self::shipped(ModelKind::Paper).expect("it is shipped")
    }

    /// Writes the file whole, or leaves the old one as it was.
    pub fn write(&self, destination: &Destination) -> Result<()> {
        self.store.write(&self.run, destination)
    }

    /// The settings that it was trained with.
    pub fn settings(&self) -> &TrainSettings {
        &self.run.settings
    }

    /// The trajectories that it was trained on.
    pub fn trajectories(&self) -> u64 {
        self.run.steps * self.settings().trajectories_in_a_step()
    }

    /// The same model in a third of the room. Training that goes on from it starts its optimiser afresh.
    pub fn without_optimiser(mut self) -> Self {
        self.store.drop_moments();
        self.run.updates = 0;
        self
    }

    fn checked((run, store): (Run, Store)) -> Result<Self> {
        run.settings.check().map_err(|error| store.wrong(format!("the tensor `run`: {error}")))?;
        if run.steps.max(run.updates) >= 1 << 40 {
            return Err(store.wrong("the tensor `run`: too many steps".into()));
        }
        Ok(Self { run, store })
    }
}
