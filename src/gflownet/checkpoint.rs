//! Saving and resuming, in safetensors. `docs/gflownets.md` gives the format.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use super::{Environment, GFlowNet, Settings};
use crate::gpu::{Buffer, Element, Stream};
use crate::train::Objects;
use crate::{Destination, Error, Gpu, Result};

const FORMAT_VERSION: &str = "1";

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
    path: PathBuf,
    run: Run,
    tensors: BTreeMap<String, (Dtype, Vec<u8>)>,
}

impl Checkpoint {
    /// Reads a file that [`write`](Self::write) made.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref().to_path_buf();
        let bytes = crate::input::bytes(&path)?;
        let wrong = |cause: String| Error::File { path: path.clone(), cause };
        let damaged =
            |error: safetensors::SafeTensorError| wrong(format!("not a whole safetensors file: {error}"));
        let (_, header) = SafeTensors::read_metadata(&bytes).map_err(damaged)?;
        match header.metadata().as_ref().and_then(|metadata| metadata.get("format_version")) {
            Some(version) if version == FORMAT_VERSION => {}
            Some(version) => return Err(wrong(format!("format version {version} needs a newer kepflow"))),
            None => return Err(wrong("not a kepflow checkpoint: it has no format version".into())),
        }
        let file = SafeTensors::deserialize(&bytes).map_err(damaged)?;
        let run: Run = serde_json::from_slice(file.tensor("run").map_err(damaged)?.data())
            .map_err(|error| wrong(format!("the tensor `run`: {error}")))?;
        run.settings.check().map_err(|error| wrong(format!("the tensor `run`: {error}")))?;
        if run.steps >= 1 << 48 {
            return Err(wrong("the tensor `run`: too many steps".into()));
        }
        let tensors = file.iter().filter(|(name, _)| *name != "run");
        let tensors =
            tensors.map(|(name, tensor)| (name.into(), (tensor.dtype(), tensor.data().to_vec()))).collect();
        Ok(Self { path, run, tensors })
    }

    /// Writes the file whole, or leaves the old one as it was.
    pub fn write(&self, destination: &Destination) -> Result<()> {
        let run = (Dtype::U8, serde_json::to_vec(&self.run).expect("settings are plain data"));
        let tensors =
            self.tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)).chain([("run", &run)]);
        let views = tensors.map(|(name, (dtype, bytes))| {
            (
                name,
                TensorView::new(*dtype, vec![8 * bytes.len() / dtype.bitsize()], bytes)
                    .expect("the shape fits"),
            )
        });
        let metadata = HashMap::from([("format_version".into(), FORMAT_VERSION.into())]);
        destination.write(&safetensors::serialize(views, Some(metadata)).expect("the tensors are whole"))
    }

    /// The settings of the run.
    pub fn settings(&self) -> &Settings {
        &self.run.settings
    }

    pub(crate) fn wrong(&self, cause: String) -> Error {
        Error::File { path: self.path.clone(), cause }
    }

    pub(crate) fn put<T: Element>(&mut self, name: &str, dtype: Dtype, values: &[T]) {
        self.tensors.insert(name.into(), (dtype, bytemuck::cast_slice(values).to_vec()));
    }

    /// A tensor of any length.
    pub(crate) fn get<T: Element>(&self, name: &str) -> Result<Vec<T>> {
        let found = self.tensors.get(name).filter(|(_, bytes)| bytes.len().is_multiple_of(size_of::<T>()));
        let (_, bytes) = found.ok_or_else(|| self.wrong(format!("the tensor `{name}` is missing")))?;
        Ok(bytes.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
    }

    pub(crate) fn get_exactly<T: Element>(&self, name: &str, len: usize) -> Result<Vec<T>> {
        let values = self.get(name)?;
        if values.len() == len {
            Ok(values)
        } else {
            Err(self.wrong(format!("the tensor `{name}` has the wrong size")))
        }
    }

    pub(crate) fn save_objects(&mut self, name: &str, stream: &mut Stream, objects: &Objects) -> Result<()> {
        self.put(&format!("{name}.words"), Dtype::U32, &stream.read(&objects.words, objects.words.len())?);
        self.put(&format!("{name}.outcomes"), Dtype::U32, &stream.read(&objects.outcomes, objects.capacity)?);
        Ok(())
    }

    pub(crate) fn load_objects(&self, name: &str, stream: &mut Stream, objects: &Objects) -> Result<()> {
        stream.write(&objects.words, &self.get_exactly(&format!("{name}.words"), objects.words.len())?)?;
        stream.write(&objects.outcomes, &self.get_exactly(&format!("{name}.outcomes"), objects.capacity)?)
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
        let mut checkpoint = Checkpoint { path: "the checkpoint".into(), run, tensors: BTreeMap::new() };
        for (prefix, buffer) in self.flat_buffers() {
            let values = self.stream.read(&buffer, buffer.len())?;
            for block in &self.network.parameters.blocks {
                checkpoint.put(&format!("{prefix}{}", block.name), Dtype::F32, &values[block.range.clone()]);
            }
        }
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
                .wrong(format!("it was trained on another environment, or size, of {}", run.environment)));
        }
        let mut model = Self::new(gpu, environment, run.settings.clone())?;
        (model.trainer.adam.steps, model.log_z) = (run.steps, run.log_z);
        for (prefix, buffer) in model.flat_buffers() {
            let mut values = vec![0.0_f32; buffer.len()];
            for block in &model.network.parameters.blocks {
                let name = format!("{prefix}{}", block.name);
                values[block.range.clone()]
                    .copy_from_slice(&checkpoint.get_exactly(&name, block.range.len())?);
                if !values[block.range.clone()].iter().all(|value| value.is_finite()) {
                    return Err(
                        checkpoint.wrong(format!("the tensor `{name}` holds a number that is not finite"))
                    );
                }
            }
            model.stream.write(&buffer, &values)?;
        }
        model
            .replay
            .iter()
            .try_for_each(|replay| checkpoint.load_objects("replay", &mut model.stream, &replay.store))?;
        Ok(model)
    }

    fn flat_buffers(&self) -> [(&'static str, Buffer<f32>); 3] {
        let adam = &self.trainer.adam;
        [
            ("", self.network.parameters.values.clone()),
            ("adam.first.", adam.first_moments.clone()),
            ("adam.second.", adam.second_moments.clone()),
        ]
    }
}
