//! Exact questions about plans, put to a MIP solver.

use microlp::{ComparisonOp, OptimizationDirection, Problem, SolveOptions, TerminationReason};

use crate::deadline::Deadline;
use crate::kidney::exchanges::Exchanges;
use crate::{Error, Result};

/// Branch-and-bound nodes between two looks at the deadline.
const NODES_AT_A_TIME: u64 = 64;

/// The plans that meet some conditions.
#[derive(Clone)]
pub(crate) struct Query<'a> {
    pub exchanges: &'a Exchanges,
    /// The least value of the first levels.
    pub floors: &'a [i64],
    /// Per exchange: whether it may be used.
    pub allowed: Vec<bool>,
    /// Per vertex: whether it must be matched.
    pub required: Vec<bool>,
}

pub(crate) enum Answer {
    /// The plan that was asked for.
    Found(Vec<usize>),
    /// It is proved that there is none.
    Impossible,
    /// Time or patience ran out, perhaps with a plan that is not proved best.
    Stopped(Option<Vec<usize>>),
}

impl Answer {
    pub fn plan(self) -> Option<Vec<usize>> {
        match self {
            Self::Found(plan) | Self::Stopped(Some(plan)) => Some(plan),
            _ => None,
        }
    }
}

/// What to look for among a query's plans.
pub(crate) enum Goal<'a> {
    /// The best at this level.
    Best(usize),
    /// Any one.
    Any,
    /// Any one, found by leaning towards the exchanges with the highest of these gains.
    Leaning(&'a [f64]),
    /// The same, before the patience, in simplex steps, is used up.
    Quick { gains: &'a [f64], patience: &'a mut u64 },
    /// The one whose exchanges have the highest sum of these gains.
    Highest(&'a [f64]),
    /// One with some of the exchanges marked here, and preferably many. Each simplex step uses up patience.
    Novel { marked: &'a [bool], patience: &'a mut u64 },
}

impl Query<'_> {
    /// Keeps only the plans that match `vertex`, or only those that do not.
    pub fn with_vertex(mut self, vertex: usize, matched: bool) -> Self {
        if matched {
            self.required[vertex] = true;
        } else {
            for (c, allowed) in self.allowed.iter_mut().enumerate() {
                *allowed &= !self.exchanges.members(c).contains(&(vertex as u32));
            }
        }
        self
    }

    pub fn ask(&self, mut goal: Goal, deadline: &Deadline) -> Result<Answer> {
        // The solver meets a floor only to a tolerance. A plan that falls short in integers is ruled out by name.
        let reaches = |plan: &[usize]| self.exchanges.reaches(plan, self.floors);
        let mut ruled_out = Vec::new();
        loop {
            match self.ask_once(&mut goal, &ruled_out, deadline)? {
                Answer::Found(plan) if !reaches(&plan) => ruled_out.push(plan),
                Answer::Stopped(plan) => return Ok(Answer::Stopped(plan.filter(|p| reaches(p)))),
                answer => return Ok(answer),
            }
        }
    }

    fn ask_once(&self, goal: &mut Goal, ruled_out: &[Vec<usize>], deadline: &Deadline) -> Result<Answer> {
        if deadline.passed() {
            return Ok(Answer::Stopped(None));
        }
        let exchanges = self.exchanges;
        let columns: Vec<usize> = (0..exchanges.len()).filter(|&c| self.allowed[c]).collect();
        let mut problem = Problem::new(OptimizationDirection::Maximize);
        let gain = |c: usize| match &*goal {
            Goal::Best(level) => exchanges.values(c)[*level] as f64,
            Goal::Any => exchanges.values(c)[exchanges.levels() - 1] as f64,
            Goal::Leaning(gains) | Goal::Highest(gains) | Goal::Quick { gains, .. } => gains[c],
            Goal::Novel { marked, .. } => f64::from(marked[c]),
        };
        let variables: Vec<_> = columns.iter().map(|&c| (c, problem.add_binary_var(gain(c)))).collect();

        let mut rows = vec![Vec::new(); exchanges.vertices];
        for &(c, variable) in &variables {
            exchanges.members(c).iter().for_each(|&vertex| rows[vertex as usize].push((variable, 1.0)));
        }
        for (row, &required) in rows.into_iter().zip(&self.required) {
            if required || row.len() > 1 {
                problem.add_constraint(row, if required { ComparisonOp::Eq } else { ComparisonOp::Le }, 1.0);
            }
        }
        let mut at_least = |coefficient: &dyn Fn(usize) -> f64, bound: f64| {
            // Dividing by more would let the solver's tolerance of 1e-7 hide a unit.
            let scale = columns.iter().fold(1.0, |scale: f64, &c| scale.max(coefficient(c).abs())).min(1e5);
            let terms = variables.iter().map(|&(c, variable)| (variable, coefficient(c) / scale));
            let terms: Vec<_> = terms.filter(|term| term.1 != 0.0).collect();
            problem.add_constraint(terms, ComparisonOp::Ge, bound / scale);
        };
        for (level, &floor) in self.floors.iter().enumerate() {
            at_least(&|c| exchanges.values(c)[level] as f64, floor as f64);
        }
        for plan in ruled_out {
            at_least(&|c| if plan.contains(&c) { -1.0 } else { 1.0 }, 1.0 - plan.len() as f64);
        }
        if let Goal::Novel { marked, .. } = goal {
            at_least(&|c| f64::from(marked[c]), 1.0);
        }

        let mut options = SolveOptions::default();
        let largest =
            columns.iter().flat_map(|&c| exchanges.values(c)).fold(1, |most, value| value.abs().max(most));
        options.int_tol = (0.01 / largest as f64).clamp(1e-11, 1e-6);
        options.tolerances.prune_epsilon = if matches!(goal, Goal::Highest(_)) { 1e-9 } else { 0.0 };
        options.node_limit = Some(NODES_AT_A_TIME);
        options.time_limit = Some(deadline.left());
        options.mip_gap = if matches!(goal, Goal::Best(_) | Goal::Highest(_)) { 0.0 } else { f64::MAX };
        let mut resume = microlp::ResumeOptions::default();
        (resume.node_limit, resume.mip_gap) = (options.node_limit, Some(options.mip_gap));
        let (mut result, mut steps) = (problem.solve_with(options), 0);
        loop {
            let outcome = match result {
                Ok(outcome) => outcome,
                Err(microlp::Error::Infeasible) => return Ok(Answer::Impossible),
                Err(error) => return Err(Error::Solver(error.to_string())),
            };
            let plan = outcome.solution().map(|solution| {
                variables.iter().filter(|(_, x)| solution.var_value(*x) > 0.5).map(|&(c, _)| c).collect()
            });
            let mut patient = true;
            if let Goal::Novel { patience, .. } | Goal::Quick { patience, .. } = goal {
                let taken = outcome.stats().lp_iterations;
                **patience = patience.saturating_sub(taken - std::mem::replace(&mut steps, taken));
                patient = **patience > 0;
            }
            match (outcome.termination_reason(), plan) {
                (TerminationReason::ProvenOptimal | TerminationReason::MipGap, Some(plan)) => {
                    return Ok(Answer::Found(plan));
                }
                (_, plan) if !patient || deadline.passed() => return Ok(Answer::Stopped(plan)),
                _ => {
                    resume.time_limit = Some(deadline.left());
                    result = outcome.resume_with(resume.clone());
                }
            }
        }
    }
}
