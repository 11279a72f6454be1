//! Room on the device for a batch, which is taken in parts if it does not fit at once.

use std::ops::Range;

use super::network::Network;
use crate::Result;
use crate::gpu::{Buffer, Gpu};
use crate::train::{Batch, Objects};

/// The words of a row beyond its state, as they are in one that is in use. See `Row` in `shaders/gflownet/rows.wgsl`.
pub(super) const LIVE_ROW: [u32; 4] = [0, 1, 0, 0];
/// The most bytes in one of a part's buffers, on a GPU and on a software driver.
const PART_BYTES: [usize; 2] = [1 << 29, 1 << 27];
/// The copies of the gradients that keep a software driver busy. A GPU gets one for every so many rows, up to so many
/// copies, and so many bytes of them.
const SOFTWARE_SHARES: usize = 4;
const ROWS_IN_A_SHARE: usize = 16;
const GPU_SHARES: usize = 256;
const SHARES_BYTES: usize = 1 << 25;

/// Room for a batch of trajectories.
pub(crate) struct Workspace {
    /// The whole batch. It has no scores if it is taken in parts.
    pub batch: Batch,
    /// The trajectories' final states.
    pub objects: Objects,
    /// Room for one part, which is the whole batch if that fits.
    pub(super) part: Batch,
    /// The rows for each state's parents; 0 unless this is for training by flow matching.
    pub(super) parents: usize,
    /// The rows for each trajectory.
    pub(super) levels: usize,
    /// How many copies of the gradients there are; 0 if this is not for training.
    pub(super) shares: usize,
    pub(super) rows: Buffer<u32>,
    pub(super) listed: Buffer<u32>,
    pub(super) block_counts: Buffer<u32>,
    pub(super) walkers: Buffer<u32>,
    pub(super) activations: Buffer<f32>,
    pub(super) deltas: Buffer<f32>,
    pub(super) partials: Buffer<f32>,
    pub(super) log_probabilities: Buffer<f32>,
}

/// Some of a workspace's trajectories, which the device takes at once.
pub(super) struct Part<'a> {
    pub space: &'a Workspace,
    /// Their places in the whole batch.
    pub range: Range<usize>,
    pub batch: Batch,
}

impl Workspace {
    pub(super) fn for_training(gpu: &Gpu, network: &Network, size: usize) -> Result<Self> {
        let steps = network.definition.steps;
        // A state may have as many parents as one trajectory has room for.
        let room = (Self::most_rows(gpu, network) / steps).saturating_sub(2).max(1);
        let parents = if network.matches_flows { network.definition.backward_count().min(room) } else { 0 };
        Self::new(gpu, network, size, parents, true)
    }

    /// A GPU needs many trajectories at once to be busy, and so do the layers of a large network on a software driver.
    pub(super) fn for_queries(gpu: &Gpu, network: &Network) -> Result<Self> {
        let definition = &network.definition;
        let floats = gpu.tuning().choose(1 << 24, 1 << 22);
        let most = gpu.tuning().choose(16_384, 2048);
        let levels = definition.steps + 1;
        let row = network.row_size() + definition.state_words() + definition.actions;
        let size = (floats / (levels * row)).clamp(128, most) / 16 * 16;
        Self::new(gpu, network, size.min(Self::most_rows(gpu, network) / levels).max(1), 0, false)
    }

    fn most_rows(gpu: &Gpu, network: &Network) -> usize {
        let bytes = gpu.tuning().choose(PART_BYTES[0], PART_BYTES[1]).min(gpu.largest_buffer() as usize);
        bytes / size_of::<f32>() / network.row_size().max(network.definition.state_words() + LIVE_ROW.len())
    }

    fn new(gpu: &Gpu, network: &Network, size: usize, parents: usize, trains: bool) -> Result<Self> {
        let (steps, words) = (network.definition.steps, network.definition.state_words());
        let levels = steps + 1 + steps * parents;
        let parts = size.div_ceil((Self::most_rows(gpu, network) / levels).max(1));
        let part = Batch::new(gpu, size.div_ceil(parts), steps)?;
        let rows = levels * part.size;
        if parts > 1 {
            log::debug!("a batch of {size} is taken in parts of {}", part.size);
        }
        let parameters = network.parameters.values.len();
        let busy = gpu.tuning().choose((rows / ROWS_IN_A_SHARE).min(GPU_SHARES), SOFTWARE_SHARES);
        let most_shares = SHARES_BYTES.min(gpu.largest_buffer() as usize) / (size_of::<f32>() * parameters);
        let shares = if trains { busy.min(most_shares).max(1) } else { 0 };
        let actions = network.definition.actions;
        Ok(Self {
            batch: if parts == 1 { part.clone() } else { Batch::new(gpu, size, 0)? },
            objects: Objects::new(gpu, words, size)?,
            rows: gpu.zeros("states", rows * (words + LIVE_ROW.len()))?,
            listed: gpu.zeros("listed rows", rows + 1)?,
            block_counts: gpu.zeros("counts of rows", rows.isqrt() + 3)?,
            walkers: gpu.zeros("walkers", part.size * (words + 2))?,
            activations: gpu.zeros("activations of one trajectory", rows * network.row_size())?,
            deltas: gpu.zeros("deltas", if trains { rows * network.row_size() } else { 0 })?,
            partials: gpu.zeros("partial gradients", shares * parameters)?,
            log_probabilities: gpu.zeros("probabilities", if trains { 0 } else { rows * actions })?,
            part,
            parents,
            levels,
            shares,
        })
    }

    pub(super) fn is_split(&self) -> bool {
        self.part.size < self.batch.size
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        let Self { batch, part, .. } = self;
        (0..batch.size).step_by(part.size).map(|first| self.part(first..(first + part.size).min(batch.size)))
    }

    pub(super) fn part(&self, range: Range<usize>) -> Part<'_> {
        Part { space: self, batch: Batch { size: range.len(), ..self.part.clone() }, range }
    }
}
