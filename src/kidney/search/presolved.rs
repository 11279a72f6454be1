//! A problem whose optimum is proved, without the items that no plan on target can use.

use super::Query;
use crate::control::Deadline;
use crate::kidney::ids::ItemId;
use crate::kidney::plan::Decoder;
use crate::kidney::problem::{Duals, Formulation, Relaxation, Selection};
use crate::kidney::{Plan, Value};
use crate::{Error, Limit, Result};

/// The most chains that are listed for a method that cannot do without.
const MOST_CHAINS: usize = 200_000;

/// The plans *on target* are those that reach the floors. A level with no floor allows any value.
#[derive(Clone, Debug)]
pub(crate) struct Presolved {
    pub items: Formulation,
    /// How many exchanges there were at first. In the arc formulation, chains count by their arcs.
    pub listed: usize,
    /// An optimal plan.
    pub best: Selection,
    /// The least value of a plan on target, at each of the first levels.
    pub floors: Vec<i64>,
    /// For each level, the duals that bound it.
    pub duals: Vec<Duals>,
    /// For each vertex: whether it is proved to be matched in every plan on target.
    pub required: Vec<bool>,
    /// Arcs give way to whole chains once those are at most so many.
    pub(super) most_chains: usize,
}

impl Presolved {
    /// The best plan's value at each level, in units.
    pub fn optima(&self) -> Vec<i64> {
        self.items.total(&self.best)
    }

    /// How far the last level may be below its optimum, in units. `None` for any distance.
    pub fn slack(&self) -> Option<i64> {
        let last = self.items.levels() - 1;
        self.floors.get(last).map(|floor| self.optima()[last] - floor)
    }

    /// The floors of some exchanges that share no vertex with the others, given their share of the best plan.
    pub fn floors_of(&self, best: &[ItemId]) -> Vec<i64> {
        let below = self.optima().into_iter().zip(&self.floors).map(|(optimum, floor)| optimum - floor);
        self.items.total(best).into_iter().zip(below).map(|(optimum, below)| optimum - below).collect()
    }

    /// The problem of just these exchanges, which are in rising order and share no vertex with the others.
    pub fn part(&self, kept: &[ItemId]) -> Self {
        let mut part = self.clone();
        part.best.retain(|item| kept.binary_search(item).is_ok());
        part.floors = self.floors_of(&part.best);
        for (vertex, is_held) in self.items.matched(kept).into_iter().enumerate() {
            if !is_held {
                part.required[vertex] = false;
                for duals in &mut part.duals {
                    duals.vertices[vertex] = 0.0;
                }
            }
        }
        part.keeping(kept)
    }

    /// False if the duals prove that the best plan is the only one on target.
    pub fn has_choice(&self) -> bool {
        let is_forced = |&item: &ItemId| self.items.members(item).iter().any(|&vertex| self.required[vertex]);
        self.best.len() < self.items.len() || !self.best.iter().all(is_forced)
    }

    /// All the plans on target.
    pub fn on_target(&self) -> Query<'_> {
        Query {
            items: &self.items,
            floors: &self.floors,
            duals: &self.duals[..self.floors.len()],
            near: &self.best,
            allowed: vec![true; self.items.len()],
            required: self.required.clone(),
        }
    }

    /// Says who gives to whom in a plan of this problem.
    pub fn decode(&self, decoder: &mut Decoder, plan: &[ItemId]) -> Result<Plan> {
        if self.items.split().is_none() {
            return decoder.plan(plan.iter().map(|item| self.items.sets().members(item.index())));
        }
        let whole = self.items.join(&self.items.group(plan));
        decoder.plan((0..whole.len()).map(|exchange| whole.members(exchange)))
    }

    /// The problem of the plans that are within `slack` of the optimum at the first level that has no floor.
    /// `None` allows any distance.
    pub fn with_slack(&self, slack: Option<Value>) -> Self {
        let Some(slack) = slack else { return self.clone() };
        let (mut problem, _) = self.with_floor(slack);
        problem.join_chains(self.most_chains);
        log::info!("{} of {} exchanges are left after reduced-cost fixing", problem.items.len(), self.listed);
        problem
    }

    /// Like [`with_slack`](Self::with_slack), but arcs stay arcs. Also gives the id here of each item there.
    pub(super) fn with_floor(&self, slack: Value) -> (Self, Vec<ItemId>) {
        let level = self.floors.len();
        let floor = self.optima()[level] - slack.0 / self.items.unit(level).0;
        let floors = [&self.floors[..], &[floor]].concat();
        let kept = self.duals[level].within_gap(&self.items, &floors);
        let mut problem = Self { floors, ..self.keeping(&kept) };
        self.duals[level].mark_required(&problem.floors, &mut problem.required);
        (problem, kept)
    }

    /// Keeps only these items, which must be all that the plans on target use, and solves their LPs again.
    pub(super) fn narrowed(&self, kept: &[ItemId], deadline: &Deadline) -> Result<Self> {
        let mut problem = self.keeping(kept);
        for level in 0..problem.items.levels() {
            let earlier = &problem.floors[..level];
            problem.duals[level] = Relaxation::solve(&problem.items, earlier, &problem.best, deadline)?.duals;
        }
        for duals in &problem.duals[..problem.floors.len()] {
            duals.mark_required(&problem.floors, &mut problem.required);
        }
        Ok(problem)
    }

    /// Drops the items that the duals of the last floor now rule out.
    pub(super) fn fixed(&self) -> Self {
        self.keeping(&self.duals[self.floors.len() - 1].within_gap(&self.items, &self.floors))
    }

    fn keeping(&self, kept: &[ItemId]) -> Self {
        Self {
            items: self.items.select(kept),
            best: ItemId::among(&self.best, kept),
            floors: self.floors.clone(),
            duals: self.duals.clone(),
            required: self.required.clone(),
            ..*self
        }
    }

    /// The same problem in the cycle formulation.
    pub fn with_chains_listed(mut self) -> Result<Self> {
        self.join_chains(MOST_CHAINS);
        match self.items.split() {
            None => Ok(self),
            Some(_) => Err(Error::Limit(Limit::ChainsToList { most: MOST_CHAINS })),
        }
    }

    /// Goes from the arc formulation to the cycle formulation, if at most so many chains are left.
    pub(super) fn join_chains(&mut self, most: usize) {
        if self.items.split().is_none() {
            return;
        }
        let Some(mut groups) = self.on_target().columns(most) else { return };
        groups.retain(|group| !self.items.is_slack(group[0]));
        let mut best = Vec::new();
        for group in self.items.group(&self.best) {
            let (index, _) = groups.insert_full(group);
            best.push(ItemId(index as u32));
        }
        self.best = best;
        self.items = self.items.join(&groups).into();
        self.required.truncate(self.items.vertices());
        for duals in &mut self.duals {
            duals.vertices.truncate(self.items.vertices());
        }
    }
}
