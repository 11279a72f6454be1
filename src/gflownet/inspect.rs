//! Asking an environment's rules about states, on the device. The host has no copy of them.

use super::network::check_faults;
use super::rewards::check_finite;
use super::{Definition, State};
use crate::gpu::{Buffer, Gpu, Kernel, Resource, Stream, shader_struct, source};
use crate::{Error, Result};

/// The most words of states, the most states, and the most tests of an action in one dispatch. More would only take more
/// memory, and keep a caller from stopping in time.
const MOST_WORDS: usize = 1 << 20;
const MOST_STATES: usize = 1 << 15;
const MOST_TESTS: usize = 1 << 21;
/// The loop iterations that a test or a move may take before fewer are made at once.
const SHORT_LOOPS: usize = 64;
/// The words before a neighbour's state. See `Neighbour` in `shaders/gflownet/inspect.wgsl`.
const NEIGHBOUR_HEAD: usize = 2;

shader_struct! {
    struct Args { count: u32, backward: u32 }
}

shader_struct! {
    struct RawFacts { is_final: u32, log_reward: f32, highest_feature: u32 }
}

shader_struct! {
    /// A legal action, forward or backward, in the state that has this place among those asked about.
    pub(super) struct Move { place: u32, action: u32 }
}

pub(super) struct Facts {
    pub is_final: bool,
    /// 0 for a state that is not final, and if the reward is in Rust.
    pub log_reward: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Children,
    Parents,
}

/// An edge of the state graph, seen from a state that was asked about.
pub(super) struct Link {
    /// That state's place among those asked about.
    pub place: usize,
    /// The forward action.
    pub action: usize,
    /// The child or parent along the edge.
    pub neighbour: State,
    /// Whether the opposite move is legal there, and leads back.
    pub returns: bool,
}

pub(super) struct Inspector {
    pub definition: Definition,
    /// The most states that [`moves`](Self::moves) takes, and the most moves that [`follow`](Self::follow) does.
    pub most_states: usize,
    pub most_moves: usize,
    stream: Stream,
    data: Buffer<u32>,
    asked: Buffer<u32>,
    facts: Buffer<RawFacts>,
    masks: Buffer<u32>,
    moves: Buffer<Move>,
    neighbours: Buffer<u32>,
    cut_short: Buffer<u32>,
    inspect_initial: Kernel,
    inspect_states: Kernel,
    inspect_masks: Kernel,
    inspect_children: Kernel,
    inspect_parents: Kernel,
}

impl Inspector {
    pub fn new(gpu: &Gpu, definition: &Definition) -> Result<Self> {
        definition.check_sizes()?;
        let Definition { actions, slots, move_loops, test_loops, .. } = *definition;
        let size = definition.state_words() + NEIGHBOUR_HEAD;
        let searched = definition.backward_actions.unwrap_or(0);
        let fitting = |tests: usize, loops: usize| {
            (MOST_TESTS / (tests * loops.div_ceil(SHORT_LOOPS).max(1)))
                .min(MOST_WORDS / size)
                .clamp(1, MOST_STATES)
        };
        let most_states = fitting(actions.max(slots), test_loops);
        let most_moves = fitting(1, move_loops + searched * (test_loops + 1));
        let entries =
            ["inspect_initial", "inspect_states", "inspect_masks", "inspect_children", "inspect_parents"];
        let [inspect_initial, inspect_states, inspect_masks, inspect_children, inspect_parents] =
            definition.kernels(gpu, source!["gflownet/inspect"], &[], entries)?;
        Ok(Self {
            inspect_initial,
            inspect_states,
            inspect_masks,
            inspect_children,
            inspect_parents,
            stream: Stream::new(gpu)?,
            data: gpu.upload("tables", &definition.data)?,
            asked: gpu.zeros("states", most_states * size)?,
            facts: gpu.zeros("facts", most_states)?,
            masks: gpu.zeros("masks", most_states * actions.div_ceil(32))?,
            moves: gpu.zeros("moves", most_moves)?,
            neighbours: gpu.zeros("neighbours", most_moves * size)?,
            cut_short: gpu.zeros("faults", 1)?,
            definition: definition.clone(),
            most_states,
            most_moves,
        })
    }

    /// The rules' own words of the initial state.
    pub fn initial(&mut self) -> Result<State> {
        self.run(&self.inspect_initial.clone(), &[], Direction::Children, [1, 1])?;
        self.stream.read(&self.asked, self.definition.words)
    }

    /// Fails if a state's features or reward are out of range.
    pub fn facts(&mut self, states: &[State]) -> Result<Vec<Facts>> {
        let mut found = Vec::new();
        for states in states.chunks(self.most_states) {
            self.run(&self.inspect_states.clone(), states, Direction::Children, [states.len(), 1])?;
            for (state, raw) in states.iter().zip(self.stream.read(&self.facts, states.len())?) {
                if raw.highest_feature as usize >= self.definition.features {
                    let detail = format!(
                        "{state:?} sets feature {} of {}",
                        raw.highest_feature, self.definition.features
                    );
                    return Err(Error::Rule { rule: "features", detail });
                }
                check_finite(state, raw.log_reward.into())?;
                found.push(Facts { is_final: raw.is_final == 1, log_reward: raw.log_reward.into() });
            }
        }
        Ok(found)
    }

    /// Every legal move of each state, in order.
    pub fn moves(&mut self, states: &[State], direction: Direction) -> Result<Vec<Move>> {
        let words = match direction {
            Direction::Children => self.definition.actions.div_ceil(32),
            Direction::Parents => self.definition.backward_count().div_ceil(32),
        };
        self.run(&self.inspect_masks.clone(), states, direction, [states.len(), words])?;
        let mut moves = Vec::new();
        for (at, mut mask) in self.stream.read(&self.masks, states.len() * words)?.into_iter().enumerate() {
            while mask != 0 {
                let action = 32 * (at % words) as u32 + mask.trailing_zeros();
                moves.push(Move { place: (at / words) as u32, action });
                mask &= mask - 1;
            }
        }
        Ok(moves)
    }

    /// Where each of these moves of those states leads.
    pub fn follow(&mut self, states: &[State], moves: &[Move], direction: Direction) -> Result<Vec<Link>> {
        let kernel = match direction {
            Direction::Children => self.inspect_children.clone(),
            Direction::Parents => self.inspect_parents.clone(),
        };
        self.stream.write(&self.moves, moves)?;
        self.run(&kernel, states, direction, [moves.len(), 1])?;
        let size = self.definition.state_words() + NEIGHBOUR_HEAD;
        let words = self.stream.read(&self.neighbours, moves.len() * size)?;
        let link = |(taken, words): (&Move, &[u32])| Link {
            place: taken.place as usize,
            action: words[0] as usize,
            returns: words[1] == 1,
            neighbour: words[NEIGHBOUR_HEAD..].to_vec(),
        };
        Ok(moves.iter().zip(words.chunks(size)).map(link).collect())
    }

    fn run(
        &mut self,
        kernel: &Kernel,
        states: &[State],
        direction: Direction,
        threads: [usize; 2],
    ) -> Result<()> {
        self.stream.write(&self.asked, &states.concat())?;
        let resources: [(_, &dyn Resource); _] = [
            ("data", &self.data),
            ("asked", &self.asked),
            ("facts", &self.facts),
            ("masks", &self.masks),
            ("moves", &self.moves),
            ("neighbours", &self.neighbours),
            ("cut_short", &self.cut_short),
        ];
        let args = Args { count: threads[0] as u32, backward: (direction == Direction::Parents).into() };
        self.stream.run(kernel, &resources, args, threads)?;
        check_faults(self.stream.read(&self.cut_short, 1)?[0])
    }
}
