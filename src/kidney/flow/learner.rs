//! Training one policy: the step, and the schedules of beta and of the learning rate.

use std::ops::Range;

use glam::UVec2;
use rand::SeedableRng;
use rand::seq::SliceRandom;

use super::{Moves, Packing, Rollouts};
use crate::Result;
use crate::gpu::{Gpu, Stream};
use crate::nn::Adam;
use crate::train::{
    Criterion, Ensemble, Formula, Objects, Outcome, Policy, Population, Random, Summary, Trainer, key,
};

/// Beta stops rising when this share of the population is optimal.
const OPTIMAL_SHARE: f64 = 0.75;

/// A policy that builds the plans of one packing. A plan's first words are each vertex's exchange.
pub(crate) trait PlanPolicy: Policy + Send + Sync {
    /// The plans of the training batch.
    fn plans(&self) -> &Objects;

    /// Draws the first `drawn` plans of the training batch and follows the rest, recording every step's scores.
    fn forward(&self, stream: &mut Stream, drawn: usize, key: UVec2) -> Result<()>;

    /// Finds the probability of the plans in `range`, after drawing them afresh if there is a key.
    fn roll_out(
        &self,
        stream: &mut Stream,
        plans: &Objects,
        rollouts: &Rollouts,
        range: Range<usize>,
        key: Option<UVec2>,
    ) -> Result<()>;

    /// What to add to the parameters when beta is set, if the policy can tell.
    fn temper(&mut self, _packing: &Packing, _beta: f64) -> Option<Vec<f32>> {
        None
    }
}

/// How a policy is trained. Users set none of this.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Recipe {
    /// Trajectories in a step: half fresh, half from the population.
    pub batch: usize,
    /// Members of the population. 0 trains on fresh draws alone, which tests show to be unsafe.
    pub population: usize,
    /// The first beta, times the largest value of an exchange. At 3, sweeps break up even that one with ease.
    pub first_beta: f64,
    /// Multiplies the time spent at each beta.
    pub patience: usize,
    /// Adam's rate, and the fewest steps over which it falls to 0.
    pub rate: f64,
    pub cooling: usize,
}

impl Default for Recipe {
    fn default() -> Self {
        Self { batch: 128, population: 512, first_beta: 3.0, patience: 1, rate: 0.02, cooling: 64 }
    }
}

pub(crate) struct Learner {
    pub policy: Box<dyn PlanPolicy>,
    trainer: Trainer,
    population: Option<Population>,
    recipe: Recipe,
    random: Random,
    /// The policy learns exp(-beta x energy).
    pub beta: f64,
    pub steps: usize,
    /// Once beta has settled: the steps over which the learning rate falls to 0.
    cooling: Option<Range<usize>>,
}

impl Learner {
    pub fn new(
        gpu: &Gpu,
        stream: &mut Stream,
        policy: Box<dyn PlanPolicy>,
        packing: &Packing,
        moves: &Moves,
        recipe: Recipe,
        seeds: &mut Random,
    ) -> Result<Self> {
        let random = Random::from_rng(seeds);
        let beta = (recipe.first_beta / packing.largest_value()).min(packing.highest_beta());
        let trainer = Trainer {
            loss: Criterion::new(gpu, Formula::TrajectoryBalance { learned: false, centred: true }, 1, 2.0)?,
            adam: Adam::new(gpu, policy.parameters(), 0.99, 1e-4)?,
        };
        let mut learner =
            Self { policy, trainer, population: None, recipe, random, beta, steps: 0, cooling: None };
        learner.temper(stream, packing)?;

        if recipe.population > 0 {
            let (population, all) = (
                Population::new(gpu, learner.policy.plans().width(), recipe.population)?,
                0..recipe.population,
            );
            let rollouts = Rollouts::new(gpu, packing.vertices(), recipe.population)?;
            learner.draw(stream, &population.members, &rollouts, all.clone())?;
            moves.sweep(stream, &population.members, all, beta, 5 * recipe.patience, &mut learner.random)?;
            learner.population = Some(population);
        }
        Ok(learner)
    }

    /// Draws the plans in `range`, and finds the probability of each.
    pub fn draw(
        &mut self,
        stream: &mut Stream,
        plans: &Objects,
        rollouts: &Rollouts,
        range: Range<usize>,
    ) -> Result<()> {
        self.policy.roll_out(stream, plans, rollouts, range, Some(key(&mut self.random)))
    }

    /// Finds the probability of each plan in `range`.
    pub fn score(
        &self,
        stream: &mut Stream,
        plans: &Objects,
        rollouts: &Rollouts,
        range: Range<usize>,
    ) -> Result<()> {
        self.policy.roll_out(stream, plans, rollouts, range, None)
    }

    pub fn is_trained(&self) -> bool {
        self.cooling.as_ref().is_some_and(|cooling| self.steps >= cooling.end)
    }

    /// The means over the last batch.
    pub fn summary(&self, stream: &mut Stream) -> Result<Summary> {
        self.trainer.loss.summarise(stream, self.policy.batch(), 0)?;
        Ok(self.trainer.loss.summaries(stream, 1)?[0])
    }

    /// Asks for more steps: this share of those that have been taken.
    pub fn train_longer(&mut self, share: f64) {
        self.cooling = Some(self.steps..self.steps + (share * self.steps as f64) as usize);
    }

    pub fn step(&mut self, stream: &mut Stream, packing: &Packing, moves: &Moves) -> Result<()> {
        let (plans, size) = (self.policy.plans(), self.recipe.batch);
        let mut fresh = size;
        if let Some(population) = &self.population {
            if self.cooling.as_ref().is_some_and(|cooling| cooling.start == self.steps) {
                let mut scouts = packing.scouts.clone();
                scouts.shuffle(&mut self.random);
                population.seed(stream, &scouts)?;
            }
            fresh = size / 2;
            population.lend(stream, plans)?;
            let rounds = if self.cooling.is_none() { 2 } else { 1 };
            moves.sweep(stream, plans, fresh..size, self.beta, rounds, &mut self.random)?;
        }
        self.policy.forward(stream, fresh, key(&mut self.random))?;
        moves.appraise(stream, plans, size)?;
        plans.reward(stream, self.policy.batch(), self.beta)?;
        let left =
            self.cooling.as_ref().map_or(1.0, |c| c.end.saturating_sub(self.steps) as f64 / c.len() as f64);
        self.trainer.step(stream, &*self.policy, (self.recipe.rate * (1.5 * left).min(1.0)) as f32)?;
        self.steps += 1;

        let (pass, judged) = match &mut self.population {
            Some(population) => {
                population.take_back(stream, plans, Some((self.policy.batch(), key(&mut self.random))))?;
                (self.recipe.population / fresh, &population.members)
            }
            None => (8, plans),
        };
        if self.cooling.is_none() && self.steps.is_multiple_of(pass * self.recipe.patience) {
            let outcomes = stream.read(&judged.outcomes, judged.capacity)?;
            self.anneal(stream, packing, &outcomes)?;
        }
        Ok(())
    }

    /// Moves beta towards the value at which most draws are useful, as far as the population can follow.
    fn anneal(&mut self, stream: &mut Stream, packing: &Packing, outcomes: &[Outcome]) -> Result<()> {
        let ensemble = Ensemble { outcomes, beta: self.beta };
        // Most plans within a slack are at its edge, so that is where the draws should centre.
        let edge = if packing.is_bounded() { packing.slacks[packing.slacks.len() - 1] as f64 } else { 0.0 };
        let inside_edge =
            |beta: f64| edge > 0.0 && ensemble.mean(beta, |outcome| outcome.energy.into()) <= edge;
        let optimal = |outcome: &Outcome| f64::from(outcome.on_target == 1 && outcome.energy <= 0.0);
        let (beta, settled) = if inside_edge(self.beta) {
            ensemble.advance(0.03 / packing.largest_value(), |beta| !inside_edge(beta))
        } else {
            ensemble.advance(packing.highest_beta(), |beta| {
                inside_edge(beta) || ensemble.mean(beta, optimal) >= OPTIMAL_SHARE
            })
        };
        if settled {
            self.cooling =
                Some(self.steps..self.steps + self.steps.max(self.recipe.cooling * self.recipe.patience));
        }
        if let Some(population) = &mut self.population {
            population.resample(stream, &ensemble.weights(beta), &mut self.random)?;
        }
        self.beta = beta;
        self.temper(stream, packing)
    }

    fn temper(&mut self, stream: &mut Stream, packing: &Packing) -> Result<()> {
        let change = self.policy.temper(packing, self.beta);
        change.iter().try_for_each(|change| self.trainer.adam.shift(stream, self.policy.parameters(), change))
    }
}
