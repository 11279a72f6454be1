//! Clipping the gradient by its norm (Pascanu and others, 2013).

use super::Parameters;
use crate::Result;
use crate::gpu::{Buffer, Gpu, Kernel, Resource, Stream, shader_struct, source};

/// The shares in which the squares are added. It is a multiple of every workgroup's size, and keeps each share of the
/// largest network within the loop budget.
const SUMS: usize = 512;

shader_struct! {
    struct Args { count: u32, longest: f32 }
}

pub(crate) struct GradientClip {
    longest: f32,
    sums: Buffer<f32>,
    kernels: [Kernel; 3],
}

impl GradientClip {
    pub fn new(gpu: &Gpu, longest: f32) -> Result<Self> {
        let entries = ["add_squares", "find_factor", "shorten"];
        let kernels = gpu.kernels(source!["nn/clip"], &[("SUMS", SUMS)], entries)?;
        Ok(Self { longest, sums: gpu.zeros("sums of squares", SUMS + 1)?, kernels })
    }

    /// Scales the gradients down, if their Euclidean norm is above the limit.
    pub fn apply(&self, stream: &mut Stream, parameters: &Parameters) -> Result<()> {
        let count = parameters.gradients.len() / 4;
        let args = Args { count: count as u32, longest: self.longest };
        let resources: [(_, &dyn Resource); _] = [("gradients", &parameters.gradients), ("sums", &self.sums)];
        for (kernel, invocations) in self.kernels.iter().zip([SUMS, 1, count]) {
            stream.run(kernel, &resources, args, [invocations, 1])?;
        }
        Ok(())
    }
}
