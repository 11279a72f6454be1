//! Expected values with chains that are too many to list.
//!
//! With one rate of failure, a gift's expected worth depends only on its place in its chain (Dickerson, Procaccia and
//! Sandholm, 2019). Column generation then solves the LP over all chains, and [its duals](super::Duals) leave a short list
//! that holds every chain of every plan within a gap of the LP's bound.

use std::collections::HashSet;

use super::formulation::{check_positions, has_more_walks};
use super::{Exchanges, Formulation, Relaxation, Valuer};
use crate::control::Deadline;
use crate::kidney::{Objective, Pool, Rules, Value};
use crate::{Error, Limit, Result};

/// Up to so many chains are simply listed.
const FEW_CHAINS: usize = 100_000;
/// The most people, summed over its exchanges, that the short list may hold.
const MOST_PLACES: usize = 15_000_000;
/// Pricing first takes at most so many steps from each first gift. It is exhaustive only if that finds no chain.
const QUICK_STEPS: u64 = 200;
const STEPS_PER_LOOK: u64 = 1 << 14;
/// A chain joins the LP if its reduced cost is below 0 by this share of a gift's largest worth.
const TOLERANCE: f64 = 1e-6;
/// Far above the error of an `f64` sum over a pool, as a share of that sum.
const ROUND_OFF: f64 = 1e-11;

/// An arc, as a chain may use it.
struct Gift {
    to: u32,
    /// In millionths, if it goes ahead.
    worth: f64,
    /// The reward for the requirement that its recipient meets by it.
    reward: f64,
}

/// The LP of a pool's first level. Requirements are folded into it, each with a reward that outweighs any plan's value.
pub(crate) struct Shortlist<'a> {
    pool: &'a Pool,
    rules: &'a Rules,
    outgoing: Vec<Vec<Gift>>,
    /// The chance that a chain's first so many gifts go ahead, up to the longest chain.
    chances: Vec<f64>,
    reward: f64,
    largest_worth: f64,
    cycles: Exchanges,
    duals: Vec<f64>,
    /// For each place in a chain and each person there: the most that any walk on from them gains over its duals.
    tails: Vec<Vec<f64>>,
}

/// A way to extend a chain by one person.
struct Step {
    person: u32,
    /// The chain's value then, less its duals.
    profit: f64,
    /// The most that this may rise to.
    most: f64,
}

impl<'a> Shortlist<'a> {
    /// Whether the rules rank expected values first, under one rate, and allow too many chains to list.
    pub fn suits(pool: &Pool, rules: &Rules) -> bool {
        matches!(rules.objective[0], Objective::Expected | Objective::ExpectedWeight)
            && !pool.has_own_failures()
            && Self::may_have_more_chains(pool, rules, FEW_CHAINS)
    }

    /// Whether the rules may allow over so many chains.
    pub fn may_have_more_chains(pool: &Pool, rules: &Rules, most: usize) -> bool {
        has_more_walks(pool, rules.max_chain.min(pool.recipients().len()), most)
    }

    /// Solves the LP, unless the deadline passes.
    pub fn new(pool: &'a Pool, rules: &'a Rules, deadline: &Deadline) -> Result<Option<Self>> {
        let limit = rules.max_chain.min(pool.recipients().len());
        check_positions(pool, limit)?;
        let Some(cycles) = Exchanges::list_cycles(pool, rules, deadline)? else { return Ok(None) };
        let worth = |score: Value| if rules.objective[0] == Objective::Expected { Value::ONE.0 } else { score.0 } as f64;
        let largest_worth = pool.gifts().map(|(.., score)| worth(score).abs()).fold(1.0, f64::max);
        let reward = 2.0 * largest_worth * (pool.recipients().len() + 1) as f64;
        let mut outgoing = Vec::new();
        for from in 0..pool.vertices() as u32 {
            let duty = pool.duties().get(&from).copied().unwrap_or_default();
            let gift = |(to, offers)| {
                let reward = if pool.duties().contains_key(&to) { reward } else { 0.0 };
                Some(Gift { to, worth: worth(duty.allowed(to, offers).next()?.score), reward })
            };
            outgoing.push(pool.sorted_arcs(from).into_iter().filter_map(gift).collect());
        }
        let success = 1.0 - pool.failure_rate().unwrap_or(0.0);
        let chances =
            std::iter::successors(Some(1.0), |chance| Some(chance * success)).take(limit + 1).collect();
        let mut shortlist = Self {
            pool,
            rules,
            outgoing,
            chances,
            reward,
            largest_worth,
            cycles,
            duals: Vec::new(),
            tails: Vec::new(),
        };
        Ok(shortlist.generate_columns(deadline)?.then_some(shortlist))
    }

    /// The most that one gift is worth, in millionths.
    pub fn largest_worth(&self) -> f64 {
        self.largest_worth
    }

    /// No plan that meets the requirements is worth more at the first level, in millionths.
    pub fn bound(&self) -> f64 {
        let unpriced = self.pool.altruists().count() as f64 * self.tolerance();
        let sum: f64 = self.duals.iter().sum();
        sum * (1.0 + ROUND_OFF) + unpriced - self.reward * self.pool.duties().len() as f64
    }

    /// No plan is worth less.
    pub fn least_value(&self) -> f64 {
        -self.largest_worth * self.pool.recipients().len() as f64
    }

    /// The cycles, and every chain of a plan that is within `gap` of the bound. `None` if the deadline passes.
    pub fn within(&self, gap: f64, deadline: &Deadline) -> Result<Option<Formulation>> {
        let mut valuer = Valuer::new(self.pool, self.rules)?;
        let mut listed = self.cycles.clone();
        for start in self.first_gifts() {
            let mut record = |members: &[u32], _| {
                if listed.places() > MOST_PLACES {
                    let Rules { max_cycle, max_chain, .. } = *self.rules;
                    return Err(Error::Limit(Limit::ExchangesToList {
                        max_cycle,
                        max_chain,
                        listed: listed.len(),
                    }));
                }
                if let Some(values) = valuer.value(members, self.pool.offers_along(members))? {
                    listed.push(members.iter().copied(), values.iter().copied());
                }
                Ok(None)
            };
            self.search(start, -gap, u64::MAX, deadline, &mut record)?;
        }
        Ok((!deadline.passed()).then(|| listed.in_common_units().into()))
    }

    fn tolerance(&self) -> f64 {
        TOLERANCE * self.largest_worth
    }

    /// The first level's value with the rewards, from an exchange's values at the problem's levels.
    fn folded(&self, values: &[i64]) -> f64 {
        let first = Valuer::first_level(self.pool);
        values[..first].iter().sum::<i64>() as f64 * self.reward + values[first] as f64
    }

    /// False if the deadline passes.
    fn generate_columns(&mut self, deadline: &Deadline) -> Result<bool> {
        let mut valuer = Valuer::new(self.pool, self.rules)?;
        // The LP's values are whole numbers of this, rounded up, so that its duals cover the true ones.
        let unit = (self.reward * self.pool.duties().len() as f64 / 2_f64.powi(50)).ceil().max(1.0);
        let mut columns = Exchanges::none(self.pool.vertices(), 1);
        for cycle in 0..self.cycles.len() {
            let value = (self.folded(self.cycles.values(cycle)) / unit).ceil() as i64;
            columns.push(self.cycles.members(cycle).iter().copied(), [value]);
        }
        let mut known = HashSet::new();
        loop {
            let duals = Relaxation::solve(&columns.clone().into(), &[], &[], deadline)?.duals;
            self.duals = duals.vertices.iter().map(|dual| dual * unit / duals.levels[0]).collect();
            self.find_tails();
            let before = columns.len();
            for most_steps in [QUICK_STEPS, u64::MAX] {
                for start in self.first_gifts() {
                    let mut best = None;
                    let mut record = |members: &[u32], profit: f64| {
                        let values = valuer.value(members, self.pool.offers_along(members))?;
                        let Some(values) = values.filter(|_| !known.contains(members)) else {
                            return Ok(None);
                        };
                        best = Some((members.to_vec(), self.folded(values)));
                        Ok(Some(profit + self.tolerance()))
                    };
                    self.search(start, self.tolerance(), most_steps, deadline, &mut record)?;
                    if let Some((members, value)) = best {
                        columns.push(members.iter().copied(), [(value / unit).ceil() as i64]);
                        known.insert(members);
                    }
                }
                if columns.len() > before {
                    break;
                }
            }
            if deadline.passed() || columns.len() == before {
                return Ok(!deadline.passed());
            }
        }
    }

    /// What a gift adds at this place in a chain, from 1, less its recipient's dual.
    fn profit(&self, gift: &Gift, place: usize) -> f64 {
        (self.chances[place] * gift.worth).round() + gift.reward - self.duals[gift.to as usize]
    }

    fn find_tails(&mut self) {
        let mut tails = vec![vec![0.0; self.outgoing.len()]; self.chances.len()];
        for place in (1..self.chances.len()).rev() {
            for (from, gifts) in self.outgoing.iter().enumerate() {
                let profits =
                    gifts.iter().map(|gift| self.profit(gift, place) + tails[place][gift.to as usize]);
                tails[place - 1][from] = profits.fold(0.0, f64::max);
            }
        }
        self.tails = tails;
    }

    fn first_gifts(&self) -> impl Iterator<Item = (u32, &Gift)> {
        let altruists = self.pool.recipients().len() as u32..self.pool.vertices() as u32;
        altruists
            .flat_map(|altruist| self.outgoing[altruist as usize].iter().map(move |gift| (altruist, gift)))
    }

    /// A depth-first search for the chains that start with one gift and have at least the `least` profit. `found` is given
    /// each, with its profit, and may raise that least.
    fn search(
        &self,
        (altruist, first): (u32, &Gift),
        mut least: f64,
        most_steps: u64,
        deadline: &Deadline,
        found: &mut impl FnMut(&[u32], f64) -> Result<Option<f64>>,
    ) -> Result<()> {
        let step = |gift: &Gift, place: usize, before: f64| {
            let profit = before + self.profit(gift, place);
            Step { person: gift.to, profit, most: profit + self.tails[place][gift.to as usize] }
        };
        let reward = if self.pool.duties().contains_key(&altruist) { self.reward } else { 0.0 };
        let mut members = vec![altruist];
        let mut path = vec![vec![step(first, 1, reward - self.duals[altruist as usize])]];
        let mut steps = 0;
        while let Some(choices) = path.last_mut() {
            let Some(Step { person, profit, .. }) = choices.pop().filter(|step| step.most >= least) else {
                path.pop();
                members.pop();
                continue;
            };
            if steps == most_steps || steps.is_multiple_of(STEPS_PER_LOOK) && deadline.passed() {
                break;
            }
            steps += 1;
            members.push(person);
            if profit >= least {
                least = found(&members, profit)?.unwrap_or(least);
            }
            let mut next = Vec::new();
            if members.len() < self.chances.len() {
                let steps =
                    self.outgoing[person as usize].iter().map(|gift| step(gift, members.len(), profit));
                next.extend(steps.filter(|step| step.most >= least && !members.contains(&step.person)));
                next.sort_by(|a, b| a.most.total_cmp(&b.most));
            }
            path.push(next);
        }
        Ok(())
    }
}
