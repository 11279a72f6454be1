//! Training one policy: the step, and the schedules of beta and of the learning rate.

use std::ops::Range;

use rand::SeedableRng;

use super::policy::FlowPolicy;
use super::prior::Prior;
use super::{Moves, Packing, Rollouts};
use crate::gpu::{Gpu, LOOP_BUDGET, Stream};
use crate::nn::Adam;
use crate::train::{Objects, Outcome, Policy, Population, Random, Trainer, TrajectoryBalance, key};
use crate::{Result, knob};

/// How a policy is trained. Users set none of this.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Recipe {
    /// Trajectories in a step: half fresh, half from the population.
    pub batch: usize,
    /// Members of the population. 0 trains on fresh draws alone, which tests show to be unsafe.
    pub population: usize,
    /// The loop iterations that one invocation may be given.
    pub loop_budget: usize,
    /// Multiplies the time spent at each beta.
    pub patience: usize,
}

impl Default for Recipe {
    fn default() -> Self {
        Self { batch: knob("BATCH", 128.0) as usize, population: knob("POP", 512.0) as usize, loop_budget: LOOP_BUDGET, patience: 1 }
    }
}

pub(crate) struct Learner {
    policy: FlowPolicy,
    trainer: Trainer,
    population: Option<Population>,
    prior: Prior,
    /// The prior's part in the parameters.
    imitation: Vec<f32>,
    recipe: Recipe,
    random: Random,
    /// The policy learns exp(-beta x energy).
    pub beta: f64,
    pub steps: usize,
    /// Once beta has settled: the steps over which the learning rate falls to 0.
    cooling: Option<Range<usize>>,
}

impl Learner {
    pub fn new(gpu: &Gpu, stream: &mut Stream, packing: &Packing, moves: &Moves, recipe: Recipe, seeds: &mut Random) -> Result<Self> {
        let mut random = Random::from_rng(seeds);
        let beta = (knob("B0", 2.0) / packing.scale).min(ceiling(packing));
        let order = Prior::new(packing, (3.0 * beta).min(ceiling(packing))).order(packing, &mut random);
        let policy = FlowPolicy::new(gpu, packing, &order, recipe.batch, recipe.loop_budget, &mut random)?;
        let trainer = Trainer {
            loss: TrajectoryBalance::new(gpu, 1, knob("CLIP", 2.0) as f32)?,
            adam: Adam::new(gpu, policy.parameters(), knob("B2", 0.99) as f32, knob("EPS", 1e-4) as f32)?,
        };
        let imitation = vec![0.0; policy.parameters().values.len()];
        let prior = Prior::new(packing, beta);
        let mut learner = Self { policy, trainer, population: None, prior, imitation, recipe, random, beta, steps: 0, cooling: None };
        learner.follow_prior(stream, packing)?;

        if recipe.population > 0 {
            let (population, all) = (Population::new(gpu, packing.vertices(), recipe.population)?, 0..recipe.population);
            let rollouts = Rollouts::new(gpu, packing, recipe.population)?;
            learner.draw(stream, &population.members, &rollouts, all.clone())?;
            moves.sweep(stream, &population.members, all, beta, knob("WARM", 5.0) as usize, &mut learner.random)?;
            learner.population = Some(population);
        }
        Ok(learner)
    }

    /// Draws the plans in `range`, and finds the probability of each.
    pub fn draw(&mut self, stream: &mut Stream, plans: &Objects, rollouts: &Rollouts, range: Range<usize>) -> Result<()> {
        self.policy.roll_out(stream, plans, rollouts, range, Some(key(&mut self.random)))
    }

    /// Finds the probability of each plan in `range`.
    pub fn score(&self, stream: &mut Stream, plans: &Objects, rollouts: &Rollouts, range: Range<usize>) -> Result<()> {
        self.policy.roll_out(stream, plans, rollouts, range, None)
    }

    pub fn is_trained(&self) -> bool {
        self.cooling.as_ref().is_some_and(|cooling| self.steps >= cooling.end)
    }

    /// Asks for as many steps again as have been taken.
    pub fn train_longer(&mut self) {
        self.cooling = Some(self.steps..2 * self.steps);
    }

    pub fn step(&mut self, stream: &mut Stream, packing: &Packing, moves: &Moves) -> Result<()> {
        let (plans, size) = (&self.policy.plans, self.recipe.batch);
        let mut fresh = size;
        if let Some(population) = &self.population {
            fresh = size / 2;
            population.lend(stream, plans)?;
            moves.sweep(stream, plans, fresh..size, self.beta, knob("SW", 2.0) as usize, &mut self.random)?;
        }
        self.policy.forward(stream, fresh, key(&mut self.random))?;
        moves.appraise(stream, plans, size)?;
        plans.reward(stream, self.policy.batch(), self.beta)?;
        let left = self.cooling.as_ref().map_or(1.0, |c| c.end.saturating_sub(self.steps) as f64 / c.len() as f64);
        self.trainer.step(stream, &self.policy, (knob("LR", 0.012) * (knob("FLAT", 1.5) * left).min(1.0)) as f32)?;
        self.steps += 1;

        let (pass, judged) = match &mut self.population {
            Some(population) => {
                population.take_back(stream, plans, self.policy.batch(), &mut self.random)?;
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
        const NUDGE: f64 = 1.02;
        let lowest = outcomes.iter().map(|o| o.energy).fold(f32::MAX, f32::min);
        let weights = |beta: f64| -> Vec<f64> {
            outcomes.iter().map(|o| ((self.beta - beta) * f64::from(o.energy - lowest)).min(50.0).exp()).collect()
        };
        let mean = |beta: f64, of: &dyn Fn(&Outcome) -> f64| {
            let weights = weights(beta);
            weights.iter().zip(outcomes).map(|(weight, o)| weight * of(o)).sum::<f64>() / weights.iter().sum::<f64>()
        };
        // Most plans within a slack are at its edge, so that is where the draws should centre.
        let edge = if packing.is_bounded() { packing.slacks[packing.slacks.len() - 1] as f64 } else { -1.0 };
        let past_edge = |beta: f64| edge > 0.0 && mean(beta, &|o| o.energy.into()) <= edge;
        let optimal = |beta: f64| mean(beta, &|o| f64::from(o.on_target == 1 && o.energy <= 0.0));
        let high_enough = |beta: f64| beta >= ceiling(packing) || past_edge(beta) || optimal(beta) >= knob("SHARE", 0.8);
        let follows = |beta: f64| {
            let weights = weights(beta);
            let effective = weights.iter().sum::<f64>().powi(2) / weights.iter().map(|w| w * w).sum::<f64>();
            effective >= knob("ESS", 0.85) * weights.len() as f64 && (1.0 / knob("JUMP", 1.5)..=knob("JUMP", 1.5)).contains(&(beta / self.beta))
        };

        let falls = past_edge(self.beta / NUDGE);
        let arrived = |beta: f64| if falls { !past_edge(beta / NUDGE) || beta * packing.scale < 0.01 } else { high_enough(beta) };
        let nudge = |beta: f64| if falls { beta / NUDGE } else { (beta * NUDGE).min(ceiling(packing)) };
        let mut beta = self.beta;
        while !arrived(beta) && (beta == self.beta || follows(nudge(beta))) {
            beta = nudge(beta);
        }
        if knob("V", 0.0) > 1.0 { eprintln!("step {} beta {:.3} -> {beta:.3} energy {:.2} opt {:.2}", self.steps, self.beta, mean(self.beta, &|o| o.energy.into()), optimal(self.beta)); }
        // Past the point where one unit is all but forbidden, a higher beta changes nothing.
        if arrived(beta) || beta > 30.0 {
            self.cooling = Some(self.steps..self.steps + knob("COOL", 64.0) as usize * self.recipe.patience);
        }
        if let Some(population) = &mut self.population {
            population.resample(stream, &weights(beta), &mut self.random)?;
        }
        self.beta = beta;
        self.prior.refit(packing, beta, 5);
        self.follow_prior(stream, packing)
    }

    /// Moves the logits by as much as the prior's have moved, which keeps what has been learned on top of them.
    fn follow_prior(&mut self, stream: &mut Stream, packing: &Packing) -> Result<()> {
        let imitation = self.policy.imitate(packing, &self.prior);
        let change: Vec<f32> = imitation.iter().zip(&self.imitation).map(|(new, old)| new - old).collect();
        self.imitation = imitation;
        self.trainer.adam.shift(stream, self.policy.parameters(), &change)
    }
}

/// A target with its own beta needs none higher.
fn ceiling(packing: &Packing) -> f64 {
    if packing.is_bounded() { f64::MAX } else { packing.beta.max(1e-9) }
}
