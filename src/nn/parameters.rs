//! One flat buffer of parameters, with gradients of the same shape.

use std::ops::Range;

use rand::RngExt;

use crate::Result;
use crate::gpu::{Buffer, Gpu};

/// Blocks start at multiples of this, so that shaders may read them as `mat4x4f`.
const ALIGNMENT: usize = 16;

/// A named run of parameters.
#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub name: String,
    pub range: Range<usize>,
    /// Its learning rate, as a multiple of the optimiser's.
    pub rate: f32,
}

/// Where a dense layer's parameters start. The weights are in rows, one for each output, as PyTorch has them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layer {
    pub weights: usize,
    pub bias: Option<usize>,
    pub outputs: usize,
}

/// Parameters being laid out.
#[derive(Default)]
pub(crate) struct Blocks {
    blocks: Vec<Block>,
    values: Vec<f32>,
}

impl Blocks {
    /// Appends a block with these starting values, and returns where it starts.
    pub fn add(&mut self, name: &str, rate: f32, values: impl IntoIterator<Item = f32>) -> usize {
        let start = self.values.len();
        self.values.extend(values);
        self.blocks.push(Block { name: name.into(), range: start..self.values.len(), rate });
        self.values.resize(self.values.len().next_multiple_of(ALIGNMENT), 0.0);
        start
    }

    /// Appends `name.weight` and perhaps `name.bias`, uniform up to `size`. `inputs` must be a multiple of 4.
    pub fn layer(
        &mut self,
        name: &str,
        [outputs, inputs]: [usize; 2],
        biased: bool,
        [rate, size]: [f32; 2],
        random: &mut impl RngExt,
    ) -> Layer {
        let mut add = |part: &str, count: usize| {
            self.add(
                &format!("{name}.{part}"),
                rate,
                (0..count).map(|_| size * (2.0 * random.random::<f32>() - 1.0)),
            )
        };
        Layer {
            weights: add("weight", outputs * inputs),
            bias: biased.then(|| add("bias", outputs)),
            outputs,
        }
    }

    pub fn upload(self, gpu: &Gpu) -> Result<Parameters> {
        Ok(Parameters {
            values: gpu.upload("parameters", &self.values)?,
            gradients: gpu.zeros("gradients", self.values.len())?,
            blocks: self.blocks,
        })
    }
}

pub(crate) struct Parameters {
    pub values: Buffer<f32>,
    pub gradients: Buffer<f32>,
    pub blocks: Vec<Block>,
}

#[cfg(test)]
impl Parameters {
    /// Where the block with this name is.
    pub fn block(&self, name: &str) -> Range<usize> {
        self.blocks.iter().find(|block| block.name == name).expect("the block was added").range.clone()
    }
}
