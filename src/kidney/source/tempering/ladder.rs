//! Choosing the rungs of the ladder, by a pilot run.
//!
//! The *cold* rungs have no crowding, and betas that rise from where any exchange breaks up to where most states are on
//! target. The *thin* rungs go the other way from the first of those, by crowding, down to the empty plan. Its weight is
//! known, so they give the scale of Z.

use crate::control::Deadline;
use crate::kidney::search::Energy;
use crate::kidney::search::worm::{Graph, MOVES_PER_SWEEP, Replica, State, Temperature, Totals, Weights};
use crate::random::Random;

/// The first beta, times the gain of an exchange of three of the best arcs.
const FIRST_BETA: f64 = 11.0;
const ARCS_IN_AN_EXCHANGE: f64 = 3.0;
/// If more than this share of the closed states are optimal there, they may be held in one family. Beta then starts lower,
/// but not much below the second number, over the same gain.
const MOLTEN_SHARE: f64 = 0.02;
const MOLTEN_BETA: f64 = 6.0;
/// Under a wide slack, beta falls as far as this, over the same gain. All plans are then about equal.
const LOWEST_BETA: f64 = 0.03;
/// Neighbouring rungs differ by about so many standard deviations of their log weights. A quarter of the swaps are then
/// accepted.
const SPACING: f64 = 1.6;
/// The most that a rung's beta is of the one before, and that its crowding is above the one before.
const LARGEST_RATIO: f64 = 1.4;
const LARGEST_CROWDING_STEP: f64 = 1.0;
/// The ladder ends where this share of the closed states are optimal, or the second share have the best gain seen.
const OPTIMAL_SHARE: f64 = 0.75;
const FROZEN_SHARE: f64 = 0.9;
/// The thin rungs end where this share of the closed states are empty.
const EMPTY_SHARE: f64 = 0.3;
/// A guard. Scores near their limit need about 100 cold rungs, and 10,000 recipients about 300 thin ones.
const MOST_RUNGS: usize = 1000;
/// A *turn* is so many looks at the state. Between two, there is a move for each recipient, and at least so many.
pub(super) const LOOKS_PER_TURN: usize = 8;
const LEAST_MOVES: usize = 64;
/// The pilot's turns at a cold rung and at a thin one, and its rate of learning. It measures in their second half.
const COLD_TURNS: usize = 160;
const THIN_TURNS: usize = 40;
const PILOT_RATE: f64 = 0.01;

pub(super) fn sweeps_per_look(graph: &Graph) -> usize {
    graph.recipients.len().max(LEAST_MOVES).div_ceil(MOVES_PER_SWEEP)
}

/// Some closed states of one rung. There is at least one.
struct Survey(Vec<Totals>);

impl Survey {
    /// Runs a replica and lets it learn for so many turns, and takes the closed states of their second half.
    fn new(replica: &mut Replica, graph: &Graph, turns: usize, random: &mut Random) -> Self {
        let looks = turns * LOOKS_PER_TURN;
        let mut closed = Vec::new();
        for look in 0..looks {
            replica.advance(graph, sweeps_per_look(graph), PILOT_RATE, random);
            if 2 * look >= looks && replica.state.worm().is_none() {
                closed.push(replica.state.totals(graph));
            }
        }
        if closed.is_empty() {
            closed.push(replica.state.totals(graph));
        }
        Self(closed)
    }

    fn mean(&self, quantity: impl Fn(&Totals) -> f64) -> f64 {
        self.0.iter().map(quantity).sum::<f64>() / self.0.len() as f64
    }

    fn spread(&self, quantity: fn(&Totals) -> f64) -> f64 {
        let mean = self.mean(quantity);
        self.mean(|totals| (quantity(totals) - mean).powi(2)).sqrt()
    }

    fn typical(&self) -> Totals {
        Totals { gain: self.mean(|totals| totals.gain), arcs: self.mean(|totals| totals.arcs) }
    }

    /// The share of the states that are within half a unit of this gain, or above it.
    fn share_at(&self, gain: f64) -> f64 {
        self.mean(|totals| f64::from(totals.gain > gain - 0.5))
    }
}

pub(super) struct Ladder {
    /// From the thinnest to the coldest, each as the pilot left it.
    pub replicas: Vec<Replica>,
    /// For each rung: the mean of its closed states.
    pub typical: Vec<Totals>,
    pub first_cold: usize,
}

impl Ladder {
    /// `None` if the deadline passes.
    pub fn new(graph: &Graph, energy: &Energy, random: &mut Random, deadline: &Deadline) -> Option<Self> {
        let scale = ARCS_IN_AN_EXCHANGE * graph.largest_gift;
        let highest_beta = if energy.slack.is_some() { f64::INFINITY } else { energy.beta };
        let temperature = Temperature { beta: (FIRST_BETA / scale).min(highest_beta), crowding: 0.0 };
        let mut replica = Replica { weights: Weights::new(graph, temperature), state: State::empty(graph) };
        let mut survey = |replica: &mut Replica, turns| {
            (!deadline.passed()).then(|| Survey::new(replica, graph, turns, random))
        };

        // Most plans within a slack are at its edge, so that is where the states should centre.
        let is_inside_edge = |found: &Survey| {
            energy.slack.is_some_and(|slack| slack > 0.0 && graph.best_gain - found.typical().gain <= slack)
        };
        let mut found = survey(&mut replica, COLD_TURNS)?;
        let is_too_cold = |found: &Survey, beta: f64| {
            (is_inside_edge(found) && beta > LOWEST_BETA / scale)
                || (found.share_at(graph.best_gain) > MOLTEN_SHARE && beta > MOLTEN_BETA / scale)
        };
        while is_too_cold(&found, replica.weights.temperature.beta) {
            replica.weights.temperature.beta /= LARGEST_RATIO;
            found = survey(&mut replica, COLD_TURNS)?;
        }

        let mut ladder = Self { replicas: Vec::new(), typical: Vec::new(), first_cold: 0 };
        let mut thin = replica.clone();
        let mut of_thin = Survey(found.0.clone());
        while of_thin.mean(|totals| f64::from(totals.arcs == 0.0)) < EMPTY_SHARE
            && ladder.replicas.len() < MOST_RUNGS
        {
            let step = SPACING / of_thin.spread(|totals| totals.arcs);
            thin.weights.temperature.crowding += step.min(LARGEST_CROWDING_STEP);
            of_thin = survey(&mut thin, THIN_TURNS)?;
            ladder.replicas.insert(0, thin.clone());
            ladder.typical.insert(0, of_thin.typical());
        }

        ladder.first_cold = ladder.replicas.len();
        loop {
            ladder.replicas.push(replica.clone());
            ladder.typical.push(found.typical());
            let beta = replica.weights.temperature.beta;
            let best_seen = found.0.iter().map(|totals| totals.gain).fold(f64::MIN, f64::max);
            let is_cold = found.share_at(graph.best_gain) >= OPTIMAL_SHARE
                || (found.share_at(best_seen) >= FROZEN_SHARE && beta >= 1.0);
            if is_cold
                || is_inside_edge(&found)
                || beta >= highest_beta
                || ladder.replicas.len() >= MOST_RUNGS
            {
                return Some(ladder);
            }
            let next = beta + SPACING / found.spread(|totals| totals.gain);
            replica.weights.temperature.beta = next.min(LARGEST_RATIO * beta).min(highest_beta);
            found = survey(&mut replica, COLD_TURNS)?;
        }
    }

    pub fn temperature(&self, rung: usize) -> Temperature {
        self.replicas[rung].weights.temperature
    }

    /// How much likelier a closed state is on the rung above this one, in logs, before either is normalised.
    pub fn log_ratio(&self, rung: usize, totals: Totals) -> f64 {
        let (below, above) = (self.temperature(rung), self.temperature(rung + 1));
        Temperature { beta: above.beta - below.beta, crowding: above.crowding - below.crowding }
            .log_weight(totals)
    }

    /// About the log of the ratio of the same two rungs' normalisers.
    pub fn typical_log_ratio(&self, rung: usize) -> f64 {
        f64::midpoint(self.log_ratio(rung, self.typical[rung]), self.log_ratio(rung, self.typical[rung + 1]))
    }
}
