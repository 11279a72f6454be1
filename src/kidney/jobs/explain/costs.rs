//! The best plan that matches a given recipient, by a search around an optimal plan.
//!
//! The exchanges are listed, and each level's LP is solved, once for all the recipients. Reduced-cost fixing (Crowder,
//! Johnson and Padberg, 1983) then leaves few exchanges to a plan that matches one of them and loses little.

use std::collections::HashSet;

use crate::Result;
use crate::control::Deadline;
use crate::kidney::ids::{ItemId, Vertex};
use crate::kidney::problem::{Duals, Formulation, Relaxation, Selection, Valuer};
use crate::kidney::search::{Aim, Answer, Presolved, Query};
use crate::kidney::{Pool, Rules, Value};

/// With more chains than this, solving afresh by arcs is quicker.
const MOST_CHAINS: usize = 500_000;
/// A request that leaves more exchanges than this, for each person, is worth an LP that must match the recipient.
const WIDE: usize = 12;
/// So many exchanges for each person, with the least reduced costs, are tried first.
const LIKELY: usize = 6;
/// The first request reaches this part of an item's largest value below the bound. For a count, that is no unit at all.
const FIRST_REACH_DIVISOR: i64 = 128;
/// With no plan in hand, the search ends at a loss of so many times that value. There may then be no such plan.
const DEEPEST_LOSS: i64 = 8;

/// What the searches share.
pub(super) struct Costs {
    /// For each level: the plans that are optimal at the earlier ones.
    stages: Vec<Plans>,
    optima: Vec<i64>,
    /// The place among the levels of the objective's first.
    first: usize,
}

/// The plans that reach some floors at the first levels.
#[derive(Clone)]
struct Plans {
    items: Formulation,
    floors: Vec<i64>,
    /// For the levels with a floor and, once its LP is solved, for the next.
    duals: Vec<Duals>,
    /// A plan from which to start looking.
    near: Selection,
}

/// When a search gives up.
#[derive(Clone, Copy)]
pub(super) struct Effort<'a> {
    /// For each request.
    pub most_work: u64,
    pub deadline: &'a Deadline,
}

/// How a search for the best plan ended.
enum Search {
    Best(Selection),
    /// It was left at a wide request, with this bound.
    Wide(i64),
    Unsettled,
}

impl Costs {
    /// The `rules` allow the best plan of `solved`. `None` if the chains are not listed, or the deadline passes.
    pub fn new(pool: &Pool, rules: &Rules, solved: &Presolved, deadline: &Deadline) -> Result<Option<Self>> {
        let items = Formulation::new(pool, rules, MOST_CHAINS, deadline)?;
        let Some(items) = items.filter(|items| items.split().is_none()) else { return Ok(None) };
        let near = best_among(solved, &items);
        let optima = items.total(&near);
        let mut stages = vec![Plans { items, floors: Vec::new(), duals: Vec::new(), near }];
        for level in 0..optima.len() {
            stages[level].solve_relaxation(deadline)?;
            if level + 1 < optima.len() {
                stages.push(stages[level].held_at(&stages[level].near, None));
            }
        }
        Ok((!deadline.passed()).then_some(Self { stages, optima, first: Valuer::first_level(pool) }))
    }

    /// What each level loses in the best plan that matches a recipient whom no optimal plan matches. `None` if that is
    /// not settled, or if there is a loss at one of the objective's first `lossless` levels.
    pub fn of(&self, recipient: Vertex, lossless: usize, effort: Effort) -> Result<Option<Vec<Value>>> {
        let Some((level, known)) = self.first_loss(recipient, effort)? else { return Ok(None) };
        if level < self.first + lossless {
            return Ok(None);
        }
        let stage = &self.stages[level];
        let mut search = stage.best_with(recipient, known.clone(), self.optima[level] - 1, WIDE, effort)?;
        if let Search::Wide(bound) = search {
            log::debug!("a cost needs an LP of its own");
            let likely = stage.likely(recipient).into_iter().map(|item| vec![item]).collect();
            let mut plans = stage.clone().counting(recipient);
            plans.duals[level + 1] =
                Relaxation::solve_from(&plans.items, &plans.floors, likely, effort.deadline)?.duals;
            search = plans.best_with(recipient, known, bound, usize::MAX, effort)?;
        }
        let Search::Best(plan) = search else { return Ok(None) };
        let mut totals = stage.items.total(&plan);
        if level + 1 < totals.len() {
            let mut plans = stage.held_at(&plan, Some(recipient)).counting(recipient);
            for total in &mut totals[level + 1..] {
                plans.solve_relaxation(effort.deadline)?;
                let known = Some(plans.near.clone());
                let Search::Best(plan) = plans.best_with(recipient, known, i64::MAX, usize::MAX, effort)?
                else {
                    return Ok(None);
                };
                *total = plans.items.total(&plan)[plans.floors.len()];
                plans = plans.held_at(&plan, Some(recipient));
            }
        }
        let loss = |level: usize| Value((self.optima[level] - totals[level]) * stage.items.unit(level).0);
        Ok(Some((self.first..totals.len()).map(loss).collect()))
    }

    /// The first level that loses by matching the recipient, and perhaps a plan that does so and loses at no earlier one.
    fn first_loss(&self, recipient: Vertex, effort: Effort) -> Result<Option<(usize, Option<Selection>)>> {
        for level in (self.first + 1..self.stages.len()).rev() {
            let stage = &self.stages[level];
            match stage
                .query(&stage.floors, Some(recipient))
                .find_within(effort.most_work, effort.deadline)?
            {
                Answer::Found(plan) => return Ok(Some((level, Some(plan)))),
                Answer::Impossible => {}
                Answer::Stopped(_) => return Ok(None),
            }
        }
        Ok(Some((self.first, None)))
    }
}

impl Plans {
    fn query<'a>(&'a self, floors: &'a [i64], recipient: Option<Vertex>) -> Query<'a> {
        let mut required = vec![false; self.items.vertices()];
        if let Some(recipient) = recipient {
            required[recipient] = true;
        }
        let (duals, allowed) = (&self.duals[..floors.len()], vec![true; self.items.len()]);
        Query { items: &self.items, floors, duals, near: &self.near, allowed, required }
    }

    fn solve_relaxation(&mut self, deadline: &Deadline) -> Result<()> {
        self.duals.push(Relaxation::solve(&self.items, &self.floors, &self.near, deadline)?.duals);
        Ok(())
    }

    /// Those that are as good as this one at the next level, and that match the recipient if there is one.
    fn held_at(&self, plan: &[ItemId], recipient: Option<Vertex>) -> Self {
        let floors = [&self.floors[..], &[self.items.total(plan)[self.floors.len()]]].concat();
        let mut query = self.query(&floors, recipient);
        query.tighten();
        let kept = query.open();
        let renumbered = |item| ItemId(kept.binary_search(item).expect("fixing spares the plan") as u32);
        let near = plan.iter().map(renumbered).collect();
        Self { items: self.items.select(&kept), floors, duals: self.duals.clone(), near }
    }

    /// The same plans, with a new first level that counts the recipient, so that the LPs must match them too.
    fn counting(mut self, recipient: Vertex) -> Self {
        let holds = |item| i64::from(self.items.members(item).contains(&recipient));
        self.items = self.items.with_first_level(&Vec::from_iter(self.items.ids().map(holds)));
        self.floors.insert(0, 1);
        for duals in &mut self.duals {
            duals.levels.insert(0, 0.0);
        }
        let mut own =
            Duals { vertices: vec![0.0; self.items.vertices()], levels: vec![0.0; self.items.levels()] };
        (own.vertices[recipient], own.levels[0]) = (1.0, 1.0);
        self.duals.insert(0, own);
        self
    }

    /// The exchanges that a good plan with the recipient most likely holds: theirs, the known plan's and the cheapest.
    fn likely(&self, recipient: Vertex) -> Vec<ItemId> {
        let costs = self.duals[self.floors.len()].reduced_costs(&self.items);
        let mut by_cost = Vec::from_iter(self.items.ids());
        by_cost.sort_by(|&a, &b| costs[a].total_cmp(&costs[b]));
        let people = self.items.vertices();
        let own = by_cost.iter().filter(|&&item| self.items.members(item).contains(&recipient)).take(people);
        by_cost.iter().take(LIKELY * people).chain(own).chain(&self.near).copied().collect()
    }

    /// The best at the next level of those that match the recipient. One may be `known`, and none is over the `ceiling`.
    /// Each request that is refused lowers the bound, and the next reaches further. It is left once a request has over
    /// `width` exchanges for each person, and the likely ones do not meet it.
    fn best_with(
        &self,
        recipient: Vertex,
        known: Option<Selection>,
        ceiling: i64,
        width: usize,
        effort: Effort,
    ) -> Result<Search> {
        let (items, level) = (&self.items, self.floors.len());
        let costs = self.duals[level].reduced_costs(items);
        let holding = items.ids().filter(|&item| items.members(item).contains(&recipient));
        let Some(unavoidable) = holding.map(|item| costs[item]).reduce(f64::min) else {
            return Ok(Search::Unsettled);
        };
        let start = ceiling.min((self.duals[level].gap(&self.floors) - unavoidable.max(0.0)).floor() as i64);
        // The duals of an LP with no solution can put that as low as they please.
        let start = start.max(i64::MIN / 2);
        let largest = items.largest_value(level);
        let least = match &known {
            Some(plan) => items.total(plan)[level] + 1,
            None => start - DEEPEST_LOSS * largest,
        };
        let mut bound = start;
        while bound >= least {
            let floor = least.max(bound - largest / FIRST_REACH_DIVISOR - (start - bound) / 2);
            let floors = [&self.floors[..], &[floor]].concat();
            let mut query = self.query(&floors, Some(recipient));
            let answer = if !query.tighten() {
                Answer::Impossible
            } else if query.open().len() / items.vertices() >= width {
                if floor < bound {
                    return Ok(Search::Wide(bound));
                }
                let mut allowed = vec![false; items.len()];
                for item in self.likely(recipient) {
                    allowed[item] = query.allowed[item];
                }
                let plan = Query { allowed, ..query }.find_within(0, effort.deadline)?.plan();
                return Ok(plan.map_or(Search::Wide(bound), Search::Best));
            } else if floor == bound {
                query.find_within(effort.most_work, effort.deadline)?
            } else {
                query.optimise(Aim::last_floor(&query), effort.most_work, effort.deadline)?
            };
            match answer {
                Answer::Found(plan) => return Ok(Search::Best(plan)),
                Answer::Impossible => bound = floor - 1,
                Answer::Stopped(_) => return Ok(Search::Unsettled),
            }
        }
        Ok(known.map_or(Search::Unsettled, Search::Best))
    }
}

/// A problem's best plan, among the listed exchanges of its pool.
fn best_among(solved: &Presolved, items: &Formulation) -> Selection {
    let groups = solved.items.group(&solved.best);
    let exchanges: HashSet<Vec<Vertex>> =
        groups.iter().map(|group| solved.items.people(group).collect()).collect();
    items.ids().filter(|&item| exchanges.contains(items.members(item))).collect()
}
