//! Named tensors in a safetensors file, beside a description of the run that made them.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Adam, Parameters};
use crate::gpu::{Buffer, Element, Stream};
use crate::{Destination, Error, Result};

const FORMAT_VERSION: &str = "1";
const MOMENTS: [&str; 2] = ["adam.first.", "adam.second."];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Store {
    path: PathBuf,
    tensors: BTreeMap<String, (Dtype, Vec<u8>)>,
}

impl Default for Store {
    fn default() -> Self {
        Self { path: "the checkpoint".into(), tensors: BTreeMap::new() }
    }
}

impl Store {
    /// The run, which the tensor `run` holds as JSON, and the other tensors.
    pub fn read<R: DeserializeOwned>(path: &Path) -> Result<(R, Self)> {
        Self::parse(path, &crate::input::bytes(path)?)
    }

    /// The same, from a file's bytes.
    pub fn parse<R: DeserializeOwned>(path: &Path, bytes: &[u8]) -> Result<(R, Self)> {
        let wrong = |cause: String| Error::File { path: path.into(), cause };
        let damaged =
            |error: safetensors::SafeTensorError| wrong(format!("not a whole safetensors file: {error}"));
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
        match header.metadata().as_ref().and_then(|metadata| metadata.get("format_version")) {
            Some(version) if version == FORMAT_VERSION => {}
            Some(version) => return Err(wrong(format!("format version {version} needs a newer kepflow"))),
            None => return Err(wrong("not a kepflow checkpoint: it has no format version".into())),
        }
        let file = SafeTensors::deserialize(bytes).map_err(damaged)?;
        let run = serde_json::from_slice(file.tensor("run").map_err(damaged)?.data()).map_err(|error| {
            wrong(format!("damaged, or made by another command; the tensor `run`: {error}"))
        })?;
        let tensors = file.iter().filter(|(name, _)| *name != "run");
        let tensors =
            tensors.map(|(name, tensor)| (name.into(), (tensor.dtype(), tensor.data().to_vec()))).collect();
        Ok((run, Self { path: path.into(), tensors }))
    }

    pub fn write(&self, run: &impl Serialize, destination: &Destination) -> Result<()> {
        let run = (Dtype::U8, serde_json::to_vec(run).expect("settings are plain data"));
        let tensors =
            self.tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)).chain([("run", &run)]);
        let views = tensors.map(|(name, (dtype, bytes))| {
            let shape = vec![8 * bytes.len() / dtype.bitsize()];
            (name, TensorView::new(*dtype, shape, bytes).expect("the shape fits"))
        });
        let metadata = HashMap::from([("format_version".into(), FORMAT_VERSION.into())]);
        destination.write(&safetensors::serialize(views, Some(metadata)).expect("the tensors are whole"))
    }

    pub fn wrong(&self, cause: String) -> Error {
        Error::File { path: self.path.clone(), cause }
    }

    pub fn put<T: Element>(&mut self, name: &str, dtype: Dtype, values: &[T]) {
        self.tensors.insert(name.into(), (dtype, bytemuck::cast_slice(values).to_vec()));
    }

    /// A tensor of any length.
    pub fn get<T: Element>(&self, name: &str) -> Result<Vec<T>> {
        let found = self.tensors.get(name).filter(|(_, bytes)| bytes.len().is_multiple_of(size_of::<T>()));
        let (_, bytes) = found.ok_or_else(|| self.wrong(format!("the tensor `{name}` is missing")))?;
        Ok(bytes.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
    }

    pub fn get_exactly<T: Element>(&self, name: &str, len: usize) -> Result<Vec<T>> {
        let values = self.get(name)?;
        if values.len() == len {
            Ok(values)
        } else {
            Err(self.wrong(format!("the tensor `{name}` has the wrong size")))
        }
    }

    /// Stores each block of the parameters under its name, and perhaps the optimiser's moments.
    pub fn save(&mut self, stream: &mut Stream, parameters: &Parameters, adam: Option<&Adam>) -> Result<()> {
        for (prefix, buffer) in flat_buffers(parameters, adam) {
            let values = stream.read(buffer, buffer.len())?;
            for block in &parameters.blocks {
                self.put(&format!("{prefix}{}", block.name), Dtype::F32, &values[block.range.clone()]);
            }
        }
        Ok(())
    }

    /// The reverse of [`save`](Self::save).
    pub fn load(&self, stream: &mut Stream, parameters: &Parameters, adam: Option<&Adam>) -> Result<()> {
        for (prefix, buffer) in flat_buffers(parameters, adam) {
            let mut values = vec![0.0_f32; buffer.len()];
            for block in &parameters.blocks {
                let name = format!("{prefix}{}", block.name);
                values[block.range.clone()].copy_from_slice(&self.get_exactly(&name, block.range.len())?);
                if !values[block.range.clone()].iter().all(|value| value.is_finite()) {
                    return Err(self.wrong(format!("the tensor `{name}` holds a number that is not finite")));
                }
            }
            stream.write(buffer, &values)?;
        }
        Ok(())
    }

    pub fn has_moments(&self) -> bool {
        self.tensors.keys().any(|name| name.starts_with(MOMENTS[0]))
    }

    pub fn drop_moments(&mut self) {
        self.tensors.retain(|name, _| !MOMENTS.iter().any(|prefix| name.starts_with(prefix)));
    }
}

fn flat_buffers<'a>(
    parameters: &'a Parameters,
    adam: Option<&'a Adam>,
) -> impl Iterator<Item = (&'static str, &'a Buffer<f32>)> {
    let moments = adam
        .into_iter()
        .flat_map(|adam| MOMENTS.into_iter().zip([&adam.first_moments, &adam.second_moments]));
    [("", &parameters.values)].into_iter().chain(moments)
}
