//! Dual values of the packing LP, and what they prove.
//!
//! Give each vertex a dual y and each level of the objective a weight. An exchange's *reduced cost* is the sum of its
//! members' duals, less its weighted value. Then for any plan
//!
//! ```text
//! weighted value = sum of all y - sum of its exchanges' reduced costs - sum of y over its unmatched vertices.
//! ```
//!
//! If no y and no reduced cost is negative, a plan that must reach some value can hold only terms within the *gap* between
//! the sum of all y and that value. This is reduced-cost fixing (Crowder, Johnson and Padberg, 1983). Only the identity
//! is trusted, never the LP solver's accuracy.

use super::{Exchanges, Formulation, Item, Walks};
use crate::kidney::ids::ItemId;

/// What is added to a gap for round-off: shares of the sum of the duals and of the size of the floors' terms, and a
/// constant. Each is far above the error of an `f64` sum over a pool, and far below a unit for ordinary scores.
const ROUND_OFF_OF_DUALS: f64 = 1e-11;
const ROUND_OFF_OF_FLOORS: f64 = 1e-13;
const ROUND_OFF: f64 = 1e-9;

#[derive(Clone, Debug)]
pub(crate) struct Duals {
    pub vertices: Vec<f64>,
    /// The weight of each level of the objective, per unit.
    pub levels: Vec<f64>,
}

impl Duals {
    /// The weighted sum of a value at each level.
    pub fn weigh(&self, values: &[i64]) -> f64 {
        self.levels.iter().zip(values).map(|(weight, &value)| weight * value as f64).sum()
    }

    /// Adds a multiple of other duals, whose levels are the first of these.
    pub fn add(&mut self, other: &Self, weight: f64) {
        for (sums, terms) in [(&mut self.vertices, &other.vertices), (&mut self.levels, &other.levels)] {
            for (sum, term) in sums.iter_mut().zip(terms) {
                *sum += weight * term;
            }
        }
    }

    /// That of a whole exchange.
    pub fn reduced_cost(&self, exchanges: &Exchanges, exchange: usize) -> f64 {
        let sum: f64 = exchanges.members(exchange).iter().map(|&vertex| self.vertices[vertex as usize]).sum();
        sum - self.weigh(exchanges.values(exchange))
    }

    /// The least of the gap that each item uses up. For an arc, that is the reduced cost of the best chain through it.
    pub fn reduced_costs(&self, items: &Formulation) -> Vec<f64> {
        let cost = |item: ItemId| match items.item(item) {
            Item::Slack(recipient) => self.vertices[recipient],
            _ => self.reduced_cost(items.sets(), item.index()),
        };
        let mut costs: Vec<f64> = items.ids().map(cost).collect();
        if let Some(walks) = Walks::new(items, self) {
            for (item, cost) in walks.costs() {
                costs[item] = cost;
            }
        }
        costs
    }

    /// The gap of a plan with at least these values. If they are those of the earlier levels only, it is a bound on the
    /// value at the next.
    pub fn gap(&self, floors: &[i64]) -> f64 {
        self.vertices.iter().sum::<f64>() - self.weigh(floors) + self.round_off(floors)
    }

    /// What such a gap allows for round-off.
    pub fn round_off(&self, floors: &[i64]) -> f64 {
        // With scores below 0, the levels' terms can be large and all but cancel.
        let size: f64 =
            self.levels.iter().zip(floors).map(|(weight, &floor)| (weight * floor as f64).abs()).sum();
        ROUND_OFF_OF_DUALS * self.vertices.iter().sum::<f64>() + ROUND_OFF_OF_FLOORS * size + ROUND_OFF
    }

    /// The items that a plan with at least these values may hold.
    pub fn within_gap(&self, items: &Formulation, floors: &[i64]) -> Vec<ItemId> {
        let gap = self.gap(floors);
        let costs = self.reduced_costs(items);
        items.ids().filter(|&item| costs[item] <= gap).collect()
    }

    /// Marks the vertices that a plan with at least these values cannot leave out.
    pub fn mark_required(&self, floors: &[i64], required: &mut [bool]) {
        let gap = self.gap(floors);
        for (required, &dual) in required.iter_mut().zip(&self.vertices) {
            *required |= dual > gap;
        }
    }
}
