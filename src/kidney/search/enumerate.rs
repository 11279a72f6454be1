//! Listing the plans on target, one by one.

use std::collections::HashSet;

use rand::{RngExt, SeedableRng};

use super::mender::Mender;
use super::{Answer, Presolved, Query};
use crate::Result;
use crate::control::Deadline;
use crate::kidney::ids::{ItemId, Vertex};
use crate::kidney::problem::{Duals, Item, NodeSplit, Selection};
use crate::random::Random;

/// How many dead ends backtracking may meet in a row before the solver is asked for the way.
const MOST_DEAD_ENDS: usize = 500;
/// How many tries in a row tabu search may take to find a new plan.
const MOST_IDLE_TRIES: usize = 100;

/// Plans on target.
pub(crate) struct PlanList {
    pub plans: Vec<Selection>,
    /// Whether there are no others.
    pub complete: bool,
}

/// Up to `limit` plans. With `recipients`, the plans differ in which of the first so many vertices they match.
pub(crate) fn list(
    problem: &Presolved,
    recipients: Option<usize>,
    limit: usize,
    deadline: &Deadline,
) -> Result<PlanList> {
    let mut lister = Lister {
        problem,
        incidence: problem.items.incidence(problem.items.ids()),
        // One plan past the limit shows that the list is incomplete.
        wanted: limit.saturating_add(1),
        deadline,
        plans: Vec::new(),
        known: HashSet::new(),
    };
    lister.add(problem.best.clone());
    let is_exhausted = match recipients {
        Some(recipients) => lister.by_recipients(recipients)?,
        None => lister.by_exchanges()?,
    };
    let complete = is_exhausted && lister.plans.len() <= limit;
    lister.plans.truncate(limit);
    Ok(PlanList { plans: lister.plans, complete })
}

struct Lister<'a> {
    problem: &'a Presolved,
    incidence: Vec<Vec<ItemId>>,
    wanted: usize,
    deadline: &'a Deadline,
    plans: Vec<Selection>,
    known: HashSet<Selection>,
}

/// A vertex joins an item, or stays unmatched.
#[derive(Clone, Copy)]
struct Decision {
    vertex: Vertex,
    item: Option<ItemId>,
}

/// The plans that follow some decisions, and one of them if it is known.
struct Subtree {
    decisions: Vec<Decision>,
    example: Option<Selection>,
}

impl Lister<'_> {
    fn add(&mut self, mut plan: Selection) {
        plan.sort_unstable();
        if self.known.insert(plan.clone()) {
            self.plans.push(plan);
        }
    }

    fn must_stop(&self) -> bool {
        self.plans.len() >= self.wanted || self.deadline.passed()
    }

    /// Each plan found splits what is left by the first recipient whom another plan treats differently (Lawler, 1972).
    fn by_recipients(&mut self, recipients: usize) -> Result<bool> {
        let problem = self.problem;
        let is_open = |&vertex: &Vertex| !self.incidence[vertex].is_empty() && !problem.required[vertex];
        let open: Vec<Vertex> = Vertex::below(recipients).filter(is_open).collect();
        // Each entry stands for the plans that agree with a known one on the first `agreed` open recipients.
        let mut pending = vec![(problem.items.matched(&problem.best), 0)];
        while let Some((matched, agreed)) = pending.pop() {
            let Some(&next) = open.get(agreed) else { continue };
            if self.must_stop() {
                return Ok(false);
            }
            let mut query = problem.on_target();
            for &vertex in &open[..agreed] {
                query = query.with_vertex(vertex, matched[vertex]);
            }
            let answer = query.with_vertex(next, !matched[next]).find(self.deadline)?;
            pending.push((matched, agreed + 1));
            match answer {
                Answer::Found(plan) => {
                    pending.push((problem.items.matched(&plan), agreed + 1));
                    self.add(plan);
                }
                Answer::Impossible => {}
                Answer::Stopped(_) => return Ok(false),
            }
        }
        Ok(true)
    }

    /// Backtracking lists plans in microseconds each, but can get lost where there are none. A subtree where it does
    /// goes to the solver, which either closes it or names the branch to try first.
    fn by_exchanges(&mut self) -> Result<bool> {
        if let Some(split) = self.problem.items.split() {
            self.vary_last_arcs(split);
            self.random_walk();
        }
        let mut pending = vec![Subtree { decisions: Vec::new(), example: Some(self.problem.best.clone()) }];
        while let Some(Subtree { decisions, example }) = pending.pop() {
            if self.must_stop() {
                return Ok(false);
            }
            if self.backtrack(PartialPlan::new(self.problem, &decisions)) {
                continue;
            }
            let partial = PartialPlan::new(self.problem, &decisions);
            let answer = match example {
                Some(plan) => Answer::Found(plan),
                None => partial.query().find(self.deadline)?,
            };
            let example = match answer {
                Answer::Found(plan) => plan,
                Answer::Impossible => continue,
                Answer::Stopped(_) => return Ok(false),
            };
            let mut holders = vec![None; self.incidence.len()];
            for &item in &example {
                for &vertex in self.problem.items.members(item) {
                    holders[vertex] = Some(item);
                }
            }
            let is_followed = |branch: &Decision| holders[branch.vertex] == branch.item;
            let mut branches = partial.branches(&self.incidence).unwrap_or_default();
            branches.sort_by_key(is_followed);
            for branch in branches {
                let decisions = [&decisions[..], &[branch]].concat();
                pending.push(Subtree { decisions, example: is_followed(&branch).then(|| example.clone()) });
            }
            self.add(example);
        }
        Ok(true)
    }

    /// Adds the plans that differ from a known one only in the last arc of a chain. In a dense pool they are many, and
    /// the other searches come upon few of them.
    fn vary_last_arcs(&mut self, split: NodeSplit) {
        let Presolved { items, floors, .. } = self.problem;
        let mut next = 0;
        while next < self.plans.len() && !self.must_stop() {
            let groups = items.group(&self.plans[next]);
            let matched = items.matched(&self.plans[next]);
            let is_open = |&item: &ItemId| items.arc(item).is_some_and(|arc| !matched[arc.to]);
            for &last in groups.iter().filter_map(|group| group.last()) {
                let Some(arc) = items.arc(last) else { continue };
                let others: Vec<_> =
                    self.incidence[split.out_node(arc.from)].iter().copied().filter(is_open).collect();
                for other in others {
                    let varied = groups.iter().flatten().map(|&item| if item == last { other } else { item });
                    let plan = items.with_slacks(varied.collect());
                    if items.reaches(&plan, floors) {
                        self.add(plan);
                    }
                }
            }
            next += 1;
        }
    }

    /// Adds plans by tabu search, for as long as that finds new ones. Among arcs, backtracking seldom does.
    fn random_walk(&mut self) {
        let query = self.problem.on_target();
        let mut random = Random::seed_from_u64(0);
        let mender = Mender::new(&query);
        let mut idle_tries = 0;
        while idle_tries < MOST_IDLE_TRIES && !self.must_stop() {
            let known = self.plans.len();
            let forced = ItemId(random.random_range(0..query.items.len()) as u32);
            if let (Some(plan), _) = mender.mend(&self.plans[known - 1], forced, self.deadline) {
                self.add(plan);
            }
            idle_tries = if self.plans.len() > known { 0 } else { idle_tries + 1 };
        }
    }

    /// Adds the plans that extend `partial`. False if it gave up before the end.
    fn backtrack(&mut self, mut partial: PartialPlan) -> bool {
        let mut untried: Vec<Vec<Decision>> = Vec::new();
        let mut dead_ends = 0;
        loop {
            let branches = partial.branches(&self.incidence);
            if branches.is_none() && self.problem.items.reaches(&partial.plan(), &self.problem.floors) {
                self.add(partial.plan());
                dead_ends = 0;
            } else if branches.as_ref().is_none_or(Vec::is_empty) {
                dead_ends += 1;
            }
            untried.push(branches.unwrap_or_default());
            loop {
                if let Some(decision) = untried.last_mut().and_then(Vec::pop) {
                    partial.decide(decision);
                    break;
                }
                untried.pop();
                if untried.is_empty() {
                    return true;
                }
                partial.undo();
            }
            if dead_ends > MOST_DEAD_ENDS || self.must_stop() {
                return false;
            }
        }
    }
}

struct PartialPlan<'a> {
    problem: &'a Presolved,
    /// Those of the last level.
    duals: &'a Duals,
    decisions: Vec<Decision>,
    /// For each vertex: whether a decision covers it.
    settled: Vec<bool>,
    /// What is left of the gap, before each decision and now.
    gaps: Vec<f64>,
}

impl<'a> PartialPlan<'a> {
    fn new(problem: &'a Presolved, decisions: &[Decision]) -> Self {
        let duals = &problem.duals[problem.duals.len() - 1];
        let settled = vec![false; problem.items.vertices()];
        let gaps = vec![duals.gap(&problem.floors)];
        let mut partial = Self { problem, duals, decisions: Vec::new(), settled, gaps };
        for &decision in decisions {
            partial.decide(decision);
        }
        partial
    }

    fn gap_after(&self, decision: Decision) -> f64 {
        let items = &self.problem.items;
        let cost = match decision.item {
            None => self.duals.vertices[decision.vertex],
            Some(item) => match items.item(item) {
                Item::Exchange { .. } => self.duals.reduced_cost(items.sets(), item.index()),
                Item::Arc(_) | Item::Slack(_) => 0.0,
            },
        };
        self.gaps[self.decisions.len()] - cost
    }

    fn mark(&mut self, decision: Decision, settled: bool) {
        self.settled[decision.vertex] = settled;
        for member in self.problem.items.members_of(decision.item.as_slice()) {
            self.settled[member] = settled;
        }
    }

    fn decide(&mut self, decision: Decision) {
        self.gaps.push(self.gap_after(decision));
        self.decisions.push(decision);
        self.mark(decision, true);
    }

    fn undo(&mut self) {
        self.gaps.pop();
        if let Some(decision) = self.decisions.pop() {
            self.mark(decision, false);
        }
    }

    fn plan(&self) -> Selection {
        self.decisions.iter().filter_map(|decision| decision.item).collect()
    }

    fn is_open(&self, item: ItemId) -> bool {
        self.problem.items.members(item).iter().all(|&vertex| !self.settled[vertex])
    }

    /// The decisions within the gap about the vertex that has fewest, or `None` once the plan is whole.
    fn branches(&self, incidence: &[Vec<ItemId>]) -> Option<Vec<Decision>> {
        let options = |vertex: Vertex| {
            let items = incidence[vertex].iter().filter(|&&item| self.is_open(item)).map(|&item| Some(item));
            let choices = items.chain((!self.problem.required[vertex]).then_some(None));
            choices
                .map(move |item| Decision { vertex, item })
                .filter(|&decision| self.gap_after(decision) >= 0.0)
        };
        let mut chosen = None;
        let mut fewest = usize::MAX;
        for vertex in Vertex::below(incidence.len()) {
            if self.settled[vertex] || incidence[vertex].is_empty() {
                continue;
            }
            let count = options(vertex).take(fewest).count();
            if count < fewest {
                (chosen, fewest) = (Some(vertex), count);
            }
            if count <= 1 {
                break;
            }
        }
        chosen.map(|vertex| options(vertex).collect())
    }

    /// The plans on target that extend this one.
    fn query(&self) -> Query<'a> {
        let mut query = self.problem.on_target();
        query.allowed = query.items.ids().map(|item| self.is_open(item)).collect();
        for decision in &self.decisions {
            if let Some(item) = decision.item {
                query.allowed[item] = true;
                query.required[decision.vertex] = true;
            }
        }
        query
    }
}
