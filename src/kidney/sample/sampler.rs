//! Two policies, trained apart, and their draws: weighed, resampled and polished until they follow the target.

use std::iter::repeat_n;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::estimates::{Estimates, Hit, Verdict};
use super::polish::{Polish, Polisher};
use super::proposal::Proposal;
use crate::eval::log_sum_exp;
use crate::gpu::{Gpu, LOOP_BUDGET, Stream};
use crate::kidney::flow::{Learner, Moves, Packing, Rollouts};
use crate::train::{Objects, Random};
use crate::{Error, Result};

pub(super) struct Sampler {
    pub packing: Packing,
    pub estimates: Estimates,
    /// For each vertex: whether a plan on target has been seen that leaves it `[unmatched, matched]`.
    pub seen: Vec<[bool; 2]>,
    /// Every trajectory so far, and those of training.
    pub trajectories: u64,
    pub trained: u64,
    pub stream: Stream,
    pub learners: [Learner; 2],
    pub moves: Moves,
    pub draws: Objects,
    pub rollouts: [Rollouts; 2],
    pub random: Random,
    polisher: Polisher,
    disagreements: usize,
    replacements: usize,
    proposal: Proposal,
    gpu: Gpu,
}

impl Sampler {
    pub fn new(gpu: &Gpu, packing: Packing, proposal: Proposal, seed: u64) -> Result<Self> {
        let (mut stream, mut random) = (Stream::new(gpu)?, Random::seed_from_u64(seed));
        // A real GPU needs many plans at once to be busy.
        let words: usize = if gpu.adapter().software { 1 << 18 } else { 1 << 22 };
        let capacity = (words / packing.vertices().max(128)).next_power_of_two().max(512);
        let moves = Moves::new(gpu, &packing, capacity, LOOP_BUDGET)?;
        let mut learner = || proposal.learner(gpu, &mut stream, &packing, &moves, &mut random);
        let learners = [learner()?, learner()?];
        Ok(Self {
            estimates: Estimates::new(packing.vertices()),
            seen: vec![[false; 2]; packing.vertices()],
            draws: Objects::new(gpu, learners[0].policy.plans().width(), capacity)?,
            learners,
            rollouts: [
                Rollouts::new(gpu, packing.vertices(), capacity)?,
                Rollouts::new(gpu, packing.vertices(), capacity)?,
            ],
            polisher: Polisher::new(gpu, &packing, capacity, Random::from_rng(&mut random))?,
            trajectories: 0,
            trained: 0,
            disagreements: 0,
            replacements: 0,
            gpu: gpu.clone(),
            packing,
            stream,
            moves,
            random,
            proposal,
        })
    }

    pub fn is_trained(&self) -> bool {
        self.learners.iter().all(Learner::is_trained)
    }

    /// One step for whichever unfinished policy is behind.
    pub fn train(&mut self) -> Result<()> {
        let learner = self.learners.iter_mut().min_by_key(|learner| (learner.is_trained(), learner.steps));
        self.trajectories += self.proposal.recipe.batch as u64;
        self.trained += self.proposal.recipe.batch as u64;
        learner.expect("there are two").step(&mut self.stream, &self.packing, &self.moves)
    }

    /// Whether the estimates have converged. If the policies need more training, this arranges it, and the
    /// estimates start afresh.
    pub fn review(&mut self, precision: f64) -> Result<bool> {
        let trained = self.learners.iter().map(|learner| learner.steps * self.proposal.recipe.batch).sum();
        let mut verdict = self.estimates.judge(precision, trained);
        if verdict == Verdict::Converged && !self.knows_the_scouts()? {
            verdict = Verdict::Disagree;
        }
        self.disagreements += usize::from(verdict == Verdict::Disagree);
        match verdict {
            Verdict::Converged => return Ok(true),
            Verdict::DrawMore => return Ok(false),
            Verdict::Replace(policy) => self.replace(policy)?,
            // Training cannot bring back what a population has lost.
            Verdict::Disagree if self.disagreements.is_multiple_of(2) => {
                (0..2).try_for_each(|p| self.replace(p))?
            }
            Verdict::Disagree => self.learners.iter_mut().for_each(|learner| learner.train_longer(0.5)),
            Verdict::TrainLonger => self.learners.iter_mut().for_each(|learner| learner.train_longer(1.0)),
        }
        self.estimates = Estimates::new(self.packing.vertices());
        Ok(false)
    }

    /// The second cross-check, against a witness that owes nothing to the policies: no plan that the MIP found may
    /// be so unlikely under them that a large family like it would have gone undrawn.
    fn knows_the_scouts(&mut self) -> Result<bool> {
        let count = self.packing.scouts.len().min(self.draws.capacity);
        let scouts = self.packing.scouts[..count].to_vec();
        self.score(&scouts)?;
        let log_limit = self.estimates.raw.log_z().0 + (self.estimates.raw.draws as f64 / 4.0).ln();
        Ok(self.weigh(count)?.iter().all(|scout| scout.log_weight < log_limit))
    }

    /// Starts one policy again from nothing. Every second time, the new one is given more patience.
    fn replace(&mut self, policy: usize) -> Result<()> {
        self.replacements += 1;
        self.proposal.recipe.patience = 1 + self.replacements / 2;
        let Self { gpu, stream, packing, moves, proposal, random, .. } = self;
        stream.release();
        self.learners[policy] = proposal.learner(gpu, stream, packing, moves, random)?;
        Ok(())
    }

    /// Draws `count` plans, and adds them to the estimates.
    pub fn estimate(&mut self, count: usize) -> Result<()> {
        let hits = self.draw(count)?;
        self.estimates.add_draws(count, &hits);
        if hits.is_empty() {
            return Ok(());
        }

        // Light draws are mostly dropped and heavy ones copied, with weights that keep every mean. The copies of a
        // draw are then averaged, so that the terms of the estimate stay independent.
        let log_mean = self.estimates.raw.log_z().0;
        let log_unit = (self.estimates.raw.log_typical_weight() - 4_f64.ln()).max(log_mean - 0.2);
        let family = |hit: &Hit| match (hit.log_weight - log_unit).exp() {
            units @ 1.0.. => Some((hit.index, units.round() as usize, hit.log_weight)),
            units => self.random.random_bool(units).then_some((hit.index, 1, log_unit)),
        };
        let families: Vec<_> = hits.iter().filter_map(family).collect();
        let parents: Vec<u32> =
            families.iter().flat_map(|&(index, copies, _)| repeat_n(index, copies)).collect();
        // About as long is spent on polishing as on drawing.
        let rounds = (log_unit - log_mean).exp().min(24.0) as usize;
        let tallies = self.polish(&parents, rounds, true)?;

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
            self.estimates
                .polished
                .add(log_weight, sums.iter().map(|&sum| f64::from(sum) / f64::from(visits)));
        }
        Ok(())
    }

    /// Up to `wanted` plans from the target, in random order, from one batch of draws.
    ///
    /// This is rejection sampling. The few draws above its ceiling are copied, and polishing parts the copies.
    pub fn plans(&mut self, wanted: usize) -> Result<Vec<Vec<usize>>> {
        let raw = &self.estimates.raw;
        let log_ceiling = raw.log_typical_weight() + 2_f64.ln();
        let needed = 1.2 * wanted as f64 * (log_ceiling - raw.log_z().0).exp();
        let hits = self.draw((needed as usize).clamp(256, self.draws.capacity).next_multiple_of(64))?;
        let mut parents = Vec::new();
        for hit in hits {
            let copies = (hit.log_weight - log_ceiling).exp() + self.random.random::<f64>();
            parents.extend(repeat_n(hit.index, (copies as usize).min(self.draws.capacity)));
        }
        let rounds = if parents.windows(2).any(|pair| pair[0] == pair[1]) { 4 } else { 0 };
        parents.shuffle(&mut self.random);
        parents.truncate(wanted);
        let plans = self.polish(&parents, rounds, false)?;
        Ok(plans.chunks(self.packing.vertices()).map(|holders| self.packing.restore(holders)).collect())
    }

    /// Up to `wanted` draws, half from each policy, with no correction.
    pub fn raw_plans(&mut self, wanted: usize) -> Result<Vec<Vec<usize>>> {
        let count = wanted.min(self.draws.capacity);
        self.draw(count)?;
        Ok(self.draws.read(&mut self.stream, count)?.iter().map(|plan| self.packing.restore(plan)).collect())
    }

    /// The log-probability of each plan under the even mixture of the policies.
    pub fn log_chances(&mut self, plans: &[Vec<usize>]) -> Result<Vec<f64>> {
        let mut log_chances = Vec::new();
        for plans in plans.chunks(self.draws.capacity) {
            self.score(&plans.iter().map(|plan| self.packing.holders(plan)).collect::<Vec<_>>())?;
            log_chances.extend(self.log_q(plans.len())?.into_iter().map(mixture));
        }
        Ok(log_chances)
    }

    /// Has both policies score these plans, in place of draws.
    fn score(&mut self, plans: &[Vec<u32>]) -> Result<()> {
        let Self { stream, draws, learners, rollouts, .. } = self;
        draws.write(stream, plans.iter().enumerate())?;
        learners
            .iter()
            .zip(rollouts)
            .try_for_each(|(learner, own)| learner.score(stream, draws, own, 0..plans.len()))
    }

    /// Each policy's log-probability of the first `count` plans.
    fn log_q(&mut self, count: usize) -> Result<Vec<[f64; 2]>> {
        let [first, second] = self.rollouts.each_ref().map(|own| own.read(&mut self.stream, count));
        Ok(first?.into_iter().zip(second?).map(Into::into).collect())
    }

    /// Draws `count` plans, half from each policy, and weighs those on target against the mixture of the two.
    /// A plan that only one of them knows well then has a modest weight.
    pub fn draw(&mut self, count: usize) -> Result<Vec<Hit>> {
        self.trajectories += count as u64;
        let Self { stream, draws, learners, rollouts, .. } = self;
        let halves = [0..count / 2, count / 2..count];
        for policy in 0..2 {
            learners[policy].draw(stream, draws, &rollouts[policy], halves[policy].clone())?;
            learners[1 - policy].score(stream, draws, &rollouts[1 - policy], halves[policy].clone())?;
        }
        self.weigh(count)
    }

    /// The first `count` plans that are on target, once both policies have scored them.
    fn weigh(&mut self, count: usize) -> Result<Vec<Hit>> {
        let Self { stream, draws, .. } = self;
        self.moves.appraise(stream, draws, count)?;
        let outcomes = stream.read(&draws.outcomes, count)?;
        if outcomes.iter().any(|outcome| outcome.on_target == 1 && outcome.energy < 0.0) {
            return Err(Error::Solver("a drawn plan beats its optimum; give the scores fewer digits".into()));
        }
        let log_q = self.log_q(count)?;
        let hits = outcomes.iter().enumerate().filter(|(_, outcome)| outcome.on_target == 1).map(
            |(index, outcome)| {
                let log_reward = -self.packing.beta * f64::from(outcome.energy);
                let log_q = log_q[index];
                Hit {
                    index: index as u32,
                    log_weight: log_reward - mixture(log_q),
                    own_log_weights: log_q.map(|log_q| log_reward - log_q),
                }
            },
        );
        Ok(hits.collect())
    }

    fn polish(&mut self, parents: &[u32], rounds: usize, tally: bool) -> Result<Vec<u32>> {
        let polish = Polish { beta: 0.8 * self.learners[0].beta.min(self.learners[1].beta), rounds, tally };
        self.polisher.polish(&mut self.stream, &self.moves, &self.draws, parents, polish)
    }
}

fn mixture(log_q: [f64; 2]) -> f64 {
    log_sum_exp(log_q) - 2_f64.ln()
}
