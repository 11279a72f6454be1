//! Parts of a pool, and what an analyst requires or rules out.

use std::collections::BTreeMap;
use std::sync::Arc;

use petgraph::Direction::Outgoing;

use super::arcs::ListedArc;
use super::{Contents, Donor, Offer, Pool};
use crate::{Error, Result};

/// Someone in a pool, or one gift.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Party {
    /// A recipient, by id.
    Recipient(String),
    /// A donor, by id.
    Donor(String),
    /// A gift: the ids of the donor and of the recipient.
    Arc(String, String),
}

impl std::fmt::Display for Party {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Recipient(id) => write!(f, "recipient:{id}"),
            Self::Donor(id) => write!(f, "donor:{id}"),
            Self::Arc(donor, recipient) => write!(f, "arc:{donor}:{recipient}"),
        }
    }
}

/// What a vertex must do in every plan: be in an exchange and, perhaps, give through one donor to one recipient.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Duty {
    pub donor: Option<usize>,
    pub to: Option<u32>,
}

impl Duty {
    /// To end a chain: no arc leads to this vertex.
    const LAST: Self = Self { donor: None, to: Some(u32::MAX) };

    /// Those of an arc's offers that keep to the duty.
    pub fn allowed(self, to: u32, offers: &[Offer]) -> impl Iterator<Item = &Offer> {
        let allows_recipient = self.to.is_none_or(|required| required == to);
        offers.iter().filter(move |offer| allows_recipient && self.allows_donor(offer.donor))
    }

    fn allows_donor(self, donor: usize) -> bool {
        self.donor.is_none_or(|required| required == donor)
    }

    /// This duty, with what it leaves open taken from `other`.
    fn or(self, other: Self) -> Self {
        Self { donor: self.donor.or(other.donor), to: self.to.or(other.to) }
    }
}

/// A party, the vertex that it is or gives from, and what it says of that vertex's gift.
#[derive(Clone, Debug)]
pub(super) struct Located {
    party: Party,
    vertex: u32,
    duty: Duty,
}

impl Pool {
    /// Reads `recipient:ID`, `donor:ID` or `arc:DONOR:RECIPIENT`. A bare id will do where it can mean only one pair.
    pub fn party(&self, text: &str) -> Result<Party> {
        let arcs = |ids: &str| {
            let arc = |(at, _)| Party::Arc(ids[..at].into(), ids[at + 1..].into());
            ids.match_indices(':').map(arc).collect::<Vec<_>>()
        };
        let mut readings = match text.split_once(':').map(|(kind, ids)| (kind.to_lowercase(), ids)) {
            Some((kind, id)) if kind == "recipient" => vec![Party::Recipient(id.into())],
            Some((kind, id)) if kind == "donor" => vec![Party::Donor(id.into())],
            Some((kind, ids)) if kind == "arc" => arcs(ids),
            _ => [vec![Party::Recipient(text.into()), Party::Donor(text.into())], arcs(text)].concat(),
        };
        readings.retain(|party| self.locate(party).is_ok());
        let is_one_pair = |id: &str| {
            self.donors().iter().any(|donor| donor.id == id && donor.recipient.as_deref() == Some(id))
        };
        match &readings[..] {
            [only] => Ok(only.clone()),
            [first @ Party::Recipient(id), Party::Donor(_)] if is_one_pair(id) => Ok(first.clone()),
            [] => Err(Error::Input(format!(
                "the pool has no {text}; name recipient:ID, donor:ID or arc:DONOR:RECIPIENT"
            ))),
            [first, second, ..] => Err(Error::Input(format!("{text} could mean {first} or {second}"))),
        }
    }

    /// The pool in which these take no part. An excluded recipient is still listed, and is never matched.
    pub fn excluding(&self, parties: &[Party]) -> Result<Self> {
        if !self.duties.is_empty() {
            return Err(Error::Input("exclude before requiring".into()));
        }
        let found = parties.iter().map(|party| self.locate(party)).collect::<Result<Vec<_>>>()?;
        let is_out = |vertex: u32, donor: usize| {
            found
                .iter()
                .any(|out| out.vertex == vertex && out.duty.to.is_none() && out.duty.allows_donor(donor))
        };
        let is_named =
            |vertex: u32| found.iter().any(|out| out.vertex == vertex && out.duty == Duty::default());
        let is_cut = |donor: usize, to: u32| {
            is_named(to) || found.iter().any(|out| out.duty == Duty { donor: Some(donor), to: Some(to) })
        };
        let all: Vec<u32> = (0..self.vertices() as u32).collect();
        let part = self.part(&all, |vertex, donor| !is_out(vertex, donor), |donor, to| !is_cut(donor, to));
        let mut excluded = self.excluded.clone();
        for vertex in 0..self.recipients().len() as u32 {
            if is_named(vertex)
                || part.donor_numbers(vertex).is_empty() && !self.donor_numbers(vertex).is_empty()
            {
                excluded.push(vertex);
            }
        }
        Ok(Self { sources: self.sources.clone(), excluded, is_part: self.is_part, ..part })
    }

    /// The pool whose plans all match these recipients, have these donors give within it, and use these arcs.
    pub fn requiring(&self, parties: &[Party]) -> Result<Self> {
        self.with_duties(parties.iter().map(|party| self.locate(party)).collect::<Result<_>>()?)
    }

    /// The pool whose plans all have a chain that ends at this recipient.
    pub(crate) fn ending_at(&self, recipient: &str) -> Result<Self> {
        self.with_duties(vec![Located {
            duty: Duty::LAST,
            ..self.locate(&Party::Recipient(recipient.into()))?
        }])
    }

    /// How many requirements there are.
    pub(crate) fn requirements(&self) -> usize {
        self.required.len()
    }

    /// The pool with only the requirements at these places.
    pub(crate) fn requiring_only(&self, places: &[usize]) -> Result<Self> {
        let free = Self { required: Vec::new(), duties: BTreeMap::new(), ..self.clone() };
        free.with_duties(places.iter().map(|&place| self.required[place].clone()).collect())
    }

    pub(crate) fn is_excluded(&self, recipient: u32) -> bool {
        self.excluded.contains(&recipient)
    }

    pub(crate) fn has(&self, party: &Party) -> bool {
        self.locate(party).is_ok()
    }

    fn with_duties(&self, added: Vec<Located>) -> Result<Self> {
        let mut pool = self.clone();
        for located in added {
            let clashes = |earlier: &&Located| {
                earlier.vertex == located.vertex
                    && earlier.duty.or(located.duty) != located.duty.or(earlier.duty)
            };
            if let Some(earlier) = pool.required.iter().find(clashes) {
                return Err(unmet([earlier, &located]));
            }
            let joined = pool.duties.entry(located.vertex).or_default();
            *joined = located.duty.or(*joined);
            pool.required.push(located);
        }
        Ok(pool)
    }

    pub(crate) fn duties(&self) -> &BTreeMap<u32, Duty> {
        &self.duties
    }

    /// For each vertex, its [`sorted_arcs`](Self::sorted_arcs) but for those that what is required rules out.
    pub(crate) fn usable_arcs(&self) -> Vec<Vec<(u32, &[Offer])>> {
        let givers: BTreeMap<u32, u32> =
            self.duties.iter().filter_map(|(&from, duty)| Some((duty.to?, from))).collect();
        let usable = |from: u32| {
            let duty = self.duties.get(&from).copied().unwrap_or_default();
            let mut arcs = self.sorted_arcs(from);
            arcs.retain(|&(to, offers)| {
                duty.allowed(to, offers).next().is_some()
                    && givers.get(&to).is_none_or(|&giver| giver == from)
            });
            arcs
        };
        (0..self.vertices() as u32).map(usable).collect()
    }

    /// The error for requirements that no plan meets.
    pub(crate) fn unmet(&self) -> Error {
        unmet(&self.required)
    }

    pub(crate) fn is_unmet(&self, error: &Error) -> bool {
        error.to_string() == self.unmet().to_string()
    }

    fn locate(&self, party: &Party) -> Result<Located> {
        let missing = || Error::Input(format!("the pool has no {party}, or it is excluded"));
        let recipient = |id: &str| {
            let place = self.recipients().iter().position(|recipient| recipient.id == id);
            place.map(|place| place as u32).ok_or_else(missing)
        };
        let donor = |id: &str| self.donors().iter().position(|donor| donor.id == id).ok_or_else(missing);
        let (vertex, duty) = match party {
            Party::Recipient(id) => (recipient(id)?, Duty::default()),
            Party::Donor(id) => {
                let donor = donor(id)?;
                (self.vertex_of(donor), Duty { donor: Some(donor), to: None })
            }
            Party::Arc(from, to) => {
                let donor = donor(from)?;
                let to = recipient(to)?;
                if !self.offers(self.vertex_of(donor), to).iter().any(|offer| offer.donor == donor) {
                    return Err(missing());
                }
                (self.vertex_of(donor), Duty { donor: Some(donor), to: Some(to) })
            }
        };
        Ok(Located { party: party.clone(), vertex, duty })
    }

    /// The [`part`](Self::part) of these vertices, which some donors from outside it join as altruists.
    pub(crate) fn part_with_bridges(
        &self,
        vertices: &[u32],
        bridges: &[usize],
        keeps_arc: impl Fn(usize, u32) -> bool,
    ) -> Self {
        let mut pool = self.part(vertices, |_, _| true, &keeps_arc);
        let part = Arc::make_mut(&mut pool.contents);
        for &bridge in bridges {
            let donor = part.donors.len();
            let from = part.graph.add_node(vec![donor]);
            part.donors.push(Donor { recipient: None, ..self.donors()[bridge].clone() });
            part.vertex_of.push(from.index() as u32);
            for (to, offers) in self.arcs(self.vertex_of(bridge), Outgoing) {
                let offer = offers.iter().find(|offer| offer.donor == bridge && keeps_arc(bridge, to));
                if let (Some(offer), Ok(new_to)) = (offer, vertices.binary_search(&to)) {
                    part.graph.add_edge(from, (new_to as u32).into(), vec![Offer { donor, ..*offer }]);
                }
            }
        }
        pool
    }

    /// The pool of these vertices, given in rising order, with only some of their donors and of those donors' arcs.
    /// An altruist who is not kept leaves no vertex.
    pub(crate) fn part(
        &self,
        vertices: &[u32],
        keeps_donor: impl Fn(u32, usize) -> bool,
        mut keeps_arc: impl FnMut(usize, u32) -> bool,
    ) -> Self {
        let mut part = Contents { attributes: self.contents.attributes.clone(), ..Contents::default() };
        // The numbers in the part: of each vertex that keeps a donor, and of each donor who is kept.
        let mut new_vertices = vec![None; self.vertices()];
        let mut new_donors = vec![None; self.donors().len()];
        for &vertex in vertices {
            let mut members = Vec::new();
            for &donor in self.donor_numbers(vertex) {
                if keeps_donor(vertex, donor) {
                    new_donors[donor] = Some(part.donors.len());
                    members.push(part.donors.len());
                    part.donors.push(self.donors()[donor].clone());
                    part.vertex_of.push(part.graph.node_count() as u32);
                }
            }
            part.recipients.extend(self.recipients().get(vertex as usize).cloned());
            if !members.is_empty() {
                new_vertices[vertex as usize] = Some(part.graph.add_node(members));
            } else if !self.is_altruist(vertex) {
                // One who never had a donor may end a chain. One who has lost theirs takes no part.
                let node = part.graph.add_node(members);
                new_vertices[vertex as usize] = self.donor_numbers(vertex).is_empty().then_some(node);
            }
        }
        for &from in vertices {
            let Some(new_from) = new_vertices[from as usize] else { continue };
            for (to, offers) in self.arcs(from, Outgoing) {
                let Some(new_to) = new_vertices[to as usize] else { continue };
                let mut kept = Vec::new();
                for offer in offers {
                    if keeps_arc(offer.donor, to)
                        && let Some(donor) = new_donors[offer.donor]
                    {
                        kept.push(Offer { donor, score: offer.score });
                    }
                }
                if !kept.is_empty() {
                    part.graph.add_edge(new_from, new_to, kept);
                }
            }
        }
        for arc in &self.contents.waiting_arcs {
            if let (Some(donor), Some(to)) =
                (new_donors[arc.donor as usize], new_vertices[arc.recipient as usize])
            {
                part.waiting_arcs.push(ListedArc {
                    donor: donor as u32,
                    recipient: to.index() as u32,
                    ..*arc
                });
            }
        }
        let Self { failure_rate, has_waiting_list, .. } = *self;
        Self { failure_rate, has_waiting_list, is_part: true, ..Self::of(Arc::new(part)) }
    }
}

fn unmet<'a>(required: impl IntoIterator<Item = &'a Located>) -> Error {
    let name = |located: &Located| match located.duty {
        Duty::LAST => format!("a chain that ends at {}", located.party),
        _ => located.party.to_string(),
    };
    let names: Vec<String> = required.into_iter().map(name).collect();
    Error::Input(format!("no plan within the limits has all that is required: {}", names.join(", ")))
}
