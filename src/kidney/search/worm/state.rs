//! The arcs in use: cycles, a chain for each altruist, and perhaps the worm.

use super::graph::{Graph, Stretch};
use crate::kidney::problem::{Formulation, Selection};

pub(crate) const NONE: u32 = u32::MAX;

/// What a person is part of.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    Free,
    Cycle,
    /// The chain of the altruist with this place in the graph's list or, after the last of those, the worm.
    Path(u32),
}

#[derive(Clone, Copy)]
pub(crate) struct Person {
    pub place: Place,
    /// Who they give to and who gives to them, or `NONE`, and the link by which they receive.
    pub next: u32,
    pub previous: u32,
    pub link: u32,
    /// In a path: its arcs up to this person. In a cycle: all its arcs.
    pub stretch: Stretch,
    /// In a cycle: its gain.
    pub cycle_gain: f64,
}

#[derive(Clone, Copy)]
pub(crate) struct Path {
    pub head: u32,
    pub tail: u32,
    pub stretch: Stretch,
}

/// What a state's weight depends on, but for the worm's own biases.
#[derive(Clone, Copy, Default)]
pub(crate) struct Totals {
    pub gain: f64,
    pub arcs: f64,
}

#[derive(Clone)]
pub(crate) struct State {
    pub people: Vec<Person>,
    /// The chains, then the worm, whose head is `NONE` while the state is closed.
    pub paths: Vec<Path>,
}

impl State {
    /// The plan that matches nobody.
    pub fn empty(graph: &Graph) -> Self {
        let stretch = Stretch::default();
        let free =
            Person { place: Place::Free, next: NONE, previous: NONE, link: NONE, stretch, cycle_gain: 0.0 };
        let paths = vec![Path { head: NONE, tail: NONE, stretch }; graph.altruists.len() + 1];
        let mut state = Self { people: vec![free; graph.people()], paths };
        for (&altruist, path) in graph.altruists.iter().zip(0..) {
            state.start_path(graph, path, altruist);
        }
        state
    }

    pub fn of_plan(graph: &Graph, items: &Formulation, plan: &Selection) -> Self {
        let mut state = Self::empty(graph);
        for exchange in items.group(plan) {
            let mut people: Vec<u32> = items.people(&exchange).map(|person| person.0).collect();
            let first = people[0];
            let place = state.person(first).place;
            if place == Place::Free {
                people.push(first);
            }
            let mut whole = Stretch::default();
            for &[from, to] in people.array_windows() {
                let mut leaving = graph.leaving[from as usize].ids.iter().copied();
                let link = leaving
                    .find(|&link| graph.links[link as usize].to == to)
                    .expect("each item's arcs are links");
                state.link(graph, link);
                whole = whole + graph.links[link as usize].stretch;
            }
            match place {
                Place::Path(path) => state.start_path(graph, path, first),
                _ => state.mark_cycle(first, whole, graph.cycle_gain(whole).expect("it is an item")),
            }
        }
        state
    }

    pub fn person(&self, person: u32) -> &Person {
        &self.people[person as usize]
    }

    pub fn is_matched(&self, recipient: u32) -> bool {
        self.person(recipient).previous != NONE
    }

    pub fn worm_id(&self) -> u32 {
        self.paths.len() as u32 - 1
    }

    /// `None` if the state is closed: a plan.
    pub fn worm(&self) -> Option<Path> {
        self.paths.last().copied().filter(|worm| worm.head != NONE)
    }

    pub fn close(&mut self) {
        let worm = self.worm_id();
        self.paths[worm as usize].head = NONE;
    }

    /// Removes the arc into a person, if there is one.
    pub fn cut_before(&mut self, person: u32) {
        let giver = std::mem::replace(&mut self.people[person as usize].previous, NONE);
        if giver != NONE {
            self.people[giver as usize].next = NONE;
        }
    }

    /// Adds an arc, in place of any that its two people had.
    pub fn link(&mut self, graph: &Graph, id: u32) {
        let link = &graph.links[id as usize];
        let displaced = self.person(link.from).next;
        if displaced != NONE {
            self.cut_before(displaced);
        }
        self.cut_before(link.to);
        self.people[link.from as usize].next = link.to;
        let recipient = &mut self.people[link.to as usize];
        (recipient.previous, recipient.link) = (link.from, id);
    }

    pub fn free(&mut self, person: u32) {
        self.people[person as usize].place = Place::Free;
    }

    /// Makes a path of this person and all who follow them.
    pub fn start_path(&mut self, graph: &Graph, path: u32, head: u32) {
        self.paths[path as usize].head = head;
        let first = &mut self.people[head as usize];
        (first.place, first.stretch) = (Place::Path(path), Stretch::default());
        self.end_path(graph, path, head);
    }

    /// Makes all who follow one of a path's people its rest.
    pub fn end_path(&mut self, graph: &Graph, path: u32, mut last: u32) {
        let Person { mut next, mut stretch, .. } = *self.person(last);
        while next != NONE {
            let person = &mut self.people[next as usize];
            stretch = stretch + graph.links[person.link as usize].stretch;
            (person.place, person.stretch) = (Place::Path(path), stretch);
            (last, next) = (next, person.next);
        }
        let path = &mut self.paths[path as usize];
        (path.tail, path.stretch) = (last, stretch);
    }

    pub fn mark_cycle(&mut self, mut member: u32, whole: Stretch, gain: f64) {
        for _ in 0..whole.arcs {
            let person = &mut self.people[member as usize];
            (person.place, person.stretch, person.cycle_gain) = (Place::Cycle, whole, gain);
            member = person.next;
        }
    }

    /// They are added up afresh, since a running sum would drift where the levels' weights differ widely.
    pub fn totals(&self, graph: &Graph) -> Totals {
        let mut totals = Totals::default();
        for &recipient in &graph.recipients {
            let person = self.person(recipient);
            totals.arcs += f64::from(person.previous != NONE);
            if person.place == Place::Cycle {
                totals.gain += person.cycle_gain / f64::from(person.stretch.arcs);
            }
        }
        let mut promise = 0.0_f64;
        for &chain in &self.paths[..graph.altruists.len()] {
            promise = promise.max(graph.promise(chain));
            totals.gain += graph.chain_gain(chain).expect("no chain is too long");
        }
        totals.gain += self.worm().map_or(0.0, |worm| graph.worm_gain(worm, promise));
        totals
    }

    /// The items of a closed state, but for slack items. `None` if it holds something that is no item.
    pub fn plan(&self, graph: &Graph) -> Option<Selection> {
        let mut plan = Vec::new();
        for &recipient in &graph.recipients {
            let person = self.person(recipient);
            match person.place {
                // A cycle is taken at its lowest person.
                Place::Cycle => {
                    let others =
                        std::iter::successors(Some(person.next), |&other| Some(self.person(other).next));
                    if others.take(person.stretch.arcs as usize - 1).all(|other| other > recipient) {
                        plan.push(graph.item(person.stretch)?);
                    }
                }
                Place::Path(_) if graph.has_arcs => plan.push(graph.links[person.link as usize].item?),
                Place::Path(_) if person.next == NONE => plan.push(graph.item(person.stretch)?),
                _ => {}
            }
        }
        Some(plan)
    }
}
