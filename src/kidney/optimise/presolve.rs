//! Proving the optimum, and cutting away the exchanges that no plan on target can use.

use rand::{RngExt, SeedableRng};

use super::mip::{Answer, Goal, Query};
use super::prices::Prices;
use crate::deadline::Deadline;
use crate::kidney::exchanges::Exchanges;
use crate::kidney::{Plan, Pool, Rules, Value};
use crate::train::Random;
use crate::{Error, Result};

/// What scouting may spend, in simplex steps times columns: about three seconds. Counting steps in place of time
/// lets a run repeat exactly.
const SCOUTING_WORK: u64 = 160_000_000;

/// How many quick looks for a plan are taken, and the simplex steps for each vertex that one may take.
const QUICK_LOOKS: u64 = 12;
const QUICK_STEPS: u64 = 20;

/// Up to this many units, a value is far inside the MIP solver's tolerances.
const TRUSTED_VALUE: i64 = 1_000_000;

/// A pool cut down to what the plans on target may use.
#[derive(Debug)]
pub(crate) struct Presolved {
    pub exchanges: Exchanges,
    /// How many exchanges there were before the cut.
    pub listed: usize,
    /// The best plan known.
    pub best: Vec<usize>,
    /// Whether `best` is optimal. If not, time ran out and the fields below are unfinished.
    pub proved: bool,
    /// Plans on target that differ widely, once they have been looked for.
    pub scouts: Vec<Vec<usize>>,
    /// The least value of a plan on target, at each level that has one.
    pub floors: Vec<i64>,
    /// The prices that bound each level.
    pub prices: Vec<Prices>,
    /// Per vertex: whether the prices prove it matched in every plan on target.
    pub required: Vec<bool>,
}

impl Presolved {
    /// Optimises level by level. `slack` lowers the last level's floor, and `None` removes it.
    pub fn new(pool: &Pool, rules: &Rules, slack: Option<Value>, deadline: &Deadline) -> Result<Self> {
        let (listed, levels) = (Exchanges::list(pool, rules, deadline)?, Exchanges::levels_of(pool, rules));
        let mut this = Self {
            proved: listed.is_some(),
            listed: listed.as_ref().map_or(0, Exchanges::len),
            exchanges: listed.unwrap_or_else(|| Exchanges::none(pool.vertices(), levels)),
            best: Vec::new(),
            scouts: Vec::new(),
            floors: Vec::new(),
            prices: Vec::new(),
            required: vec![false; pool.vertices()],
        };
        for level in 0..levels {
            let (prices, shares) = Prices::solve(&this.exchanges, &this.floors, &this.best, deadline)?;
            this.round(&shares);
            this.proved = this.proved && this.optimise(&prices, &shares, deadline)?;
            let met = this.optima()[0] * this.exchanges.units[0].0;
            if !pool.duties().is_empty() && met < pool.duties().len() as i64 {
                return Err(if this.proved {
                    pool.unmet()
                } else {
                    Error::Limit("out of time before a plan with all that is required was found".into())
                });
            }
            if !this.proved {
                break;
            }
            if let Some(slack) = if level + 1 == levels { slack } else { Some(Value(0)) } {
                this.floors.push(this.optima()[level] - slack.0 / this.exchanges.units[level].0);
                this.required = either(&this.required, &prices.indispensable(&this.floors));
                this.keep(&prices.affordable(&this.exchanges, &this.floors));
            }
            this.prices.push(prices);
        }
        Ok(this)
    }

    /// The best plan's value at each level, in units.
    pub fn optima(&self) -> Vec<i64> {
        self.exchanges.total(&self.best)
    }

    /// All the plans on target.
    pub fn on_target(&self) -> Query<'_> {
        Query {
            exchanges: &self.exchanges,
            floors: &self.floors,
            allowed: vec![true; self.exchanges.len()],
            required: self.required.clone(),
        }
    }

    pub fn plan(&self, pool: &Pool, rules: &Rules, plan: &[usize]) -> Plan {
        Plan::new(pool, rules, plan.iter().map(|&c| self.exchanges.members(c)))
    }

    /// Looks for plans on target that use exchanges which no earlier one did, within a fixed amount of work.
    ///
    /// These scouts show the policies families of plans that annealing can miss: where the LP's bound is not
    /// reached, the shortfall must fall somewhere, and each place is a family. If the search ends, the exchanges
    /// that no scout uses are in no plan on target, and go. That is usual with scores, where prices cut little.
    pub fn scout(&mut self, deadline: &Deadline) -> Result<()> {
        let levels = self.exchanges.levels();
        if self.floors.is_empty() {
            return Ok(());
        }
        let tight = self.prices[..self.floors.len()].iter().all(|prices| prices.gap(&self.floors) < 1e-3);
        let work = if tight { SCOUTING_WORK / 32 } else { SCOUTING_WORK };
        let mut patience = work / (self.exchanges.len() as u64 + 500);
        let mut unseen = vec![true; self.exchanges.len()];
        let mut plan = self.best.clone();
        loop {
            plan.iter().for_each(|&c| unseen[c] = false);
            self.scouts.push(plan);
            patience = patience.saturating_sub(50);
            match self.on_target().ask(Goal::Novel { marked: &unseen, patience: &mut patience }, deadline)? {
                Answer::Found(novel) if patience > 0 => plan = novel,
                Answer::Impossible => break,
                _ => return Ok(()),
            }
        }
        self.keep(&unseen.iter().map(|unseen| !unseen).collect::<Vec<_>>());
        for level in 0..levels {
            self.prices[level] =
                Prices::solve(&self.exchanges, &self.floors[..level], &self.best, deadline)?.0;
        }
        for prices in &self.prices[..self.floors.len()] {
            self.required = either(&self.required, &prices.indispensable(&self.floors));
        }
        Ok(())
    }

    /// Packs exchanges in order of their share in the LP's optimum, and keeps the plan if it is the best so far.
    fn round(&mut self, shares: &[f64]) {
        let mut order: Vec<usize> = (0..shares.len()).collect();
        order.sort_by(|&a, &b| shares[b].total_cmp(&shares[a]));
        self.offer(self.exchanges.pack(&order));
    }

    fn offer(&mut self, plan: Vec<usize>) {
        if self.exchanges.total(&plan) > self.optima() {
            self.best = plan;
        }
    }

    /// Makes `best` optimal at the next level. False if time ran out.
    ///
    /// Asking for a value near the bound leaves a small problem, whose best plan, if it has one, is the best of
    /// all. Each refusal lowers the bound, and the next request reaches further below it.
    fn optimise(&mut self, prices: &Prices, shares: &[f64], deadline: &Deadline) -> Result<bool> {
        let level = self.floors.len();
        let mut bound = prices.gap(&self.floors).floor() as i64;
        let mut reach = bound.abs() >> 12;
        for refusals in 0.. {
            if self.optima()[level] >= bound {
                break;
            }
            let floor = (bound - reach).max(self.optima()[level] + 1);
            let floors = [&self.floors[..], &[floor]].concat();
            let query = Query {
                exchanges: &self.exchanges,
                floors: &floors,
                allowed: prices.affordable(&self.exchanges, &floors),
                required: either(&self.required, &prices.indispensable(&floors)),
            };
            if let Some(plan) = quick_look(&query, shares, deadline)? {
                self.best = plan;
                continue;
            }
            match query.ask(Goal::Best(level), deadline)? {
                Answer::Found(plan) => {
                    self.best = plan;
                    // The solver's word that nothing is better holds to a relative tolerance. Where that may be a
                    // whole unit, the next request asks for one unit more.
                    if self.optima()[level].abs() < TRUSTED_VALUE {
                        break;
                    }
                }
                Answer::Impossible => (bound, reach) = (floor - 1, 2 * reach + i64::from(refusals > 0)),
                Answer::Stopped(plan) => {
                    self.offer(plan.unwrap_or_default());
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn keep(&mut self, kept: &[bool]) {
        let chosen: Vec<usize> = (0..kept.len()).filter(|&c| kept[c]).collect();
        for c in self.scouts.iter_mut().flatten().chain(&mut self.best) {
            *c = chosen.binary_search(c).expect("plans on target keep their exchanges");
        }
        self.exchanges = self.exchanges.select(&chosen);
    }
}

/// On a dense pool, the exchanges that the LP used and a few random others most often hold one of the query's plans. A
/// search that gets lost among them is better started again, with more of them, than left to go on.
fn quick_look(query: &Query, shares: &[f64], deadline: &Deadline) -> Result<Option<Vec<usize>>> {
    let (exchanges, level) = (query.exchanges, query.floors.len() - 1);
    let unused =
        query.allowed.iter().zip(shares).filter(|&(&allowed, &share)| allowed && share == 0.0).count();
    for look in 0..QUICK_LOOKS {
        let (mut random, others) = (Random::seed_from_u64(look), exchanges.vertices << (1 + look / 2));
        if 2 * others > unused {
            break;
        }
        let mut few = query.clone();
        for (allowed, &share) in few.allowed.iter_mut().zip(shares) {
            *allowed &= share > 0.0 || random.random_range(0..unused) < others;
        }
        let gain = |c: usize| exchanges.values(c)[level] as f64 + 0.01 * random.random::<f64>();
        let (gains, mut patience) =
            (Vec::from_iter((0..shares.len()).map(gain)), QUICK_STEPS * exchanges.vertices as u64);
        let found = few.ask(Goal::Quick { gains: &gains, patience: &mut patience }, deadline)?.plan();
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}

fn either(a: &[bool], b: &[bool]) -> Vec<bool> {
    a.iter().zip(b).map(|(a, b)| a | b).collect()
}
