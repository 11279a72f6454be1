//! Prices from the dual of the packing LP, and what they prove.
//!
//! For any prices, a plan's weighted value equals the sum of all prices, less its exchanges' reduced costs, less
//! the prices of its unmatched vertices. With none of these negative, a plan can afford only those within the gap
//! between that sum and the value that it must reach. Only the identity is trusted, never the LP solver's accuracy.

use clarabel::algebra::CscMatrix;
use clarabel::solver::{DefaultSettings, DefaultSolver, IPSolver, NonnegativeConeT};

use crate::deadline::Deadline;
use crate::kidney::exchanges::Exchanges;
use crate::{Error, Result};

/// Up to so many exchanges for each vertex, the LP has them all. Past that, a round adds about so many at each vertex.
const ALL_AT_ONCE: usize = 16;
const PER_ROUND: usize = 12;

#[derive(Clone, Debug)]
pub(crate) struct Prices {
    pub vertices: Vec<f64>,
    /// The weight of each level of the objective, per unit.
    pub levels: Vec<f64>,
}

impl Prices {
    /// Prices that bound the level after those held at `optima`, which `plan` reaches, and each exchange's share in the
    /// LP's optimum.
    ///
    /// Where exchanges are many, the LP has only some. Each round adds, for each vertex, those whose reduced costs are
    /// most negative. Exchanges that were never added have a share of exactly 0.
    pub fn solve(
        exchanges: &Exchanges,
        optima: &[i64],
        plan: &[usize],
        deadline: &Deadline,
    ) -> Result<(Self, Vec<f64>)> {
        let (count, level) = (exchanges.len(), optima.len());
        let mut chosen = vec![count <= ALL_AT_ONCE * exchanges.vertices; count];
        plan.iter().for_each(|&c| chosen[c] = true);
        let mut prices =
            Self { vertices: vec![0.0; exchanges.vertices], levels: vec![0.0; exchanges.levels()] };
        prices.levels[level] = 1.0;
        let mut shares = vec![0.0; count];
        let scale = (0..count).map(|c| exchanges.values(c)[level].abs()).fold(1, i64::max) as f64;
        for round in 0.. {
            // Equal costs are taken in a scrambled order, so that the new exchanges spread over the pool.
            let scrambled = |c: usize| f64::from((c as u32 ^ round).wrapping_mul(0x9e37_79b9)) / 4e13;
            let costs =
                (0..count).filter(|&c| !chosen[c]).map(|c| (prices.reduced_cost(exchanges, c) / scale, c));
            let mut wanted: Vec<_> =
                costs.filter(|own| own.0 < -1e-8).map(|(cost, c)| (cost + scrambled(c), c)).collect();
            if round > 0 && (wanted.is_empty() || deadline.passed()) {
                break;
            }
            wanted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            let mut added = vec![0; exchanges.vertices];
            for (_, c) in wanted {
                let mut counts = exchanges.members(c).iter().map(|&vertex| added[vertex as usize]);
                if counts.clone().any(|count| count < 1) || counts.all(|count| count < PER_ROUND) {
                    exchanges.members(c).iter().for_each(|&vertex| added[vertex as usize] += 1);
                    chosen[c] = true;
                }
            }
            let columns: Vec<usize> = (0..count).filter(|&c| chosen[c]).collect();
            let own;
            (prices, own) = Self::solve_all(&exchanges.select(&columns), optima, deadline)?;
            columns.iter().zip(own).for_each(|(&c, share)| shares[c] = share);
        }
        for c in 0..count {
            let shortfall = -prices.reduced_cost(exchanges, c);
            prices.vertices[exchanges.members(c)[0] as usize] += shortfall.max(0.0);
        }
        Ok((prices, shares))
    }

    /// An interior-point method ends in the middle of the optimal face, where as many reduced costs as possible
    /// are positive. That cuts far more than a simplex vertex would.
    fn solve_all(exchanges: &Exchanges, optima: &[i64], deadline: &Deadline) -> Result<(Self, Vec<f64>)> {
        let (n, count, level) = (exchanges.vertices, exchanges.len(), optima.len());
        let largest = |l: usize| (0..count).map(|c| exchanges.values(c)[l].abs()).max().unwrap_or(1).max(1);
        let scales: Vec<f64> = (0..=level).map(|l| largest(l) as f64).collect();
        let value = |c: usize, l: usize| exchanges.values(c)[l] as f64 / scales[l];

        // Minimise sum(y) - sum(m x optimum) over y, m >= 0, with sum over c of y - sum(m x value) >= value.
        let variables = n + level;
        let mut entries: Vec<_> = (0..variables).map(|j| (count + j, j, -1.0)).collect();
        for c in 0..count {
            entries.extend(exchanges.members(c).iter().map(|&vertex| (c, vertex as usize, -1.0)));
            entries.extend((0..level).map(|l| (c, n + l, value(c, l))));
        }
        let (rows, columns, numbers) = entries.into_iter().collect();
        let matrix = CscMatrix::new_from_triplets(count + variables, variables, rows, columns, numbers);
        let mut costs = vec![1.0; n];
        costs.extend((0..level).map(|l| -optima[l] as f64 / scales[l]));
        let mut limits: Vec<f64> = (0..count).map(|c| -value(c, level)).collect();
        limits.resize(count + variables, 0.0);

        let (mut solution, mut shares) = (vec![0.0; variables], Vec::new());
        if count > 0 {
            let settings = DefaultSettings { verbose: false, ..DefaultSettings::default() };
            let (quadratic, cones) =
                (CscMatrix::zeros((variables, variables)), [NonnegativeConeT(limits.len())]);
            let mut solver = DefaultSolver::new(&quadratic, &costs, &matrix, &limits, &cones, settings)
                .map_err(|error| Error::Solver(error.to_string()))?;
            let deadline = deadline.clone();
            solver.set_termination_callback(move |_: &_| deadline.passed());
            solver.solve();
            (solution, shares) = (solver.solution.x, solver.solution.z);
        }
        shares.truncate(count);

        let positive = |x: f64| if x.is_finite() { x.max(0.0) * scales[level] } else { 0.0 };
        let mut levels: Vec<f64> = (0..level).map(|l| positive(solution[n + l]) / scales[l]).collect();
        levels.push(1.0);
        levels.resize(exchanges.levels(), 0.0);
        let mut prices = Self { vertices: vec![0.0; n], levels };
        for &vertex in (0..count).flat_map(|c| exchanges.members(c)) {
            prices.vertices[vertex as usize] = positive(solution[vertex as usize]);
        }
        Ok((prices, shares))
    }

    pub fn weigh(&self, values: &[i64]) -> f64 {
        self.levels.iter().zip(values).map(|(weight, &value)| weight * value as f64).sum()
    }

    pub fn reduced_cost(&self, exchanges: &Exchanges, exchange: usize) -> f64 {
        let price: f64 = exchanges.members(exchange).iter().map(|&v| self.vertices[v as usize]).sum();
        price - self.weigh(exchanges.values(exchange))
    }

    /// What a plan with at least these values can spend, with room for round-off.
    pub fn gap(&self, floors: &[i64]) -> f64 {
        let total: f64 = self.vertices.iter().sum();
        total - self.weigh(floors) + 1e-11 * total + 1e-9
    }

    /// The exchanges that a plan with at least these values can afford.
    pub fn affordable(&self, exchanges: &Exchanges, floors: &[i64]) -> Vec<bool> {
        let gap = self.gap(floors);
        (0..exchanges.len()).map(|c| self.reduced_cost(exchanges, c) <= gap).collect()
    }

    /// The vertices that a plan with at least these values cannot afford to leave out.
    pub fn indispensable(&self, floors: &[i64]) -> Vec<bool> {
        let gap = self.gap(floors);
        self.vertices.iter().map(|&price| price > gap).collect()
    }
}
