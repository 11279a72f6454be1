//! The problem as the worm sees it: arcs between people, and what the cycles and chains that they make are worth.
//!
//! A *gain* is a value with the levels weighted into one, so that a plan's energy is the best plan's gain less its own.

use std::ops::{Add, Sub};

use indexmap::IndexMap;
use rand::{RngExt, SeedableRng};
use rustc_hash::FxHashMap;

use super::state::Path;
use crate::kidney::ids::{ItemId, Vertex};
use crate::kidney::problem::{Duals, Item, Walks};
use crate::kidney::search::Query;
use crate::random::Random;

/// In the worm, an arc pays this share of the least reduced cost of an exchange through it. That keeps the worm on useful
/// arcs, and allows for several arcs' paying for one exchange.
const COST_SHARE: f64 = 0.5;
/// The worm may always hold so many people, which lets it pass through a few cycles at once.
const LEAST_WORM: usize = 8;
/// What round-off may take from the gain of a plan on target: half a unit, and this share of it.
const ROUND_OFF: f64 = 1e-9;

/// Sums over consecutive arcs, from which any stretch of a path is valued in constant time.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stretch {
    pub arcs: i32,
    /// The sum of the arcs' random keys, which names the exchange that they make.
    key: u64,
    /// What they gain in a chain that is valued by its arcs.
    gain: f64,
    /// What they gain in the worm: the duals of their recipients, less a little.
    worm_gain: f64,
}

impl Add for Stretch {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            arcs: self.arcs + other.arcs,
            key: self.key.wrapping_add(other.key),
            gain: self.gain + other.gain,
            worm_gain: self.worm_gain + other.worm_gain,
        }
    }
}

impl Sub for Stretch {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            arcs: self.arcs - other.arcs,
            key: self.key.wrapping_sub(other.key),
            gain: self.gain - other.gain,
            worm_gain: self.worm_gain - other.worm_gain,
        }
    }
}

/// An arc that some plan on target may use.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub from: u32,
    pub to: u32,
    /// Its own item, in the arc formulation.
    pub item: Option<ItemId>,
    pub stretch: Stretch,
}

/// The links at one end of a person.
#[derive(Clone, Default)]
pub(crate) struct Links {
    pub ids: Vec<u32>,
    /// The log of their number plus one: a move picks one of them, or none.
    pub log_options: f64,
}

pub(crate) struct Graph {
    pub links: Vec<Link>,
    /// By person.
    pub entering: Vec<Links>,
    pub leaving: Vec<Links>,
    /// The recipients and the altruists that have a link.
    pub recipients: Vec<u32>,
    pub altruists: Vec<u32>,
    /// The most people in the worm.
    pub longest_worm: usize,
    /// The most that an exchange gains for each of its arcs, and the gain of the best plan.
    pub largest_gift: f64,
    pub best_gain: f64,
    /// No state on target gains less, even by round-off.
    pub least_gain: f64,
    /// Whether chains are valued by their arcs.
    pub has_arcs: bool,
    /// By key: the listed exchanges, each with its gain.
    exchanges: FxHashMap<u64, (ItemId, f64)>,
    /// The most arcs in a cycle, and in a chain.
    longest_cycle: i32,
    longest_chain: i32,
    duals: Vec<f64>,
    /// In the arc formulation, by a path's number of arcs and then by person: the [promise](Self::promise) of a chain
    /// that ends there, and the most that a worm which starts there gains by its head as the rest of a chain.
    promises: Vec<f64>,
    approaches: Vec<f64>,
    /// The reduced cost of a chain that no plan on target holds. Such chains are allowed, as ways between the others.
    penalty: f64,
}

impl Graph {
    /// The graph of a query's open items, under duals that weigh its levels into one. The people from the number
    /// `recipients` on are altruists. A plan on target gains at most any `slack` less than one with the `best` values.
    pub fn new(query: &Query, recipients: usize, duals: &Duals, best: &[i64], slack: Option<f64>) -> Self {
        let (items, open) = (query.items, query.open());
        let gain = |item: ItemId| duals.weigh(items.values(item));
        let costs = duals.reduced_costs(items);

        let mut random = Random::seed_from_u64(0);
        // Each with the least reduced cost of an exchange through it.
        let mut links: IndexMap<(u32, u32), (Link, f64)> = IndexMap::new();
        let mut exchanges = FxHashMap::default();
        let mut longest_cycle = 0;
        let mut longest_chain = items.split().map_or(0, |split| split.limit as i32);
        let mut largest_gift = 1.0_f64;
        for &item in open.iter().filter(|&&item| !items.is_slack(item)) {
            let mut people: Vec<u32> = items.people(&[item]).map(|person| person.0).collect();
            let is_cycle = items.is_exchange(item) && (people[0] as usize) < recipients;
            if is_cycle {
                people.push(people[0]);
            }
            let mut whole = Stretch::default();
            for &[from, to] in people.array_windows() {
                let (link, least_cost) = links.entry((from, to)).or_insert_with(|| {
                    let stretch = Stretch { arcs: 1, key: random.random(), ..Stretch::default() };
                    (Link { from, to, item: None, stretch }, f64::INFINITY)
                });
                *least_cost = least_cost.min(costs[item].max(0.0));
                if let Item::Arc(_) = items.item(item) {
                    link.item = Some(item);
                }
                whole = whole + link.stretch;
            }
            largest_gift = largest_gift.max(gain(item).abs() / f64::from(whole.arcs));
            if items.is_exchange(item) {
                exchanges.insert(whole.key, (item, gain(item)));
                let longest = if is_cycle { &mut longest_cycle } else { &mut longest_chain };
                *longest = whole.arcs.max(*longest);
            }
        }

        let best_gain = duals.weigh(best);
        let penalty = duals.gap(best) + slack.unwrap_or(0.0) + largest_gift;
        let people = items.people_count();
        let mut entering = vec![Links::default(); people];
        let mut leaving = vec![Links::default(); people];
        let mut valued = Vec::new();
        for ((mut link, least_cost), id) in links.into_values().zip(0..) {
            let dual = duals.vertices[link.to as usize];
            link.stretch.gain = link.item.map_or(dual - penalty, gain);
            link.stretch.worm_gain = dual - COST_SHARE * least_cost;
            entering[link.to as usize].ids.push(id);
            leaving[link.from as usize].ids.push(id);
            valued.push(link);
        }
        for links in entering.iter_mut().chain(&mut leaving) {
            links.log_options = (links.ids.len() as f64).ln_1p();
        }
        let has_links = |&person: &u32| {
            !(entering[person as usize].ids.is_empty() && leaving[person as usize].ids.is_empty())
        };
        let (mut promises, mut approaches) = (Vec::new(), Vec::new());
        if let Some(walks) = Walks::among(items, open.into_iter(), duals) {
            let limit = longest_chain as usize;
            for arcs in 0..=limit {
                for person in Vertex::below(people) {
                    promises.push(-walks.least_ahead(person, limit - arcs));
                    approaches.push(duals.vertices[person] - walks.least_behind(person, limit - arcs));
                }
            }
        }
        Self {
            promises,
            approaches,
            links: valued,
            recipients: (0..recipients as u32).filter(has_links).collect(),
            altruists: (recipients as u32..people as u32).filter(has_links).collect(),
            entering,
            leaving,
            longest_worm: LEAST_WORM.max(1 + longest_cycle.max(longest_chain) as usize),
            largest_gift,
            best_gain,
            least_gain: best_gain - slack.unwrap_or(f64::INFINITY) - 0.5 - ROUND_OFF * best_gain.abs(),
            has_arcs: items.split().is_some(),
            exchanges,
            longest_cycle,
            longest_chain,
            duals: duals.vertices[..people].into(),
            penalty,
        }
    }

    pub fn people(&self) -> usize {
        self.duals.len()
    }

    /// The listed exchange that these arcs make.
    pub fn item(&self, whole: Stretch) -> Option<ItemId> {
        self.exchanges.get(&whole.key).map(|&(item, _)| item)
    }

    /// `None` for a cycle that no plan on target holds.
    pub fn cycle_gain(&self, cycle: Stretch) -> Option<f64> {
        if cycle.arcs > self.longest_cycle {
            return None;
        }
        self.exchanges.get(&cycle.key).map(|&(_, gain)| gain)
    }

    /// `None` for a chain that is too long.
    #[inline(always)]
    pub fn chain_gain(&self, chain: Path) -> Option<f64> {
        if chain.stretch.arcs > self.longest_chain {
            None
        } else if chain.stretch.arcs == 0 || self.has_arcs {
            Some(chain.stretch.gain)
        } else {
            let listed = self.exchanges.get(&chain.stretch.key).map(|&(_, gain)| gain);
            Some(listed.unwrap_or_else(|| self.at_duals(chain) - self.penalty))
        }
    }

    /// The most that a chain could still gain by going on, beyond the duals of those whom it would reach.
    #[inline(always)]
    pub fn promise(&self, chain: Path) -> f64 {
        let place = chain.stretch.arcs as usize * self.people() + chain.tail as usize;
        self.promises.get(place).copied().unwrap_or(0.0)
    }

    fn at_duals(&self, path: Path) -> f64 {
        self.duals[path.head as usize] + path.stretch.worm_gain
    }

    /// Each person in the worm is worth their dual, so the worm itself costs next to nothing at any beta. But cutting it
    /// from a chain loses that chain's `promise`, so a worm that could be the rest of a chain makes that up.
    #[inline(always)]
    pub fn worm_gain(&self, worm: Path, promise: f64) -> f64 {
        let place = worm.stretch.arcs as usize * self.people() + worm.head as usize;
        let as_rest = self.approaches.get(place).map_or(f64::MIN, |approach| approach + worm.stretch.gain);
        self.at_duals(worm).max(as_rest + promise)
    }
}
