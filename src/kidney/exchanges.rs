//! Listing a pool's cycles and chains.

use std::collections::VecDeque;

use petgraph::Direction::Incoming;

use super::appraise::Appraiser;
use super::pool::Offer;
use super::{Pool, Rules, Value};
use crate::deadline::Deadline;
use crate::{Error, Result};

/// The most places (vertices summed over exchanges) that are listed: five million exchanges of three.
const MAX_PLACES: usize = 15_000_000;

/// In a plan on the device: the holder of a vertex that is in no exchange.
pub(crate) const UNMATCHED: u32 = u32::MAX;

/// A list of exchanges over the vertices `0..vertices`.
#[derive(Clone, Debug)]
pub(crate) struct Exchanges {
    pub vertices: usize,
    /// For each level of the objective, the greatest value that divides every exchange's.
    pub units: Vec<Value>,
    ends: Vec<u32>,
    members: Vec<u32>,
    values: Vec<i64>,
}

impl Exchanges {
    /// Every exchange that the rules allow, or `None` if time runs out.
    pub fn list(pool: &Pool, rules: &Rules, deadline: &Deadline) -> Result<Option<Self>> {
        let (vertices, appraiser) = (pool.vertices() as u32, Appraiser::new(pool, rules));
        appraiser.check()?;
        let mut search = Search {
            pool,
            rules,
            deadline,
            appraiser,
            outgoing: (0..vertices).map(|vertex| pool.sorted_arcs(vertex)).collect(),
            incoming: (0..vertices)
                .map(|vertex| pool.arcs(vertex, Incoming).map(|arc| arc.0).collect())
                .collect(),
            members: Vec::new(),
            found: Self::none(pool.vertices(), Self::levels_of(pool, rules)),
        };
        for start in 0..vertices {
            if !search.from(start, pool.is_altruist(start))? {
                return Ok(None);
            }
        }
        Ok(Some(search.found.in_common_units()))
    }

    /// Where anyone is required, a level that counts them comes before those of the objective.
    pub fn levels_of(pool: &Pool, rules: &Rules) -> usize {
        usize::from(!pool.duties().is_empty()) + rules.objective.len()
    }

    /// An empty list, counted in millionths.
    pub fn none(vertices: usize, levels: usize) -> Self {
        Self { vertices, units: vec![Value(1); levels], ends: vec![], members: vec![], values: vec![] }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn levels(&self) -> usize {
        self.units.len()
    }

    /// The exchange's vertices in giving order. A chain starts with its altruist.
    pub fn members(&self, exchange: usize) -> &[u32] {
        let start = exchange.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.members[start as usize..self.ends[exchange] as usize]
    }

    /// The exchange's value at each level, in units.
    pub fn values(&self, exchange: usize) -> &[i64] {
        &self.values[exchange * self.levels()..][..self.levels()]
    }

    /// The exchange's value at the last level.
    pub fn worth(&self, exchange: usize) -> f64 {
        self.values(exchange)[self.levels() - 1] as f64 * self.units[self.levels() - 1].to_f64()
    }

    /// A plan's value at each level, in units.
    pub fn total(&self, plan: &[usize]) -> Vec<i64> {
        (0..self.levels()).map(|level| plan.iter().map(|&c| self.values(c)[level]).sum()).collect()
    }

    /// Whether a plan has at least these values at the first levels.
    pub fn reaches(&self, plan: &[usize], floors: &[i64]) -> bool {
        self.total(plan).iter().zip(floors).all(|(value, floor)| value >= floor)
    }

    /// Whether each vertex is in the plan.
    pub fn matched(&self, plan: &[usize]) -> Vec<bool> {
        let mut matched = vec![false; self.vertices];
        plan.iter().flat_map(|&c| self.members(c)).for_each(|&vertex| matched[vertex as usize] = true);
        matched
    }

    /// The plan that takes each of these exchanges in turn, if it still fits.
    pub fn pack(&self, order: &[usize]) -> Vec<usize> {
        let mut used = vec![false; self.vertices];
        let fits = |&c: &usize| {
            let free = self.members(c).iter().all(|&vertex| !used[vertex as usize]);
            self.members(c).iter().for_each(|&vertex| used[vertex as usize] |= free);
            free
        };
        order.iter().copied().filter(fits).collect()
    }

    /// A plan as the device holds it: each vertex's exchange, or `UNMATCHED`.
    pub fn holders(&self, plan: impl IntoIterator<Item = usize>) -> Vec<u32> {
        let mut holders = vec![UNMATCHED; self.vertices];
        for c in plan {
            self.members(c).iter().for_each(|&vertex| holders[vertex as usize] = c as u32);
        }
        holders
    }

    /// The reverse of [`holders`](Self::holders).
    pub fn held(&self, holders: &[u32]) -> impl Iterator<Item = usize> {
        let is_first = |&(&holder, vertex): &(&u32, u32)| {
            holder != UNMATCHED && self.members(holder as usize)[0] == vertex
        };
        holders.iter().zip(0..self.vertices as u32).filter(is_first).map(|(&holder, _)| holder as usize)
    }

    /// For each vertex, the exchanges that hold it.
    pub fn by_vertex(&self) -> Vec<Vec<usize>> {
        let mut holding = vec![Vec::new(); self.vertices];
        for exchange in 0..self.len() {
            self.members(exchange).iter().for_each(|&vertex| holding[vertex as usize].push(exchange));
        }
        holding
    }

    /// The chosen exchanges, numbered afresh in the order given.
    pub fn select(&self, chosen: &[usize]) -> Self {
        let mut selected = Self { units: self.units.clone(), ..Self::none(self.vertices, 0) };
        for &exchange in chosen {
            selected.push(self.members(exchange).iter().copied(), self.values(exchange).iter().copied());
        }
        selected
    }

    /// The same exchanges over only the vertices that they use, and each new vertex's old number.
    pub fn compact(mut self) -> (Self, Vec<u32>) {
        let mut used = self.members.clone();
        used.sort_unstable();
        used.dedup();
        self.members.iter_mut().for_each(|vertex| *vertex = used.partition_point(|old| old < vertex) as u32);
        self.vertices = used.len();
        (self, used)
    }

    fn push(&mut self, members: impl Iterator<Item = u32>, values: impl Iterator<Item = i64>) {
        self.members.extend(members);
        self.values.extend(values);
        self.ends.push(self.members.len() as u32);
    }

    fn in_common_units(mut self) -> Self {
        let levels = self.levels();
        for level in 0..levels {
            let values = self.values.iter().skip(level).step_by(levels);
            let unit = values.fold(0, |unit, value| gcd(value.abs(), unit)).max(1);
            self.values.iter_mut().skip(level).step_by(levels).for_each(|value| *value /= unit);
            self.units[level] = Value(unit);
        }
        self
    }
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

struct Search<'a> {
    pool: &'a Pool,
    rules: &'a Rules,
    deadline: &'a Deadline,
    appraiser: Appraiser<'a>,
    outgoing: Vec<Vec<(u32, &'a [Offer])>>,
    incoming: Vec<Vec<u32>>,
    /// Room for the vertices of one exchange.
    members: Vec<u32>,
    found: Exchanges,
}

/// A vertex on the path being extended.
struct Stop<'a> {
    vertex: u32,
    /// The arc that led here.
    arc: Option<&'a [Offer]>,
    next_arc: usize,
}

impl<'a> Search<'a> {
    /// Lists the chains from an altruist, or the cycles whose lowest vertex is `start`. False if out of time.
    fn from(&mut self, start: u32, chain: bool) -> Result<bool> {
        let way_back = if chain { Vec::new() } else { self.distances_to(start) };
        let mut on_path = vec![false; self.outgoing.len()];
        let mut path = vec![Stop { vertex: start, arc: None, next_arc: 0 }];
        let mut steps = 0_u64;
        while let Some(last) = path.last_mut() {
            if steps.is_multiple_of(1 << 16) && self.deadline.passed() {
                return Ok(false);
            }
            steps += 1;
            let Some(&(next, arc)) = self.outgoing[last.vertex as usize].get(last.next_arc) else {
                on_path[last.vertex as usize] = false;
                path.pop();
                continue;
            };
            last.next_arc += 1;
            let fits = if chain {
                path.len() <= self.rules.max_chain
            } else {
                way_back[next as usize].is_some_and(|arcs| path.len() + arcs <= self.rules.max_cycle)
            };
            if !fits || on_path[next as usize] {
                continue;
            }
            if next == start {
                self.record(&path, Some(arc))?;
                continue;
            }
            path.push(Stop { vertex: next, arc: Some(arc), next_arc: 0 });
            on_path[next as usize] = true;
            if chain {
                self.record(&path, None)?;
                if path.len() > self.rules.max_chain {
                    on_path[next as usize] = false;
                    path.pop();
                }
            }
        }
        Ok(true)
    }

    /// The fewest arcs from each vertex back to `start` through higher vertices, where a cycle has room for them.
    fn distances_to(&self, start: u32) -> Vec<Option<usize>> {
        let mut distances = vec![None; self.incoming.len()];
        distances[start as usize] = Some(0);
        let mut queue = VecDeque::from([(start, 1)]);
        while let Some((vertex, distance)) = queue.pop_front().filter(|next| next.1 < self.rules.max_cycle) {
            for &source in &self.incoming[vertex as usize] {
                if source > start && distances[source as usize].is_none() {
                    distances[source as usize] = Some(distance);
                    queue.push_back((source, distance + 1));
                }
            }
        }
        distances
    }

    fn record(&mut self, path: &[Stop<'a>], closing: Option<&'a [Offer]>) -> Result<()> {
        if self.found.members.len() + path.len() > MAX_PLACES {
            let Rules { max_cycle, max_chain, .. } = self.rules;
            return Err(Error::Limit(format!(
                "cycles of up to {max_cycle} and chains of up to {max_chain} give too many exchanges to list \
                 (over {}); lower --max-cycle or --max-chain",
                self.found.len()
            )));
        }
        self.members.clear();
        self.members.extend(path.iter().map(|stop| stop.vertex));
        let (duties, arcs) = (self.pool.duties(), path.iter().filter_map(|stop| stop.arc).chain(closing));
        if let Some((_, values)) = self.appraiser.appraise(&self.members, arcs)? {
            let required = (!duties.is_empty())
                .then(|| self.members.iter().filter(|vertex| duties.contains_key(vertex)).count() as i64);
            self.found.push(self.members.iter().copied(), required.into_iter().chain(values.iter().copied()));
        }
        Ok(())
    }
}
