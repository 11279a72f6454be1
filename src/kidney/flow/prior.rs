//! A mean-field guess at the tempered target, which orders the vertices and gives the policy its start.

use glam::DVec2;
use rand::RngExt;

use super::Packing;
use crate::eval::log_sum_exp;
use crate::train::Random;

/// The power to which what a partner has left is taken. At 1 the guess is too sure of itself.
const URGENCY: f64 = 0.7;
const WIDEST_GAP: f64 = 25.0;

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

    /// The log of a vertex's chance of staying unmatched, and the entropy of its choices.
    pub fn outlook(&self, packing: &Packing, vertex: usize) -> [f64; 2] {
        let entropy = self.log_choices(packing, vertex).map(|log_p| -log_p * log_p.exp()).sum();
        [self.log_unmatched(packing, vertex), entropy]
    }

    /// The order of the pivots. Next is always the vertex most at risk of being stranded: it has few effective
    /// choices left, and little of its probability in them. The mostly unmatched come last. A little noise gives
    /// each policy an order of its own, and with it different weaknesses.
    pub fn order(&self, packing: &Packing, random: &mut Random) -> Vec<usize> {
        // A choice's p and p ln p, which add up to a vertex's mass and give its entropy.
        let terms = |log_p: f64| DVec2::new(1.0, log_p) * log_p.exp();
        let vertices = 0..packing.vertices();
        let mut left: Vec<DVec2> =
            vertices.clone().map(|v| self.log_choices(packing, v).map(terms).sum()).collect();
        let delay =
            |vertex: usize| 30.0 * self.log_unmatched(packing, vertex).exp() + 0.5 * random.random::<f64>();
        let delays: Vec<f64> = vertices.clone().map(delay).collect();
        let rank = |vertex: usize, left: DVec2| {
            let mass = left.x.max(1e-9);
            (mass.ln() - left.y / mass).max(0.0) + 2.0 * mass.ln() + delays[vertex]
        };

        let mut ranks: Vec<f64> = vertices.clone().map(|vertex| rank(vertex, left[vertex])).collect();
        let (mut waiting, mut order): (Vec<usize>, _) = (vertices.collect(), Vec::new());
        let mut offered = vec![false; packing.exchanges.len()];
        while let Some(next) =
            (0..waiting.len()).min_by(|&a, &b| ranks[waiting[a]].total_cmp(&ranks[waiting[b]]))
        {
            let pivot = waiting.swap_remove(next);
            for &c in packing.holding[pivot].iter().filter(|&&c| !std::mem::replace(&mut offered[c], true)) {
                for vertex in packing.exchanges.members(c).iter().map(|&vertex| vertex as usize) {
                    left[vertex] -= terms(self.log_exchange(packing, c));
                    ranks[vertex] = rank(vertex, left[vertex]);
                }
            }
            order.push(pivot);
        }
        order
    }

    /// A logit for each pivot's staying unmatched and for each exchange, given each pivot's list in order.
    ///
    /// Taking an exchange denies its partners the exchanges of later pivots, so its probability is divided by what
    /// each partner has left. An exchange that is a needed partner's last hope thus outweighs the rest.
    pub fn logits(&self, packing: &Packing, lists: &[(usize, Vec<usize>)]) -> (Vec<f64>, Vec<f64>) {
        let mut unmatched: Vec<f64> =
            (0..packing.vertices()).map(|v| self.log_unmatched(packing, v)).collect();
        let (mut left, mut logits) = (unmatched.clone(), vec![0.0; packing.exchanges.len()]);
        for (pivot, list) in lists.iter().rev() {
            let partners =
                |c: usize| packing.exchanges.members(c).iter().map(|&v| v as usize).filter(|v| v != pivot);
            for &c in list {
                logits[c] =
                    self.log_exchange(packing, c) - URGENCY * partners(c).map(|v| left[v]).sum::<f64>();
            }
            for &c in list {
                let log_p = self.log_exchange(packing, c);
                partners(c).for_each(|v| left[v] = log_sum_exp([left[v], log_p]));
            }
        }
        // Only differences within a list count. Keeping them small keeps f32 exact, and no choice out of reach.
        for (pivot, list) in lists {
            let best = list.iter().map(|&c| logits[c]).fold(unmatched[*pivot], f64::max);
            let relative = |logit: f64| (logit - best).max(-WIDEST_GAP);
            unmatched[*pivot] = relative(unmatched[*pivot]);
            list.iter().for_each(|&c| logits[c] = relative(logits[c]));
        }
        (unmatched, logits)
    }
}
