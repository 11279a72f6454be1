//! A worm with parallel tempering, on the processor's cores. `docs/method.md` gives the method.
//!
//! Independent runs give the errors. Half of them start from nothing, and half from the solver's own plans, so a family of
//! plans that the worm cannot enter or leave shows as a disagreement between the two groups.

mod estimates;
mod ladder;
mod run;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use rand::SeedableRng;
use rand::seq::SliceRandom;

use self::estimates::Estimates;
use self::ladder::Ladder;
use self::run::{Run, Setting, Sums, WARM_UP_TURNS};
use super::{COARSE_PRECISION, Effort, Findings, MARGIN, PlanSource, Request, SampleMethod, UNKNOWN_CHANCE};
use crate::control::{Deadline, Progress, Stage, in_parallel, side_by_side};
use crate::kidney::Status;
use crate::kidney::problem::Selection;
use crate::kidney::search::status::{self, Seen};
use crate::kidney::search::worm::Graph;
use crate::kidney::search::{Coverage, Energy, Presolved, Scouts};
use crate::random::Random;
use crate::{Estimate, Outcome, Result};

/// The runs in each of the two groups. The number does not depend on the cores, so neither does any result.
const GROUP: usize = 8;
/// The tries at a scout. The seeded runs have room for about so many.
const SEEDS: usize = 64;
/// About the moves of all the runs in one step: a tenth of a second on two cores.
const MOVES_PER_STEP: usize = 5_000_000;
/// In the warm-up, the runs pool their biases at least so many times.
const POOLINGS: usize = 10;
/// Estimates are not judged before so many turns, of which the warm-up is then a fifth.
const LEAST_TURNS: usize = 5 * WARM_UP_TURNS;
/// Fewer effective draws than this cannot be trusted to show their own error.
const LEAST_EFFECTIVE: f64 = 500.0;
/// A job is inconclusive if it would need more than so many moves for the coarse precision: about eight minutes on two cores.
/// A finer precision may take more, in proportion.
const MOST_MOVES: f64 = 2e10;
/// That is judged from this share of those moves on. Runs that disagree are given up at the second share.
const FIRST_JUDGEMENT: f64 = 0.1;
const PATIENCE: f64 = 0.3;
/// Plans to return are thinned to so many for each effective draw.
const PLANS_PER_EFFECTIVE: f64 = 4.0;

pub(super) struct Tempering {
    setting: Setting,
    /// The group that starts from nothing, then the one that starts from the `examples`.
    runs: Vec<Run>,
    examples: Vec<Selection>,
    coverage: Coverage,
    statuses: Vec<Status>,
    precision: f64,
    deadline: Deadline,
    random: Random,
    /// As they stood after the last step, or when the job ended.
    standing: Option<Standing>,
    outcome: Option<Outcome>,
}

struct Standing {
    estimates: Estimates,
    /// The most by which a chance may be wrong beyond its error: see [`Estimates::disagreement`] and
    /// [`Setting::heaviest_visit`].
    disagreement: f64,
    log_z: Option<Estimate>,
}

impl Tempering {
    /// Finds the scouts, proves the statuses and chooses the ladder. `None` if the deadline passes before that.
    pub fn new(
        mut problem: Presolved,
        recipients: usize,
        request: &Request,
        deadline: &Deadline,
    ) -> Result<Option<Self>> {
        let Scouts { plans: mut examples, coverage } =
            Scouts::find(&mut problem, request.target, SEEDS, deadline)?;
        let energy = Energy::new(&problem, request.target);
        let graph =
            Graph::new(&problem.on_target(), recipients, &energy.duals, &problem.optima(), energy.slack);
        let mut random = Random::seed_from_u64(request.seed);
        let mut seen = vec![Seen::default(); recipients];
        for plan in &examples {
            Seen::add_plan(&mut seen, &problem.items, plan);
        }
        let (ladder, proof) = side_by_side(
            || Ladder::new(&graph, &energy, &mut random, deadline),
            || status::prove(&problem, seen, &deadline.halved()),
        );
        let (Some(ladder), proof) = (ladder, proof?) else { return Ok(None) };
        let cold = ladder.replicas.len() - ladder.first_cold;
        let top_beta = ladder.temperature(ladder.replicas.len() - 1).beta;
        log::info!(
            "the ladder has {} thin rungs, and {cold} cold ones up to beta {top_beta:.3}",
            ladder.first_cold
        );

        // The proof's plans treat someone as no scout does, so they are the first to be seeds.
        examples.shuffle(&mut random);
        examples.splice(0..0, proof.certificates);
        let setting = Setting { problem: Arc::new(problem), energy, graph, ladder };
        let mut runs = Vec::new();
        for run in 0..2 * GROUP {
            let in_turn = examples.iter().cycle().skip(run % GROUP).step_by(GROUP);
            let seeds: Vec<_> = in_turn.take(if run < GROUP { 0 } else { cold }).cloned().collect();
            runs.push(Run::new(&setting, &seeds, Random::from_rng(&mut random)));
        }
        Ok(Some(Self {
            setting,
            runs,
            examples,
            coverage,
            statuses: proof.statuses,
            precision: request.precision,
            deadline: deadline.clone(),
            random,
            standing: None,
            outcome: None,
        }))
    }

    /// Gives every run the same number of turns, on all the cores.
    fn advance(&mut self) {
        let setting = &self.setting;
        let is_warming_up = self.runs[0].turns < WARM_UP_TURNS;
        let most_turns = if is_warming_up { WARM_UP_TURNS / POOLINGS } else { WARM_UP_TURNS };
        let turns = MOVES_PER_STEP.div_ceil(self.runs.len() * setting.moves_per_turn()).min(most_turns);
        in_parallel(&mut self.runs, |run| {
            for _ in 0..turns {
                run.take_turn(setting);
            }
        });
        if is_warming_up {
            Run::pool_biases(&mut self.runs);
        }
    }

    fn stand(&self) -> Option<Standing> {
        let sums: Vec<Sums> = self.runs.iter().map(|run| run.sums(&self.setting)).collect();
        let [unseeded, seeded] =
            [&sums[..GROUP], &sums[GROUP..]].map(|group| Estimates::new(&self.setting, group));
        let estimates = Estimates::new(&self.setting, &sums)?;
        let between_groups =
            unseeded.zip(seeded).map_or(1.0, |(unseeded, seeded)| unseeded.disagreement(&seeded));
        Some(Standing {
            disagreement: between_groups.max(self.setting.heaviest_visit() / estimates.all.weight),
            estimates,
            log_z: estimates::log_z(&self.setting, &sums),
        })
    }

    /// The share of the moves needed for this precision that have been made. It passes 1 when they are enough.
    fn share_done(&self, precision: f64) -> f64 {
        let Some(Standing { estimates, .. }) = &self.standing else { return 0.0 };
        let turns = self.runs[0].turns as f64 / LEAST_TURNS as f64;
        (MARGIN * precision / estimates.worst_error())
            .powi(2)
            .min(estimates.effective / LEAST_EFFECTIVE)
            .min(turns)
    }

    /// How the job ends, if it ends now.
    fn judge(&self) -> Option<Outcome> {
        let agrees = self.standing.as_ref().is_some_and(|standing| standing.disagreement <= self.precision);
        if agrees && self.share_done(self.precision) >= 1.0 {
            return Some(match self.coverage {
                Coverage::Unexplored(outcome) => outcome,
                _ if !self.statuses.contains(&Status::Unknown) => Outcome::Done,
                _ if self.deadline.passed() => self.deadline.unfinished(),
                // The proof had half of the time.
                _ => Outcome::TimeLimit,
            });
        }
        let spent =
            (self.runs.len() * self.runs[0].turns * self.setting.moves_per_turn()) as f64 / MOST_MOVES;
        let is_too_slow =
            spent > FIRST_JUDGEMENT && self.share_done(self.precision.max(COARSE_PRECISION)) < spent;
        let is_stuck = spent > PATIENCE && !agrees;
        (self.deadline.passed() || is_too_slow || is_stuck).then(|| self.deadline.unfinished())
    }
}

impl PlanSource for Tempering {
    fn problem(&self) -> &Arc<Presolved> {
        &self.setting.problem
    }

    fn method(&self) -> SampleMethod {
        SampleMethod::Tempering
    }

    fn examples(&self) -> Vec<Selection> {
        self.examples.clone()
    }

    fn step(&mut self) -> Result<()> {
        if self.outcome.is_none() {
            self.advance();
            self.standing = self.stand();
            self.outcome = self.judge();
            if let Some(Standing { estimates, disagreement, .. }) = &self.standing
                && (self.outcome.is_some() || self.runs[0].turns.is_multiple_of(16))
            {
                log::debug!(
                    "after {} turns, {:.0} of {} visits are effective, the worst error is {:.4}, and the groups differ by {disagreement:.3}",
                    self.runs[0].turns,
                    estimates.effective,
                    estimates.all.visits,
                    estimates.worst_error()
                );
            }
        }
        Ok(())
    }

    fn progress(&self) -> Progress {
        match self.outcome {
            Some(_) => Progress::at(Stage::Done),
            None => Progress {
                share: Some(self.share_done(self.precision).min(1.0)),
                ..Progress::at(Stage::Estimating)
            },
        }
    }

    fn findings(&self) -> Findings {
        let outcome = self.outcome.unwrap_or(Outcome::Interrupted);
        let standing = self.standing.as_ref();
        // Runs that disagree, or whose agreement could not have shown a family to be missing, have errors that mean nothing.
        let is_checked = !matches!(self.coverage, Coverage::Unexplored(_))
            && standing.is_some_and(|standing| standing.disagreement <= self.precision);
        let chance = |(recipient, status): (u32, &Status)| {
            let place = self.setting.graph.recipients.binary_search(&recipient).ok();
            status.chance().unwrap_or_else(|| match standing.zip(place) {
                None => UNKNOWN_CHANCE,
                Some((Standing { estimates, .. }, place)) => {
                    let Estimate { value, stderr } = estimates.chances[place];
                    let widest = UNKNOWN_CHANCE.stderr;
                    // Until the runs are long enough, they may all still remember how they began.
                    let unsettled = if outcome.is_done() { 0.0 } else { estimates.worst_error() };
                    Estimate {
                        value,
                        stderr: if is_checked { stderr.hypot(unsettled).min(widest) } else { widest },
                    }
                }
            })
        };
        Findings {
            outcome,
            chances: (0..).zip(&self.statuses).map(chance).collect(),
            statuses: self.statuses.clone(),
            log_z: standing.filter(|_| is_checked).and_then(|standing| standing.log_z),
            can_draw: is_checked,
            effort: Effort {
                draws: standing.map_or(0, |standing| standing.estimates.all.visits),
                effective_samples: standing.map_or(0, |standing| standing.estimates.effective as u64),
                ..Effort::default()
            },
        }
    }

    fn draw(&mut self, wanted: usize) -> Result<Vec<Selection>> {
        let Some(Standing { estimates, .. }) = &self.standing else { return Ok(Vec::new()) };
        // A visit of typical weight is kept at most once.
        let keep_rate = (PLANS_PER_EFFECTIVE * estimates.effective / estimates.all.weight)
            .min(estimates.all.weight / estimates.all.squares);
        for run in &mut self.runs {
            run.keep_rate = keep_rate;
        }
        self.advance();
        let mut plans: Vec<_> = self.runs.iter_mut().flat_map(|run| run.kept.drain(..)).collect();
        plans.shuffle(&mut self.random);
        plans.truncate(wanted);
        let items = &self.setting.problem.items;
        let whole = |plan| {
            let mut plan = items.with_slacks(plan);
            plan.sort_unstable();
            plan
        };
        Ok(plans.into_iter().map(whole).collect())
    }
}
