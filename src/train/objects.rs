//! Sets of finished objects on the device, and copying between them.

use std::ops::Range;

use glam::UVec2;

use super::Batch;
use crate::Result;
use crate::gpu::{Buffer, Gpu, Kernel, Resource, Rows, Stream, shader_struct, source};
use crate::nn::Stored;

shader_struct! {
    /// See `shaders/shared/objects.wgsl`.
    pub(crate) struct Appraisal { energy: f32, on_target: u32 }
}

impl Stored for Appraisal {}

shader_struct! {
    struct Args { key: UVec2, count: u32, source_first: u32, source_capacity: u32, first: u32, capacity: u32, beta: f32 }
}

/// A set of finished objects on the device, each a fixed number of words.
pub(crate) struct Objects {
    pub capacity: usize,
    pub words: Buffer<u32>,
    pub appraisals: Buffer<Appraisal>,
    pub(super) parents: Buffer<u32>,
    copy: Kernel,
    gather: Kernel,
    offer: Kernel,
    temper: Kernel,
}

impl Objects {
    pub fn new(gpu: &Gpu, words: usize, capacity: usize) -> Result<Self> {
        let files = source!["shared/random", "shared/scores", "shared/objects", "train/objects"];
        let [copy, gather, offer, temper] = gpu.kernels(files, &[], ["copy", "gather", "offer", "temper"])?;
        Ok(Self {
            capacity,
            words: gpu.zeros("objects", words * capacity)?,
            appraisals: gpu.zeros("appraisals", capacity)?,
            parents: gpu.zeros("parents", capacity)?,
            copy,
            gather,
            offer,
            temper,
        })
    }

    /// The words in one object.
    pub fn width(&self) -> usize {
        self.words.len() / self.capacity
    }

    /// Overwrites the objects from `first` on with a range of `source`.
    pub fn copy(&self, stream: &mut Stream, first: usize, source: &Self, range: Range<usize>) -> Result<()> {
        self.copy_or_exchange(stream, first, source, range, None)
    }

    /// Like [`copy`](Self::copy). With `offers`, each object may give way to one of the batch's first objects, by the
    /// Metropolis-Hastings rule for an independent proposal.
    pub(super) fn copy_or_exchange(
        &self,
        stream: &mut Stream,
        first: usize,
        source: &Self,
        range: Range<usize>,
        offers: Option<(&Batch, UVec2)>,
    ) -> Result<()> {
        self.fill(
            stream,
            if offers.is_some() { &self.offer } else { &self.copy },
            first,
            source,
            range,
            offers,
        )
    }

    /// Overwrites the first objects with those of `source` that `parents` names.
    pub fn gather(&self, stream: &mut Stream, source: &Self, parents: &[u32]) -> Result<()> {
        stream.write(&self.parents, parents)?;
        self.gather_parents(stream, 0, source, parents.len())
    }

    /// Overwrites `count` objects from `first` on, with the parents that are already on the device.
    pub(super) fn gather_parents(
        &self,
        stream: &mut Stream,
        first: usize,
        source: &Self,
        count: usize,
    ) -> Result<()> {
        self.fill(stream, &self.gather, first, source, 0..count, None)
    }

    /// The words of each of the first `count` objects.
    pub fn read(&self, stream: &mut Stream, count: usize) -> Result<Vec<Vec<u32>>> {
        self.read_range(stream, 0..count)
    }

    /// The words of each object in a range.
    pub fn read_range(&self, stream: &mut Stream, range: Range<usize>) -> Result<Vec<Vec<u32>>> {
        let count = range.len();
        let rows = Rows { first: range.start, len: count, stride: self.capacity, count: self.width() };
        let words = stream.read_rows(&self.words, rows)?;
        Ok((0..count).map(|place| words.iter().skip(place).step_by(count).copied().collect()).collect())
    }

    /// Overwrites the objects from `first` on. Those given have equal lengths, and may lack an object's last words.
    pub fn write(&self, stream: &mut Stream, first: usize, objects: &[impl AsRef<[u32]>]) -> Result<()> {
        let width = objects.first().map_or(0, |object| object.as_ref().len());
        let mut words = Vec::with_capacity(width * objects.len());
        for word in 0..width {
            words.extend(objects.iter().map(|object| object.as_ref()[word]));
        }
        let rows = Rows { first, len: objects.len(), stride: self.capacity, count: width };
        stream.write_rows(&self.words, rows, &words)
    }

    /// Gives each of a batch's trajectories the reward exp(-beta x energy) of its object.
    pub fn reward(&self, stream: &mut Stream, batch: &Batch, beta: f64) -> Result<()> {
        let args = Args { count: batch.size as u32, beta: beta as f32, ..Args::default() };
        let resources: [(_, &dyn Resource); _] =
            [("source_appraisals", &self.appraisals), ("trajectories", &batch.trajectories)];
        stream.run(&self.temper, &resources, args, [batch.size, 1])
    }

    fn fill(
        &self,
        stream: &mut Stream,
        kernel: &Kernel,
        first: usize,
        source: &Self,
        range: Range<usize>,
        offers: Option<(&Batch, UVec2)>,
    ) -> Result<()> {
        let mut resources: Vec<(_, &dyn Resource)> = vec![
            ("source", &source.words),
            ("source_appraisals", &source.appraisals),
            ("words", &self.words),
            ("appraisals", &self.appraisals),
            ("parents", &self.parents),
        ];
        resources.extend(offers.map(|(batch, _)| ("trajectories", &batch.trajectories as &dyn Resource)));
        let args = Args {
            key: offers.map_or(UVec2::ZERO, |(_, key)| key),
            count: range.len() as u32,
            source_first: range.start as u32,
            source_capacity: source.capacity as u32,
            first: first as u32,
            capacity: self.capacity as u32,
            beta: 0.0,
        };
        stream.run(kernel, &resources, args, [range.len(), self.width()])
    }
}
