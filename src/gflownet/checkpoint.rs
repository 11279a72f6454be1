//! Saving and resuming, in safetensors. `docs/gflownets.md` gives the format.

use std::path::Path;

use safetensors::Dtype;
use serde::{Deserialize, Serialize};

use super::{Environment, GFlowNet, Settings};
use crate::gpu::Stream;
use crate::nn::Store;
use crate::train::Objects;
use crate::{Destination, Gpu, Result};

#[derive(Clone, Serialize, Deserialize)]
struct Run {
    environment: String,
    fingerprint: String,
    settings: Settings,
    steps: u64,
    log_z: f64,
}

/// Everything that a run needs to go on: settings, parameters, the optimiser's state and the stored objects.
#[derive(Clone)]
pub struct Checkpoint {
    run: Run,
    pub(crate) store: Store,
}

impl Checkpoint {
    /// Reads a file that [`write`](Self::write) made.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let (run, store): (Run, _) = Store::read(path.as_ref())?;
        run.settings.check().map_err(|error| store.wrong(format!("the tensor `run`: {error}")))?;
        if run.steps >= 1 << 48 {
            return Err(store.wrong("the tensor `run`: too many steps".into()));
        }
        Ok(Self { run, store })
    }

    /// Writes the file whole, or leaves the old one as it was.
    pub fn write(&self, destination: &Destination) -> Result<()> {
        self.store.write(&self.run, destination)
    }

    /// The settings of the run.
    pub fn settings(&self) -> &Settings {
        &self.run.settings
    }

    pub(crate) fn save_objects(&mut self, name: &str, stream: &mut Stream, objects: &Objects) -> Result<()> {
        self.store.put(
            &format!("{name}.words"),
            Dtype::U32,
            &stream.read(&objects.words, objects.words.len())?,
        );
        self.store.put(
            &format!("{name}.outcomes"),
            Dtype::U32,
            &stream.read(&objects.outcomes, objects.capacity)?,
        );
        Ok(())
    }

    pub(crate) fn load_objects(&self, name: &str, stream: &mut Stream, objects: &Objects) -> Result<()> {
        stream
            .write(&objects.words, &self.store.get_exactly(&format!("{name}.words"), objects.words.len())?)?;
        stream
            .write(&objects.outcomes, &self.store.get_exactly(&format!("{name}.outcomes"), objects.capacity)?)
    }
}

impl GFlowNet {
    /// The run as it stands.
    pub fn checkpoint(&mut self) -> Result<Checkpoint> {
        let definition = &self.network.definition;
        let run = Run {
            environment: definition.file.clone(),
            fingerprint: definition.fingerprint(),
            settings: self.settings.clone(),
            steps: self.steps(),
            log_z: self.log_z,
        };
        let mut checkpoint = Checkpoint { run, store: Store::default() };
        checkpoint.store.save(&mut self.stream, &self.network.parameters, Some(&self.trainer.adam))?;
        self.replay
            .iter()
            .try_for_each(|replay| checkpoint.save_objects("replay", &mut self.stream, &replay.store))?;
        Ok(checkpoint)
    }

    /// Goes on from a checkpoint of the same environment, exactly as the run that made it would have.
    pub fn resume(
        gpu: &Gpu,
        environment: &(impl Environment + ?Sized),
        checkpoint: &Checkpoint,
    ) -> Result<Self> {
        let (run, definition) = (&checkpoint.run, environment.definition());
        if run.fingerprint != definition.fingerprint() {
            return Err(checkpoint
                .store
                .wrong(format!("it was trained on another environment, or size, of {}", run.environment)));
        }
        let mut model = Self::new(gpu, environment, run.settings.clone())?;
        (model.trainer.adam.steps, model.log_z) = (run.steps, run.log_z);
        checkpoint.store.load(&mut model.stream, &model.network.parameters, Some(&model.trainer.adam))?;
        model
            .replay
            .iter()
            .try_for_each(|replay| checkpoint.load_objects("replay", &mut model.stream, &replay.store))?;
        Ok(model)
    }
}
