//! A population of objects that follows the tempered reward, for a policy to learn from.
//!
//! A policy that learns only from its own draws can drop a whole family of objects and never find out. Local moves
//! keep the population spread over all of them, and it takes a policy's draw only by the Metropolis rule.

use std::ops::Range;

use glam::UVec2;
use rand::RngExt;

use super::{Batch, Random, key};
use crate::Result;
use crate::gpu::{Buffer, Gpu, Kernel, Resource, Stream, shader_struct, source};

shader_struct! {
    /// See `shaders/shared/objects.wgsl`.
    pub(crate) struct Outcome { energy: f32, on_target: u32 }
}

shader_struct! {
    struct Args { key: UVec2, count: u32, source_first: u32, source_capacity: u32, first: u32, capacity: u32, beta: f32 }
}

/// A set of finished objects on the device, each a fixed number of words.
pub(crate) struct Objects {
    pub capacity: usize,
    pub words: Buffer<u32>,
    pub outcomes: Buffer<Outcome>,
    parents: Buffer<u32>,
    copy: Kernel,
    gather: Kernel,
    offer: Kernel,
    temper: Kernel,
}

impl Objects {
    pub fn new(gpu: &Gpu, words: usize, capacity: usize) -> Result<Self> {
        let files = source!["shared/random", "shared/scores", "shared/objects", "train/population"];
        let [copy, gather, offer, temper] = gpu.kernels(files, &[], ["copy", "gather", "offer", "temper"])?;
        let (outcomes, parents) = (gpu.zeros("outcomes", capacity)?, gpu.zeros("parents", capacity)?);
        Ok(Self {
            capacity,
            words: gpu.zeros("objects", words * capacity)?,
            outcomes,
            parents,
            copy,
            gather,
            offer,
            temper,
        })
    }

    /// Overwrites the objects from `first` on with a range of `source`.
    pub fn copy(&self, stream: &mut Stream, first: usize, source: &Self, range: Range<usize>) -> Result<()> {
        self.fill(stream, &self.copy, first, source, range, None)
    }

    /// Overwrites the first objects with those of `source` that `parents` names.
    pub fn gather(&self, stream: &mut Stream, source: &Self, parents: &[u32]) -> Result<()> {
        stream.write(&self.parents, parents)?;
        self.fill(stream, &self.gather, 0, source, 0..parents.len(), None)
    }

    /// Overwrites some of the objects, each given with its place.
    pub fn write<'a>(
        &self,
        stream: &mut Stream,
        objects: impl Iterator<Item = (usize, &'a Vec<u32>)>,
    ) -> Result<()> {
        let mut words = stream.read(&self.words, self.words.len())?;
        for (place, object) in objects {
            object.iter().enumerate().for_each(|(index, &word)| words[index * self.capacity + place] = word);
        }
        stream.write(&self.words, &words)
    }

    /// Gives each of a batch's trajectories the reward exp(-beta x energy) of its object.
    pub fn reward(&self, stream: &mut Stream, batch: &Batch, beta: f64) -> Result<()> {
        let args = Args { count: batch.size as u32, beta: beta as f32, ..Args::default() };
        let resources: [(_, &dyn Resource); _] =
            [("source_outcomes", &self.outcomes), ("trajectories", &batch.trajectories)];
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
            ("source_outcomes", &source.outcomes),
            ("words", &self.words),
            ("outcomes", &self.outcomes),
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
        stream.run(kernel, &resources, args, [range.len(), self.words.len() / self.capacity])
    }
}

/// Members are lent to the second half of a training batch, a few at a time and in turn.
pub(crate) struct Population {
    pub members: Objects,
    spare: Objects,
    next: usize,
}

impl Population {
    /// `size` must be a multiple of half a batch.
    pub fn new(gpu: &Gpu, words: usize, size: usize) -> Result<Self> {
        Ok(Self { members: Objects::new(gpu, words, size)?, spare: Objects::new(gpu, words, size)?, next: 0 })
    }

    /// Copies the next members into the second half of `objects`.
    pub fn lend(&self, stream: &mut Stream, objects: &Objects) -> Result<()> {
        let half = objects.capacity / 2;
        objects.copy(stream, half, &self.members, self.next..self.next + half)
    }

    /// Takes back the lent members once the loss has seen them, offering each a fresh draw from the first half in
    /// exchange.
    pub fn take_back(
        &mut self,
        stream: &mut Stream,
        objects: &Objects,
        batch: &Batch,
        random: &mut Random,
    ) -> Result<()> {
        let (half, offers) = (objects.capacity / 2, Some((batch, key(random))));
        self.members.fill(stream, &self.members.offer, self.next, objects, half..2 * half, offers)?;
        self.next = (self.next + half) % self.members.capacity;
        Ok(())
    }

    /// Overwrites a quarter to a half of the members with `objects`, in turn. One that the policy knows is soon
    /// exchanged for a fresh draw; one that it does not know stays, and teaches it.
    pub fn seed(&self, stream: &mut Stream, objects: &[Vec<u32>]) -> Result<()> {
        let size = self.members.capacity;
        self.members.write(
            stream,
            (0..size).step_by((size / objects.len().max(1)).clamp(2, 4)).zip(objects.iter().cycle()),
        )
    }

    /// Redraws the members in proportion to `weights`, by systematic resampling.
    pub fn resample(&mut self, stream: &mut Stream, weights: &[f64], random: &mut Random) -> Result<()> {
        let size = self.members.capacity;
        let spacing = weights.iter().sum::<f64>() / size as f64;
        let (mut parents, mut ahead) = (Vec::with_capacity(size), random.random::<f64>() * spacing);
        for (member, weight) in weights.iter().enumerate() {
            ahead -= weight;
            while ahead < 0.0 {
                parents.push(member as u32);
                ahead += spacing;
            }
        }
        parents.resize(size, parents[0]);
        // Copies of one member should not all land in one batch.
        rand::seq::SliceRandom::shuffle(&mut parents[..], random);
        self.spare.gather(stream, &self.members, &parents)?;
        std::mem::swap(&mut self.members, &mut self.spare);
        Ok(())
    }
}
