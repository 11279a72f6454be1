//! The state graph, and exact probabilities by dynamic programming over it.

use indexmap::IndexSet;

use super::State;
use super::inspect::{Direction, Facts, Inspector};
use crate::eval::log_sum_exp;
use crate::{Error, Limit, Result};

/// The most words that a state graph may take: half a gigabyte.
const MOST_WORDS: usize = 1 << 27;
/// The most edges: three quarters of a gigabyte.
const MOST_EDGES: usize = 1 << 26;
/// Log rewards count as equal within this, and within this share of their size: a few roundings of a 32-bit float.
const TIE: f64 = 1e-6;
const RELATIVE_TIE: f64 = 4.0 * f32::EPSILON as f64;
/// A reward in Rust has 64 bits, so a large offset is no reason to take its values for equal.
const WIDEST_HOST_TIE: f64 = 1e-3;

/// A policy's exact distribution beside its target.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Evaluation {
    /// Half the sum, over all objects, of the difference between the two probabilities.
    pub total_variation: f64,
    /// The Jensen-Shannon divergence (Lin, 1991) between the two distributions, from 0 to ln 2.
    pub jensen_shannon: f64,
    /// The target's log Z.
    pub log_z: f64,
    /// How many objects share the highest reward.
    pub modes: usize,
    /// How many of those have at least half the probability that they should.
    pub modes_found: usize,
    /// Every object.
    pub objects: Vec<ObjectProbability>,
}

/// One object in an [`Evaluation`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ObjectProbability {
    /// Its final state.
    pub state: State,
    /// Its probability under the target.
    pub target: f64,
    /// Its probability under the policy.
    pub learned: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Edge {
    parent: u32,
    action: u32,
    child: u32,
}

pub(super) struct StateGraph {
    pub states: IndexSet<State>,
    facts: Vec<Facts>,
    /// Every edge into a state comes before any edge out of it.
    edges: Vec<Edge>,
    /// The initial state, under each condition that there is.
    initials: Vec<usize>,
    actions: usize,
    widest_tie: f64,
}

impl StateGraph {
    /// The most states. Each is held on the host, and run through the network at every evaluation.
    const LIMIT: usize = 4_000_000;

    /// Every state that the initial one leads to. It fails as soon as `is_enough` holds of the number found so far.
    pub fn whole(
        inspector: &mut Inspector,
        initial: &State,
        is_enough: impl Fn(usize) -> bool,
    ) -> Result<Self> {
        Self::explore(inspector, std::slice::from_ref(initial), Direction::Children, is_enough)
    }

    /// Every state that leads to one of these.
    pub fn ancestors(inspector: &mut Inspector, objects: &[State]) -> Result<Self> {
        Self::explore(inspector, objects, Direction::Parents, |_| false)
    }

    fn explore(
        inspector: &mut Inspector,
        starts: &[State],
        direction: Direction,
        is_enough: impl Fn(usize) -> bool,
    ) -> Result<Self> {
        let mut states: IndexSet<State> = starts.iter().cloned().collect();
        let mut facts = Vec::new();
        let mut edges = Vec::new();
        let limit = Self::LIMIT.min(MOST_WORDS / inspector.definition.state_words());
        while facts.len() < states.len() {
            let first = facts.len();
            let asked: Vec<State> = states[first..].iter().take(inspector.most_states).cloned().collect();
            facts.extend(inspector.facts(&asked)?);
            for moves in inspector.moves(&asked, direction)?.chunks(inspector.most_moves) {
                for link in inspector.follow(&asked, moves, direction)? {
                    let near = (first + link.place) as u32;
                    let far = states.insert_full(link.neighbour).0 as u32;
                    let action = link.action.min(inspector.definition.actions - 1) as u32;
                    edges.push(match direction {
                        Direction::Children => Edge { parent: near, action, child: far },
                        Direction::Parents => Edge { parent: far, action, child: near },
                    });
                }
                if states.len() > limit || edges.len() > MOST_EDGES || is_enough(states.len()) {
                    return Err(Error::Limit(Limit::States { most: limit.min(states.len() - 1) }));
                }
            }
        }
        let initial = inspector.initial()?;
        let initials = (0..states.len()).filter(|&state| states[state].starts_with(&initial)).collect();
        let actions = inspector.definition.actions;
        let mut graph = Self { states, facts, edges, initials, actions, widest_tie: f64::INFINITY };
        graph.sort_edges(inspector.definition.steps)?;
        Ok(graph)
    }

    fn finals(&self) -> impl Iterator<Item = usize> {
        (0..self.states.len()).filter(|&state| self.facts[state].is_final)
    }

    /// The final states.
    pub fn objects(&self) -> Vec<State> {
        self.finals().map(|state| self.states[state].clone()).collect()
    }

    /// Gives each of those the log reward that was found for it in Rust.
    pub fn set_rewards(&mut self, log_rewards: Vec<f64>) {
        for (facts, log_reward) in self.facts.iter_mut().filter(|facts| facts.is_final).zip(log_rewards) {
            facts.log_reward = log_reward;
        }
        self.widest_tie = WIDEST_HOST_TIE;
    }

    /// Orders the edges by the longest path to their parents, which must be shorter than `steps` (Kahn, 1962).
    fn sort_edges(&mut self, steps: usize) -> Result<()> {
        self.edges.sort_unstable();
        let mut waiting = vec![0_u32; self.states.len()];
        for edge in &self.edges {
            waiting[edge.child as usize] += 1;
        }
        let mut level: Vec<u32> =
            (0..waiting.len() as u32).filter(|&state| waiting[state as usize] == 0).collect();
        let mut sorted = Vec::with_capacity(self.edges.len());
        for _ in 0..steps {
            for parent in std::mem::take(&mut level) {
                let first = self.edges.partition_point(|edge| edge.parent < parent);
                for &edge in self.edges[first..].iter().take_while(|edge| edge.parent == parent) {
                    sorted.push(edge);
                    waiting[edge.child as usize] -= 1;
                    if waiting[edge.child as usize] == 0 {
                        level.push(edge.child);
                    }
                }
            }
        }
        if let Some(state) = waiting.iter().position(|&edges| edges > 0) {
            let detail =
                format!("{:?} is on a loop, or more than {steps} steps from the start", self.states[state]);
            return Err(Error::Rule { rule: "termination", detail });
        }
        self.edges = sorted;
        Ok(())
    }

    pub fn index_of(&self, state: &State) -> usize {
        self.states.get_index_of(state).expect("the graph was grown from this state")
    }

    /// The log-probability of reaching each state, given a way to get log P_F of every action in `at_once` states.
    pub fn log_reach(
        &self,
        at_once: usize,
        mut policy: impl FnMut(&[&[u32]]) -> Result<Vec<f32>>,
    ) -> Result<Vec<f64>> {
        let mut reach = vec![f64::NEG_INFINITY; self.states.len()];
        for &initial in &self.initials {
            reach[initial] = 0.0;
        }
        let by_parent: Vec<&[Edge]> = self.edges.chunk_by(|a, b| a.parent == b.parent).collect();
        for by_parent in by_parent.chunks(at_once) {
            let parents = by_parent.iter().map(|edges| &self.states[edges[0].parent as usize][..]);
            let log_probabilities = policy(&parents.collect::<Vec<_>>())?;
            for (&edges, log_forward) in by_parent.iter().zip(log_probabilities.chunks(self.actions)) {
                for &Edge { parent, action, child } in edges {
                    let along = reach[parent as usize] + f64::from(log_forward[action as usize]);
                    reach[child as usize] = log_sum_exp([reach[child as usize], along]);
                }
            }
        }
        Ok(reach)
    }

    pub fn evaluate(&self, log_reach: &[f64], reward_temperature: f64) -> Evaluation {
        let log_reward = |state: usize| self.facts[state].log_reward;
        let log_z = log_sum_exp(self.finals().map(|state| log_reward(state) / reward_temperature));
        let object = |state: usize| ObjectProbability {
            state: self.states[state].clone(),
            target: (log_reward(state) / reward_temperature - log_z).exp(),
            learned: log_reach[state].exp(),
        };
        let objects: Vec<_> = self.finals().map(object).collect();
        let highest = self.finals().map(log_reward).fold(f64::MIN, f64::max);
        let least = highest - (TIE + RELATIVE_TIE * highest.abs()).min(self.widest_tie);
        let modes = || self.finals().zip(&objects).filter(|&(state, _)| log_reward(state) >= least);
        let half_sum = |term: fn(f64, f64) -> f64| {
            objects.iter().map(|object| term(object.target, object.learned)).sum::<f64>() / 2.0
        };
        Evaluation {
            total_variation: half_sum(|p, q| (p - q).abs()),
            jensen_shannon: half_sum(|p, q| towards_mixture(p, q) + towards_mixture(q, p)).max(0.0),
            log_z,
            modes: modes().count(),
            modes_found: modes().filter(|(_, object)| object.learned >= object.target / 2.0).count(),
            objects,
        }
    }
}

/// One object's term in the Kullback-Leibler divergence of p from the even mixture of p and q.
fn towards_mixture(p: f64, q: f64) -> f64 {
    if p > 0.0 { p * (2.0 * p / (p + q)).ln() } else { 0.0 }
}
