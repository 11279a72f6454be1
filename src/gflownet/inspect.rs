//! Asking an environment's rules about states, on the device. The host has no copy of them.

use super::{Definition, State};
use crate::gpu::{Buffer, Gpu, Kernel, Resource, Stream, shader_struct, source};
use crate::{Error, Result};

/// The most words of neighbours, and the most states, in one dispatch. More would only take more memory.
const MOST_WORDS: usize = 1 << 20;
const MOST_STATES: usize = 1 << 16;
/// Callers ask for at most about this many links at once, since each holds a whole state on the host.
pub(super) const LINKS_AT_ONCE: usize = 1 << 18;

shader_struct! {
    struct Args { count: u32 }
}

shader_struct! {
    struct RawFacts { is_final: u32, log_reward: f32, highest_feature: u32, whole: u32 }
}

pub(super) struct Facts {
    pub is_final: bool,
    /// 0 for a state that is not final.
    pub log_reward: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Children,
    Parents,
}

/// An edge of the state graph, seen from a state that was asked about.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Link {
    /// That state's place among those asked about.
    pub place: usize,
    pub action: usize,
    /// The child or parent along the action.
    pub neighbour: State,
}

pub(super) struct Inspector {
    pub definition: Definition,
    capacity: usize,
    stream: Stream,
    data: Buffer<u32>,
    asked: Buffer<u32>,
    facts: Buffer<RawFacts>,
    neighbours: Buffer<u32>,
    inspect_initial: Kernel,
    inspect_states: Kernel,
    inspect_children: Kernel,
    inspect_parents: Kernel,
}

impl Inspector {
    pub fn new(gpu: &Gpu, definition: &Definition) -> Result<Self> {
        definition.check_sizes()?;
        let per_state = definition.actions * (definition.words + 1);
        let capacity = (MOST_WORDS / per_state).clamp(1, MOST_STATES);
        let entries = ["inspect_initial", "inspect_states", "inspect_children", "inspect_parents"];
        let [inspect_initial, inspect_states, inspect_children, inspect_parents] =
            definition.kernels(gpu, source!["gflownet/inspect"], &[], entries)?;
        Ok(Self {
            inspect_initial,
            inspect_states,
            inspect_children,
            inspect_parents,
            stream: Stream::new(gpu)?,
            data: gpu.upload("tables", &definition.data)?,
            asked: gpu.zeros("states", capacity * definition.words)?,
            facts: gpu.zeros("facts", capacity)?,
            neighbours: gpu.zeros("neighbours", capacity * per_state)?,
            definition: definition.clone(),
            capacity,
        })
    }

    pub fn initial(&mut self) -> Result<State> {
        self.run(&self.inspect_initial.clone(), &[vec![0; self.definition.words]], 1)?;
        self.stream.read(&self.asked, self.definition.words)
    }

    /// Fails if a state's features or reward are out of range.
    pub fn facts(&mut self, states: &[State]) -> Result<Vec<Facts>> {
        let mut found = Vec::new();
        for states in states.chunks(self.capacity) {
            self.run(&self.inspect_states.clone(), states, 1)?;
            for (state, raw) in states.iter().zip(self.stream.read(&self.facts, states.len())?) {
                super::network::check_faults(u32::from(raw.whole == 0))?;
                if raw.highest_feature as usize >= self.definition.features {
                    let detail = format!(
                        "{state:?} sets feature {} of {}",
                        raw.highest_feature, self.definition.features
                    );
                    return Err(Error::Rule { rule: "features", detail });
                }
                found.push(Facts { is_final: raw.is_final == 1, log_reward: raw.log_reward.into() });
            }
        }
        let finals: Vec<usize> = (0..states.len()).filter(|&place| found[place].is_final).collect();
        if let Some(mut reward) = super::rewards::HostReward::of(&self.definition) {
            let rewards =
                reward.log_rewards(&Vec::from_iter(finals.iter().map(|&place| states[place].clone())))?;
            for (&place, log_reward) in finals.iter().zip(rewards) {
                found[place].log_reward = log_reward;
            }
        }
        match states.iter().zip(&found).find(|(_, facts)| !facts.log_reward.is_finite()) {
            Some((state, facts)) => {
                let detail = format!(
                    "the log reward of {state:?} is {}; give a reward of 0 a floor",
                    facts.log_reward
                );
                Err(Error::Rule { rule: "rewards", detail })
            }
            None => Ok(found),
        }
    }

    /// Every child or parent of each state, in order.
    pub fn links(&mut self, states: &[State], direction: Direction) -> Result<Vec<Link>> {
        let actions = self.definition.actions;
        // A neighbour's words follow one that says whether it exists.
        let size = self.definition.words + 1;
        let kernel = match direction {
            Direction::Children => self.inspect_children.clone(),
            Direction::Parents => self.inspect_parents.clone(),
        };
        let mut links = Vec::new();
        for (chunk, first) in states.chunks(self.capacity).zip((0..).step_by(self.capacity)) {
            self.run(&kernel, chunk, actions)?;
            let words = self.stream.read(&self.neighbours, chunk.len() * actions * size)?;
            for (index, words) in words.chunks(size).enumerate().filter(|(_, words)| words[0] == 1) {
                links.push(Link {
                    place: first + index / actions,
                    action: index % actions,
                    neighbour: words[1..].to_vec(),
                });
            }
        }
        Ok(links)
    }

    fn run(&mut self, kernel: &Kernel, states: &[State], per_state: usize) -> Result<()> {
        self.stream.write(&self.asked, &states.concat())?;
        let resources: [(_, &dyn Resource); _] = [
            ("data", &self.data),
            ("asked", &self.asked),
            ("facts", &self.facts),
            ("neighbours", &self.neighbours),
        ];
        self.stream.run(kernel, &resources, Args { count: states.len() as u32 }, [states.len(), per_state])
    }
}
