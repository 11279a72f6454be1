//! Two policies, trained apart, and the estimates made from their draws.

use rand::SeedableRng;

use super::draws::{Draws, Hit};
use crate::eval::{Coverage, Importance};
use crate::gpu::{Gpu, Stream};
use crate::kidney::flow::{Learner, Moves, Packing, Recipe};
use crate::train::Random;
use crate::{Result, knob};

/// What has been learned from the draws of one pair of policies.
#[derive(Clone)]
pub(super) struct Estimates {
    /// Over the draws as they came: gives log Z.
    pub raw: Importance,
    /// Over the draws that were kept and polished: gives each vertex's chance.
    pub polished: Importance,
    coverage: [Coverage; 2],
}

impl Estimates {
    pub fn new(vertices: usize) -> Self {
        Self { raw: Importance::new(0), polished: Importance::new(vertices), coverage: Default::default() }
    }

    /// The cross-check. For each policy: the share of the target, as the two see it together, that this one
    /// alone draws so seldom that it could have missed a whole family of such plans.
    pub fn missed(&self) -> [f64; 2] {
        let log_limit = self.raw.log_z().0 + (self.raw.draws as f64 / knob("RARE", 50.0)).max(20.0).ln();
        self.coverage.each_ref().map(|coverage| coverage.share_above(log_limit))
    }
}

pub(super) struct Sampler {
    pub packing: Packing,
    pub estimates: Estimates,
    /// For each vertex: whether a plan on target has been seen that leaves it `[unmatched, matched]`.
    pub seen: Vec<[bool; 2]>,
    /// Every trajectory so far, in training or not.
    pub trajectories: u64,
    pub stream: Stream,
    pub learners: [Learner; 2],
    pub moves: Moves,
    pub draws: Draws,
    pub random: Random,
    recipe: Recipe,
    gpu: Gpu,
}

impl Sampler {
    pub fn new(gpu: &Gpu, packing: Packing, recipe: Recipe, seed: u64) -> Result<Self> {
        let (mut stream, mut random) = (Stream::new(gpu)?, Random::seed_from_u64(seed));
        let draws = Draws::new(gpu, &packing)?;
        let moves = Moves::new(gpu, &packing, draws.plans.capacity.max(recipe.population), recipe.loop_budget)?;
        let mut learner = || Learner::new(gpu, &mut stream, &packing, &moves, recipe, &mut random);
        Ok(Self {
            learners: [learner()?, learner()?],
            estimates: Estimates::new(packing.vertices()),
            seen: vec![[false; 2]; packing.vertices()],
            trajectories: 0,
            gpu: gpu.clone(),
            packing,
            stream,
            moves,
            draws,
            random,
            recipe,
        })
    }

    pub fn is_trained(&self) -> bool {
        self.learners.iter().all(Learner::is_trained)
    }

    /// One step for whichever unfinished policy is behind.
    pub fn train(&mut self) -> Result<()> {
        let learner = self.learners.iter_mut().min_by_key(|learner| (learner.is_trained(), learner.steps));
        self.trajectories += self.recipe.batch as u64;
        learner.expect("there are two").step(&mut self.stream, &self.packing, &self.moves)
    }

    /// The trajectories that the present policies were trained on.
    pub fn training_trajectories(&self) -> usize {
        self.learners.iter().map(|learner| learner.steps * self.recipe.batch).sum()
    }

    /// Doubles the training of both policies.
    pub fn train_longer(&mut self) {
        self.learners.iter_mut().for_each(Learner::train_longer);
        self.estimates = Estimates::new(self.packing.vertices());
    }

    /// Starts one policy again from nothing, with more patience than any before it.
    pub fn replace(&mut self, policy: usize) -> Result<()> {
        self.recipe.patience += 1;
        self.learners[policy] = Learner::new(&self.gpu, &mut self.stream, &self.packing, &self.moves, self.recipe, &mut self.random)?;
        self.estimates = Estimates::new(self.packing.vertices());
        Ok(())
    }

    /// Draws `count` plans, and adds them to the estimates.
    pub fn estimate(&mut self, count: usize) -> Result<()> {
        let hits = self.draw(count)?;
        let Estimates { raw, coverage, .. } = &mut self.estimates;
        raw.draws += count as u64;
        for hit in &hits {
            raw.add(hit.log_weight, []);
            coverage.iter_mut().zip(hit.own_log_weights).for_each(|(own, log_own)| own.add(log_own, hit.log_weight));
        }
        if hits.is_empty() {
            return Ok(());
        }

        // Light draws are mostly dropped and heavy ones copied, with weights that keep every mean. The copies of a
        // draw are then averaged, so that the terms of the estimate stay independent.
        let mean_weight = raw.log_z().0;
        let log_unit = (raw.log_typical_weight() - knob("UNIT", 4.0).ln()).max(mean_weight - 0.2);
        let copies = |hit: &Hit| match (hit.log_weight - log_unit).exp() {
            units if units >= 1.0 => (hit.index, units.round() as usize, hit.log_weight),
            _ => (hit.index, hit.copies(log_unit, &mut self.random), log_unit),
        };
        let families: Vec<_> = hits.iter().map(copies).filter(|&(_, copies, _)| copies > 0).collect();
        let parents: Vec<u32> = families.iter().flat_map(|&(index, copies, _)| std::iter::repeat_n(index, copies)).collect();
        // About as long is spent on polishing as on drawing.
        let rounds = (knob("POLISH", 1.0) * (log_unit - mean_weight).exp()).min(knob("MAXR", 24.0)) as usize;
        let tallies = self.polish(&parents, rounds, |draws| &draws.tallies)?;

        let mut rows = tallies.chunks(self.packing.vertices());
        for (_, copies, log_weight) in families {
            let mut sums = vec![0; self.packing.vertices()];
            for row in rows.by_ref().take(copies) {
                sums.iter_mut().zip(row).for_each(|(sum, tally)| *sum += tally);
            }
            let visits = (copies * (rounds + 1)) as u32;
            for (seen, &sum) in self.seen.iter_mut().zip(&sums) {
                *seen = [seen[0] || sum < visits, seen[1] || sum > 0];
            }
            self.estimates.polished.add(log_weight, sums.iter().map(|&sum| f64::from(sum) / f64::from(visits)));
        }
        Ok(())
    }

    /// Some plans from the target, in random order, from enough draws to give about `wanted`.
    ///
    /// This is rejection sampling. The few draws above its ceiling are copied, and polishing parts the copies.
    pub fn plans(&mut self, wanted: usize) -> Result<Vec<Vec<usize>>> {
        let raw = &self.estimates.raw;
        let log_ceiling = raw.log_typical_weight() + 2_f64.ln();
        let needed = 1.2 * wanted as f64 * (log_ceiling - raw.log_z().0).exp();
        let hits = self.draw((needed as usize).clamp(64, self.draws.plans.capacity).next_multiple_of(64))?;
        let copies = |hit: &Hit| std::iter::repeat_n(hit.index, hit.copies(log_ceiling, &mut self.random).min(1 << 12));
        let mut parents: Vec<u32> = hits.iter().flat_map(copies).collect();
        let rounds = if parents.windows(2).any(|pair| pair[0] == pair[1]) { 4 } else { 0 };
        rand::seq::SliceRandom::shuffle(&mut parents[..], &mut self.random);
        parents.truncate(wanted);
        let plans = self.polish(&parents, rounds, |draws| &draws.kept)?;
        Ok(plans.chunks(self.packing.vertices()).map(|holders| self.packing.restore(holders)).collect())
    }

    fn draw(&mut self, count: usize) -> Result<Vec<Hit>> {
        self.trajectories += count as u64;
        self.draws.draw(&mut self.stream, &self.packing, &self.moves, &mut self.learners, count)
    }

    /// Polishes a copy of each parent, and reads one row of `result` for each.
    fn polish(&mut self, parents: &[u32], rounds: usize, result: fn(&Draws) -> &crate::gpu::Buffer<u32>) -> Result<Vec<u32>> {
        let trained = self.learners[0].beta.min(self.learners[1].beta);
        // Polishing is valid at any beta, so long as f32 holds beta x value well.
        let largest = (0..self.packing.exchanges.len()).map(|c| self.packing.value(c).abs()).fold(1.0, f64::max);
        let beta = (knob("PB", 0.8) * trained).max(self.packing.beta).min(1e4 / largest);
        let mut rows = Vec::new();
        for parents in parents.chunks(self.draws.plans.capacity) {
            self.draws.polish(&mut self.stream, &self.packing, &self.moves, parents, beta, rounds, &mut self.random)?;
            rows.extend(self.stream.read(result(&self.draws), parents.len() * self.packing.vertices())?);
        }
        Ok(rows)
    }
}
