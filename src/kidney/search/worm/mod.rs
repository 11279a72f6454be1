//! The worm algorithm (Prokof'ev and Svistunov, 2001): a Markov chain over plans that suits long chains.
//!
//! The *worm* is one path of arcs with no altruist at its head. Moving that defect an arc at a time rearranges a plan
//! without first breaking it up. A state with no worm is *closed*, and is a plan.

mod graph;
mod moves;
mod state;
mod weights;

pub(crate) use graph::Graph;
pub(crate) use moves::MOVES_PER_SWEEP;
pub(crate) use state::{State, Totals};
pub(crate) use weights::{Temperature, Weights};

use self::moves::Mover;
use crate::random::Random;

/// A state, and the distribution under which it moves.
#[derive(Clone)]
pub(crate) struct Replica {
    pub weights: Weights,
    pub state: State,
}

impl Replica {
    /// Makes so many sweeps of moves. After each, the worm's biases learn at this rate, if it is above 0.
    pub fn advance(&mut self, graph: &Graph, sweeps: usize, rate: f64, random: &mut Random) {
        let at_once = if rate > 0.0 { 1 } else { sweeps };
        for _ in 0..sweeps / at_once {
            let mut mover = Mover::new(graph, &self.weights, &mut self.state, random);
            for _ in 0..at_once {
                mover.sweep();
            }
            if rate > 0.0 {
                self.weights.learn(&self.state, rate);
            }
        }
    }
}
