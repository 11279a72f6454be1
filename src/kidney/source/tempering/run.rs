//! One run of parallel tempering (Geyer, 1991; Hukushima and Nemoto, 1996), and the sums that it keeps.

use std::collections::VecDeque;
use std::sync::Arc;

use rand::RngExt;
use rand_distr::Exp1;

use super::ladder::{LOOKS_PER_TURN, Ladder, sweeps_per_look};
use crate::kidney::problem::Selection;
use crate::kidney::search::worm::{Graph, MOVES_PER_SWEEP, Replica, State, Totals, Weights};
use crate::kidney::search::{Energy, Presolved};
use crate::random::Random;

/// In its first so many turns a run learns its biases, at a rate that falls from this to 0, and measures nothing.
pub(super) const WARM_UP_TURNS: usize = 100;
const WARM_UP_RATE: f64 = 0.004;
/// The thin rungs serve only log Z, and mix quickly. So each takes one turn in so many.
const THIN_PERIOD: usize = 32;
/// A block of sums ends when it has one part in so many of the turns so far.
const BLOCK_PARTS: usize = 16;
/// Up to one part in so many of the turns are dropped from the start, as burn-in.
const BURN_IN_PARTS: usize = 5;

/// What all the runs share.
pub(super) struct Setting {
    pub problem: Arc<Presolved>,
    pub energy: Energy,
    pub graph: Graph,
    pub ladder: Ladder,
}

impl Setting {
    pub fn moves_per_turn(&self) -> usize {
        let cold = self.ladder.replicas.len() - self.ladder.first_cold;
        (cold + self.ladder.first_cold / THIN_PERIOD)
            * LOOKS_PER_TURN
            * sweeps_per_look(&self.graph)
            * MOVES_PER_SWEEP
    }

    pub fn top(&self) -> usize {
        self.ladder.replicas.len() - 1
    }

    /// A visit's weight is relative to that of a plan with this shortfall, so that none overflows.
    pub fn reference_shortfall(&self) -> f64 {
        if self.ladder.temperature(self.top()).beta < self.energy.beta {
            return 0.0;
        }
        let typical = self.graph.best_gain - self.ladder.typical[self.top()].gain;
        typical.clamp(0.0, self.energy.slack.unwrap_or(f64::INFINITY))
    }

    /// Under a beta above the ladder's, the weight of a visit to an optimal plan, and otherwise 0. Runs that never reach
    /// those plans agree with each other, so their visits count only once they far outweigh one of these.
    pub fn heaviest_visit(&self) -> f64 {
        f64::from(self.ladder.temperature(self.top()).beta < self.energy.beta)
    }

    /// If a closed state is on target: its plan, and its reward over its weight on this rung.
    fn visit(&self, rung: usize, state: &State, totals: Totals) -> Option<(Selection, f64)> {
        // Optimal plans are equally likely on every rung. For other targets, the top one is made to suit.
        let is_used =
            rung == self.top() || (self.energy.slack == Some(0.0) && rung >= self.ladder.first_cold);
        if !is_used || totals.gain < self.graph.least_gain {
            return None;
        }
        let plan = state.plan(&self.graph)?;
        let values = self.problem.items.total(&plan);
        if values.iter().zip(&self.problem.floors).any(|(value, floor)| value < floor) {
            return None;
        }
        let shortfall = (self.energy.optimum - values[values.len() - 1]) as f64;
        let excess_beta = self.ladder.temperature(rung).beta - self.energy.beta;
        Some((plan, (excess_beta * (shortfall - self.reference_shortfall())).exp()))
    }
}

/// Sums over the closed states of one rung.
#[derive(Clone, Copy, Default)]
pub(super) struct RungSums {
    pub closed: f64,
    pub empty: f64,
    /// The weights of the visits to the target.
    pub weight: f64,
    /// For the acceptance ratio method (Bennett, 1976): the chances of a move to the rung above, and to the one below.
    pub up: f64,
    pub down: f64,
}

#[derive(Clone)]
pub(super) struct Sums {
    pub turns: usize,
    /// The visits to the target, and the sums of their weights and of the squares of those.
    pub visits: u64,
    pub weight: f64,
    pub squares: f64,
    /// For each of the graph's recipients: the weight of the visits that match them.
    pub matched: Vec<f64>,
    pub rungs: Vec<RungSums>,
}

impl Sums {
    pub fn new(setting: &Setting) -> Self {
        let matched = vec![0.0; setting.graph.recipients.len()];
        let rungs = vec![RungSums::default(); setting.ladder.replicas.len()];
        Self { turns: 0, visits: 0, weight: 0.0, squares: 0.0, matched, rungs }
    }

    pub fn of<'a>(setting: &Setting, parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sums = Self::new(setting);
        for part in parts {
            sums.turns += part.turns;
            sums.visits += part.visits;
            sums.weight += part.weight;
            sums.squares += part.squares;
            for (sum, term) in sums.matched.iter_mut().zip(&part.matched) {
                *sum += term;
            }
            for (sum, term) in sums.rungs.iter_mut().zip(&part.rungs) {
                sum.closed += term.closed;
                sum.empty += term.empty;
                sum.weight += term.weight;
                sum.up += term.up;
                sum.down += term.down;
            }
        }
        sums
    }
}

pub(super) struct Run {
    pub turns: usize,
    /// Each visit is kept so many times its weight, on average.
    pub keep_rate: f64,
    pub kept: Vec<Selection>,
    replicas: Vec<Replica>,
    /// The turns since burn-in. The last block is still open.
    blocks: VecDeque<Sums>,
    dropped_turns: usize,
    random: Random,
}

impl Run {
    /// Its coldest rungs start from the `seeds`, and its other cold rungs from the empty plan.
    pub fn new(setting: &Setting, seeds: &[Selection], random: Random) -> Self {
        let mut replicas = setting.ladder.replicas.clone();
        let mut seeds = seeds.iter();
        for replica in replicas[setting.ladder.first_cold..].iter_mut().rev() {
            replica.state = match seeds.next() {
                Some(plan) => State::of_plan(&setting.graph, &setting.problem.items, plan),
                None => State::empty(&setting.graph),
            };
        }
        let blocks = [Sums::new(setting)].into();
        Self { turns: 0, keep_rate: 0.0, kept: Vec::new(), replicas, blocks, dropped_turns: 0, random }
    }

    /// Gives all the runs the mean of the biases that they have learned. Those change no closed state's weight, so the
    /// runs stay independent witnesses.
    pub fn pool_biases(runs: &mut [Self]) {
        for rung in 0..runs[0].replicas.len() {
            let mean = Weights::mean(&Vec::from_iter(runs.iter().map(|run| &run.replicas[rung].weights)));
            for run in runs.iter_mut() {
                run.replicas[rung].weights = mean.clone();
            }
        }
    }

    pub fn sums(&self, setting: &Setting) -> Sums {
        Sums::of(setting, &self.blocks)
    }

    /// Moves each replica, and then offers swaps between neighbouring cold rungs: the even pairs and the odd ones in turn
    /// (Okabe and others, 2001).
    pub fn take_turn(&mut self, setting: &Setting) {
        let Setting { graph, ladder, .. } = setting;
        let rate = WARM_UP_RATE * (1.0 - self.turns as f64 / WARM_UP_TURNS as f64);
        for rung in 0..self.replicas.len() {
            if rung < ladder.first_cold && !(self.turns + rung).is_multiple_of(THIN_PERIOD) {
                continue;
            }
            for _ in 0..LOOKS_PER_TURN {
                self.replicas[rung].advance(graph, sweeps_per_look(graph), rate, &mut self.random);
                if rate <= 0.0 && self.replicas[rung].state.worm().is_none() {
                    self.measure(setting, rung);
                }
            }
        }
        for [below, above] in self.replicas[ladder.first_cold + self.turns % 2..].as_chunks_mut().0 {
            let mut log_odds = 0.0;
            for (from, to) in [(&*below, &*above), (&*above, &*below)] {
                let totals = from.state.totals(graph);
                log_odds +=
                    to.weights.log_weight(&from.state, totals) - from.weights.log_weight(&from.state, totals);
            }
            if log_odds + self.random.sample::<f64, _>(Exp1) > 0.0 {
                std::mem::swap(&mut below.state, &mut above.state);
            }
        }
        self.turns += 1;
        self.end_turn(setting);
    }

    fn end_turn(&mut self, setting: &Setting) {
        let open = self.blocks.back_mut().expect("one is open");
        open.turns += 1;
        if BLOCK_PARTS * open.turns >= self.turns {
            self.blocks.push_back(Sums::new(setting));
        }
        let is_burn_in = |dropped: usize, block: &Sums| BURN_IN_PARTS * (dropped + block.turns) <= self.turns;
        while self.blocks.len() > 1 && is_burn_in(self.dropped_turns, &self.blocks[0]) {
            self.dropped_turns += self.blocks[0].turns;
            self.blocks.pop_front();
        }
    }

    fn measure(&mut self, setting: &Setting, rung: usize) {
        let Setting { graph, ladder, .. } = setting;
        let state = &self.replicas[rung].state;
        let totals = state.totals(graph);
        let sums = self.blocks.back_mut().expect("one is open");
        let excess = |lower: usize| ladder.log_ratio(lower, totals) - ladder.typical_log_ratio(lower);
        let of_rung = &mut sums.rungs[rung];
        of_rung.closed += 1.0;
        of_rung.empty += f64::from(totals.arcs == 0.0);
        if rung < setting.top() {
            of_rung.up += 1.0 / (1.0 + (-excess(rung)).exp());
        }
        if rung > 0 {
            of_rung.down += 1.0 / (1.0 + excess(rung - 1).exp());
        }

        let Some((plan, weight)) = setting.visit(rung, state, totals) else { return };
        of_rung.weight += weight;
        sums.visits += 1;
        sums.weight += weight;
        sums.squares += weight * weight;
        for (sum, &recipient) in sums.matched.iter_mut().zip(&graph.recipients) {
            *sum += weight * f64::from(state.is_matched(recipient));
        }
        if self.keep_rate > 0.0 {
            let copies = (self.keep_rate * weight + self.random.random::<f64>()) as usize;
            self.kept.extend(std::iter::repeat_n(plan, copies));
        }
    }
}
