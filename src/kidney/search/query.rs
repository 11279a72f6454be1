//! Questions about the plans that meet some conditions.

use indexmap::IndexSet;

use super::Aim;
use super::branch_and_bound::{Branching, Tree};
use super::finder::Finder;
use crate::Result;
use crate::control::Deadline;
use crate::kidney::ids::{ItemId, Vertex};
use crate::kidney::problem::{Duals, Formulation, Selection, Walks};

pub(crate) enum Answer {
    /// The plan that was asked for.
    Found(Selection),
    /// It is proved that there is none.
    Impossible,
    /// The deadline or a limit on work came first, perhaps with a plan that is not proved best.
    Stopped(Option<Selection>),
}

impl Answer {
    pub fn plan(self) -> Option<Selection> {
        match self {
            Self::Found(plan) | Self::Stopped(Some(plan)) => Some(plan),
            _ => None,
        }
    }
}

/// The plans that meet some conditions.
#[derive(Clone)]
pub(crate) struct Query<'a> {
    pub items: &'a Formulation,
    /// The least value at each of the first levels, and the duals that bound each.
    pub floors: &'a [i64],
    pub duals: &'a [Duals],
    /// A plan from which to start looking.
    pub near: &'a [ItemId],
    /// For each item: whether it may be used.
    pub allowed: Vec<bool>,
    /// For each vertex: whether it must be matched.
    pub required: Vec<bool>,
}

impl Query<'_> {
    /// Keeps only the plans that match `vertex`, or only those that do not.
    pub fn with_vertex(mut self, vertex: Vertex, matched: bool) -> Self {
        if matched {
            self.required[vertex] = true;
        } else {
            for item in self.items.ids() {
                self.allowed[item] &= !self.items.members(item).contains(&vertex);
            }
        }
        self
    }

    /// The items that may be used.
    pub fn open(&self) -> Vec<ItemId> {
        self.items.ids().filter(|&item| self.allowed[item]).collect()
    }

    /// Reduced-cost fixing, with a gap that is smaller by what these plans cannot avoid: the duals of the vertices that
    /// they cannot match, and the cheapest way to match the dearest vertex that they must. False if no plan is left.
    pub fn tighten(&mut self) -> bool {
        let items = self.items;
        let vertices = Vertex::below(items.vertices());
        for duals in self.duals {
            let costs = duals.reduced_costs(items);
            let mut cheapest = vec![f64::INFINITY; items.vertices()];
            for item in self.open() {
                for &vertex in items.members(item) {
                    cheapest[vertex] = cheapest[vertex].min(costs[item]);
                }
            }
            let unmatchable = vertices.clone().filter(|&vertex| cheapest[vertex].is_infinite());
            let gap = duals.gap(self.floors) - unmatchable.map(|vertex| duals.vertices[vertex]).sum::<f64>();
            let required_people = Vertex::below(items.people_count()).filter(|&person| self.required[person]);
            let dearest = required_people.max_by(|&a, &b| cheapest[a].total_cmp(&cheapest[b]));
            let unavoidable = dearest.map_or(0.0, |vertex| cheapest[vertex].max(0.0));
            if unavoidable > gap {
                return false;
            }
            // A slack item's cost is its recipient's dual. If that recipient cannot be matched, the dual has been taken
            // from the gap already, and must not count twice. So slack items are never ruled out.
            for item in items.ids().filter(|&item| !items.is_slack(item)) {
                // The unavoidable cost may be this item's own: any arc may be in the dearest vertex's chain.
                let may_hold_dearest = items.split().is_some()
                    || dearest.is_some_and(|vertex| items.members(item).contains(&vertex));
                self.allowed[item] &= costs[item] <= if may_hold_dearest { gap } else { gap - unavoidable };
            }
            for vertex in vertices.clone() {
                self.required[vertex] |= cheapest[vertex].is_finite() && duals.vertices[vertex] > gap;
            }
        }
        true
    }

    /// What these plans can be made of, with each chain as the list of its arcs. `None` if the arcs may make over
    /// `most_chains`.
    pub fn columns(&self, most_chains: usize) -> Option<IndexSet<Vec<ItemId>>> {
        let open = self.open();
        let mut columns: IndexSet<_> =
            open.iter().filter(|&&item| self.items.arc(item).is_none()).map(|&item| vec![item]).collect();
        if self.items.split().is_some() {
            let duals = self.duals.last()?;
            let walks = Walks::new(&self.items.select(&open), duals)?;
            let chains = walks.chains_within(duals.gap(self.floors), most_chains)?;
            columns.extend(chains.iter().map(|chain| chain.iter().map(|&arc| open[arc]).collect()));
        }
        Some(columns)
    }

    /// Any one of the plans, or the proof that there is none, unless that takes more than about so much work. `work_left`
    /// is lowered by what it takes.
    pub fn find_within(mut self, work_left: &mut u64, deadline: &Deadline) -> Result<Answer> {
        if !self.tighten() {
            return Ok(Answer::Impossible);
        }
        let mut finder = Finder::new(&self);
        loop {
            let answer = finder.round(deadline)?;
            if !matches!(answer, Answer::Stopped(_)) || finder.work() >= *work_left || deadline.passed() {
                *work_left = work_left.saturating_sub(finder.work());
                return Ok(answer);
            }
        }
    }

    /// The plan that is best for an aim, unless the proof takes more than about so much work.
    pub fn optimise(&self, aim: Aim, most_work: u64, deadline: &Deadline) -> Result<Answer> {
        Tree::new(self, aim, Branching::PROVING, 0).optimise(most_work, deadline)
    }

    /// The first plan on the way to that. `work_left` is lowered by what it takes.
    pub fn lean(&self, aim: Aim, work_left: &mut u64, deadline: &Deadline) -> Result<Answer> {
        let mut tree = Tree::new(self, aim, Branching::LEANING, 0);
        let answer = tree.search(*work_left, deadline);
        *work_left = work_left.saturating_sub(tree.work);
        answer
    }
}
