//! Short local searches for plans of one query that hold a given item.

use std::borrow::Cow;

use super::Query;
use super::annealing::{Annealing, Attempt, MOVES_PER_STEP};
use super::tabu::{self, TabuSearch};
use crate::control::Deadline;
use crate::kidney::ids::ItemId;
use crate::kidney::problem::Selection;

/// The steps, for each vertex, that may go into mending a plan around one new item.
const STEPS_PER_VERTEX: u64 = 40;

/// What the searches share, worked out once.
pub(super) struct Mender<'a> {
    query: &'a Query<'a>,
    incidence: Vec<Vec<ItemId>>,
    gains: Vec<f32>,
}

impl<'a> Mender<'a> {
    pub fn new(query: &'a Query<'a>) -> Self {
        Self { query, incidence: query.items.incidence(query.open().into_iter()), gains: tabu::gains(query) }
    }

    /// The most steps that a search takes.
    pub fn most_steps(&self) -> u64 {
        STEPS_PER_VERTEX * self.query.required.len() as u64
    }

    /// A plan that holds `forced`, by a search from `start`, and the steps that it took. Annealing counts only if it fails.
    pub fn mend(&self, start: &[ItemId], forced: ItemId, deadline: &Deadline) -> (Option<Selection>, u64) {
        let mut query = self.query.clone();
        for &vertex in query.items.members(forced) {
            query.required[vertex] = true;
            for &item in &self.incidence[vertex] {
                query.allowed[item] &= item == forced;
            }
        }
        let (seed, most_steps) = (forced.0.into(), self.most_steps());
        if let Some(split) = query.items.split() {
            let attempt = Attempt { start, bonuses: &[], moves: MOVES_PER_STEP * most_steps, seed };
            let found = Annealing::new(&query, split.recipients).run(&query, attempt, deadline);
            let steps = if found.is_some() { 0 } else { most_steps };
            return (found, steps);
        }
        let mut incidence = self.incidence.clone();
        for items in &mut incidence {
            items.retain(|&item| query.allowed[item]);
        }
        let mut steps_left = most_steps;
        let found = TabuSearch::start(&query, incidence, Cow::Borrowed(&self.gains), start, seed)
            .run(&mut steps_left, deadline);
        (found, most_steps - steps_left)
    }
}
