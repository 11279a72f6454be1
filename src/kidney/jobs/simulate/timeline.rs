//! A history that is given, as kep_solver's dynamic instances give it.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::Path;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::kidney::pool::deserialize;
use crate::kidney::{Party, Pool};
use crate::{Error, Result, input};

/// When someone is in the pool, unless they are matched first.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Stay {
    /// The first round and the last, counted from 0.
    pub first: usize,
    pub last: usize,
    /// The rounds between those that they miss.
    pub away: Vec<usize>,
}

impl Stay {
    pub fn holds(&self, round: usize) -> bool {
        (self.first..=self.last).contains(&round) && !self.away.contains(&round)
    }
}

/// Who arrives, is away and leaves in which round, and which crossmatches fail.
#[derive(Clone, Debug, PartialEq)]
pub struct Timeline {
    recipients: HashMap<String, Stay>,
    donors: HashMap<String, Stay>,
    /// Each by the ids of its donor and its recipient.
    failing: HashSet<[String; 2]>,
    sha256: String,
}

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    recipients: People,
    #[serde(default, alias = "data")]
    donors: People,
    #[serde(default)]
    failing_transplants: Vec<Failing>,
}

#[derive(Deserialize)]
struct Person {
    id: Option<Value>,
    arrival: Option<usize>,
    departure: Option<usize>,
    #[serde(default)]
    temporary_departures: Vec<usize>,
}

#[derive(Deserialize)]
struct Failing {
    donor: Value,
    recipient: Value,
}

/// The stays of those who arrive, from an object by ids or from a list.
#[derive(Default)]
struct People(HashMap<String, Stay>);

/// An id may be written as a number.
fn id(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

impl People {
    /// A departure is the first period in which one is gone.
    fn add(&mut self, id: String, person: Person) {
        let departure = person.departure.unwrap_or(usize::MAX);
        if let Some(first) = person.arrival.filter(|&first| first < departure) {
            let away = person.temporary_departures;
            let mut last = departure - 1;
            // As in kep_solver, one who is away comes back for a period before leaving.
            while last > first && last < usize::MAX - 1 && away.contains(&last) {
                last += 1;
            }
            self.0.insert(id, Stay { first, last, away });
        }
    }
}

impl<'de> Visitor<'de> for People {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or a list of people")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((id, person)) = map.next_entry()? {
            self.add(id, person);
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some(person) = list.next_element::<Person>()? {
            let name = person.id.as_ref().ok_or_else(|| serde::de::Error::missing_field("id"))?;
            self.add(id(name), person);
        }
        Ok(self)
    }
}

impl<'de> Deserialize<'de> for People {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl Timeline {
    /// Reads a dynamic instance in kep_solver's JSON or YAML. [`Pool::read`] takes the pool from the same file.
    ///
    /// # Errors
    /// If no recipient has an `arrival`, or a period is not a whole number from 0.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let (file, sha256) = input::read(path.as_ref(), |text| {
            let wrong = |cause: &dyn fmt::Display| {
                Error::Input(format!("not a dynamic instance in kep_solver's JSON or YAML: {cause}"))
            };
            let file: File = deserialize(text).map_err(|error| wrong(&error))?;
            if file.recipients.0.is_empty() { Err(wrong(&"no recipient has an `arrival`")) } else { Ok(file) }
        })?;
        let failing =
            file.failing_transplants.iter().map(|gift| [id(&gift.donor), id(&gift.recipient)]).collect();
        Ok(Self { recipients: file.recipients.0, donors: file.donors.0, failing, sha256 })
    }

    /// The rounds up to and with that of the last arrival.
    pub fn rounds(&self) -> usize {
        self.recipients
            .values()
            .chain(self.donors.values())
            .map(|stay| stay.first.saturating_add(1))
            .max()
            .unwrap_or(1)
    }

    pub(super) fn sha256(&self) -> &str {
        &self.sha256
    }

    /// Fails if a gift that is to fail is not in the pool.
    pub(super) fn check(&self, pool: &Pool) -> Result<()> {
        let arcs = self.failing.iter().map(|[donor, recipient]| Party::Arc(donor.clone(), recipient.clone()));
        match arcs.filter(|arc| !pool.has(arc)).map(|arc| arc.to_string()).min() {
            Some(arc) => Err(Error::Input(format!("`failing_transplants` has {arc}, and the pool does not"))),
            None => Ok(()),
        }
    }

    /// That of a recipient or an altruist, if they ever arrive.
    pub(super) fn stay(&self, pool: &Pool, vertex: u32) -> Option<Stay> {
        match pool.recipients().get(vertex as usize) {
            Some(recipient) => self.recipients.get(&recipient.id).cloned(),
            None => self.donors.get(&pool.donors_of(vertex).next()?.id).cloned(),
        }
    }

    pub(super) fn fails(&self, donor: &str, recipient: &str) -> bool {
        self.failing.contains(&[donor.into(), recipient.into()])
    }
}
