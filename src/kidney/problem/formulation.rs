//! The two ways to state a pool as a set packing.
//!
//! The *cycle formulation* (Abraham, Blum and Sandholm, 2007) has an item for each cycle and each chain.
//!
//! Where chains are too many to list, the *arc formulation* has an item for each of their arcs, by node splitting. Each
//! recipient gets two more vertices, an *in-node* and an *out-node*; an altruist is its own out-node. A cycle holds all
//! three vertices of each member. An arc holds its recipient, that one's in-node, and the giver's out-node. A recipient
//! who is not matched takes a *slack* item, which holds both of their nodes. So if every in-node is held, no one gives
//! without receiving. A packing cannot forbid subtours or chains that are too long: those are found by following the arcs.

use std::collections::{HashMap, HashSet, VecDeque};

use petgraph::Direction::Outgoing;

use super::Exchanges;
use super::exchanges::claim;
use crate::control::Deadline;
use crate::kidney::ids::{ItemId, Vertex};
use crate::kidney::objective::Appraiser;
use crate::kidney::pool::Offer;
use crate::kidney::{Objective, Pool, Rules, Value};
use crate::{Error, Limit, Result};

/// Pricing chains takes time for each arc at each position in a chain, and memory for each person there.
const MOST_POSITIONS: usize = 20_000_000;
/// A person's memory at one position counts as so many arcs.
const ARCS_IN_A_PERSON: usize = 4;
/// Chains of up to this length are always listed: there are no more of them than of the cycles of three.
const ALWAYS_LISTED: usize = 2;
/// The limit on chains may not matter if they could hold this share of the recipients.
const ROOMY_SHARE: f64 = 0.7;

/// A plan, as the disjoint items of one formulation.
pub(crate) type Selection = Vec<ItemId>;

/// One gift of a chain.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Arc {
    pub from: Vertex,
    pub to: Vertex,
}

/// What an item stands for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Item {
    /// A cycle or a whole chain, whose first members are its so many people, in giving order.
    Exchange {
        people: u32,
    },
    Arc(Arc),
    /// This recipient is not matched.
    Slack(Vertex),
}

/// How the arc formulation numbers its vertices: the recipients, the altruists, the in-nodes, the out-nodes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NodeSplit {
    pub recipients: usize,
    /// The recipients and the altruists.
    pub people: usize,
    /// The most recipients in a chain.
    pub limit: usize,
}

impl NodeSplit {
    pub fn is_altruist(self, person: Vertex) -> bool {
        person.index() >= self.recipients
    }

    pub fn altruists(self) -> impl Iterator<Item = Vertex> {
        Vertex::below(self.people).skip(self.recipients)
    }

    /// Whether the chains could hold so many of the recipients that their limit may not matter.
    pub fn is_roomy(self) -> bool {
        (self.altruists().count() * self.limit) as f64 >= ROOMY_SHARE * self.recipients as f64
    }

    pub fn in_node(self, recipient: Vertex) -> Vertex {
        Vertex(self.people as u32 + recipient.0)
    }

    pub fn out_node(self, person: Vertex) -> Vertex {
        if self.is_altruist(person) { person } else { Vertex(2 * self.people as u32 + person.0) }
    }
}

#[derive(Clone, Debug)]
enum Chains {
    /// Every item is a whole exchange.
    Listed,
    /// The arcs come first, then the cycles, then the slack items.
    Arcs { split: NodeSplit, items: Vec<Item> },
}

/// The items that plans are made of, each with the vertices that it holds and its value at each level.
#[derive(Clone, Debug)]
pub(crate) struct Formulation {
    sets: Exchanges,
    chains: Chains,
}

impl From<Exchanges> for Formulation {
    fn from(sets: Exchanges) -> Self {
        Self { sets, chains: Chains::Listed }
    }
}

impl Formulation {
    /// The cycle formulation, unless there may be over `most_chains` and the objective is a sum over gifts.
    /// `None` if the deadline passes.
    pub fn new(pool: &Pool, rules: &Rules, most_chains: usize, deadline: &Deadline) -> Result<Option<Self>> {
        let recipients = pool.recipients().len();
        let split = NodeSplit { recipients, people: pool.vertices(), limit: rules.max_chain.min(recipients) };
        let is_sum_over_gifts = rules.objective.iter().all(Objective::is_sum_over_gifts);
        if !is_sum_over_gifts
            || Appraiser::new(pool, rules).shortest_own_chain() < split.limit
            || most_chains == usize::MAX
            || split.limit <= ALWAYS_LISTED
            || !has_more_walks(pool, split.limit, most_chains)
        {
            return Ok(Exchanges::list(pool, rules, deadline)?.map(Self::from));
        }
        check_positions(pool, split.limit)?;
        let cycles = Exchanges::list_cycles(pool, rules, deadline)?;
        Ok(cycles.map(|cycles| Self::with_arcs(pool, rules, split, &cycles)))
    }

    fn with_arcs(pool: &Pool, rules: &Rules, split: NodeSplit, cycles: &Exchanges) -> Self {
        let mut sets = cycles.blank(3 * split.people);
        let mut items = Vec::new();
        for (arc, values) in reachable_arcs(pool, rules, split) {
            sets.push(
                [arc.to, split.in_node(arc.to), split.out_node(arc.from)].map(|vertex| vertex.0),
                values,
            );
            items.push(Item::Arc(arc));
        }
        for cycle in 0..cycles.len() {
            let people = cycles.members(cycle).iter().map(|&person| Vertex(person));
            let in_nodes = people.clone().map(|person| split.in_node(person));
            let out_nodes = people.clone().map(|person| split.out_node(person));
            items.push(Item::Exchange { people: people.len() as u32 });
            let members = people.chain(in_nodes).chain(out_nodes);
            sets.push(members.map(|vertex| vertex.0), cycles.values(cycle).iter().copied());
        }
        for recipient in Vertex::below(split.recipients) {
            sets.push([split.in_node(recipient).0, split.out_node(recipient).0], vec![0; cycles.levels()]);
            items.push(Item::Slack(recipient));
        }
        Self { sets: sets.in_common_units(), chains: Chains::Arcs { split, items } }
    }

    /// The items as a plain list.
    pub fn sets(&self) -> &Exchanges {
        &self.sets
    }

    /// Present in the arc formulation.
    pub fn split(&self) -> Option<NodeSplit> {
        match self.chains {
            Chains::Listed => None,
            Chains::Arcs { split, .. } => Some(split),
        }
    }

    pub fn len(&self) -> usize {
        self.sets.len()
    }

    pub fn ids(&self) -> impl Iterator<Item = ItemId> + Clone + use<> {
        ItemId::below(self.len())
    }

    pub fn vertices(&self) -> usize {
        self.sets.vertices
    }

    /// How many of the vertices are people.
    pub fn people_count(&self) -> usize {
        self.split().map_or(self.vertices(), |split| split.people)
    }

    pub fn levels(&self) -> usize {
        self.sets.levels()
    }

    /// What the values of a level are counted in.
    pub fn unit(&self, level: usize) -> Value {
        self.sets.units[level]
    }

    pub fn members(&self, item: ItemId) -> &[Vertex] {
        bytemuck::cast_slice(self.sets.members(item.index()))
    }

    /// The vertices that these items hold.
    pub fn members_of<'a>(&'a self, items: &'a [ItemId]) -> impl Iterator<Item = Vertex> + Clone {
        items.iter().flat_map(|&item| self.members(item)).copied()
    }

    pub fn values(&self, item: ItemId) -> &[i64] {
        self.sets.values(item.index())
    }

    /// The largest size of an item's value at a level, and at least 1.
    pub fn largest_value(&self, level: usize) -> i64 {
        self.ids().map(|item| self.values(item)[level].abs()).fold(1, i64::max)
    }

    pub fn item(&self, item: ItemId) -> Item {
        match &self.chains {
            Chains::Listed => Item::Exchange { people: self.members(item).len() as u32 },
            Chains::Arcs { items, .. } => items[item],
        }
    }

    pub fn arc(&self, item: ItemId) -> Option<Arc> {
        if let Item::Arc(arc) = self.item(item) { Some(arc) } else { None }
    }

    pub fn is_exchange(&self, item: ItemId) -> bool {
        matches!(self.item(item), Item::Exchange { .. })
    }

    pub fn is_slack(&self, item: ItemId) -> bool {
        matches!(self.item(item), Item::Slack(_))
    }

    /// The value of these items at each level, in units.
    pub fn total(&self, items: &[ItemId]) -> Vec<i64> {
        (0..self.levels()).map(|level| items.iter().map(|&item| self.values(item)[level]).sum()).collect()
    }

    /// Whether these disjoint items are a plan, with at least these values at the first levels.
    pub fn reaches(&self, plan: &[ItemId], floors: &[i64]) -> bool {
        self.total(plan).iter().zip(floors).all(|(value, floor)| value >= floor) && self.makes_chains(plan)
    }

    /// For each vertex: whether one of these items holds it.
    pub fn matched(&self, items: &[ItemId]) -> Vec<bool> {
        let mut matched = vec![false; self.vertices()];
        for vertex in self.members_of(items) {
            matched[vertex] = true;
        }
        matched
    }

    /// For each vertex: whether it is an in-node, which every plan holds.
    pub fn in_nodes(&self) -> Vec<bool> {
        let mut is_in_node = vec![false; self.vertices()];
        if let Some(split) = self.split() {
            is_in_node[split.people..][..split.recipients].fill(true);
        }
        is_in_node
    }

    /// For each vertex, those of the `items` that hold it.
    pub fn incidence(&self, items: impl Iterator<Item = ItemId>) -> Vec<Vec<ItemId>> {
        let mut incidence = vec![Vec::new(); self.vertices()];
        for item in items {
            for &vertex in self.members(item) {
                incidence[vertex].push(item);
            }
        }
        incidence
    }

    /// Takes each of these groups of items in turn, if it still fits.
    pub fn pack<'a>(&self, groups: impl Iterator<Item = &'a [ItemId]>) -> Selection {
        let mut used = vec![false; self.vertices()];
        let mut plan = Vec::new();
        for items in groups {
            if claim(&mut used, self.members_of(items).map(|vertex| vertex.0)) {
                plan.extend(items);
            }
        }
        plan
    }

    /// The plan, with a slack item for each recipient whom it leaves out.
    pub fn with_slacks(&self, mut plan: Selection) -> Selection {
        if self.split().is_none() {
            return plan;
        }
        let held = self.matched(&plan);
        plan.extend(self.ids().filter(|&item| self.is_slack(item) && !held[self.members(item)[0]]));
        plan
    }

    /// The items of each exchange that these disjoint ones make. Arcs that no altruist leads to are left out.
    pub fn group(&self, plan: &[ItemId]) -> Vec<Vec<ItemId>> {
        let mut groups = Vec::new();
        let mut leaving = HashMap::new();
        for &item in plan {
            match self.item(item) {
                Item::Exchange { .. } => groups.push(vec![item]),
                Item::Arc(arc) => _ = leaving.insert(arc.from, (item, arc.to)),
                Item::Slack(_) => {}
            }
        }
        for mut giver in self.split().into_iter().flat_map(NodeSplit::altruists) {
            let mut chain = Vec::new();
            while let Some(&(item, recipient)) = leaving.get(&giver) {
                chain.push(item);
                giver = recipient;
            }
            if !chain.is_empty() {
                groups.push(chain);
            }
        }
        groups
    }

    /// Whether the arcs among these disjoint items make whole chains, within the limit.
    pub fn makes_chains(&self, plan: &[ItemId]) -> bool {
        self.broken_chain(plan).is_none()
    }

    /// Some arcs among these disjoint items that no plan has together, or that no altruist leads to: the start of a chain
    /// that is too long, or a subtour.
    pub fn broken_chain(&self, plan: &[ItemId]) -> Option<Vec<ItemId>> {
        let split = self.split()?;
        let groups = self.group(plan);
        if let Some(long) = groups.iter().find(|items| items.len() > split.limit.max(1)) {
            return Some(long[..=split.limit].to_vec());
        }
        let grouped: HashSet<ItemId> = groups.into_iter().flatten().collect();
        let loose = plan
            .iter()
            .filter(|item| !grouped.contains(item))
            .filter_map(|&item| Some((item, self.arc(item)?)));
        let (_, first) = loose.clone().next()?;
        let mut leaving: HashMap<_, _> = loose.map(|(item, arc)| (arc.from, (item, arc.to))).collect();
        let path = std::iter::successors(leaving.remove(&first.from), |(_, to)| leaving.remove(to));
        Some(path.map(|(item, _)| item).collect())
    }

    /// The people of one exchange, in giving order, from its items.
    pub fn people<'a>(&'a self, items: &'a [ItemId]) -> impl Iterator<Item = Vertex> + Clone {
        let altruist = self.arc(items[0]).map(|arc| arc.from);
        let others = items.iter().flat_map(|&item| {
            // An arc's first member is its recipient.
            let people = if let Item::Exchange { people } = self.item(item) { people as usize } else { 1 };
            &self.members(item)[..people]
        });
        altruist.into_iter().chain(others.copied())
    }

    /// The whole exchanges that these groups of items make.
    pub fn join<'a>(&self, groups: impl IntoIterator<Item = &'a Vec<ItemId>>) -> Exchanges {
        let mut whole = self.sets.blank(self.people_count());
        for items in groups {
            whole.push(self.people(items).map(|person| person.0), self.total(items));
        }
        whole
    }

    /// The chosen items, numbered afresh in the order given.
    pub fn select(&self, chosen: &[ItemId]) -> Self {
        let mut sets = self.sets.blank(self.vertices());
        for &item in chosen {
            sets.push(self.sets.members(item.index()).iter().copied(), self.values(item).iter().copied());
        }
        let chains = match self.split() {
            None => Chains::Listed,
            Some(split) => {
                Chains::Arcs { split, items: chosen.iter().map(|&item| self.item(item)).collect() }
            }
        };
        Self { sets, chains }
    }

    /// The same items, with these values at a new level before the others.
    pub fn with_first_level(&self, values: &[i64]) -> Self {
        let mut sets = self.sets.blank(self.vertices());
        sets.units.insert(0, Value(1));
        for item in self.ids() {
            let longer = [values[item]].into_iter().chain(self.values(item).iter().copied());
            sets.push(self.sets.members(item.index()).iter().copied(), longer);
        }
        Self { sets, chains: self.chains.clone() }
    }

    /// The same items, with these values at one more level.
    pub fn with_level(&self, values: &[i64]) -> Self {
        let mut sets = self.sets.blank(self.vertices());
        sets.units.push(Value(1));
        for item in self.ids() {
            let longer = self.values(item).iter().copied().chain([values[item]]);
            sets.push(self.sets.members(item.index()).iter().copied(), longer);
        }
        Self { sets, chains: self.chains.clone() }
    }
}

/// The arcs that a chain can reach, by breadth-first search, each with its value at each level in millionths.
fn reachable_arcs(pool: &Pool, rules: &Rules, split: NodeSplit) -> Vec<(Arc, Vec<i64>)> {
    let duties = pool.duties();
    let must_give = |person: u32| duties.get(&person).map(|duty| duty.donor.is_some());
    let mut queue: VecDeque<_> = split.altruists().map(|altruist| (altruist.0, 0)).collect();
    let mut reached = vec![false; split.people];
    let mut arcs = Vec::new();
    while let Some((from, position)) = queue.pop_front()
        && position < split.limit
    {
        let duty = duties.get(&from).copied().unwrap_or_default();
        for (to, offers) in pool.sorted_arcs(from) {
            let gains = |offer: &Offer| -> Vec<i64> {
                let (donor, recipient) = (&pool.donors()[offer.donor], &pool.recipients()[to as usize]);
                let gain = |level: &Objective| {
                    Some(level.sense() * level.of_gift(pool, donor, recipient, offer.score)?.0)
                };
                rules.objective.iter().filter_map(gain).collect()
            };
            let Some(best) = duty.allowed(to, offers).map(gains).max().filter(|_| to != from) else {
                continue;
            };
            let mut values = Vec::new();
            if !duties.is_empty() {
                values
                    .push(i64::from(must_give(from) == Some(true)) + i64::from(must_give(to) == Some(false)));
            }
            values.extend(best);
            arcs.push((Arc { from: Vertex(from), to: Vertex(to) }, values));
            if !reached[to as usize] {
                reached[to as usize] = true;
                queue.push_back((to, position + 1));
            }
        }
    }
    arcs
}

/// Fails if chains of up to `limit` are too long to price.
pub(super) fn check_positions(pool: &Pool, limit: usize) -> Result<()> {
    if limit * pool.gifts().count().max(ARCS_IN_A_PERSON * pool.vertices()) > MOST_POSITIONS {
        return Err(Error::Limit(Limit::ChainLength { max_chain: limit }));
    }
    Ok(())
}

/// Whether over `most` walks of up to `limit` arcs start at an altruist. Every chain is one.
pub(super) fn has_more_walks(pool: &Pool, limit: usize, most: usize) -> bool {
    let vertices = 0..pool.vertices() as u32;
    let mut ending: Vec<usize> = vertices.clone().map(|vertex| pool.is_altruist(vertex).into()).collect();
    let mut walks = 0;
    for _ in 0..limit {
        let mut next = vec![0; ending.len()];
        for from in vertices.clone().filter(|&from| ending[from as usize] > 0) {
            for (to, _) in pool.arcs(from, Outgoing) {
                next[to as usize] += ending[from as usize];
            }
        }
        walks += next.iter().sum::<usize>();
        if walks > most {
            return true;
        }
        ending = next;
    }
    false
}
