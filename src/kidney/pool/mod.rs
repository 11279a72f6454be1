//! A pool: recipients, donors, and who can give to whom.

mod arcs;
mod attributes;
mod blood_group;
mod builder;
mod crossmatch;
mod formats;
mod limits;
mod notes;
mod plausibility;
mod restrict;
mod terms;
mod words;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use petgraph::Direction::{self, Outgoing};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

pub use attributes::Attribute;
pub(crate) use attributes::{MAX_CHAIN, MAX_CYCLE};
pub use blood_group::BloodGroup;
pub use builder::PoolBuilder;
pub use crossmatch::{Crossmatch, CrossmatchSettings, Obstacle, TableOptions, crossmatch, crossmatch_with};
pub(crate) use formats::deserialize;
pub use formats::{Format, ReadOptions, Written, csv_cell};
pub use restrict::Party;

use self::arcs::ListedArc;
use self::attributes::Attributes;
use self::restrict::{Duty, Located};
use super::Value;

/// A patient who needs a kidney.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recipient {
    /// The id, as in the file.
    pub id: String,
    /// The blood group, where known.
    pub blood_group: Option<BloodGroup>,
    /// The calculated panel-reactive antibody level as a fraction, where known.
    pub pra: Option<f64>,
}

impl Recipient {
    /// The groups that results are given by.
    pub const GROUPS: [&str; 7] = [
        "blood group O",
        "blood group A",
        "blood group B",
        "blood group AB",
        "PRA below 20%",
        "PRA 20 to 84%",
        "PRA 85% or more",
    ];

    /// The least PRA of the second and of the third group by PRA.
    const PRA_BOUNDS: [f64; 2] = [0.2, 0.85];

    /// The recipient's places in [`GROUPS`](Self::GROUPS), as far as they are known.
    pub fn groups(&self) -> impl Iterator<Item = usize> + use<> {
        let bounds_reached = |pra| Self::PRA_BOUNDS.partition_point(|&bound| bound <= pra);
        let band = self.pra.map(|pra| BloodGroup::ALL.len() + bounds_reached(pra));
        self.blood_group.map(|group| group as usize).into_iter().chain(band)
    }
}

/// Someone willing to give a kidney.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Donor {
    /// The id, as in the file. Donors and recipients have separate ids.
    pub id: String,
    /// The id of the donor's own recipient; `None` for an altruist.
    pub recipient: Option<String>,
    /// The blood group, where known.
    pub blood_group: Option<BloodGroup>,
    /// The age in years, where known.
    pub age: Option<f64>,
}

/// One donor's part in an arc of the merged graph.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Offer {
    pub donor: usize,
    pub score: Value,
}

#[derive(Clone, Debug, Default)]
struct Contents {
    recipients: Vec<Recipient>,
    donors: Vec<Donor>,
    vertex_of: Vec<u32>,
    /// Vertices are the recipients, then the altruists, each holding its donors. An arc holds the offer of
    /// every donor who can make that gift, best score first.
    graph: DiGraph<Vec<usize>, Vec<Offer>>,
    /// The arcs into recipients with no donor, while those may not end a chain. They are not in the graph.
    waiting_arcs: Vec<ListedArc>,
    attributes: Arc<Attributes>,
    notes: Vec<String>,
}

/// A kidney exchange pool. Clones share their data.
///
/// Read one with [`Pool::read`], or make one with a [`PoolBuilder`].
#[derive(Clone, Debug)]
pub struct Pool {
    contents: Arc<Contents>,
    sources: Vec<Source>,
    /// What is required, as it was asked.
    required: Vec<Located>,
    /// The same, joined for each vertex.
    duties: BTreeMap<u32, Duty>,
    /// The recipients whom an exclusion has taken out, or has left with no donor.
    excluded: Vec<u32>,
    /// The chance that an arc fails, where it has none of its own.
    failure_rate: Option<f64>,
    has_waiting_list: bool,
    /// Whether it was cut from a larger pool, so that it may by accident lack what a level needs.
    is_part: bool,
}

/// A file that a pool was read from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Source {
    /// Its path.
    pub path: PathBuf,
    /// The SHA-256 of its bytes.
    pub sha256: String,
}

impl Pool {
    /// The most recipients and altruists, together, that a pool may have.
    pub const MAX_SIZE: usize = 20_000;

    fn of(contents: Arc<Contents>) -> Self {
        Self {
            contents,
            sources: Vec::new(),
            required: Vec::new(),
            duties: BTreeMap::new(),
            excluded: Vec::new(),
            failure_rate: None,
            has_waiting_list: false,
            is_part: false,
        }
    }

    /// Every recipient, in the order of first mention.
    pub fn recipients(&self) -> &[Recipient] {
        &self.contents.recipients
    }

    /// Every donor, altruists included.
    pub fn donors(&self) -> &[Donor] {
        &self.contents.donors
    }

    /// The donors who have no recipient.
    pub fn altruists(&self) -> impl Iterator<Item = &Donor> {
        self.donors().iter().filter(|donor| donor.recipient.is_none())
    }

    /// Every possible gift, with its score, in the order of the donors and then of the recipients.
    pub fn gifts(&self) -> impl Iterator<Item = (&Donor, &Recipient, Value)> {
        self.donors().iter().enumerate().flat_map(|(number, donor)| {
            self.gifts_of(number).into_iter().map(move |(recipient, score)| (donor, recipient, score))
        })
    }

    /// What the input holds that is ignored or implausible, as sentences for the user.
    pub fn notes(&self) -> &[String] {
        &self.contents.notes
    }

    /// The file that the pool was read from, then any companions.
    pub fn sources(&self) -> &[Source] {
        &self.sources
    }

    /// The SHA-256 of the first of those.
    pub fn sha256(&self) -> Option<&str> {
        self.sources.first().map(|source| source.sha256.as_str())
    }

    pub(crate) fn is_part(&self) -> bool {
        self.is_part
    }

    pub(crate) fn vertices(&self) -> usize {
        self.contents.graph.node_count()
    }

    pub(crate) fn is_altruist(&self, vertex: u32) -> bool {
        vertex as usize >= self.recipients().len()
    }

    pub(crate) fn vertex_of(&self, donor: usize) -> u32 {
        self.contents.vertex_of[donor]
    }

    /// A vertex's donors, in the order of their ids.
    pub(crate) fn donor_numbers(&self, vertex: u32) -> &[usize] {
        &self.contents.graph[NodeIndex::from(vertex)]
    }

    pub(crate) fn donors_of(&self, vertex: u32) -> impl Iterator<Item = &Donor> {
        self.donor_numbers(vertex).iter().map(|&donor| &self.donors()[donor])
    }

    /// Of the known groups of a vertex's donors, the first in the order O, A, B, AB.
    pub(crate) fn donor_group(&self, vertex: u32) -> Option<BloodGroup> {
        self.donors_of(vertex).filter_map(|donor| donor.blood_group).min()
    }

    /// The far end and the offers of each arc that leaves or enters `vertex`.
    pub(crate) fn arcs(&self, vertex: u32, direction: Direction) -> impl Iterator<Item = (u32, &[Offer])> {
        self.contents.graph.edges_directed(vertex.into(), direction).map(move |arc| {
            let end = if direction == Outgoing { arc.target() } else { arc.source() };
            (end.index() as u32, &arc.weight()[..])
        })
    }

    /// The arcs that leave a vertex, in the order of their ends.
    pub(crate) fn sorted_arcs(&self, vertex: u32) -> Vec<(u32, &[Offer])> {
        let mut arcs: Vec<_> = self.arcs(vertex, Outgoing).collect();
        arcs.sort_unstable_by_key(|&(to, _)| to);
        arcs
    }

    /// The offers of an arc, best first. There are none if there is no such arc.
    pub(crate) fn offers(&self, from: u32, to: u32) -> &[Offer] {
        let graph = &self.contents.graph;
        graph.find_edge(from.into(), to.into()).map_or(&[], |arc| &graph[arc])
    }

    /// The offers of each arc of the exchange of these vertices, in giving order.
    pub(crate) fn offers_along(&self, members: &[u32]) -> impl Iterator<Item = &[Offer]> {
        let closing = (!self.is_altruist(members[0])).then_some(&members[0]);
        members.iter().zip(members[1..].iter().chain(closing)).map(|(&from, &to)| self.offers(from, to))
    }

    /// Whom a donor suits, with the score, in the order of the recipients.
    fn gifts_of(&self, donor: usize) -> Vec<(&Recipient, Value)> {
        let mut gifts = Vec::new();
        for (to, offers) in self.sorted_arcs(self.vertex_of(donor)) {
            if let Some(offer) = offers.iter().find(|offer| offer.donor == donor) {
                gifts.push((&self.recipients()[to as usize], offer.score));
            }
        }
        gifts
    }
}
