//! What else a file says of a donor, a recipient or an arc.

use std::collections::HashMap;
use std::fmt;

use indexmap::IndexSet;

use super::notes::{self, SortedNames};
use super::words::plain;
use super::{Party, Pool, limits};
use crate::{Error, Result};

/// The arc's attribute that holds its chance of failing.
pub(super) const FAILURE: &str = "failure";
/// What else files call it, without letter case and punctuation.
pub(super) const OTHER_FAILURE_NAMES: &[&str] = &[
    "failureprobability",
    "failureprob",
    "failurechance",
    "failurerate",
    "failurerisk",
    "failprob",
    "pfail",
    "probabilityoffailure",
    "chanceoffailure",
];
/// How many names a pool may have, and how many bytes each. A registry's export has a few dozen.
pub(super) const MAX_NAMES: usize = 200;
const MAX_NAME: usize = 100;
/// An `f64` holds so many decimal digits exactly.
const EXACT_DIGITS: usize = 15;

/// Whether an arc's key means its chance of failing.
pub(super) fn is_failure(key: &str) -> bool {
    let key = super::words::plain(key);
    key == FAILURE || OTHER_FAILURE_NAMES.contains(&&key[..])
}

/// The value of one of a file's other columns or keys.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Attribute {
    /// A finite number.
    Number(f64),
    /// True or false.
    Flag(bool),
    /// Anything else, as it was written.
    Text(String),
}

impl Attribute {
    /// The number, if this is one.
    pub fn number(&self) -> Option<f64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    /// For formats that have only text. A code that would lose zeros or digits as a number stays text.
    pub(super) fn from_text(text: &str) -> Self {
        if let Some(flag) =
            [true, false].into_iter().find(|flag| text.eq_ignore_ascii_case(&flag.to_string()))
        {
            return Self::Flag(flag);
        }
        let is_code = text.bytes().all(|byte| byte.is_ascii_digit())
            && (text.len() > EXACT_DIGITS || (text.len() > 1 && text.starts_with('0')));
        match text.parse::<f64>() {
            Ok(number) if number.is_finite() && !is_code && !text.starts_with('+') => Self::Number(number),
            _ => Self::Text(text.into()),
        }
    }
}

/// The attributes that hold a person's own limits.
pub(crate) const MAX_CYCLE: &str = "max_cycle";
pub(crate) const MAX_CHAIN: &str = "max_chain";

impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) if number.abs() >= 10_f64.powi(EXACT_DIGITS as i32) => {
                write!(f, "{number:e}")
            }
            Self::Number(number) => number.fmt(f),
            Self::Flag(flag) => flag.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

impl serde::Serialize for Attribute {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Number(number) if *number == f64::from(*number as i32) => {
                serializer.serialize_i32(*number as i32)
            }
            Self::Number(number) => serializer.serialize_f64(*number),
            Self::Flag(flag) => serializer.serialize_bool(*flag),
            Self::Text(text) => serializer.serialize_str(text),
        }
    }
}

/// Whose an attribute is, while a pool is built. A donor goes by their number, which readers know before the id.
#[derive(Clone, Copy)]
pub(super) enum Owner<'a> {
    Donor(usize),
    Recipient(&'a str),
    Arc(usize, &'a str),
}

/// An [`Owner`], with the recipient's place in [`Attributes::recipients`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Key {
    Donor(u32),
    Recipient(u32),
    Arc(u32, u32),
}

/// One owner's values, each with the place of its name.
#[derive(Clone, Debug, Default)]
pub(super) struct Fields(Vec<(usize, Attribute)>);

/// All of a pool's attributes. They are found by id, so the parts of a pool share them.
#[derive(Clone, Debug, Default)]
pub(super) struct Attributes {
    names: IndexSet<String>,
    /// Each donor's number, once the pool is built.
    pub donors: HashMap<String, usize>,
    recipients: IndexSet<String>,
    fields: HashMap<Key, Fields>,
    /// Whether any arc has a chance of failure.
    pub has_failures: bool,
    /// Whether any arc has an attribute.
    pub has_arcs: bool,
    /// The names that were past a limit, and those that had two values for one owner.
    refused: SortedNames,
    conflicting: SortedNames,
}

impl Attributes {
    pub fn insert(&mut self, owner: Owner, name: &str, value: Attribute) -> Result<()> {
        let mut fields = Fields::default();
        self.hold(&mut fields, name, value);
        self.attach(owner, fields)
    }

    /// Keeps a value whose owner is not yet known.
    pub fn hold(&mut self, fields: &mut Fields, name: &str, value: Attribute) {
        let name = if self.names.contains(name) { name } else { usual_spelling(name) };
        let place = match self.names.get_index_of(name) {
            Some(place) => place,
            None if self.names.len() == MAX_NAMES || name.len() > MAX_NAME => {
                return self.refused.insert(name);
            }
            None => self.names.insert_full(name.into()).0,
        };
        if !fields.add(place, value) {
            self.conflicting.insert(name);
        }
    }

    pub fn attach(&mut self, owner: Owner, fields: Fields) -> Result<()> {
        if fields.0.is_empty() {
            return Ok(());
        }
        let key = match owner {
            Owner::Donor(donor) => Key::Donor(donor as u32),
            Owner::Recipient(id) => Key::Recipient(self.recipient_place(id)?),
            Owner::Arc(donor, id) => Key::Arc(donor as u32, self.recipient_place(id)?),
        };
        self.has_arcs |= matches!(key, Key::Arc(..));
        let known = self.fields.entry(key).or_default();
        for (place, value) in fields.0 {
            let name = &self.names[place];
            let is_failure = name == FAILURE && matches!(key, Key::Arc(..));
            if is_failure && !value.number().is_some_and(|chance| (0.0..=1.0).contains(&chance)) {
                return Err(Error::Input(format!(
                    "the chance of failure is {value}; it must be from 0 to 1"
                )));
            }
            self.has_failures |= is_failure;
            if !known.add(place, value) {
                if is_failure {
                    return Err(Error::Input("an arc is repeated with another chance of failure".into()));
                }
                self.conflicting.insert(name);
            }
        }
        Ok(())
    }

    fn recipient_place(&mut self, id: &str) -> Result<u32> {
        if let Some(place) = self.recipients.get_index_of(id) {
            return Ok(place as u32);
        }
        limits::check_id(id)?;
        limits::check_size(self.recipients.len() + 1)?;
        Ok(self.recipients.insert_full(id.into()).0 as u32)
    }

    /// Whether anyone, or any arc, has an attribute of this name.
    pub fn has(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    pub fn notes(&self) -> impl Iterator<Item = String> + use<> {
        let limit = format!(
            "past the limit of {MAX_NAMES} attributes, with names of {MAX_NAME} bytes, these are ignored"
        );
        let twice = "these attributes have several values for one person or arc, and the first is kept";
        [notes::listing(&limit, self.refused.iter()), notes::listing(twice, self.conflicting.iter())]
            .into_iter()
            .flatten()
    }

    /// Those of a donor, of a recipient or, given both, of an arc.
    pub fn of(
        &self,
        donor: Option<&str>,
        recipient: Option<&str>,
    ) -> impl Iterator<Item = (&str, &Attribute)> + use<'_> {
        // Writing a pool asks this of each of perhaps millions of arcs.
        let ids = (self.has_arcs || donor.is_none() || recipient.is_none()).then_some((donor, recipient));
        let (donor, recipient) = ids.unwrap_or_default();
        let donor = donor.map(|id| self.donors.get(id).map(|&number| number as u32));
        let recipient = recipient.map(|id| self.recipients.get_index_of(id).map(|place| place as u32));
        let fields = match (donor, recipient) {
            (Some(Some(donor)), None) => self.fields.get(&Key::Donor(donor)),
            (None, Some(Some(recipient))) => self.fields.get(&Key::Recipient(recipient)),
            (Some(Some(donor)), Some(Some(recipient))) => self.fields.get(&Key::Arc(donor, recipient)),
            _ => None,
        };
        fields.into_iter().flat_map(|fields| &fields.0).map(|(place, value)| (&self.names[*place][..], value))
    }
}

/// A person's own limit counts however its name is spelled, as in `Max cycle`.
fn usual_spelling(name: &str) -> &str {
    let letters = plain(name);
    let letters = letters.strip_suffix("length").unwrap_or(&letters);
    [MAX_CYCLE, MAX_CHAIN].into_iter().find(|limit| plain(limit) == letters).unwrap_or(name)
}

impl Fields {
    /// Returns false if the name already has another value, which stays.
    fn add(&mut self, name: usize, value: Attribute) -> bool {
        if let Some((_, known)) = self.0.iter().find(|(place, _)| *place == name) {
            return *known == value;
        }
        // Most owners have one or two, and a pool may have a million arcs.
        self.0.reserve_exact(1);
        self.0.push((name, value));
        true
    }
}

impl Pool {
    /// The name and value of each attribute of a donor, a recipient or an arc.
    pub fn attributes(&self, party: &Party) -> impl Iterator<Item = (&str, &Attribute)> + use<'_> {
        match party {
            Party::Donor(id) => self.attributes_of(Some(id), None),
            Party::Recipient(id) => self.attributes_of(None, Some(id)),
            Party::Arc(donor, recipient) => self.attributes_of(Some(donor), Some(recipient)),
        }
    }

    /// One of those.
    pub fn attribute(&self, party: &Party, name: &str) -> Option<&Attribute> {
        self.attributes(party).find(|(other, _)| *other == name).map(|(_, value)| value)
    }

    /// The chance that this gift fails, where the pool gives one. It is the arc's attribute `failure`.
    pub fn failure(&self, donor: &str, recipient: &str) -> Option<f64> {
        self.attributes_of(Some(donor), Some(recipient)).find(|(name, _)| *name == FAILURE)?.1.number()
    }

    pub(crate) fn has_attribute(&self, name: &str) -> bool {
        self.contents.attributes.has(name)
    }

    /// The end of a message on an attribute that is not found.
    pub(crate) fn known_attributes(&self) -> String {
        notes::listing("; the attributes are", &self.contents.attributes.names).unwrap_or_default()
    }

    /// [`attribute`](Self::attribute), by the ids of a donor, of a recipient or of both.
    pub(crate) fn attribute_of(
        &self,
        donor: Option<&str>,
        recipient: Option<&str>,
        name: &str,
    ) -> Option<&Attribute> {
        self.attributes_of(donor, recipient).find(|(other, _)| *other == name).map(|(_, value)| value)
    }

    /// A vertex's values of an attribute: its recipient's, and then its donors'.
    pub(crate) fn attributes_at<'a>(
        &'a self,
        vertex: u32,
        name: &'a str,
    ) -> impl Iterator<Item = &'a Attribute> {
        let recipient = self.recipients().get(vertex as usize);
        let own = recipient.and_then(|recipient| self.attribute_of(None, Some(&recipient.id), name));
        own.into_iter().chain(
            self.donors_of(vertex).filter_map(move |donor| self.attribute_of(Some(&donor.id), None, name)),
        )
    }

    /// [`attributes`](Self::attributes), by the ids of a donor, of a recipient or of both.
    pub(crate) fn attributes_of(
        &self,
        donor: Option<&str>,
        recipient: Option<&str>,
    ) -> impl Iterator<Item = (&str, &Attribute)> + use<'_> {
        self.contents.attributes.of(donor, recipient)
    }
}
