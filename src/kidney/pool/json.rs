//! kep_solver's JSON, schemas 1 to 3.

use std::fmt;
use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::{self, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Value, json};

use super::{BloodGroup, Donor, Pool, PoolBuilder, Recipient};
use crate::{Error, Result};

#[derive(Deserialize)]
#[serde(expecting = "a pool: an object with `data` or `donors`")]
struct File {
    schema: Option<Number>,
    #[serde(alias = "data")]
    donors: Option<Entries<DonorEntry>>,
    recipients: Option<Entries<RecipientEntry>>,
    failing_transplants: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(expecting = "a donor: an object")]
struct DonorEntry {
    id: Option<Id>,
    #[serde(alias = "sources")]
    paired_recipients: Option<Vec<Id>>,
    #[serde(alias = "matches")]
    outgoing_transplants: Option<Vec<Match>>,
    #[serde(alias = "dage")]
    age: Option<Number>,
    bloodtype: Option<String>,
    bloodgroup: Option<String>,
    #[serde(flatten)]
    others: serde_json::Map<String, serde_json::Value>,
}

#[derive(Deserialize)]
#[serde(expecting = "a match: an object with `recipient` and `score`")]
struct Match {
    recipient: Id,
    score: Number,
}

#[derive(Deserialize)]
#[serde(expecting = "a recipient: an object")]
struct RecipientEntry {
    id: Option<Id>,
    pra: Option<Number>,
    #[serde(rename = "cPRA")]
    cpra: Option<Number>,
    bloodtype: Option<String>,
    bloodgroup: Option<String>,
    arrival: Option<IgnoredAny>,
}

pub(super) fn parse(text: &str) -> Result<Pool> {
    let file: File = serde_json::from_str(text).map_err(|error| Error::Input(error.to_string()))?;
    let schema = file.schema.map_or(1.0, |schema| schema.0);
    if ![1.0, 2.0, 3.0].contains(&schema) {
        return Err(Error::Input(format!("schema {schema} is not known; schemas 1 to 3 are")));
    }
    let first_schema = schema == 1.0;
    let donors = file.donors.ok_or_else(|| Error::Input("there is no `data` or `donors`".into()))?;

    let mut pool = PoolBuilder::new();
    let mut arcs = Vec::new();
    for (place, (key, entry)) in donors.0.into_iter().enumerate() {
        let id = identify("donor", place, key, entry.id, first_schema)?;
        let wrong = |cause: &str| Error::Input(format!("donor {id}: {cause}"));
        // A key spelled another way would silently turn a paired donor into an altruist, or lose their arcs.
        if let Some((key, meant)) = entry.others.keys().find_map(|key| Some((key, resembles(key)?))) {
            return Err(wrong(&format!("the key `{key}` must be spelled `{meant}`")));
        }
        if !first_schema && (entry.paired_recipients.is_none() || entry.outgoing_transplants.is_none()) {
            return Err(wrong("`paired_recipients` and `outgoing_transplants` are both required"));
        }
        let mut own = entry.paired_recipients.unwrap_or_default();
        if own.len() > 1 {
            return Err(wrong("a donor can be paired with one recipient at most"));
        }
        pool.donor(Donor {
            id: id.clone(),
            recipient: own.pop().map(|id| id.0),
            blood_group: group(entry.bloodtype.or(entry.bloodgroup), wrong)?,
            age: entry.age.map(|age| age.0),
        })?;
        arcs.push((id, entry.outgoing_transplants.unwrap_or_default()));
    }

    let mut over_time = file.failing_transplants.is_some();
    for (place, (key, entry)) in file.recipients.into_iter().flat_map(|entries| entries.0).enumerate() {
        let id = identify("recipient", place, key, entry.id, first_schema)?;
        let wrong = |cause: &str| Error::Input(format!("recipient {id}: {cause}"));
        let blood_group = group(entry.bloodtype.or(entry.bloodgroup), wrong)?;
        let pra = entry.cpra.or(entry.pra).map(|pra| pra.0 / if first_schema { 1.0 } else { 100.0 });
        over_time |= entry.arrival.is_some();
        pool.recipient(Recipient { id, blood_group, pra })?;
    }
    if over_time {
        pool.notes.push("arrivals, departures and failing transplants are ignored: all are present".into());
    }

    for (donor, matches) in arcs {
        for Match { recipient, score } in matches {
            pool.arc(&donor, &recipient.0, score.0)?;
        }
    }
    pool.build()
}

pub(super) fn write(pool: &Pool) -> String {
    let known = |mut person: Value| {
        person.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        person
    };
    let mut gifts = pool.gifts().peekable();
    let donors = pool.donors().iter().map(|donor| {
        let own = std::iter::from_fn(|| gifts.next_if(|gift| gift.0.id == donor.id));
        let matches: Vec<_> = own.map(|(_, to, score)| json!({"recipient": to.id, "score": score})).collect();
        let sources = donor.recipient.as_ref().map(|id| [id]);
        let entry = json!({"sources": sources, "bloodtype": donor.blood_group, "dage": donor.age, "matches": matches});
        format!("{}: {}", json!(donor.id), known(entry))
    });
    let recipients = pool.recipients().iter().map(|recipient| {
        let entry = json!({"bloodtype": recipient.blood_group, "pra": recipient.pra});
        format!("{}: {}", json!(recipient.id), known(entry))
    });
    let [donors, recipients] =
        [donors.collect::<Vec<_>>(), recipients.collect()].map(|lines| lines.join(",\n"));
    format!("{{\"data\": {{\n{donors}\n}},\n\"recipients\": {{\n{recipients}\n}}}}\n")
}

/// Schema 1 names people by their key, and later schemas by their inner `id`.
fn identify(role: &str, place: usize, key: Option<String>, id: Option<Id>, by_key: bool) -> Result<String> {
    let id = id.map(|id| id.0);
    let found = if by_key { key.or(id) } else { id.or(key) };
    found.ok_or_else(|| Error::Input(format!("{role} number {} in the list has no `id`", place + 1)))
}

fn resembles(key: &str) -> Option<&'static str> {
    let stem = |key: &str| -> String {
        let letters: String = key.chars().filter(char::is_ascii_alphabetic).collect();
        letters.to_lowercase().trim_end_matches(['e', 's']).into()
    };
    let known = ["sources", "matches", "paired_recipients", "outgoing_transplants"];
    known.into_iter().find(|known| stem(known) == stem(key))
}

fn group(text: Option<String>, wrong: impl Fn(&str) -> Error) -> Result<Option<BloodGroup>> {
    let text = text.filter(|text| !text.trim().is_empty());
    text.map(|text| text.parse()).transpose().map_err(|error: Error| wrong(&error.to_string()))
}

/// An id, written as a string or as a number.
struct Id(String);

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(id) => Ok(Self(id)),
            // Data frames write the id 7 as 7.0.
            serde_json::Value::Number(id) => Ok(Self(id.to_string().trim_end_matches(".0").into())),
            other => Err(de::Error::custom(format!("{other} is not an id"))),
        }
    }
}

/// A finite number, with or without quotes.
struct Number(f64);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
        let number = number.filter(|number| number.is_finite());
        number.map(Self).ok_or_else(|| de::Error::custom(format!("{value} is not a number")))
    }
}

/// A list or a map, in the file's order and with repeated keys kept, so that they can be refused.
struct Entries<T>(Vec<(Option<String>, T)>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Entries<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EntriesVisitor(PhantomData))
    }
}

struct EntriesVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for EntriesVisitor<T> {
    type Value = Entries<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list or a map of people")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let entries = std::iter::from_fn(|| list.next_element().transpose());
        entries.map(|entry| Ok((None, entry?))).collect::<Result<_, _>>().map(Entries)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry().transpose());
        let keyed = entries.map(|entry| entry.map(|(key, value)| (Some(key), value)));
        keyed.collect::<Result<_, _>>().map(Entries)
    }
}
