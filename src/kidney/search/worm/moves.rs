//! The worm's moves. Each has a reverse, and is accepted by the Metropolis-Hastings rule:
//!
//! | Move | Its reverse |
//! |---|---|
//! | A closed state opens at a recipient | The head takes the last donor of a chain or of the worm, or drops out alone |
//! | The head takes a free donor | The head drops out |
//! | The head takes a donor of a cycle, and the worm swallows it | The head takes a donor of the worm, and sheds a cycle |
//! | The head takes a donor within a chain, whose rest becomes the worm | The same |
//! | The tail of a chain or of the worm does the like, by giving | The like |

use rand::{Rng, RngExt};
use rand_distr::Exp1;

use super::graph::{Graph, Links, Stretch};
use super::state::{NONE, Path, Place, State};
use super::weights::Weights;
use crate::random::Random;

/// A *sweep* is so many moves: first those of the head, which open a closed state and do the most good, then those of tails.
pub(crate) const MOVES_PER_SWEEP: usize = 32;
const HEAD_MOVES: usize = 26;
/// The chains' tails together are moved about so many times as often as the worm's.
const CHAIN_TAIL_ODDS: usize = 2;

/// Makes moves on one state. Its small functions are inlined by force, which saves a third of the time.
/// Each move gives `None` if it is refused.
pub(super) struct Mover<'a> {
    graph: &'a Graph,
    weights: &'a Weights,
    state: &'a mut State,
    random: &'a mut Random,
    /// The log of the number of places at which a state can open.
    log_openings: f64,
    /// How much more often the worm's tail is moved than one chain's, and the log of that.
    worm_tail_odds: usize,
    log_worm_tail_odds: f64,
    /// The log weight of the worm as it is, which most moves need and few change.
    of_worm: f64,
    /// The chains with the most [promise](Graph::promise), the first with most. A move changes at most two chains.
    promising: [(f64, u32); 3],
}

impl<'a> Mover<'a> {
    pub fn new(graph: &'a Graph, weights: &'a Weights, state: &'a mut State, random: &'a mut Random) -> Self {
        let worm_tail_odds = graph.altruists.len().div_ceil(CHAIN_TAIL_ODDS).max(1);
        let mut mover = Self {
            graph,
            weights,
            state,
            random,
            log_openings: (graph.recipients.len() as f64).ln(),
            worm_tail_odds,
            log_worm_tail_odds: (worm_tail_odds as f64).ln(),
            of_worm: 0.0,
            promising: [(0.0, NONE); 3],
        };
        mover.rank_chains();
        mover.weigh_worm();
        mover
    }

    fn weigh_worm(&mut self) {
        let (promise, _) = self.promising[0];
        self.of_worm = self.state.worm().and_then(|worm| self.weigh(worm, promise)).unwrap_or(0.0);
    }

    fn rank_chains(&mut self) {
        if !self.graph.has_arcs {
            return;
        }
        self.promising = [(0.0, NONE); 3];
        for (&chain, id) in self.state.paths[..self.graph.altruists.len()].iter().zip(0..) {
            let mut entry = (self.graph.promise(chain), id);
            for place in &mut self.promising {
                if entry.0 > place.0 {
                    std::mem::swap(place, &mut entry);
                }
            }
        }
    }

    pub fn sweep(&mut self) {
        let Graph { recipients, altruists, .. } = self.graph;
        for _ in 0..HEAD_MOVES {
            let variate = self.random.next_u32();
            let accepted = match self.state.worm() {
                None => self.open(recipients[below(recipients.len(), variate)]),
                Some(worm) => self.move_head(worm, variate),
            };
            if accepted.is_some() {
                self.weigh_worm();
            }
        }
        for _ in HEAD_MOVES..MOVES_PER_SWEEP {
            let bits = self.random.next_u64();
            let id = below(altruists.len() + self.worm_tail_odds, bits as u32).min(altruists.len());
            if self.state.paths[id].head != NONE && self.move_tail(id as u32, (bits >> 32) as u32).is_some() {
                self.weigh_worm();
            }
        }
    }

    #[inline(always)]
    fn accept(&mut self, log_odds: f64) -> Option<()> {
        (log_odds >= 0.0 || log_odds + self.random.sample::<f64, _>(Exp1) > 0.0).then_some(())
    }

    #[inline(always)]
    fn log_weight(&self, gain: f64, stretch: Stretch) -> f64 {
        let temperature = self.weights.temperature;
        temperature.beta * gain - temperature.crowding * f64::from(stretch.arcs)
    }

    /// The log weight of a person's being free.
    #[inline(always)]
    fn of_free(&self, person: u32) -> f64 {
        -self.weights.temperature.beta * self.weights.bonuses[person as usize]
    }

    /// The log weight of a worm, beside a chain with this promise. `None` if it is too long.
    #[inline(always)]
    fn weigh(&self, worm: Path, promise: f64) -> Option<f64> {
        let bias = self.weights.bias(worm)?;
        Some(bias + self.log_weight(self.graph.worm_gain(worm, promise), worm.stretch))
    }

    /// What the state's log weight gains if these paths take the place of its own, beside this worm unless that is one of
    /// them. `None` if one is too long.
    #[inline(always)]
    fn change<const N: usize>(&self, paths: [(u32, Path); N], mut worm: Option<Path>) -> Option<f64> {
        let graph = self.graph;
        let mut change = -self.of_worm;
        let mut promise = 0.0_f64;
        for (id, new) in paths {
            if id == self.state.worm_id() {
                worm = Some(new);
                continue;
            }
            let old = self.state.paths[id as usize];
            let gain = graph.chain_gain(new)? - graph.chain_gain(old)?;
            change += self.log_weight(gain, new.stretch - old.stretch);
            promise = promise.max(graph.promise(new));
        }
        let Some(worm) = worm else { return Some(change) };
        let kept = self.promising.iter().find(|(_, chain)| paths.iter().all(|(id, _)| id != chain));
        Some(change + self.weigh(worm, kept.map_or(promise, |&(kept, _)| promise.max(kept)))?)
    }

    /// The log of the chance of any one move of a worm's head, or of any one opening of a closed state.
    #[inline(always)]
    fn at_head(&self, worm: Option<Path>) -> f64 {
        -worm.map_or(self.log_openings, |worm| self.graph.entering[worm.head as usize].log_options)
    }

    /// The log of the chance of any one move of a path's tail.
    #[inline(always)]
    fn at_tail(&self, id: u32, tail: u32) -> f64 {
        let log_odds = if id == self.state.worm_id() { self.log_worm_tail_odds } else { 0.0 };
        log_odds - self.graph.leaving[tail as usize].log_options
    }

    /// Decides on a move of the head that leaves these chains and this worm, and gains this log weight by the rest.
    #[inline(always)]
    fn accept_head<const N: usize>(
        &mut self,
        chains: [(u32, Path); N],
        worm: Option<Path>,
        of_rest: f64,
    ) -> Option<()> {
        self.accept(
            self.change(chains, worm)? + of_rest + self.at_head(worm) - self.at_head(self.state.worm()),
        )
    }

    /// The same for a move of the first path's tail, whose reverse is a move of the last one's.
    #[inline(always)]
    fn accept_tail<const N: usize>(&mut self, paths: [(u32, Path); N], of_rest: f64) -> Option<()> {
        let ((mover, _), (undoer, Path { tail, .. })) = (paths[0], paths[N - 1]);
        let reversal =
            self.at_tail(undoer, tail) - self.at_tail(mover, self.state.paths[mover as usize].tail);
        self.accept(self.change(paths, self.state.worm())? + of_rest + reversal)
    }

    /// Makes all who follow one of a path's people its rest.
    fn end_path(&mut self, id: u32, last: u32) {
        self.state.end_path(self.graph, id, last);
        let has_promise = || self.graph.promise(self.state.paths[id as usize]) > self.promising[2].0;
        if id != self.state.worm_id()
            && (self.promising.iter().any(|&(_, chain)| chain == id) || has_promise())
        {
            self.rank_chains();
        }
    }

    /// The part of a path up to one of its people.
    #[inline(always)]
    fn up_to(&self, path: Path, tail: u32) -> Path {
        Path { tail, stretch: self.state.person(tail).stretch, ..path }
    }

    /// The part of a path from one of its people on. `None` for nobody.
    #[inline(always)]
    fn from(&self, path: Path, head: u32) -> Option<Path> {
        (head != NONE).then(|| Path { head, stretch: path.stretch - self.state.person(head).stretch, ..path })
    }

    /// What is left of a cycle without the arc into one of its people, and the cycle's log weight. For a free person, that
    /// person alone, and their being free.
    #[inline(always)]
    fn unrolled(&self, head: u32) -> (Path, f64) {
        let person = self.state.person(head);
        if person.place == Place::Free {
            return (Path { head, tail: head, stretch: Stretch::default() }, self.of_free(head));
        }
        let stretch = person.stretch - self.graph.links[person.link as usize].stretch;
        (Path { head, tail: person.previous, stretch }, self.log_weight(person.cycle_gain, person.stretch))
    }

    #[inline(always)]
    fn joined(&self, first: Path, link: u32, second: Path) -> Path {
        let stretch = first.stretch + self.graph.links[link as usize].stretch + second.stretch;
        Path { head: first.head, tail: second.tail, stretch }
    }

    fn set_worm(&mut self, worm: Option<Path>) {
        match worm {
            Some(worm) => self.state.start_path(self.graph, self.state.worm_id(), worm.head),
            None => self.state.close(),
        }
    }

    fn open(&mut self, head: u32) -> Option<()> {
        let person = *self.state.person(head);
        let worm = if let Place::Path(id) = person.place {
            let chain = self.state.paths[id as usize];
            let worm = self.from(chain, head);
            self.accept_head([(id, self.up_to(chain, person.previous))], worm, 0.0)?;
            self.state.cut_before(head);
            self.end_path(id, person.previous);
            worm
        } else {
            let (worm, lost) = self.unrolled(head);
            self.accept_head([], Some(worm), -lost)?;
            self.state.cut_before(head);
            Some(worm)
        };
        self.set_worm(worm);
        Some(())
    }

    fn move_head(&mut self, worm: Path, variate: u32) -> Option<()> {
        let Some(link) = pick(&self.graph.entering[worm.head as usize], variate) else {
            let rest = self.from(worm, self.state.person(worm.head).next);
            self.accept_head([], rest, self.of_free(worm.head))?;
            if let Some(rest) = rest {
                self.state.cut_before(rest.head);
            }
            self.state.free(worm.head);
            self.set_worm(rest);
            return Some(());
        };

        let giver = self.graph.links[link as usize].from;
        let person = *self.state.person(giver);
        let rest = match person.place {
            Place::Free | Place::Cycle => {
                let (front, lost) = self.unrolled(if person.next == NONE { giver } else { person.next });
                let longer = Some(self.joined(front, link, worm));
                self.accept_head([], longer, -lost)?;
                self.state.link(self.graph, link);
                longer
            }
            Place::Path(id) if id == self.state.worm_id() => {
                let cycle = person.stretch + self.graph.links[link as usize].stretch;
                let gain = self.graph.cycle_gain(cycle)?;
                let rest = self.from(worm, person.next);
                self.accept_head([], rest, self.log_weight(gain, cycle))?;
                self.state.link(self.graph, link);
                self.state.mark_cycle(giver, cycle, gain);
                rest
            }
            Place::Path(id) => {
                let chain = self.state.paths[id as usize];
                let rest = self.from(chain, person.next);
                self.accept_head([(id, self.joined(self.up_to(chain, giver), link, worm))], rest, 0.0)?;
                self.state.link(self.graph, link);
                self.end_path(id, giver);
                rest
            }
        };
        self.set_worm(rest);
        Some(())
    }

    fn move_tail(&mut self, id: u32, variate: u32) -> Option<()> {
        let path = self.state.paths[id as usize];
        let Some(link) = pick(&self.graph.leaving[path.tail as usize], variate) else {
            let giver = Some(self.state.person(path.tail).previous).filter(|&giver| giver != NONE)?;
            self.accept_tail([(id, self.up_to(path, giver))], self.of_free(path.tail))?;
            self.state.cut_before(path.tail);
            self.state.free(path.tail);
            self.end_path(id, giver);
            return Some(());
        };

        let recipient = self.graph.links[link as usize].to;
        let person = *self.state.person(recipient);
        match person.place {
            Place::Free | Place::Cycle => {
                let (back, lost) = self.unrolled(recipient);
                self.accept_tail([(id, self.joined(path, link, back))], -lost)?;
                self.state.link(self.graph, link);
                self.end_path(id, path.tail);
            }
            // Giving to the worm's head would close the state, which only the head's own moves do.
            Place::Path(_) if person.previous == NONE => return None,
            Place::Path(other) if other == id => {
                let cycle = path.stretch - person.stretch + self.graph.links[link as usize].stretch;
                let gain = self.graph.cycle_gain(cycle)?;
                self.accept_tail([(id, self.up_to(path, person.previous))], self.log_weight(gain, cycle))?;
                self.state.link(self.graph, link);
                self.state.mark_cycle(recipient, cycle, gain);
                self.end_path(id, person.previous);
            }
            Place::Path(other) => {
                let theirs = self.state.paths[other as usize];
                let longer = self.joined(path, link, self.from(theirs, recipient)?);
                self.accept_tail([(id, longer), (other, self.up_to(theirs, person.previous))], 0.0)?;
                self.state.link(self.graph, link);
                self.state.end_path(self.graph, id, path.tail);
                self.state.end_path(self.graph, other, person.previous);
                self.rank_chains();
            }
        }
        Some(())
    }
}

/// A number below `count`, from 32 random bits.
fn below(count: usize, variate: u32) -> usize {
    ((u64::from(variate) * count as u64) >> 32) as usize
}

/// One of the links or none, each with the same chance.
fn pick(links: &Links, variate: u32) -> Option<u32> {
    links.ids.get(below(links.ids.len() + 1, variate)).copied()
}
