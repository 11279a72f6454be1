//! Finding plans by simulated annealing (Kirkpatrick, Gelatt and Vecchi, 1983), with the worm's moves.
//!
//! It gets through where chains are long and nearly full, which holds up tabu search. Like that, it proves nothing.

use rand::SeedableRng;

use super::Query;
use super::worm::{Graph, MOVES_PER_SWEEP, Replica, State, Temperature, Weights};
use crate::control::Deadline;
use crate::kidney::ids::ItemId;
use crate::kidney::problem::{Duals, Selection};
use crate::random::Random;

/// Beta rises from the first to the last, on a scale where each level's gap is at most 1.
const FIRST_BETA: f64 = 7.0;
const LAST_BETA: f64 = 20.0;
/// On that scale, the bonus for matching a recipient who is required.
const REQUIRED: f64 = 1.0;
/// The rate at which the worm's biases learn.
const RATE: f64 = 0.02;
/// So many moves take about as long as a step of tabu search.
pub(super) const MOVES_PER_STEP: u64 = 12;
/// Sweeps between two looks at the clock.
const SWEEPS_PER_LOOK: u64 = 1024;

/// What the runs on one query share.
pub(crate) struct Annealing {
    graph: Graph,
}

/// What tells one run from another.
pub(crate) struct Attempt<'a> {
    /// It starts from what the query allows of this plan.
    pub start: &'a [ItemId],
    /// A bonus of less than 1 for matching each recipient. With none, the first plan will do.
    pub bonuses: &'a [f64],
    pub moves: u64,
    pub seed: u64,
}

impl Annealing {
    /// The people from the number `recipients` on are altruists.
    pub fn new(query: &Query, recipients: usize) -> Self {
        let items = query.items;
        let mut duals = Duals { vertices: vec![0.0; items.vertices()], levels: vec![0.0; items.levels()] };
        for of_level in query.duals {
            duals.add(of_level, of_level.gap(query.floors).max(1.0).recip());
        }
        Self { graph: Graph::new(query, recipients, &duals, query.floors, Some(0.0)) }
    }

    /// The query's plan with the most bonuses among those that a run passes, if it passes any.
    pub fn run(&self, query: &Query, attempt: Attempt, deadline: &Deadline) -> Option<Selection> {
        let graph = &self.graph;
        if graph.recipients.is_empty() {
            return None;
        }
        let mut weights = Weights::new(graph, Temperature { beta: FIRST_BETA, crowding: 0.0 });
        for (person, bonus) in weights.bonuses.iter_mut().enumerate() {
            *bonus = if query.required[person] {
                REQUIRED
            } else {
                attempt.bonuses.get(person).copied().unwrap_or(0.0)
            };
        }
        let start: Selection = attempt.start.iter().copied().filter(|&item| query.allowed[item]).collect();
        let mut replica = Replica { weights, state: State::of_plan(graph, query.items, &start) };
        let mut random = Random::seed_from_u64(attempt.seed);
        let sweeps = attempt.moves.div_ceil(MOVES_PER_SWEEP as u64);
        let cooling = (LAST_BETA / FIRST_BETA).powf((sweeps as f64).recip());
        let (mut most, mut best) = (f64::MIN, None);
        for sweep in 0..sweeps {
            if sweep.is_multiple_of(SWEEPS_PER_LOOK) && deadline.passed() {
                break;
            }
            replica.weights.temperature.beta *= cooling;
            replica.advance(graph, 1, RATE, &mut random);
            let Replica { weights, state } = &replica;
            if state.worm().is_some() {
                continue;
            }
            let matched = graph.recipients.iter().filter(|&&recipient| state.is_matched(recipient));
            let bonus: f64 = matched.map(|&recipient| weights.bonuses[recipient as usize]).sum();
            if bonus > most
                && let Some(plan) = self.plan(query, state)
            {
                if attempt.bonuses.is_empty() {
                    return Some(plan);
                }
                (most, best) = (bonus, Some(plan));
            }
        }
        best
    }

    /// A closed state's plan, if it is one of the query's.
    fn plan(&self, query: &Query, state: &State) -> Option<Selection> {
        let is_missing =
            |&recipient: &u32| query.required[recipient as usize] && !state.is_matched(recipient);
        if self.graph.recipients.iter().any(is_missing)
            || state.totals(&self.graph).gain < self.graph.least_gain
        {
            return None;
        }
        let plan = query.items.with_slacks(state.plan(&self.graph)?);
        let holds_required = query
            .required
            .iter()
            .zip(query.items.matched(&plan))
            .all(|(&is_required, is_held)| is_held || !is_required);
        let is_allowed = plan.iter().all(|&item| query.allowed[item]);
        (holds_required && is_allowed && query.items.reaches(&plan, query.floors)).then_some(plan)
    }
}
