//! Saving and resuming, in safetensors. `docs/gflownets.md` gives the format.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{CustomLoss, Definition, Environment, GFlowNet, RewardScale, Settings};
use crate::error::require;
use crate::train::{self, Metadata};
use crate::{Destination, Gpu, Result};

/// With fewer steps than this, the count of trajectories fits in 64 bits at the largest batch.
const MOST_STEPS: u64 = 1 << 48;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Run {
    environment: String,
    fingerprint: String,
    settings: Settings,
    steps: u64,
    log_z: f64,
    #[serde(default)]
    scale: RewardScale,
    /// The environment's sizes and constants, so that a difference can be named.
    #[serde(default)]
    constants: Vec<(String, usize)>,
    /// The file of a user's own loss.
    #[serde(default)]
    custom_loss: Option<String>,
}

impl Run {
    /// How an environment whose fingerprint is not the run's differs, if that is known.
    fn difference(&self, definition: &Definition) -> Option<String> {
        let present = definition.all_constants();
        let value = |constants: &[(String, usize)], name: &str| {
            let found = constants.iter().find(|constant| constant.0 == name);
            found.map_or("not set".into(), |constant| constant.1.to_string())
        };
        let differences = self
            .constants
            .iter()
            .chain(&present)
            .map(|(name, _)| (name.escape_debug(), value(&self.constants, name), value(&present, name)));
        let first = differences.into_iter().find(|(_, before, now)| before != now);
        let named = first.map(|(name, before, now)| format!("{name} was {before}, and is now {now}"));
        (!self.constants.is_empty()).then(|| named.unwrap_or("the table `data` has changed".into()))
    }
}

impl Metadata for Run {
    fn check(&self) -> Result<()> {
        self.settings.check()?;
        require(self.steps < MOST_STEPS, "too many steps")
    }
}

/// Everything that a run needs to go on: settings, parameters, the optimiser's state and the stored objects.
#[derive(Clone)]
pub struct Checkpoint(pub(crate) train::Checkpoint<Run>);

impl Checkpoint {
    /// Reads a file that [`write`](Self::write) made.
    ///
    /// # Errors
    ///
    /// [`Error::Io`](crate::Error::Io) if the file cannot be read, and [`Error::File`](crate::Error::File) if it is
    /// damaged, is no GFlowNet's checkpoint, or needs a newer version of the library.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        train::Checkpoint::read(path.as_ref()).map(Self)
    }

    /// Writes the file whole, or leaves the old one as it was.
    ///
    /// # Errors
    ///
    /// [`Error::Io`](crate::Error::Io) if the file cannot be written.
    pub fn write(&self, destination: &Destination) -> Result<()> {
        self.0.write(destination)
    }

    /// The settings of the run.
    pub fn settings(&self) -> &Settings {
        &self.0.run.settings
    }
}

impl GFlowNet {
    /// The run as it stands.
    ///
    /// # Errors
    ///
    /// [`Error::Device`](crate::Error::Device) if the parameters cannot be read back.
    pub fn checkpoint(&mut self) -> Result<Checkpoint> {
        let definition = &self.network.definition;
        let mut checkpoint = train::Checkpoint::new(Run {
            environment: definition.file.clone(),
            fingerprint: definition.fingerprint(),
            settings: self.settings.clone(),
            steps: self.steps(),
            log_z: self.log_z,
            scale: self.scale,
            constants: definition.all_constants(),
            custom_loss: self.custom_loss.as_ref().map(|loss| loss.file.clone()),
        });
        checkpoint.store.save(&mut self.stream, &self.network.parameters, Some(&self.trainer.adam))?;
        if let Some(replay) = &self.replay {
            checkpoint.save_objects("replay", &mut self.stream, &replay.store)?;
        }
        Ok(Checkpoint(checkpoint))
    }

    /// Goes on from a checkpoint of the same environment, exactly as the run that made it would have.
    ///
    /// # Errors
    ///
    /// [`Error::File`](crate::Error::File) if the checkpoint is of another environment, or one of its tensors is missing
    /// or wrong; and the errors of [`new`](Self::new).
    pub fn resume(
        gpu: &Gpu,
        environment: &(impl Environment + ?Sized),
        checkpoint: &Checkpoint,
    ) -> Result<Self> {
        Self::restore(gpu, environment, checkpoint, None)
    }

    /// The same, for a run that [`with_loss`](Self::with_loss) began.
    ///
    /// # Errors
    ///
    /// Those of [`resume`](Self::resume), and [`Error::File`](crate::Error::File) if the run had another loss.
    pub fn resume_with_loss(
        gpu: &Gpu,
        environment: &(impl Environment + ?Sized),
        checkpoint: &Checkpoint,
        loss: &CustomLoss,
    ) -> Result<Self> {
        Self::restore(gpu, environment, checkpoint, Some(loss))
    }

    fn restore(
        gpu: &Gpu,
        environment: &(impl Environment + ?Sized),
        Checkpoint(checkpoint): &Checkpoint,
        loss: Option<&CustomLoss>,
    ) -> Result<Self> {
        let train::Checkpoint { run, store } = checkpoint;
        let definition = environment.definition();
        if run.fingerprint != definition.fingerprint() {
            let difference = run.difference(&definition).map(|what| format!(": {what}")).unwrap_or_default();
            let file = run.environment.escape_debug();
            return Err(
                store.wrong(format!("it was trained on another environment, or size, of {file}{difference}"))
            );
        }
        if run.custom_loss.as_ref() != loss.map(|loss| &loss.file) {
            return Err(store.wrong(match &run.custom_loss {
                Some(file) => {
                    format!("it was trained with the loss {file:?}; give that to `resume_with_loss`")
                }
                None => "it was trained with a built-in loss; use `resume`".into(),
            }));
        }
        let mut model = Self::build(gpu, environment, run.settings.clone(), loss)?;
        model.trainer.adam.steps = run.steps;
        model.log_z = run.log_z;
        model.scale = run.scale;
        store.load(&mut model.stream, &model.network.parameters, Some(&model.trainer.adam))?;
        if let Some(replay) = &model.replay {
            checkpoint.load_objects("replay", &mut model.stream, &replay.store)?;
        }
        log::info!("resuming {} after {} steps", run.environment, run.steps);
        Ok(model)
    }
}
