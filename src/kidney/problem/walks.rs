//! Reduced costs of chains that are not listed, by the Bellman-Ford recursion over their arcs (Bellman, 1958).
//!
//! A walk may repeat a recipient, where a chain may not. So these costs are lower bounds, which is all that proofs need.

use super::{Duals, Formulation, NodeSplit};
use crate::kidney::ids::{ItemId, Vertex};

/// Listing chains gives up after so many steps for each one that is allowed, since most steps may end in none.
const STEPS_PER_CHAIN: usize = 8;

#[derive(Clone, Copy)]
struct CostedArc {
    item: ItemId,
    from: Vertex,
    to: Vertex,
    /// The recipient's dual, less the gift's value.
    cost: f64,
}

/// The least cost of some walks, and the arc by which the best of them meets the person in question.
#[derive(Clone, Copy)]
struct Label {
    cost: f64,
    arc: Option<usize>,
}

impl Label {
    fn relax(&mut self, cost: f64, arc: usize) {
        if cost < self.cost {
            *self = Self { cost, arc: Some(arc) };
        }
    }
}

/// A walk from an altruist, with its reduced cost.
pub(crate) struct Walk {
    pub cost: f64,
    pub items: Vec<ItemId>,
}

pub(crate) struct Walks {
    split: NodeSplit,
    arcs: Vec<CostedArc>,
    outgoing: Vec<Vec<usize>>,
    /// By number of arcs and by person: the walks from an altruist that end there after exactly so many.
    behind: Vec<Vec<Label>>,
    /// Likewise: the walks that go on from there with at most so many.
    ahead: Vec<Vec<Label>>,
}

impl Walks {
    /// `None` if the chains are listed.
    pub fn new(items: &Formulation, duals: &Duals) -> Option<Self> {
        Self::among(items, items.ids(), duals)
    }

    /// The walks over just the arcs among these items.
    pub fn among(items: &Formulation, open: impl Iterator<Item = ItemId>, duals: &Duals) -> Option<Self> {
        let split = items.split()?;
        let mut arcs = Vec::new();
        let mut outgoing = vec![Vec::new(); split.people];
        for item in open {
            if let Some(arc) = items.arc(item) {
                let cost = duals.vertices[arc.to] - duals.weigh(items.values(item));
                outgoing[arc.from].push(arcs.len());
                arcs.push(CostedArc { item, from: arc.from, to: arc.to, cost });
            }
        }
        let labels = |cost: f64| vec![vec![Label { cost, arc: None }; split.people]; split.limit + 1];
        let mut behind = labels(f64::INFINITY);
        let mut ahead = labels(0.0);
        for altruist in split.altruists() {
            behind[0][altruist].cost = duals.vertices[altruist];
        }
        for length in 1..=split.limit {
            for (index, arc) in arcs.iter().enumerate() {
                let before = behind[length - 1][arc.from].cost;
                let after = ahead[length - 1][arc.to].cost;
                behind[length][arc.to].relax(before + arc.cost, index);
                ahead[length][arc.from].relax(arc.cost + after, index);
            }
        }
        Some(Self { split, arcs, outgoing, behind, ahead })
    }

    /// The least reduced cost of a walk that has this arc at this position, from 1.
    fn at_position(&self, arc: CostedArc, position: usize) -> f64 {
        self.behind[position - 1][arc.from].cost
            + arc.cost
            + self.least_ahead(arc.to, self.split.limit - position)
    }

    /// Each arc's item, with each position that it has in some walk whose reduced cost is at most `gap`.
    pub fn positions_within(&self, gap: f64) -> impl Iterator<Item = (ItemId, usize)> {
        self.arcs.iter().flat_map(move |&arc| {
            let positions =
                (1..=self.split.limit).filter(move |&position| self.at_position(arc, position) <= gap);
            positions.map(move |position| (arc.item, position))
        })
    }

    /// The least that a walk from this person, of at most so many arcs, adds to a reduced cost.
    pub fn least_ahead(&self, person: Vertex, arcs: usize) -> f64 {
        self.ahead[arcs][person].cost
    }

    /// The least reduced cost of a walk from an altruist to this person, of at most so many arcs.
    pub fn least_behind(&self, person: Vertex, arcs: usize) -> f64 {
        self.behind[..=arcs].iter().map(|labels| labels[person].cost).fold(f64::INFINITY, f64::min)
    }

    /// The least reduced cost of a walk through an arc, and the arc's position in that walk.
    fn through(&self, arc: CostedArc) -> (f64, usize) {
        let (mut least, mut best_position) = (f64::INFINITY, 0);
        for position in 1..=self.split.limit {
            let cost = self.at_position(arc, position);
            if cost < least {
                (least, best_position) = (cost, position);
            }
        }
        (least, best_position)
    }

    /// Each arc's item, and the least reduced cost of a walk through it.
    pub fn costs(&self) -> impl Iterator<Item = (ItemId, f64)> {
        self.arcs.iter().map(|&arc| (arc.item, self.through(arc).0))
    }

    /// The most that a walk from this person could gain, beyond the duals of those whom it reaches.
    pub fn best_gain(&self, person: Vertex) -> f64 {
        -self.least_ahead(person, self.split.limit)
    }

    /// For each arc: the cheapest walk through it, if that costs less than `threshold`.
    pub fn cheapest(&self, threshold: f64) -> Vec<Walk> {
        self.arcs.iter().filter_map(|&arc| self.cheapest_through(arc, threshold)).collect()
    }

    fn cheapest_through(&self, arc: CostedArc, threshold: f64) -> Option<Walk> {
        let (cost, position) = self.through(arc);
        if cost >= threshold {
            return None;
        }
        let mut items = vec![arc.item];
        let (mut first, mut last) = (arc, arc);
        for length in (1..position).rev() {
            first = self.arcs[self.behind[length][first.from].arc?];
            items.insert(0, first.item);
        }
        for left in (1..=self.split.limit - position).rev() {
            let Some(next) = self.ahead[left][last.to].arc else { break };
            last = self.arcs[next];
            items.push(last.item);
        }
        Some(Walk { cost, items })
    }

    fn leaving(&self, person: Vertex) -> impl Iterator<Item = CostedArc> {
        self.outgoing[person].iter().map(|&index| self.arcs[index])
    }

    /// Lengthens a chain from its `last` person on, through recipients who are not `held`. Each arc is the one with the
    /// cheapest walk ahead of it.
    pub fn extend(&self, chain: &mut Vec<ItemId>, mut last: Vertex, held: &mut [bool]) {
        while let Some(left) = self.split.limit.checked_sub(chain.len() + 1) {
            let cost = |arc: &CostedArc| arc.cost + self.ahead[left][arc.to].cost;
            let open = self.leaving(last).filter(|arc| !held[arc.to]);
            let Some(arc) = open.min_by(|a, b| cost(a).total_cmp(&cost(b))) else { break };
            last = arc.to;
            held[arc.to] = true;
            chain.push(arc.item);
        }
    }

    /// Every chain whose reduced cost is at most `gap`, or `None` if there may be over `most`.
    pub fn chains_within(&self, gap: f64, most: usize) -> Option<Vec<Vec<ItemId>>> {
        struct Partial {
            last: Vertex,
            cost: f64,
            arcs: Vec<CostedArc>,
        }
        let start = |last: Vertex| Partial { last, cost: self.behind[0][last].cost, arcs: Vec::new() };
        let mut pending: Vec<Partial> = self.split.altruists().map(start).collect();
        let mut chains = Vec::new();
        let mut steps = 0;
        while let Some(Partial { last, cost, arcs }) = pending.pop() {
            steps += 1;
            if chains.len() > most || steps > most.saturating_mul(STEPS_PER_CHAIN) {
                return None;
            }
            if cost <= gap && !arcs.is_empty() {
                chains.push(arcs.iter().map(|arc| arc.item).collect());
            }
            let Some(left) = self.split.limit.checked_sub(arcs.len() + 1) else { continue };
            for arc in self.leaving(last) {
                let cost = cost + arc.cost;
                if cost + self.ahead[left][arc.to].cost <= gap
                    && arcs.iter().all(|earlier| earlier.to != arc.to)
                {
                    pending.push(Partial { last: arc.to, cost, arcs: [&arcs[..], &[arc]].concat() });
                }
            }
        }
        Some(chains)
    }
}
