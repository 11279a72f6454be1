//! The search for plans that would improve a master problem.
//!
//! The rows' duals become one more level of the objective, so that an LP bounds them and cuts the problem down.

use std::sync::OnceLock;

use rand::RngExt;

use super::column_generation::{ColumnGeneration, MasterSolution};
use super::swaps::Swaps;
use crate::Result;
use crate::control::{Deadline, in_parallel};
use crate::kidney::ids::{ItemId, Vertex};
use crate::kidney::problem::{Duals, Formulation, Relaxation, Selection};
use crate::kidney::search::{Aim, Annealing, Answer, Presolved, Query};
use crate::random::Random;

/// The simplex method's duals are fractions, and whole multiples of them make proofs far shorter. The largest is tried
/// as each number up to this.
const LARGEST_MULTIPLE: usize = 10_000;
/// A plan is first asked for within this part of the gap from the bound, which is quick to find or refute.
const FIRST_REQUEST_PARTS: i64 = 4;
/// Further plans are made from so many of the cheapest items for each person, with at most this work for each plan.
const ITEMS_PER_PERSON: usize = 6;
const WORK_PER_PLAN: u64 = 200_000_000;
/// Costs are compared in steps of this share of the largest gain, so that ties are broken at random.
const COST_GRAIN: f64 = 1e-3;
/// The plans' weights are counted in so many parts of the largest.
const PARTS: f64 = 1e7;

/// The plans that a lottery may still use. Leximin narrows it at each level, to those that the level's duals value.
pub(super) struct Face {
    /// The problem's items that are left, in rising order.
    items: Vec<ItemId>,
    required: Vec<bool>,
    swaps: OnceLock<Swaps>,
    annealing: OnceLock<Annealing>,
}

impl Face {
    pub fn whole(problem: &Presolved) -> Self {
        Self::new(problem.items.ids().collect(), problem.required.clone())
    }

    fn new(items: Vec<ItemId>, required: Vec<bool>) -> Self {
        Self { items, required, swaps: OnceLock::new(), annealing: OnceLock::new() }
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// The face's plans, and what annealing on them needs.
    pub fn annealing<'a>(&self, problem: &'a Presolved, recipients: usize) -> (Query<'a>, &Annealing) {
        let mut allowed = vec![false; problem.items.len()];
        for &item in &self.items {
            allowed[item] = true;
        }
        let query = Query { allowed, required: self.required.clone(), ..problem.on_target() };
        let annealing = self.annealing.get_or_init(|| Annealing::new(&query, recipients));
        (query, annealing)
    }

    pub fn swaps(&self, all: &Formulation) -> &Swaps {
        self.swaps.get_or_init(|| Swaps::new(all, &self.items))
    }
}

pub(super) struct Pricer<'a> {
    problem: &'a Presolved,
    rows: Vec<Vertex>,
    /// The face's items with the new level, their ids in the problem, and what the face requires.
    items: Formulation,
    origins: Vec<ItemId>,
    required: Vec<bool>,
    /// A plan from which to start looking, as far as it is on the face.
    near: Selection,
    /// Those of every level.
    duals: Vec<Duals>,
    /// The least value at the new level of a plan that helps, and of one that is as good as the master problem's own.
    helpful: i64,
    tied: i64,
}

impl<'a> Pricer<'a> {
    /// A plan helps if its reduced gain is above `least_gain`. One whose gain is under twice that may be overlooked.
    pub fn new(columns: &ColumnGeneration<'a>, solution: &MasterSolution, least_gain: f64) -> Result<Self> {
        let ColumnGeneration { problem, rows, face, deadline, .. } = columns;
        let scale = scale_to_whole(&solution.row_duals, least_gain / 2.0);
        let part = problem.items.select(&face.items);
        let items = part.with_level(&item_gains(&part, rows, &solution.row_duals, scale));
        let likeliest = solution.probabilities.iter().max_by(|a, b| a.1.total_cmp(&b.1));
        let plan = likeliest.map_or(&problem.best, |&(index, _)| columns.plan(index));
        let near = ItemId::among(plan, &face.items);
        let of_gains = Relaxation::solve(&items, &problem.floors, &near, deadline)?.duals;
        let value = |gain: f64| (scale * (solution.convexity_dual + gain)).floor() as i64 + 1;
        Ok(Self {
            problem,
            rows: rows.clone(),
            items,
            origins: face.items.clone(),
            required: face.required.clone(),
            near,
            duals: [&problem.duals[..problem.floors.len()], &[of_gains]].concat(),
            helpful: value(1.5 * least_gain),
            tied: value(-1.5 * least_gain),
        })
    }

    fn floors(&self, floor: i64) -> Vec<i64> {
        [&self.problem.floors[..], &[floor]].concat()
    }

    fn query<'b>(&'b self, floors: &'b [i64]) -> Query<'b> {
        let Self { items, duals, near, required, .. } = self;
        Query { items, floors, duals, near, allowed: vec![true; items.len()], required: required.clone() }
    }

    /// A plan that helps, or the proof that there is none, unless that takes more than about so much work.
    pub fn improving_plan(&self, most_work: u64, deadline: &Deadline) -> Result<Answer> {
        let bound = self.duals[self.problem.floors.len()].gap(&self.problem.floors).floor() as i64;
        if self.helpful > bound {
            return Ok(Answer::Impossible);
        }
        let ask = |floor: i64| self.query(&self.floors(floor)).find_within(most_work, deadline);
        let ambitious = bound - (bound - self.helpful) / FIRST_REQUEST_PARTS;
        let mut answer = ask(ambitious)?;
        if !matches!(answer, Answer::Found(_)) && ambitious > self.helpful {
            answer = ask(self.helpful)?;
        }
        Ok(match answer {
            Answer::Found(plan) => Answer::Found(plan.into_iter().map(|item| self.origins[item]).collect()),
            answer => answer,
        })
    }

    /// Once no plan helps: the face without what no plan as good as the master problem's own can use.
    pub fn narrowed(self) -> Face {
        let floors = self.floors(self.tied);
        let mut query = self.query(&floors);
        if !query.tighten() {
            return Face::new(self.origins, self.required);
        }
        Face::new(query.open().into_iter().map(|item| self.origins[item]).collect(), query.required)
    }

    /// A good plan for each of these sets of the rows' weights, where one is soon found. They are made of the items of a
    /// `parent` plan on the face, and those that are cheapest under the master problem's duals.
    pub fn plans_for(
        &self,
        weights: &[Vec<f64>],
        parent: &[ItemId],
        random: &mut Random,
        deadline: &Deadline,
    ) -> Result<Vec<Selection>> {
        let Self { problem, items, origins, .. } = self;
        let costs = self.duals[problem.floors.len()].reduced_costs(items);
        let grain = COST_GRAIN * items.largest_value(problem.floors.len()) as f64;
        let (slacks, mut others): (Vec<_>, Vec<_>) = items.ids().partition(|&item| items.is_slack(item));
        others.sort_by_cached_key(|&item| ((costs[item] / grain) as u64, random.random::<u32>()));
        let people =
            items.matched(&others).into_iter().take(items.people_count()).filter(|&is_live| is_live).count();
        others.truncate(ITEMS_PER_PERSON * people);
        let mut kept: Vec<_> = slacks.iter().chain(&others).map(|&item| origins[item]).collect();
        kept.extend(parent);
        kept.sort_unstable();
        kept.dedup();

        let part = problem.items.select(&kept);
        let (allowed, required) = (vec![true; kept.len()], self.required.clone());
        let query = Query { items: &part, near: &[], allowed, required, ..problem.on_target() };
        let mut searches: Vec<_> =
            weights.iter().map(|weights| (weights, Ok(Answer::Stopped(None)))).collect();
        in_parallel(&mut searches, |(weights, answer)| {
            let aim = Aim::gains(item_gains(&part, &self.rows, weights, PARTS / largest(weights)), None);
            *answer = query.lean(aim, &mut { WORK_PER_PLAN }, deadline);
        });
        let mut plans = Vec::new();
        for (_, answer) in searches {
            plans.extend(
                answer?.plan().map(|plan| plan.into_iter().map(|item| kept[item]).collect::<Selection>()),
            );
        }
        Ok(plans)
    }
}

pub(super) fn largest(weights: &[f64]) -> f64 {
    weights.iter().fold(f64::EPSILON, |largest, weight| largest.max(weight.abs()))
}

/// A factor that makes the duals so nearly whole that rounding them moves no column's gain by more than `error`.
fn scale_to_whole(duals: &[f64], error: f64) -> f64 {
    let unit = largest(duals).recip();
    let is_fine = |&scale: &f64| {
        let mut sum = 0.0;
        duals.iter().all(|dual| {
            sum += (scale * dual - (scale * dual).round()).abs();
            sum <= scale * error
        })
    };
    let small = (1..=LARGEST_MULTIPLE).map(|multiple| multiple as f64 * unit).find(is_fine);
    small.unwrap_or(duals.len() as f64 / (2.0 * error))
}

/// The sum over each item of its rows' weights, once they are scaled and rounded.
fn item_gains(items: &Formulation, rows: &[Vertex], weights: &[f64], scale: f64) -> Vec<i64> {
    let mut gains = vec![0; items.vertices()];
    for (&vertex, weight) in rows.iter().zip(weights) {
        gains[vertex] = (scale * weight).round() as i64;
    }
    items.ids().map(|item| items.members(item).iter().map(|&vertex| gains[vertex]).sum()).collect()
}
