//! Testing that an environment's rules agree with each other.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand::seq::IndexedRandom;

use super::exact::StateGraph;
use super::inspect::{Direction, Inspector, Link, Move};
use super::rewards::HostReward;
use super::{Environment, State};
use crate::random::Random;
use crate::{Error, Gpu, Result};

/// Up to this many states, all are checked.
const EXHAUSTIVE: usize = 100_000;
/// Otherwise, the states on this many random trajectories are, with about so many words of their neighbours in all.
const WALKS: usize = 128;
const NEIGHBOUR_WORDS: usize = 1 << 22;
/// With the compiling of the rules, which comes first, this keeps a check within ten seconds.
const BUDGET: Duration = Duration::from_secs(6);

/// What [`check`] looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Checked {
    /// How many states.
    pub states: usize,
    /// Whether those were all of them, with all their actions. If not, they were the states on some random trajectories.
    pub exhaustive: bool,
}

/// Tests that an environment's rules agree with each other, for up to six seconds.
///
/// | Rule | Holds when |
/// |---|---|
/// | `masks` | A state that is not final allows some action |
/// | `parents` | `can_undo` and `undo` give exactly the reachable states that lead here, with their actions |
/// | `termination` | Every trajectory ends within `steps`, and takes at least one |
/// | `features` | Every index is below `features` |
/// | `rewards` | Every final state's log reward is finite |
///
/// # Errors
///
/// [`Error::Rule`], which names the broken rule and shows a state, and [`Error::Shader`] for a mistake in the WGSL.
pub fn check(gpu: &Gpu, environment: &(impl Environment + ?Sized)) -> Result<Checked> {
    check_within(gpu, environment, BUDGET)
}

/// [`check`], for about this long once the rules are compiled. Half of the time is for trying every state.
///
/// # Errors
///
/// Those of [`check`].
pub fn check_within(
    gpu: &Gpu,
    environment: &(impl Environment + ?Sized),
    budget: Duration,
) -> Result<Checked> {
    let definition = environment.definition();
    let mut checker = Checker {
        inspector: Inspector::new(gpu, &definition)?,
        reward: HostReward::of(&definition),
        random: Random::seed_from_u64(0),
        start: Instant::now(),
        time: Duration::MAX,
    };
    let initial = checker.inspector.initial()?;
    let walks = WALKS.min(checker.inspector.most_states).min(checker.inspector.most_moves);
    let starts = (0..walks).map(|_| definition.under_drawn(&initial, &mut checker.random));
    let starts: Vec<State> = starts.collect::<Result<_>>()?;
    if let Some(place) = checker.inspector.facts(&starts)?.iter().position(|facts| facts.is_final) {
        return broken("termination", format!("the initial state {:?} is already final", starts[place]));
    }
    // Some drivers compile a kernel at its first dispatch, which the budget is not for.
    let children = checker.check_moves(&starts[..1], Direction::Children, 1)?;
    checker.check_moves(std::slice::from_ref(&children[0].neighbour), Direction::Parents, 1)?;

    (checker.start, checker.time) = (Instant::now(), budget / 2);
    if let Some(states) = checker.check_all(&starts[0])?
        && definition.conditions.is_none()
    {
        return Ok(Checked { states, exhaustive: true });
    }
    log::info!("not every state can be checked, so those on {walks} random walks are");
    checker.time = budget;
    Ok(Checked { states: checker.check_by_walking(starts, &initial)?, exhaustive: false })
}

fn broken<T>(rule: &'static str, detail: String) -> Result<T> {
    Err(Error::Rule { rule, detail })
}

struct Checker {
    inspector: Inspector,
    reward: Option<HostReward>,
    random: Random,
    start: Instant,
    time: Duration,
}

impl Checker {
    fn is_late(&self) -> bool {
        self.start.elapsed() >= self.time
    }

    /// Returns how many states there are, or `None` if they are too many for the time.
    fn check_all(&mut self, initial: &State) -> Result<Option<usize>> {
        let (start, time) = (self.start, self.time);
        let is_enough = |states| states > EXHAUSTIVE || start.elapsed() >= time;
        let graph = match StateGraph::whole(&mut self.inspector, initial, is_enough) {
            Err(Error::Limit(_)) => return Ok(None),
            graph => graph?,
        };
        let states: Vec<State> = graph.states.iter().cloned().collect();
        let actions = self.inspector.definition.actions;
        for states in
            states.chunks(self.inspector.most_states.min(self.inspector.most_moves.div_ceil(actions)))
        {
            self.check_moves(states, Direction::Children, actions)?;
            for Link { place, action, neighbour, .. } in
                self.check_moves(states, Direction::Parents, actions)?
            {
                if !graph.states.contains(&neighbour) {
                    let state = &states[place];
                    let detail = format!(
                        "undoing action {action} in {state:?} gives {neighbour:?}, which cannot be reached"
                    );
                    return broken("parents", detail);
                }
            }
            if self.is_late() {
                return Ok(None);
            }
        }
        Ok(self.check_rewards(&graph.objects())?.then_some(states.len()))
    }

    /// Walks forward at random to the ends, and from there back. Returns how many states it met.
    fn check_by_walking(&mut self, mut walkers: Vec<State>, initial: &[u32]) -> Result<usize> {
        let (steps, words) = (self.inspector.definition.steps, self.inspector.definition.state_words());
        let tried = (NEIGHBOUR_WORDS / (4 * WALKS * steps * words)).max(1);
        let mut seen = HashSet::new();
        let mut objects = Vec::new();
        for (direction, opposite) in
            [(Direction::Children, Direction::Parents), (Direction::Parents, Direction::Children)]
        {
            for step in 0.. {
                seen.extend(walkers.iter().cloned());
                self.check_moves(&walkers, opposite, tried)?;
                let links = self.check_moves(&walkers, direction, tried)?;
                let Some(Link { place, .. }) = links.first() else { break };
                if step == steps {
                    let detail =
                        format!("a walk is still going at {:?}, after {step} steps", walkers[*place]);
                    return broken("termination", detail);
                }
                if self.is_late() {
                    return Ok(seen.len());
                }
                for choices in links.chunk_by(|a, b| a.place == b.place) {
                    let link = choices.choose(&mut self.random).expect("a chunk is not empty");
                    walkers[link.place].clone_from(&link.neighbour);
                }
            }
            if direction == Direction::Children {
                objects.clone_from(&walkers);
            }
        }
        if let Some(state) = walkers.iter().find(|state| !state.starts_with(initial)) {
            return broken(
                "parents",
                format!("undoing actions ends at {state:?}, which is not the initial state"),
            );
        }
        self.check_rewards(&objects)?;
        Ok(seen.len())
    }

    /// Follows up to `most` random moves of each state. Each child must know the state as a parent, and each parent as a
    /// child.
    fn check_moves(&mut self, states: &[State], direction: Direction, most: usize) -> Result<Vec<Link>> {
        let moves = self.inspector.moves(states, direction)?;
        if direction == Direction::Children {
            let mut is_sound =
                Vec::from_iter(self.inspector.facts(states)?.iter().map(|facts| facts.is_final));
            for legal in &moves {
                is_sound[legal.place as usize] = true;
            }
            if let Some(place) = is_sound.iter().position(|is_sound| !is_sound) {
                return broken("masks", format!("{:?} is not final, but allows no action", states[place]));
            }
        }
        let mut picked: Vec<Move> = Vec::new();
        for moves in moves.chunk_by(|a, b| a.place == b.place) {
            picked.extend(moves.sample(&mut self.random, most));
        }
        let mut links = Vec::new();
        for moves in picked.chunks(self.inspector.most_moves) {
            links.extend(self.inspector.follow(states, moves, direction)?);
        }
        let Some(Link { place, action, neighbour, .. }) = links.iter().find(|link| !link.returns) else {
            return Ok(links);
        };
        let state = &states[*place];
        let detail = match direction {
            Direction::Children => {
                format!("action {action} leads from {state:?} to {neighbour:?}, but cannot be undone to it")
            }
            Direction::Parents => {
                format!(
                    "undoing action {action} in {state:?} gives {neighbour:?}, where it does not lead back"
                )
            }
        };
        broken("parents", detail)
    }

    /// Asks a reward in Rust about a few more objects each time, since it may be slow. Returns whether it got through all.
    fn check_rewards(&mut self, objects: &[State]) -> Result<bool> {
        let mut done = 0;
        while done < objects.len() && !self.is_late() {
            let Some(reward) = &mut self.reward else { return Ok(true) };
            let end = (done + 1 + done / 4).min(objects.len());
            reward.log_rewards(&objects[done..end])?;
            done = end;
        }
        Ok(done == objects.len() || self.reward.is_none())
    }
}
