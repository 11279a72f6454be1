//! Listing a pool's cycles and chains.

use std::collections::VecDeque;

use petgraph::Direction::Incoming;

use super::Exchanges;
use crate::control::Deadline;
use crate::kidney::objective::Appraiser;
use crate::kidney::pool::Offer;
use crate::kidney::{Pool, Rules};
use crate::{Error, Limit, Result};

/// The most places (vertices summed over exchanges) that are listed: five million exchanges of three.
const MAX_PLACES: usize = 15_000_000;
/// Steps of the search between two looks at the clock.
const STEPS_PER_LOOK: u64 = 1 << 16;

/// Gives exchanges their values at the problem's levels. Those are the objective's and, before them if anyone is
/// required, a level that counts the requirements which are met.
pub(crate) struct Valuer<'a> {
    pool: &'a Pool,
    appraiser: Appraiser<'a>,
    levels: usize,
    values: Vec<i64>,
}

impl<'a> Valuer<'a> {
    pub fn new(pool: &'a Pool, rules: &'a Rules) -> Result<Self> {
        let appraiser = Appraiser::new(pool, rules);
        appraiser.check()?;
        Ok(Self {
            pool,
            appraiser,
            levels: Self::first_level(pool) + rules.objective.len(),
            values: Vec::new(),
        })
    }

    /// The place among the problem's levels of the objective's first.
    pub fn first_level(pool: &Pool) -> usize {
        usize::from(!pool.duties().is_empty())
    }

    /// The values of the exchange of these members and arcs, or `None` if it is not allowed.
    pub fn value(
        &mut self,
        members: &[u32],
        arcs: impl Iterator<Item = &'a [Offer]>,
    ) -> Result<Option<&[i64]>> {
        let Some((_, values)) = self.appraiser.appraise(members, arcs)? else { return Ok(None) };
        let duties = self.pool.duties();
        self.values.clear();
        if !duties.is_empty() {
            self.values.push(members.iter().filter(|vertex| duties.contains_key(vertex)).count() as i64);
        }
        self.values.extend(values);
        Ok(Some(&self.values))
    }

    /// Those of these exchanges that are allowed, with their values here.
    pub fn value_all(&mut self, exchanges: &Exchanges) -> Result<Exchanges> {
        let pool = self.pool;
        let mut valued = Exchanges::none(pool.vertices(), self.levels);
        for members in (0..exchanges.len()).map(|exchange| exchanges.members(exchange)) {
            if let Some(values) = self.value(members, pool.offers_along(members))? {
                valued.push(members.iter().copied(), values.iter().copied());
            }
        }
        Ok(valued.in_common_units())
    }
}

impl Exchanges {
    /// Every exchange that the rules allow, or `None` if the deadline passes.
    pub fn list(pool: &Pool, rules: &Rules, deadline: &Deadline) -> Result<Option<Self>> {
        Ok(Lister::run(pool, rules, pool.vertices(), deadline)?.map(Self::in_common_units))
    }

    /// The cycles alone, in millionths.
    pub(super) fn list_cycles(pool: &Pool, rules: &Rules, deadline: &Deadline) -> Result<Option<Self>> {
        Lister::run(pool, rules, pool.recipients().len(), deadline)
    }
}

/// A depth-first search over paths.
struct Lister<'a> {
    rules: &'a Rules,
    deadline: &'a Deadline,
    valuer: Valuer<'a>,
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

impl<'a> Lister<'a> {
    /// The exchanges that start at the first so many vertices.
    fn run(
        pool: &'a Pool,
        rules: &'a Rules,
        starts: usize,
        deadline: &'a Deadline,
    ) -> Result<Option<Exchanges>> {
        let vertices = 0..pool.vertices() as u32;
        let sources = |vertex: u32| pool.arcs(vertex, Incoming).map(|(source, _)| source).collect();
        let mut lister = Self {
            rules,
            deadline,
            valuer: Valuer::new(pool, rules)?,
            outgoing: pool.usable_arcs(),
            incoming: vertices.map(sources).collect(),
            members: Vec::new(),
            found: Exchanges::none(pool.vertices(), Valuer::first_level(pool) + rules.objective.len()),
        };
        for start in 0..starts as u32 {
            if !lister.list_from(start, pool.is_altruist(start))? {
                return Ok(None);
            }
        }
        Ok(Some(lister.found))
    }

    /// Lists the chains from an altruist, or the cycles whose lowest vertex is `start`. False if the deadline passes.
    fn list_from(&mut self, start: u32, chain: bool) -> Result<bool> {
        let way_back = if chain { Vec::new() } else { self.distances_to(start) };
        let mut on_path = vec![false; self.outgoing.len()];
        let mut path = vec![Stop { vertex: start, arc: None, next_arc: 0 }];
        let mut steps = 0_u64;
        while let Some(last) = path.last_mut() {
            if steps.is_multiple_of(STEPS_PER_LOOK) && self.deadline.passed() {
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
        while let Some((vertex, distance)) = queue.pop_front()
            && distance < self.rules.max_cycle
        {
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
        if self.found.places() + path.len() > MAX_PLACES {
            let Rules { max_cycle, max_chain, .. } = self.rules;
            return Err(Error::Limit(Limit::ExchangesToList {
                max_cycle: *max_cycle,
                max_chain: *max_chain,
                listed: self.found.len(),
            }));
        }
        self.members.clear();
        self.members.extend(path.iter().map(|stop| stop.vertex));
        let arcs = path.iter().filter_map(|stop| stop.arc).chain(closing);
        if let Some(values) = self.valuer.value(&self.members, arcs)? {
            self.found.push(self.members.iter().copied(), values.iter().copied());
        }
        Ok(())
    }
}
