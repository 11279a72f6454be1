//! The order in which the ways to find a plan are tried.
//!
//! A local search is quickest where plans are many, branch and bound where they are few or none, and a dive where the
//! columns are too many for that. They take turns, with twice the work in each round. Work is counted and not timed, so a
//! run repeats exactly.

use super::annealing::{Annealing, Attempt, MOVES_PER_STEP};
use super::branch_and_bound::{Branching, Tree};
use super::dive::{self, Dive};
use super::tabu::TabuSearch;
use super::{Aim, Answer, Query};
use crate::Result;
use crate::control::{Deadline, in_parallel};
use crate::kidney::problem::Selection;

/// In the first round, tabu search takes as many steps for each vertex as there are vertices, up to this many.
const TABU_STEPS_PER_VERTEX: u64 = 200;
/// Where chains are arcs, so many runs of annealing take its place, side by side.
const ANNEALINGS: u64 = 2;
/// Branch and bound gets this much work for each of those steps, and at least this much.
const WORK_PER_TABU_STEP: u64 = 2000;
const LEAST_WORK: u64 = 20_000_000;
/// It joins in the first round if there are at most so many items, and a round later for each doubling of them.
const FIRST_TREE_ITEMS: usize = 12_000;
/// The rounds grow no longer after so many, which is at some seconds each.
const DOUBLINGS: u64 = 5;

pub(super) struct Finder<'a> {
    query: &'a Query<'a>,
    open: usize,
    tabu_steps: u64,
    rounds: u64,
    allotted: u64,
    tree: Option<Tree<'a>>,
    dive: Option<Dive<'a>>,
}

impl<'a> Finder<'a> {
    /// The query has been [tightened](Query::tighten).
    pub fn new(query: &'a Query<'a>) -> Self {
        let open = query.open();
        let live = query.items.matched(&open).into_iter().filter(|&is_live| is_live).count() as u64;
        let tabu_steps = live * live.min(TABU_STEPS_PER_VERTEX);
        Self { query, open: open.len(), tabu_steps, rounds: 0, allotted: 0, tree: None, dive: None }
    }

    /// About the work so far.
    pub fn work(&self) -> u64 {
        self.allotted
    }

    pub fn round(&mut self, deadline: &Deadline) -> Result<Answer> {
        let (query, doublings) = (self.query, self.rounds.min(DOUBLINGS));
        let work = (WORK_PER_TABU_STEP * self.tabu_steps).max(LEAST_WORK) << doublings;
        let found = self.search_locally(self.tabu_steps << doublings, deadline);
        self.rounds += 1;
        self.allotted += work;
        if let Some(plan) = found {
            return Ok(Answer::Found(plan));
        }
        if self.open > FIRST_TREE_ITEMS << doublings && doublings < DOUBLINGS {
            return self.dive(doublings, deadline);
        }
        let tree =
            self.tree.get_or_insert_with(|| Tree::new(query, Aim::last_floor(query), Branching::PROVING, 0));
        let answer = tree.search(work, deadline)?;
        if matches!(answer, Answer::Stopped(_)) { self.dive(doublings, deadline) } else { Ok(answer) }
    }

    fn search_locally(&self, mut steps: u64, deadline: &Deadline) -> Option<Selection> {
        let query = self.query;
        let Some(split) = query.items.split() else {
            return TabuSearch::new(query, query.near, self.rounds).run(&mut steps, deadline);
        };
        let annealing = Annealing::new(query, split.recipients);
        let mut runs: Vec<_> = (0..ANNEALINGS).map(|run| (ANNEALINGS * self.rounds + run, None)).collect();
        in_parallel(&mut runs, |(seed, plan)| {
            let attempt =
                Attempt { start: query.near, bonuses: &[], moves: MOVES_PER_STEP * steps, seed: *seed };
            *plan = annealing.run(query, attempt, deadline);
        });
        runs.into_iter().find_map(|(_, plan)| plan)
    }

    /// Dives are slow, so they sit out the first round.
    fn dive(&mut self, doublings: u64, deadline: &Deadline) -> Result<Answer> {
        let query = self.query;
        if query.floors.is_empty() || self.open <= dive::FEW_COLUMNS || doublings == 0 {
            return Ok(Answer::Stopped(None));
        }
        if self.dive.is_none() && !deadline.passed() {
            self.dive = Dive::new(query, deadline)?;
            if self.dive.is_none() && !deadline.passed() {
                return Ok(Answer::Impossible);
            }
        }
        if let Some(dive) = &mut self.dive {
            for _ in 0..1 << doublings {
                if let Some(plan) = dive.run(deadline)? {
                    return Ok(Answer::Found(plan));
                }
            }
        }
        Ok(Answer::Stopped(None))
    }
}
