//! Parts of a pool, and what an analyst requires or rules out.

use std::collections::BTreeMap;
use std::sync::Arc;

use petgraph::Direction::Outgoing;

use super::{Contents, Offer, Pool};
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
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Duty {
    pub donor: Option<usize>,
    pub to: Option<u32>,
}

impl Duty {
    /// Those of an arc's offers that keep to the duty.
    pub fn allowed(self, to: u32, offers: &[Offer]) -> impl Iterator<Item = &Offer> {
        let keeps = move |offer: &&Offer| self.donor.is_none_or(|own| own == offer.donor);
        offers.iter().filter(move |offer| self.to.is_none_or(|own| own == to) && keeps(offer))
    }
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
            found.iter().any(|(own, duty)| {
                *own == vertex && duty.to.is_none() && duty.donor.is_none_or(|own| own == donor)
            })
        };
        let is_cut = |donor: usize, to: u32| {
            found.iter().any(|(_, duty)| (duty.donor, duty.to) == (Some(donor), Some(to)))
        };
        let all: Vec<u32> = (0..self.vertices() as u32).collect();
        let part = self.part(&all, |vertex, donor| !is_out(vertex, donor), |donor, to| !is_cut(donor, to));
        Ok(Self { sources: self.sources.clone(), ..part })
    }

    /// The pool whose plans all match these recipients, have these donors give within it, and use these arcs.
    pub fn requiring(&self, parties: &[Party]) -> Result<Self> {
        let mut pool = self.clone();
        for party in parties {
            let (vertex, new) = self.locate(party)?;
            let duty = pool.duties.entry(vertex).or_default();
            *duty = Duty { donor: new.donor.or(duty.donor), to: new.to.or(duty.to) };
            pool.required.push((party.clone(), vertex, new));
        }
        let is_overruled = |(_, vertex, own): &&(Party, u32, Duty)| {
            let duty = pool.duties[vertex];
            own.donor.is_some_and(|donor| duty.donor != Some(donor))
                || own.to.is_some_and(|to| duty.to != Some(to))
        };
        match pool.required.iter().find(is_overruled) {
            Some(_) => Err(pool.unmet()),
            None => Ok(pool),
        }
    }

    pub(crate) fn duties(&self) -> &BTreeMap<u32, Duty> {
        &self.duties
    }

    /// The error for requirements that no plan meets.
    pub(crate) fn unmet(&self) -> Error {
        let parties: Vec<String> = self.required.iter().map(|required| required.0.to_string()).collect();
        Error::Input(format!("no plan within the limits has all that is required: {}", parties.join(", ")))
    }

    /// The vertex that a party is or gives from, and what it says of that vertex's gift.
    fn locate(&self, party: &Party) -> Result<(u32, Duty)> {
        let recipient =
            |id: &str| self.recipients().iter().position(|recipient| recipient.id == id).map(|at| at as u32);
        let donor = |id: &str| self.donors().iter().position(|donor| donor.id == id);
        let gives = |donor: usize, to| (self.vertex_of(donor), Duty { donor: Some(donor), to });
        let found = match party {
            Party::Recipient(id) => recipient(id).map(|vertex| (vertex, Duty::default())),
            Party::Donor(id) => donor(id).map(|donor| gives(donor, None)),
            Party::Arc(from, to) => (donor(from).zip(recipient(to)))
                .filter(|&(donor, to)| {
                    self.offers(self.vertex_of(donor), to).iter().any(|offer| offer.donor == donor)
                })
                .map(|(donor, to)| gives(donor, Some(to))),
        };
        found.ok_or_else(|| Error::Input(format!("the pool has no {party}, or it is excluded")))
    }

    /// The pool of these vertices, given in rising order, with only some of their donors and of those donors' arcs.
    /// An altruist who is not kept leaves no vertex.
    pub(crate) fn part(
        &self,
        vertices: &[u32],
        keeps_donor: impl Fn(u32, usize) -> bool,
        mut keeps_arc: impl FnMut(usize, u32) -> bool,
    ) -> Self {
        let mut part = Contents::default();
        let (mut places, mut numbers) = (vec![None; self.vertices()], vec![None; self.donors().len()]);
        for &vertex in vertices {
            let mut own = Vec::new();
            for &donor in self.donor_numbers(vertex).iter().filter(|&&donor| keeps_donor(vertex, donor)) {
                numbers[donor] = Some(*own.push_mut(part.donors.len()));
                part.donors.push(self.donors()[donor].clone());
                part.vertex_of.push(part.graph.node_count() as u32);
            }
            part.recipients.extend(self.recipients().get(vertex as usize).cloned());
            if !own.is_empty() {
                places[vertex as usize] = Some(part.graph.add_node(own));
            } else if !self.is_altruist(vertex) {
                part.graph.add_node(own);
            }
        }
        for (vertex, from) in vertices.iter().filter_map(|&vertex| Some((vertex, places[vertex as usize]?))) {
            for (to, place, offers) in self
                .arcs(vertex, Outgoing)
                .filter_map(|(to, offers)| Some((to, places[to as usize]?, offers)))
            {
                let kept = offers.iter().filter(|offer| keeps_arc(offer.donor, to));
                let kept: Vec<_> = kept
                    .filter_map(|&offer| Some(super::Offer { donor: numbers[offer.donor]?, ..offer }))
                    .collect();
                if !kept.is_empty() {
                    part.graph.add_edge(from, place, kept);
                }
            }
        }
        Self::of(Arc::new(part))
    }
}
