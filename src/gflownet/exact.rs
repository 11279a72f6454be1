//! The state graph, and exact probabilities by dynamic programming over it.

use indexmap::IndexSet;

use super::State;
use super::inspect::{Facts, Inspector, Way};
use crate::eval::log_sum_exp;
use crate::{Error, Result};

/// A policy's exact distribution beside its target.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Evaluation {
    /// Half the sum, over all objects, of the difference between the two probabilities.
    pub total_variation: f64,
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

pub(super) struct StateGraph {
    pub states: IndexSet<State>,
    facts: Vec<Facts>,
    /// Parent, action and child. Every edge into a state comes before any edge out of it.
    edges: Vec<[u32; 3]>,
    initial: Option<usize>,
}

impl StateGraph {
    pub const LIMIT: usize = 4_000_000;

    /// Every state that the initial one leads to.
    pub fn whole(inspector: &mut Inspector, limit: usize) -> Result<Self> {
        let initial = inspector.initial()?;
        Self::explore(inspector, &[initial], Way::Children, limit)
    }

    /// Every state that leads to one of these.
    pub fn ancestors(inspector: &mut Inspector, objects: &[State]) -> Result<Self> {
        Self::explore(inspector, objects, Way::Parents, Self::LIMIT)
    }

    fn explore(inspector: &mut Inspector, starts: &[State], way: Way, limit: usize) -> Result<Self> {
        let mut states: IndexSet<State> = starts.iter().cloned().collect();
        let (mut facts, mut edges) = (Vec::new(), Vec::new());
        let limit = limit.min((1 << 27) / (inspector.definition.words + inspector.definition.actions));
        while facts.len() < states.len() {
            let first = facts.len();
            let asked: Vec<State> =
                states.iter().skip(first).take((1 << 18) / inspector.definition.actions).cloned().collect();
            facts.extend(inspector.facts(&asked)?);
            for (place, action, state) in inspector.links(&asked, way)? {
                let (near, far) = ((first + place) as u32, states.insert_full(state).0 as u32);
                edges.push(if way == Way::Children {
                    [near, action as u32, far]
                } else {
                    [far, action as u32, near]
                });
            }
            if states.len() > limit {
                return Err(Error::Limit(format!(
                    "there are more than {limit} states, too many for an exact answer"
                )));
            }
        }
        let initial = states.get_index_of(&inspector.initial()?);
        let mut graph = Self { states, facts, edges, initial };
        graph.sort_edges(inspector.definition.steps)?;
        Ok(graph)
    }

    /// Orders the edges by the longest path to their parents, which must be shorter than `steps`.
    fn sort_edges(&mut self, steps: usize) -> Result<()> {
        self.edges.sort_unstable();
        let mut waiting = vec![0_u32; self.states.len()];
        self.edges.iter().for_each(|edge| waiting[edge[2] as usize] += 1);
        let mut level: Vec<u32> =
            (0..waiting.len() as u32).filter(|&state| waiting[state as usize] == 0).collect();
        let mut sorted = Vec::with_capacity(self.edges.len());
        for _ in 0..steps {
            for parent in std::mem::take(&mut level) {
                let own = self.edges[self.edges.partition_point(|edge| edge[0] < parent)..].iter();
                for &edge in own.take_while(|edge| edge[0] == parent) {
                    sorted.push(edge);
                    waiting[edge[2] as usize] -= 1;
                    level.extend((waiting[edge[2] as usize] == 0).then_some(edge[2]));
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

    /// The log-probability of reaching each state, given a way to get log P_F of every action in some states.
    pub fn log_reach(
        &self,
        actions: usize,
        policy: impl FnOnce(&[&[u32]]) -> Result<Vec<f32>>,
    ) -> Result<Vec<f64>> {
        let by_parent = || self.edges.chunk_by(|a, b| a[0] == b[0]);
        let log_probabilities =
            policy(&by_parent().map(|edges| &self.states[edges[0][0] as usize][..]).collect::<Vec<_>>())?;
        let mut reach = vec![f64::NEG_INFINITY; self.states.len()];
        self.initial.into_iter().for_each(|initial| reach[initial] = 0.0);
        for (edges, own) in by_parent().zip(log_probabilities.chunks(actions)) {
            for [parent, action, child] in edges.iter().map(|edge| edge.map(|index| index as usize)) {
                reach[child] = log_sum_exp([reach[child], reach[parent] + f64::from(own[action])]);
            }
        }
        Ok(reach)
    }

    pub fn evaluate(&self, log_reach: &[f64], reward_temperature: f64) -> Evaluation {
        let finals = || (0..self.states.len()).filter(|&state| self.facts[state].is_final);
        let log_reward = |state: usize| self.facts[state].log_reward / reward_temperature;
        let log_z = log_sum_exp(finals().map(log_reward));
        let object = |state: usize| ObjectProbability {
            state: self.states[state].clone(),
            target: (log_reward(state) - log_z).exp(),
            learned: log_reach[state].exp(),
        };
        let objects: Vec<_> = finals().map(object).collect();
        let highest = objects.iter().fold(0.0, |highest, object| object.target.max(highest));
        let modes = || objects.iter().filter(|object| object.target >= highest * (1.0 - 1e-6));
        Evaluation {
            total_variation: objects.iter().map(|object| (object.target - object.learned).abs()).sum::<f64>()
                / 2.0,
            log_z,
            modes: modes().count(),
            modes_found: modes().filter(|object| object.learned >= object.target / 2.0).count(),
            objects,
        }
    }
}
