//! Importance sampling with two GFlowNets as the proposal. `docs/method.md` gives the method.
//!
//! ```text
//! Training --> Estimating --> Proving --> Ended
//!    ^             |             |
//!    +-------------+-------------+   a cross-check fails, or more training is cheaper than more draws
//! ```
//!
//! At the deadline, or after too many failed checks, it goes straight on to the end.

mod bench;
mod checks;
mod estimates;
mod proposal;
mod rejuvenation;
mod sampler;
mod tally;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub(crate) use bench::bench;
pub use proposal::Policy;

use self::checks::{CrossChecks, Review};
use self::estimates::Estimates;
use self::proposal::Proposal;
use self::sampler::Sampler;
use super::listed::Listed;
use super::{Effort, Findings, PlanSource, Request, SampleMethod, UNKNOWN_CHANCE};
use crate::control::{Background, Deadline, Progress, Stage};
use crate::kidney::packing::Packing;
use crate::kidney::problem::Selection;
use crate::kidney::search::status::{self, Proof, Seen};
use crate::kidney::search::{Coverage, Presolved, Scouts};
use crate::kidney::{Pool, Status};
use crate::{Error, Estimate, Gpu, Outcome, Result};

/// The tries at a scout. A population has room for about so many.
const SCOUTS: usize = 400;
/// The draws that a run makes after it is stopped, if its present policies have made none.
const LAST_DRAWS: usize = 256;

/// All that the sampler needs of the host. Making it can take long, and needs no adapter.
pub(super) struct Prepared {
    problem: Arc<Presolved>,
    scouts: Scouts,
    packing: Packing,
    request: Request,
}

impl Prepared {
    /// `problem` holds the plans on the request's target.
    pub fn new(mut problem: Presolved, request: &Request, deadline: &Deadline) -> Result<Self> {
        let scouts = Scouts::find(&mut problem, request.target, SCOUTS, deadline)?;
        let packing = Packing::new(&problem, request.target);
        Ok(Self { problem: Arc::new(problem), scouts, packing, request: request.clone() })
    }

    /// The sampler or, if presolve has left no choice, the list of the one plan.
    /// `None` if the deadline passes while it is being made.
    pub fn start(self, gpu: &Gpu, pool: &Pool, deadline: &Deadline) -> Result<Option<Box<dyn PlanSource>>> {
        if self.packing.vertices() == 0 {
            let plans = vec![self.problem.best.clone()];
            return Ok(Some(Box::new(Listed::new(pool, self.problem, plans, self.request.seed))));
        }
        let source =
            deadline.check("the sampler was ready").and_then(|()| FlowSource::new(gpu, pool, self, deadline));
        Ok(unless_stopped(source)?.map(|source| Box::new(source) as _))
    }
}

/// `None` for work that the deadline broke off.
fn unless_stopped<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Unfinished { .. }) => Ok(None),
        result => result.map(Some),
    }
}

enum State {
    Training,
    Estimating,
    Proving(Background<Proof>),
    Ended,
}

struct FlowSource {
    problem: Arc<Presolved>,
    sampler: Sampler,
    checks: CrossChecks,
    precision: f64,
    deadline: Deadline,
    state: State,
    /// What the scouts do with each recipient.
    seen: Vec<Seen>,
    statuses: Vec<Status>,
    /// The plans that the proof of the statuses found.
    certificates: Vec<Selection>,
    /// Set if the estimates were left before they had converged.
    cut_short: Option<Outcome>,
}

impl FlowSource {
    fn new(gpu: &Gpu, pool: &Pool, prepared: Prepared, deadline: &Deadline) -> Result<Self> {
        let Prepared { problem, scouts, packing, request } = prepared;
        let mut seen = vec![Seen::default(); pool.recipients().len()];
        for plan in &scouts.plans {
            Seen::add_plan(&mut seen, &problem.items, plan);
        }
        let assignments: Vec<_> = scouts.plans.iter().map(|plan| packing.assignment(plan)).collect();
        let proposal = Proposal::new(gpu, pool, &packing, &request.policy);
        Ok(Self {
            problem,
            checks: CrossChecks::new(assignments.clone(), scouts.coverage, request.precision),
            sampler: Sampler::new(gpu, packing, assignments, proposal, request.seed, deadline)?,
            precision: request.precision,
            deadline: deadline.clone(),
            state: State::Training,
            statuses: vec![Status::Unknown; seen.len()],
            seen,
            certificates: Vec::new(),
            cut_short: None,
        })
    }

    fn next_state(&mut self) -> Result<State> {
        Ok(match &self.state {
            State::Training | State::Estimating if self.deadline.passed() => self.stop(),
            State::Training if self.sampler.is_trained() => {
                log::debug!("training has taken {:.2e} of work", self.sampler.training_work());
                State::Estimating
            }
            State::Training if self.checks.is_overrun(&self.sampler) => self.follow(Review::GaveUp),
            State::Training => self.sampler.train().map(|()| State::Training)?,
            State::Estimating => {
                self.sampler.estimate(self.sampler.capacity())?;
                let review = self.checks.review(&mut self.sampler)?;
                self.follow(review)
            }
            State::Proving(proving) => match proving.poll()? {
                Some(proof) => self.take_proof(proof)?,
                None => std::mem::replace(&mut self.state, State::Ended),
            },
            State::Ended => State::Ended,
        })
    }

    fn stop(&mut self) -> State {
        self.cut_short = Some(self.deadline.unfinished());
        self.sampler.stream.stop_at(self.deadline.grace());
        self.prove()
    }

    fn follow(&mut self, review: Review) -> State {
        match review {
            Review::DrawMore => State::Estimating,
            Review::Retrain => State::Training,
            Review::Passed if self.statuses.contains(&Status::Unknown) => self.prove(),
            Review::Passed => State::Ended,
            Review::GaveUp => {
                self.cut_short = Some(Outcome::Inconclusive);
                self.prove()
            }
        }
    }

    /// Starts the proof of the statuses, from all the plans that have been seen.
    fn prove(&self) -> State {
        let mut seen = self.seen.clone();
        for (&origin, drawn) in self.sampler.packing.vertex_origins.iter().zip(&self.sampler.seen) {
            if let Some(seen) = seen.get_mut(origin as usize) {
                seen.matched |= drawn.matched;
                seen.unmatched |= drawn.unmatched;
            }
        }
        let problem = self.problem.clone();
        let deadline = self.deadline.clone();
        let is_lost = self.cut_short.is_some() || matches!(self.checks.coverage, Coverage::Unexplored(_));
        let work = if is_lost { status::BOUNDED_WORK } else { u64::MAX };
        State::Proving(Background::spawn(move || status::prove_within(&problem, seen, work, &deadline)))
    }

    fn take_proof(&mut self, proof: Proof) -> Result<State> {
        for (status, proved) in self.statuses.iter_mut().zip(proof.statuses) {
            if proved != Status::Unknown {
                *status = proved;
            }
        }
        // These plans treat someone as no draw did, so they may be of a family that the policies lack.
        let news: Vec<_> =
            proof.certificates.iter().map(|plan| self.sampler.packing.assignment(plan)).collect();
        self.certificates.extend(proof.certificates);
        match self.cut_short {
            None if !news.is_empty() => match self.checks.against_new_plans(&mut self.sampler, &news)? {
                Review::Retrain => return Ok(State::Training),
                Review::GaveUp => self.cut_short = Some(Outcome::Inconclusive),
                Review::Passed | Review::DrawMore => {}
            },
            None => {}
            // Its policies may have been refuted, so they get no last draws.
            Some(Outcome::Inconclusive) => {
                self.checks.scouts.extend(news);
                self.checks.at_stop(&mut self.sampler)?;
            }
            Some(_) => {
                self.checks.scouts.extend(news);
                self.last_look()?;
            }
        }
        Ok(State::Ended)
    }

    /// Gets what can be had from the policies of a run that was stopped, and checks it.
    fn last_look(&mut self) -> Result<()> {
        if self.sampler.estimates.draws() == 0 && self.sampler.has_annealed() {
            self.sampler.estimate(LAST_DRAWS)?;
        }
        self.checks.at_stop(&mut self.sampler)
    }

    fn outcome(&self) -> Outcome {
        match (self.cut_short, self.checks.coverage) {
            (Some(outcome), _) | (None, Coverage::Unexplored(outcome)) => outcome,
            _ if self.statuses.contains(&Status::Unknown) => self.deadline.unfinished(),
            _ => Outcome::Done,
        }
    }
}

impl PlanSource for FlowSource {
    fn problem(&self) -> &Arc<Presolved> {
        &self.problem
    }

    fn method(&self) -> SampleMethod {
        SampleMethod::Flow
    }

    fn examples(&self) -> Vec<Selection> {
        let scouts = self.checks.scouts.iter().map(|scout| self.sampler.packing.selection(scout));
        [self.problem.best.clone()]
            .into_iter()
            .chain(scouts)
            .chain(self.certificates.iter().cloned())
            .collect()
    }

    fn step(&mut self) -> Result<()> {
        self.state = match unless_stopped(self.next_state())? {
            Some(state) => state,
            None if self.cut_short.is_none() => self.stop(),
            None => {
                // There was no time to check the estimates.
                self.sampler.take_estimates();
                State::Ended
            }
        };
        Ok(())
    }

    fn wait(&mut self) -> Result<()> {
        self.sampler.stream.finish()
    }

    fn progress(&self) -> Progress {
        let (stage, share) = match self.state {
            State::Training => (Stage::Training, None),
            State::Estimating => {
                (Stage::Estimating, Some(self.sampler.estimates.share_done(self.precision).min(1.0)))
            }
            State::Proving(_) => (Stage::Proving, None),
            State::Ended => (Stage::Done, None),
        };
        Progress { share, trajectories: self.sampler.trajectories, ..Progress::at(stage) }
    }

    fn findings(&self) -> Findings {
        let estimates = self.checks.reportable(&self.sampler, self.cut_short.is_some());
        // Where the checks could not have shown a family to be missing, the errors that the draws give mean nothing.
        let is_checked = estimates.is_some_and(|estimates| self.checks.can_vouch_for(estimates));
        let inflation = estimates.filter(|_| self.cut_short.is_some()).map_or(0.0, Estimates::inflation);
        let widen = |estimate: Estimate| Estimate { stderr: estimate.stderr.hypot(inflation), ..estimate };

        let chance = |(recipient, status): (u32, &Status)| {
            let vertex = self.sampler.packing.vertex_origins.binary_search(&recipient).ok();
            match (status.chance(), estimates.zip(vertex)) {
                (Some(proved), _) => proved,
                (None, None) => UNKNOWN_CHANCE,
                (None, Some((estimates, vertex))) => {
                    let Estimate { value, stderr } = widen(estimates.chance(vertex));
                    let widest = UNKNOWN_CHANCE.stderr;
                    Estimate { value, stderr: if is_checked { stderr.min(widest) } else { widest } }
                }
            }
        };
        Findings {
            outcome: self.outcome(),
            chances: (0..).zip(&self.statuses).map(chance).collect(),
            statuses: self.statuses.clone(),
            log_z: estimates.filter(|_| is_checked).map(|estimates| widen(estimates.log_z())),
            can_draw: self.sampler.estimates.effective() > 0.0,
            effort: Effort {
                training_trajectories: self.sampler.training_trajectories,
                draws: estimates.map_or(0, Estimates::draws),
                effective_samples: estimates.map_or(0, |estimates| estimates.effective() as u64),
                missed_share: estimates.map_or(0.0, Estimates::missed_share),
            },
        }
    }

    fn draw(&mut self, wanted: usize) -> Result<Vec<Selection>> {
        let plans = unless_stopped(self.sampler.draw_from_target(wanted))?.unwrap_or_default();
        Ok(plans.iter().map(|plan| self.sampler.packing.selection(plan)).collect())
    }

    fn propose(&mut self, wanted: usize) -> Result<Vec<Selection>> {
        let plans = unless_stopped(self.sampler.draw_uncorrected(wanted))?.unwrap_or_default();
        Ok(plans.iter().map(|plan| self.sampler.packing.selection(plan)).collect())
    }

    fn log_probabilities(&mut self, plans: &[Selection]) -> Result<Option<Vec<f64>>> {
        let plans: Vec<_> = plans.iter().map(|plan| self.sampler.packing.assignment(plan)).collect();
        self.sampler.log_probabilities(&plans).map(Some)
    }
}
