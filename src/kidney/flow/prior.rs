//! A mean-field guess at the tempered target, which orders the vertices and gives the policy its start.

use rand::RngExt;

use super::Packing;
use crate::eval::log_sum_exp;
use crate::train::Random;

/// Takes an exchange's probability to be exp(-beta x cost) times a factor x for each of its vertices, and that of
/// staying unmatched to be exp(-beta x price) times x. The factors make each vertex's probabilities add up to 1.
pub(super) struct Prior {
    beta: f64,
    log_x: Vec<f64>,
}

impl Prior {
    pub fn new(packing: &Packing, beta: f64) -> Self {
        let mut prior = Self { beta, log_x: vec![0.0; packing.vertices()] };
        prior.refit(packing, beta, 30);
        prior
    }

    pub fn refit(&mut self, packing: &Packing, beta: f64, rounds: usize) {
        self.beta = beta;
        for vertex in (0..rounds).flat_map(|_| 0..packing.vertices()) {
            self.log_x[vertex] -= log_sum_exp(self.log_choices(packing, vertex));
        }
    }

    fn log_exchange(&self, packing: &Packing, exchange: usize) -> f64 {
        let factors: f64 = packing.exchanges.members(exchange).iter().map(|&v| self.log_x[v as usize]).sum();
        factors - self.beta * packing.costs[exchange]
    }

    fn log_unmatched(&self, packing: &Packing, vertex: usize) -> f64 {
        self.log_x[vertex] - self.beta * packing.prices.vertices[vertex]
    }

    fn log_choices(&self, packing: &Packing, vertex: usize) -> impl Iterator<Item = f64> {
        let exchanges = packing.holding[vertex].iter().map(|&c| self.log_exchange(packing, c));
        exchanges.chain([self.log_unmatched(packing, vertex)])
    }

    /// The order of the pivots: fewest effective choices first, and the mostly unmatched last. A little noise gives
    /// each policy an order of its own, and with it different weaknesses.
    pub fn order(&self, packing: &Packing, random: &mut Random) -> Vec<usize> {
        let noise = crate::knob("NOISE", 0.5);
        let rank = |vertex: usize| {
            let entropy: f64 = self.log_choices(packing, vertex).map(|log_p| -log_p * log_p.exp()).sum();
            entropy + crate::knob("UNM", 100.0) * self.log_unmatched(packing, vertex).exp() + noise * random.random::<f64>()
        };
        let ranks: Vec<f64> = (0..packing.vertices()).map(rank).collect();
        let mut order: Vec<usize> = (0..packing.vertices()).collect();
        order.sort_by(|&a, &b| ranks[a].total_cmp(&ranks[b]));
        order
    }

    /// A logit for each pivot's staying unmatched and for each exchange, given each pivot's list in order.
    ///
    /// Taking an exchange denies its partners the exchanges of later pivots, so its probability is divided by what
    /// each partner has left. An exchange that is a needed partner's last hope thus outweighs the rest.
    pub fn logits(&self, packing: &Packing, lists: &[(usize, Vec<usize>)]) -> (Vec<f64>, Vec<f64>) {
        let unmatched: Vec<f64> = (0..packing.vertices()).map(|v| self.log_unmatched(packing, v)).collect();
        let (mut left, mut logits) = (unmatched.clone(), vec![0.0; packing.exchanges.len()]);
        let hazard = crate::knob("HAZARD", 1.0);
        for (pivot, list) in lists.iter().rev() {
            let partners = |c: usize| packing.exchanges.members(c).iter().map(|&v| v as usize).filter(|v| v != pivot);
            for &c in list {
                logits[c] = self.log_exchange(packing, c) - hazard * partners(c).map(|v| left[v]).sum::<f64>();
            }
            for &c in list {
                let log_p = self.log_exchange(packing, c);
                partners(c).for_each(|v| left[v] = log_sum_exp([left[v], log_p]));
            }
        }
        (unmatched, logits)
    }
}
