//! The flow policy and its loss in f64, written from the formulas. It knows nothing of slices, slots or masks.

use crate::kidney::flow::policy::{FlowPolicy, WIDTH};
use crate::kidney::flow::{Packing, UNMATCHED};
use crate::train::Policy;

pub struct Reference<'a> {
    packing: &'a Packing,
    policy: &'a FlowPolicy,
    /// The last step that involves each vertex.
    last_steps: Vec<usize>,
    /// Which bias belongs to each pivot's staying unmatched, and to each exchange.
    unmatched_biases: Vec<usize>,
    exchange_biases: Vec<usize>,
}

impl<'a> Reference<'a> {
    pub fn new(packing: &'a Packing, policy: &'a FlowPolicy) -> Self {
        let mut last_steps = vec![0; packing.vertices()];
        for (step, (_, list)) in policy.pivots.iter().enumerate() {
            list.iter()
                .flat_map(|&c| packing.exchanges.members(c))
                .for_each(|&v| last_steps[v as usize] = step);
        }
        let (mut unmatched_biases, mut exchange_biases) = (Vec::new(), vec![0; packing.exchanges.len()]);
        for choice in 0..policy.lists.choices {
            match policy.lists.exchange(choice as u32) {
                UNMATCHED => unmatched_biases.push(choice),
                exchange => exchange_biases[exchange as usize] = choice,
            }
        }
        Self { packing, policy, last_steps, unmatched_biases, exchange_biases }
    }

    /// The log-probability of a plan, given as each vertex's exchange.
    pub fn log_q(&self, parameters: &[f64], plan: &[u32]) -> f64 {
        let block = |name: &str| &parameters[self.policy.parameters().block(name)];
        let (dense, embeddings, pivots) = (block("block"), block("embeddings"), block("pivots"));
        let (readouts, vertex_biases, choice_biases) =
            (block("readouts"), block("vertex biases"), block("choice biases"));
        let weight =
            |matrix: usize, row: usize, column: usize| dense[(matrix * WIDTH + column) * WIDTH + row];

        let (mut used, mut log_q) = (vec![false; plan.len()], 0.0);
        for (step, (pivot, list)) in self.policy.pivots.iter().enumerate() {
            if used[*pivot] {
                continue;
            }
            let relevant: Vec<usize> =
                (0..plan.len()).filter(|&v| used[v] && self.last_steps[v] >= step).collect();
            let x: [f64; WIDTH] = std::array::from_fn(|i| {
                pivots[pivot * WIDTH + i] + relevant.iter().map(|v| embeddings[v * WIDTH + i]).sum::<f64>()
            });
            let hidden: [f64; WIDTH] = std::array::from_fn(|i| {
                (dense[2 * WIDTH * WIDTH + i] + (0..WIDTH).map(|j| weight(0, i, j) * x[j]).sum::<f64>())
                    .max(0.0)
            });
            let h: [f64; WIDTH] =
                std::array::from_fn(|i| x[i] + (0..WIDTH).map(|j| weight(1, i, j) * hidden[j]).sum::<f64>());

            let members = |c: usize| self.packing.exchanges.members(c).iter().map(|&v| v as usize);
            let logit = |c: usize| {
                let term = |v: usize| {
                    vertex_biases[v] + (0..WIDTH).map(|i| readouts[v * WIDTH + i] * h[i]).sum::<f64>()
                };
                choice_biases[self.exchange_biases[c]]
                    + members(c).filter(|v| v != pivot).map(term).sum::<f64>()
            };
            let stay = choice_biases[self.unmatched_biases[step]];
            let legal = list.iter().filter(|&&c| members(c).all(|v| !used[v]));
            log_q -= (stay.exp() + legal.map(|&c| logit(c).exp()).sum::<f64>()).ln();
            if plan[*pivot] == UNMATCHED {
                log_q += stay;
            } else {
                log_q += logit(plan[*pivot] as usize);
                members(plan[*pivot] as usize).for_each(|v| used[v] = true);
            }
        }
        log_q
    }

    /// How far a plan falls short of the optimum. Fails if the plan is not a set of whole, disjoint exchanges.
    pub fn energy(&self, plan: &[u32]) -> f64 {
        let mut chosen: Vec<usize> = plan.iter().filter(|&&c| c != UNMATCHED).map(|&c| c as usize).collect();
        let places = chosen.len();
        chosen.sort_unstable();
        chosen.dedup();
        let members =
            chosen.iter().flat_map(|&c| self.packing.exchanges.members(c).iter().map(move |&v| (v, c)));
        assert_eq!(members.inspect(|&(v, c)| assert_eq!(plan[v as usize], c as u32)).count(), places);
        (self.packing.optima[0] - self.packing.exchanges.total(&chosen)[0]) as f64
    }
}

/// Trajectory balance with the batch's own log Z, quadratic up to a residual of `clip`.
pub fn loss(log_ratios: &[f64], clip: f64) -> f64 {
    let log_z = log_ratios.iter().sum::<f64>() / log_ratios.len() as f64;
    let huber =
        |residual: f64| if residual <= clip { residual * residual } else { clip * (2.0 * residual - clip) };
    log_ratios.iter().map(|log_ratio| huber((log_z - log_ratio).abs())).sum::<f64>() / log_ratios.len() as f64
}
