//! One number that says how far a plan is from the target's best, for the samplers that anneal.

use super::Presolved;
use crate::kidney::Target;
use crate::kidney::problem::Duals;

/// A beta of 0 is taken as this, over the scale of energies, so that it can be divided by.
const LOWEST_BETA: f64 = 1e-6;
/// Under a beta, a unit lost at an earlier level costs at least this much log reward, so few draws are off target.
const OFF_TARGET_PENALTY: f64 = 8.0;

/// A plan's *energy* is how far its value falls short of the optimum, in units of the last level, with a shortfall at an
/// earlier level counting for more.
pub(crate) struct Energy {
    /// Those of all the levels together. Their weights make the levels one.
    pub duals: Duals,
    /// The target is exp(-beta x energy), over the plans whose energy is within any `slack`.
    pub beta: f64,
    pub slack: Option<f64>,
    /// At the last level: the optimum, and the largest value of an item.
    pub optimum: i64,
    pub scale: f64,
}

impl Energy {
    pub fn new(problem: &Presolved, target: Target) -> Self {
        let items = &problem.items;
        let optima = problem.optima();
        let last = items.levels() - 1;
        let beta = target.beta() * items.unit(last).to_f64();
        let scale = items.largest_value(last) as f64;
        let slack = problem.slack().map(|slack| slack as f64);

        // From the last level to the first. One unit lost at a level must outweigh all that the later levels could gain by
        // it, which is at most the sum of their weighted gaps, and their slack.
        let mut outweigh = scale
            + match slack {
                None => OFF_TARGET_PENALTY / beta.max(LOWEST_BETA / scale),
                Some(slack) => slack.min(scale * items.people_count() as f64),
            };
        let mut duals = Duals { vertices: vec![0.0; items.vertices()], levels: vec![0.0; items.levels()] };
        for (level, of_level) in problem.duals.iter().enumerate().rev() {
            let weight = if level == last { 1.0 } else { outweigh };
            duals.add(of_level, weight);
            outweigh += weight * of_level.gap(&optima);
        }
        Self { duals, beta, slack, optimum: optima[last], scale }
    }
}
