//! From two policies' draws to plans that follow the target: weigh, resample, polish.

use glam::UVec2;
use rand::RngExt;

use crate::Result;
use crate::eval::log_sum_exp;
use crate::gpu::{Buffer, Gpu, Kernel, Resource, Stream, shader_struct, source};
use crate::kidney::flow::{Learner, Moves, Packing, Rollouts};
use crate::train::{Objects, Outcome, Random, key};

shader_struct! {
    struct Args { key: UVec2, count: u32, capacity: u32, vertices: u32, excess_beta: f32, round: u32, unused: u32 }
}

/// A draw that is on target.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hit {
    pub index: u32,
    /// log(R/q), where q is the even mixture of the two policies.
    pub log_weight: f64,
    /// log(R/q) under each policy alone.
    pub own_log_weights: [f64; 2],
}

impl Hit {
    /// How many copies to make, so that on average each stands for a weight of exp(`log_unit`).
    pub fn copies(&self, log_unit: f64, random: &mut Random) -> usize {
        ((self.log_weight - log_unit).exp() + random.random::<f64>()) as usize
    }
}

pub(super) struct Draws {
    pub plans: Objects,
    rollouts: [Rollouts; 2],
    /// Copies of draws, being polished.
    copies: Objects,
    /// After polishing: each copy's plan, and for each vertex the rounds that ended with it matched.
    pub kept: Buffer<u32>,
    pub tallies: Buffer<u32>,
    kept_outcomes: Buffer<Outcome>,
    settle: Kernel,
}

impl Draws {
    /// A real GPU needs many plans at once to be busy.
    pub fn capacity(gpu: &Gpu, packing: &Packing) -> usize {
        let words: usize = if gpu.adapter().software { 1 << 18 } else { 1 << 22 };
        (words / packing.vertices().max(128)).next_power_of_two().max(256)
    }

    pub fn new(gpu: &Gpu, packing: &Packing) -> Result<Self> {
        let (n, capacity) = (packing.vertices(), Self::capacity(gpu, packing));
        let [settle] = gpu.kernels(source!["shared/random", "shared/objects", "kidney/polish"], &[], ["settle"])?;
        Ok(Self {
            plans: Objects::new(gpu, n, capacity)?,
            rollouts: [Rollouts::new(gpu, packing, capacity)?, Rollouts::new(gpu, packing, capacity)?],
            copies: Objects::new(gpu, n, capacity)?,
            kept: gpu.zeros("polished plans", n * capacity)?,
            tallies: gpu.zeros("tallies", n * capacity)?,
            kept_outcomes: gpu.zeros("polished outcomes", capacity)?,
            settle,
        })
    }

    /// Draws `count` plans, half from each policy, and returns those on target.
    pub fn draw(&self, stream: &mut Stream, packing: &Packing, moves: &Moves, learners: &mut [Learner; 2], count: usize) -> Result<Vec<Hit>> {
        let (half, [first, second], [own, other]) = (count / 2, learners, &self.rollouts);
        first.draw(stream, &self.plans, own, 0..half)?;
        second.draw(stream, &self.plans, other, half..count)?;
        first.score(stream, &self.plans, own, half..count)?;
        second.score(stream, &self.plans, other, 0..half)?;
        moves.appraise(stream, &self.plans, count)?;
        let outcomes = stream.read(&self.plans.outcomes, count)?;
        let log_q = [stream.read(&own.log_q, count)?, stream.read(&other.log_q, count)?];
        let hits = outcomes.iter().enumerate().filter(|(_, outcome)| outcome.on_target == 1).map(|(index, outcome)| {
            let log_reward = -packing.beta * f64::from(outcome.energy);
            let log_q = log_q.each_ref().map(|log_q| f64::from(log_q[index]));
            Hit {
                index: index as u32,
                log_weight: log_reward - log_sum_exp(log_q) + 2_f64.ln(),
                own_log_weights: log_q.map(|log_q| log_reward - log_q),
            }
        });
        Ok(hits.collect())
    }

    /// Copies the draws that `parents` names, and polishes each copy for some rounds of sweeps at `beta`.
    #[expect(clippy::too_many_arguments)]
    pub fn polish(&self, stream: &mut Stream, packing: &Packing, moves: &Moves, parents: &[u32], beta: f64, rounds: usize, random: &mut Random) -> Result<()> {
        let count = parents.len();
        self.copies.gather(stream, &self.plans, parents)?;
        let resources: [(_, &dyn Resource); _] = [
            ("plans", &self.copies.words),
            ("outcomes", &self.copies.outcomes),
            ("kept", &self.kept),
            ("kept_outcomes", &self.kept_outcomes),
            ("tallies", &self.tallies),
        ];
        for round in 0..=rounds as u32 {
            if round > 0 {
                moves.sweep(stream, &self.copies, 0..count, beta, 1, random)?;
                moves.appraise(stream, &self.copies, count)?;
            }
            let args = Args {
                key: key(random),
                count: count as u32,
                capacity: self.copies.capacity as u32,
                vertices: packing.vertices() as u32,
                excess_beta: (beta - packing.beta) as f32,
                round,
                unused: 0,
            };
            stream.run(&self.settle, &resources, args, [count, 1])?;
        }
        Ok(())
    }
}
