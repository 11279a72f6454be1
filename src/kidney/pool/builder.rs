//! Checking people and arcs, and merging each recipient's donors into one vertex.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use petgraph::graph::DiGraph;

use super::{Contents, Donor, Offer, Pool, Recipient};
use crate::kidney::Value;
use crate::{Error, Result};

/// Builds a [`Pool`] without a file.
///
/// ```
/// # use kepflow::kidney::PoolBuilder;
/// let mut pool = PoolBuilder::new();
/// pool.pair("d1", "r1")?.pair("d2", "r2")?.altruist("n1")?;
/// pool.arc("d1", "r2", 1.0)?.arc("d2", "r1", 1.0)?.arc("n1", "r1", 1.0)?;
/// assert_eq!(pool.build()?.recipients().len(), 2);
/// # Ok::<(), kepflow::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct PoolBuilder {
    recipients: Vec<Recipient>,
    described: Vec<bool>,
    recipient_index: HashMap<String, usize>,
    pub(super) donors: Vec<Donor>,
    donor_index: HashMap<String, usize>,
    arcs: Vec<(usize, Offer)>,
    /// Whether an arc with two scores is an error.
    refuses_repeats: bool,
    pub(super) notes: Vec<String>,
}

impl PoolBuilder {
    /// An empty pool.
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty pool in which no arc may have two scores.
    pub(super) fn strict() -> Self {
        Self { refuses_repeats: true, ..Self::default() }
    }

    /// Adds a donor with their own recipient. A recipient may have several donors.
    pub fn pair(&mut self, donor: &str, recipient: &str) -> Result<&mut Self> {
        self.donor(Donor { id: donor.into(), recipient: Some(recipient.into()), ..Donor::default() })
    }

    /// Adds a donor who has no recipient.
    pub fn altruist(&mut self, donor: &str) -> Result<&mut Self> {
        self.donor(Donor { id: donor.into(), ..Donor::default() })
    }

    /// Adds a donor with attributes.
    pub fn donor(&mut self, donor: Donor) -> Result<&mut Self> {
        if donor.id.is_empty() || donor.recipient.as_deref() == Some("") {
            return Err(Error::Input(format!("donor {:?}: an id is empty", donor.id)));
        }
        if self.donor_index.contains_key(&donor.id) {
            return Err(Error::Input(format!("donor {} is listed twice", donor.id)));
        }
        if let Some(id) = &donor.recipient {
            self.mention(id);
        }
        self.donor_index.insert(donor.id.clone(), self.donors.len());
        self.donors.push(donor);
        Ok(self)
    }

    /// Gives a recipient's attributes, before or after their donors.
    pub fn recipient(&mut self, recipient: Recipient) -> Result<&mut Self> {
        if let Some(pra) = recipient.pra.filter(|pra| !(0.0..=1.0).contains(pra)) {
            return Err(Error::Input(format!(
                "recipient {}: the PRA, as a fraction, is {pra}; it must be from 0 to 1",
                recipient.id
            )));
        }
        let index = self.mention(&recipient.id);
        if std::mem::replace(&mut self.described[index], true) {
            return Err(Error::Input(format!("recipient {} is listed twice", recipient.id)));
        }
        self.recipients[index] = recipient;
        Ok(self)
    }

    /// Says that a donor, already added, can give to a recipient. Of repeated arcs, the best score counts.
    pub fn arc(&mut self, donor: &str, recipient: &str, score: f64) -> Result<&mut Self> {
        let wrong = |cause: &str| Error::Input(format!("donor {donor} to recipient {recipient}: {cause}"));
        let score = Value::from_score(score).map_err(|error| wrong(&error.to_string()))?;
        let donor = *self.donor_index.get(donor).ok_or_else(|| wrong("there is no such donor"))?;
        let recipient = self.mention(recipient);
        self.arcs.push((recipient, Offer { donor, score }));
        Ok(self)
    }

    /// The finished pool.
    pub fn build(self) -> Result<Pool> {
        let Self { recipients, recipient_index, donors, arcs, mut notes, refuses_repeats, .. } = self;
        let mut members = vec![Vec::new(); recipients.len()];
        let mut vertex_of = Vec::new();
        for (index, donor) in donors.iter().enumerate() {
            let vertex = donor.recipient.as_ref().map_or(members.len(), |id| recipient_index[id]);
            members.resize(members.len().max(vertex + 1), Vec::new());
            members[vertex].push(index);
            vertex_of.push(vertex as u32);
        }
        if members.len() > Pool::MAX_SIZE {
            let (size, limit) = (members.len(), Pool::MAX_SIZE);
            return Err(Error::Limit(format!(
                "{size} recipients and altruists are past the limit of {limit}"
            )));
        }

        let alone = recipients.iter().zip(&members).filter(|(_, donors)| donors.is_empty());
        let alone: Vec<&str> = alone.map(|(recipient, _)| recipient.id.as_str()).collect();
        if !alone.is_empty() {
            notes.push(format!("recipients without a donor are never matched: {}", alone.join(", ")));
        }

        let mut merged = BTreeMap::<(u32, u32), Vec<Offer>>::new();
        for (to, offer) in arcs.into_iter().filter(|&(to, _)| !members[to].is_empty()) {
            merged.entry((vertex_of[offer.donor], to as u32)).or_default().push(offer);
        }
        let mut graph = DiGraph::with_capacity(members.len(), merged.len());
        for mut own in members {
            own.sort_by_key(|&donor| &donors[donor].id);
            graph.add_node(own);
        }
        let mut repeated = None;
        for ((from, to), mut offers) in merged {
            // Ties go by id, so that the order of the file does not choose the donor.
            offers.sort_by_key(|offer| (offer.donor, Reverse(offer.score)));
            if let Some(pair) = offers
                .windows(2)
                .find(|pair| pair[0].donor == pair[1].donor && pair[0].score != pair[1].score)
            {
                let (donor, recipient) = (&donors[pair[0].donor].id, &recipients[to as usize].id);
                repeated.get_or_insert(format!(
                    "donor {donor} to recipient {recipient} has the scores {} and {}",
                    pair[0].score, pair[1].score
                ));
            }
            offers.dedup_by_key(|offer| offer.donor);
            offers.sort_by_key(|offer| (Reverse(offer.score), &donors[offer.donor].id));
            graph.add_edge(from.into(), to.into(), offers);
        }
        match repeated {
            Some(repeat) if refuses_repeats => return Err(Error::Input(repeat)),
            repeat => notes.extend(
                repeat.map(|repeat| format!("{repeat}; of a repeated arc, only the best score counts")),
            ),
        }
        Ok(Pool::of(Arc::new(Contents { recipients, donors, vertex_of, graph, notes })))
    }

    /// Adds a note that lists some names, if there are any.
    pub(super) fn note(&mut self, about: &str, names: impl IntoIterator<Item = impl ToString>) {
        let names: Vec<String> = names.into_iter().map(|name| name.to_string()).collect();
        self.notes.extend((!names.is_empty()).then(|| format!("{about}: {}", names.join(", "))));
    }

    fn mention(&mut self, id: &str) -> usize {
        if let Some(&index) = self.recipient_index.get(id) {
            return index;
        }
        self.recipient_index.insert(id.into(), self.recipients.len());
        self.recipients.push(Recipient { id: id.into(), ..Recipient::default() });
        self.described.push(false);
        self.recipients.len() - 1
    }
}
