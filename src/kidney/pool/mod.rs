//! A pool: recipients, donors, and who can give to whom.

mod builder;
mod json;
mod wmd;

use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

pub use builder::PoolBuilder;

use super::Value;
use crate::{Error, Result, input};

/// An ABO blood group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[expect(missing_docs, reason = "the names are the groups")]
pub enum BloodGroup {
    O,
    A,
    B,
    AB,
}

impl BloodGroup {
    /// The four groups.
    pub const ALL: [Self; 4] = [Self::O, Self::A, Self::B, Self::AB];

    /// Whether a donor of this group can give to a recipient of that one.
    pub fn suits(self, recipient: Self) -> bool {
        self == Self::O || recipient == Self::AB || self == recipient
    }
}

impl FromStr for BloodGroup {
    type Err = Error;

    /// Reads a group in either letter case, with or without a rhesus sign.
    fn from_str(text: &str) -> Result<Self> {
        match text.trim().trim_end_matches(['+', '-']).to_uppercase().as_str() {
            "O" | "0" => Ok(Self::O),
            "A" => Ok(Self::A),
            "B" => Ok(Self::B),
            "AB" => Ok(Self::AB),
            _ => Err(Error::Input(format!("the blood group {text:?} is not O, A, B or AB"))),
        }
    }
}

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

#[derive(Debug)]
struct Contents {
    recipients: Vec<Recipient>,
    donors: Vec<Donor>,
    /// Vertices are the recipients, then the altruists, each holding its donors. An arc holds the offer of
    /// every donor who can make that gift, best score first.
    graph: DiGraph<Vec<usize>, Vec<Offer>>,
    notes: Vec<String>,
}

/// A kidney exchange pool. Clones share their data.
///
/// Read one with [`Pool::read`], or make one with a [`PoolBuilder`].
#[derive(Clone, Debug)]
pub struct Pool {
    contents: Arc<Contents>,
    sha256: Option<String>,
}

impl Pool {
    /// The most recipients and altruists, together, that a pool may have.
    pub const MAX_SIZE: usize = 20_000;

    /// Reads a kep_solver `.json` file or a PrefLib `.wmd` file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let (pool, sha256) = input::read(path, |text| match extension.as_str() {
            "json" => Self::from_json(text),
            "wmd" => Self::from_wmd(text),
            _ => Err(Error::Input("the name must end in .json (kep_solver) or .wmd (PrefLib)".into())),
        })?;
        Ok(Self { sha256: Some(sha256), ..pool })
    }

    /// Parses kep_solver's JSON, schemas 1 to 3.
    pub fn from_json(text: &str) -> Result<Self> {
        json::parse(text)
    }

    /// The pool in kep_solver's JSON, schema 1.
    pub fn to_json(&self) -> String {
        json::write(self)
    }

    /// Parses PrefLib's `.wmd`, in the style from before or after September 2022.
    pub fn from_wmd(text: &str) -> Result<Self> {
        wmd::parse(text)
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
        let arcs = self.contents.graph.edge_references();
        let mut gifts: Vec<_> = arcs
            .flat_map(|arc| {
                arc.weight().iter().map(move |offer| (offer.donor, arc.target().index(), offer.score))
            })
            .collect();
        gifts.sort_unstable();
        gifts
            .into_iter()
            .map(|(donor, recipient, score)| (&self.donors()[donor], &self.recipients()[recipient], score))
    }

    /// What the input holds that plays no part in a plan, as sentences for the user.
    pub fn notes(&self) -> &[String] {
        &self.contents.notes
    }

    /// The SHA-256 of the file that the pool was read from.
    pub fn sha256(&self) -> Option<&str> {
        self.sha256.as_deref()
    }

    pub(crate) fn vertices(&self) -> usize {
        self.contents.graph.node_count()
    }

    pub(crate) fn is_altruist(&self, vertex: u32) -> bool {
        vertex as usize >= self.recipients().len()
    }

    pub(crate) fn donors_of(&self, vertex: u32) -> impl Iterator<Item = &Donor> {
        self.contents.graph[NodeIndex::from(vertex)].iter().map(|&donor| &self.donors()[donor])
    }

    /// The far end and the best offer of each arc that leaves or enters `vertex`.
    pub(crate) fn arcs(&self, vertex: u32, direction: Direction) -> impl Iterator<Item = (u32, Offer)> {
        self.contents.graph.edges_directed(vertex.into(), direction).map(move |arc| {
            let end = if direction == Direction::Outgoing { arc.target() } else { arc.source() };
            (end.index() as u32, arc.weight()[0])
        })
    }

    /// The best offer of an arc that exists.
    pub(crate) fn offer(&self, from: u32, to: u32) -> Offer {
        let graph = &self.contents.graph;
        graph[graph.find_edge(from.into(), to.into()).expect("exchanges follow arcs")][0]
    }
}
