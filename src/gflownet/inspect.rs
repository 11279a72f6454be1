//! Asking an environment's rules about states, on the device. The host has no copy of them.

use super::{Definition, State};
use crate::gpu::{Buffer, Gpu, Kernel, Resource, Stream, shader_struct, source};
use crate::{Error, Result};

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
pub(super) enum Way {
    Children,
    Parents,
}

/// The place of a state among those asked about, an action, and the state along it.
pub(super) type Link = (usize, usize, State);

pub(super) struct Inspector {
    pub definition: Definition,
    capacity: usize,
    stream: Stream,
    data: Buffer<u32>,
    asked: Buffer<u32>,
    facts: Buffer<RawFacts>,
    neighbours: Buffer<u32>,
    kernels: [Kernel; 4],
}

impl Inspector {
    pub fn new(gpu: &Gpu, definition: &Definition) -> Result<Self> {
        definition.check_sizes()?;
        let per_state = definition.actions * (definition.words + 1);
        let capacity = ((1 << 20) / per_state).clamp(1, 1 << 16);
        let entries = ["inspect_initial", "inspect_states", "inspect_children", "inspect_parents"];
        Ok(Self {
            kernels: definition.kernels(gpu, source!["gflownet/inspect"], &[], entries)?,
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
        self.run(0, &[vec![0; self.definition.words]], 1)?;
        self.stream.read(&self.asked, self.definition.words)
    }

    /// Fails if a state's features or reward are out of range.
    pub fn facts(&mut self, states: &[State]) -> Result<Vec<Facts>> {
        let mut found = Vec::new();
        for states in states.chunks(self.capacity) {
            self.run(1, states, 1)?;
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
        let finals =
            || states.iter().zip(&found).filter(|(_, facts)| facts.is_final).map(|(state, _)| state.clone());
        if finals().next().is_some() {
            let rewards = self.definition.host_rewards(|| Ok(finals().collect()))?.unwrap_or_default();
            found
                .iter_mut()
                .filter(|facts| facts.is_final)
                .zip(rewards)
                .for_each(|(facts, own)| facts.log_reward = own);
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
    pub fn links(&mut self, states: &[State], way: Way) -> Result<Vec<Link>> {
        let (actions, size) = (self.definition.actions, self.definition.words + 1);
        let mut links = Vec::new();
        for (chunk, first) in states.chunks(self.capacity).zip((0..).step_by(self.capacity)) {
            self.run(if way == Way::Children { 2 } else { 3 }, chunk, actions)?;
            let words = self.stream.read(&self.neighbours, chunk.len() * actions * size)?;
            let present = words.chunks(size).enumerate().filter(|(_, neighbour)| neighbour[0] == 1);
            links.extend(present.map(|(place, neighbour)| {
                (first + place / actions, place % actions, neighbour[1..].to_vec())
            }));
        }
        Ok(links)
    }

    fn run(&mut self, kernel: usize, states: &[State], per_state: usize) -> Result<()> {
        self.stream.write(&self.asked, &states.concat())?;
        let resources: [(_, &dyn Resource); _] = [
            ("data", &self.data),
            ("asked", &self.asked),
            ("facts", &self.facts),
            ("neighbours", &self.neighbours),
        ];
        self.stream.run(
            &self.kernels[kernel],
            &resources,
            Args { count: states.len() as u32 },
            [states.len(), per_state],
        )
    }
}
