//! Finding a plan by tabu search (Glover, 1989) with weights on the constraints (Morris, 1993). It proves nothing, but is
//! far quicker than a tree search where plans are many. The chains must be listed.
//!
//! A step takes a vertex that should be matched and is not, and gives it the item that loses least by those which it
//! ejects. A vertex that stays out grows heavier, until ejecting others is worth it.

use std::borrow::Cow;

use rand::{RngExt, SeedableRng};

use super::Query;
use crate::control::Deadline;
use crate::kidney::ids::{ItemId, Vertex};
use crate::kidney::problem::Selection;
use crate::random::Random;

/// The most items that one step looks at.
const WINDOW: usize = 64;
/// The share of steps that go to a vertex left out. The rest stir the plan anywhere.
const FOCUS: f64 = 0.8;
/// About the loss that a step will accept, and the noise that breaks ties.
const TEMPERATURE: f32 = 0.12;
/// What a vertex gains each time it is found left out, and what is left of that after a step for every vertex.
const GROWTH: f32 = 0.04;
const DECAY: f32 = 0.9;
/// Values that are over so many times the gap, for each vertex, give way to reduced costs.
const LARGEST_VALUE: f64 = 4.0;
/// A vertex should be matched if its dual is above this share of the gap. Less is the LP's noise.
const LEAST_DUAL: f64 = 1e-3;
/// An ejected item stays out for so many steps.
const TENURE: u64 = 3;
/// Steps between two looks at the clock.
const STEPS_PER_LOOK: u64 = 4096;

/// Each item's value, on a scale where the gap is about 1.
pub(super) fn gains(query: &Query) -> Vec<f32> {
    let items = query.items;
    let mut gains = vec![0.0; items.len()];
    for duals in query.duals {
        let unit = duals.gap(query.floors).max(1.0);
        let value = |item: ItemId| duals.weigh(items.values(item)) / unit;
        if items.ids().all(|item| value(item).abs() < LARGEST_VALUE * items.members(item).len() as f64) {
            for item in items.ids() {
                gains[item] += value(item) as f32;
            }
        } else {
            // Losing a vertex with any large dual is as bad as passing the gap, and must not be far harder to try.
            let capped = |&vertex: &Vertex| (duals.vertices[vertex] / unit).min(1.0);
            for (item, cost) in items.ids().zip(duals.reduced_costs(items)) {
                gains[item] += (items.members(item).iter().map(capped).sum::<f64>() - cost / unit) as f32;
            }
        }
    }
    gains
}

pub(super) struct TabuSearch<'a> {
    query: &'a Query<'a>,
    incidence: Vec<Vec<ItemId>>,
    gains: Cow<'a, [f32]>,
    /// For each vertex: whether it is required or has a dual, and what matching it is worth beyond the gains.
    wanted: Vec<bool>,
    weights: Vec<f32>,
    /// For each vertex: the item that holds it, and what that item is worth.
    holders: Vec<Option<ItemId>>,
    holder_worths: Vec<f32>,
    /// The wanted vertices that are not matched, and how many of them are required.
    left_out: Vec<Vertex>,
    missing: usize,
    totals: Vec<i64>,
    /// The step at which each item was last ejected.
    ejected: Vec<u64>,
    step: u64,
    random: Random,
}

impl<'a> TabuSearch<'a> {
    /// Starts from those of `start`'s items that the query allows.
    pub fn new(query: &'a Query<'a>, start: &[ItemId], seed: u64) -> Self {
        Self::start(query, query.items.incidence(query.open().into_iter()), gains(query).into(), start, seed)
    }

    /// The same, given the open items at each vertex and their [`gains`].
    pub fn start(
        query: &'a Query<'a>,
        incidence: Vec<Vec<ItemId>>,
        gains: Cow<'a, [f32]>,
        start: &[ItemId],
        seed: u64,
    ) -> Self {
        let items = query.items;
        let vertices = Vertex::below(items.vertices());
        let mut wanted = query.required.clone();
        for duals in query.duals {
            let unit = duals.gap(query.floors).max(1.0);
            for vertex in vertices.clone() {
                wanted[vertex] |= duals.vertices[vertex] > LEAST_DUAL * unit && !incidence[vertex].is_empty();
            }
        }
        let mut search = Self {
            query,
            incidence,
            gains,
            weights: vec![0.0; items.vertices()],
            holders: vec![None; items.vertices()],
            holder_worths: vec![0.0; items.vertices()],
            left_out: vertices.filter(|&vertex| wanted[vertex]).collect(),
            missing: query.required.iter().filter(|&&required| required).count(),
            totals: vec![0; items.levels()],
            ejected: vec![0; items.len()],
            step: TENURE,
            random: Random::seed_from_u64(seed),
            wanted,
        };
        for &item in start {
            if query.allowed[item] {
                search.insert(item);
            }
        }
        search
    }

    /// One of the query's plans, if one is found before the steps are used up.
    pub fn run(&mut self, steps_left: &mut u64, deadline: &Deadline) -> Option<Selection> {
        let items = self.query.items;
        let vertices = Vertex::below(items.vertices());
        let movable: Vec<Vertex> =
            vertices.clone().filter(|&vertex| self.incidence[vertex].len() > 1).collect();
        let is_stuck = self.left_out.iter().any(|&vertex| self.incidence[vertex].is_empty());
        loop {
            if self.missing == 0
                && self.totals.iter().zip(self.query.floors).all(|(total, floor)| total >= floor)
            {
                let first_held =
                    |vertex: Vertex| self.holders[vertex].filter(|&item| items.members(item)[0] == vertex);
                return Some(vertices.filter_map(first_held).collect());
            }
            if *steps_left == 0 || is_stuck || (self.step.is_multiple_of(STEPS_PER_LOOK) && deadline.passed())
            {
                return None;
            }
            self.step += 1;
            *steps_left -= 1;
            if self.step.is_multiple_of(movable.len() as u64 + 1) {
                self.decay_weights();
            }
            let is_focused = !self.left_out.is_empty() && self.random.random_bool(FOCUS);
            let among = if is_focused || movable.is_empty() { &self.left_out } else { &movable };
            let vertex = *among.get(self.random.random_range(0..among.len().max(1)))?;
            let chosen = self.best_move(vertex);
            if is_focused {
                self.weights[vertex] += GROWTH;
            }
            if let Some(item) = chosen {
                self.insert(item);
            }
        }
    }

    fn decay_weights(&mut self) {
        for weight in &mut self.weights {
            *weight *= DECAY;
        }
        self.holder_worths =
            self.holders.iter().map(|holder| holder.map_or(0.0, |item| self.worth(item))).collect();
    }

    /// The best item for this vertex in a random window of its list, unless even that loses too much.
    fn best_move(&mut self, vertex: Vertex) -> Option<ItemId> {
        let list = &self.incidence[vertex];
        let first = self.random.random_range(0..list.len());
        let mut threshold = TEMPERATURE * self.random.random::<f32>().ln();
        let mut best = None;
        for &item in list[first..].iter().chain(&list[..first]).take(WINDOW) {
            if Some(item) == self.holders[vertex] || self.ejected[item] + TENURE >= self.step {
                continue;
            }
            let change = self.change(item);
            if change + TEMPERATURE > threshold {
                let change = change + TEMPERATURE * self.random.random::<f32>();
                if change > threshold {
                    (threshold, best) = (change, Some(item));
                }
            }
        }
        best
    }

    fn worth(&self, item: ItemId) -> f32 {
        self.gains[item.index()]
            + self.query.items.members(item).iter().map(|&vertex| self.weights[vertex]).sum::<f32>()
    }

    /// What taking an item gains, less what those that it ejects are worth.
    fn change(&self, item: ItemId) -> f32 {
        let members = self.query.items.members(item);
        let mut change = self.gains[item.index()];
        for (place, &vertex) in members.iter().enumerate() {
            // An item that holds several of the members is ejected once. This is the hot loop, so it has no branch.
            let holder = self.holders[vertex];
            let is_new =
                members[..place].iter().fold(true, |is_new, &other| is_new & (self.holders[other] != holder));
            change += self.weights[vertex] - f32::from(is_new) * self.holder_worths[vertex];
        }
        change
    }

    fn insert(&mut self, item: ItemId) {
        let items = self.query.items;
        for &vertex in items.members(item) {
            if let Some(holder) = self.holders[vertex] {
                self.eject(holder);
            }
        }
        for (total, value) in self.totals.iter_mut().zip(items.values(item)) {
            *total += value;
        }
        let worth = self.worth(item);
        for &vertex in items.members(item) {
            self.holders[vertex] = Some(item);
            self.holder_worths[vertex] = worth;
            if let Some(place) = self.left_out.iter().rposition(|&other| other == vertex) {
                self.left_out.swap_remove(place);
                self.missing -= usize::from(self.query.required[vertex]);
            }
        }
    }

    fn eject(&mut self, item: ItemId) {
        let items = self.query.items;
        self.ejected[item] = self.step;
        for (total, value) in self.totals.iter_mut().zip(items.values(item)) {
            *total -= value;
        }
        for &vertex in items.members(item) {
            self.holders[vertex] = None;
            self.holder_worths[vertex] = 0.0;
            if self.wanted[vertex] {
                self.left_out.push(vertex);
                self.missing += usize::from(self.query.required[vertex]);
            }
        }
    }
}
