//! kep_solver's JSON, schemas 1 to 3, and its YAML. They differ in little but the names of their keys.

use std::collections::BTreeSet;
use std::fmt;
use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Value, json};

use crate::kidney::{BloodGroup, Donor, Pool, PoolBuilder, Recipient};
use crate::{Error, Result};

#[derive(Deserialize)]
#[serde(expecting = "a pool: an object with `data` or `donors`")]
struct File<I> {
    schema: Option<Number>,
    #[serde(alias = "data")]
    donors: Option<Entries<DonorEntry<I>>>,
    recipients: Option<Entries<RecipientEntry<I>>>,
    #[serde(flatten)]
    others: serde_json::Map<String, serde_json::Value>,
}

#[derive(Deserialize)]
#[serde(expecting = "a donor: an object")]
struct DonorEntry<I> {
    id: Option<I>,
    #[serde(alias = "sources", alias = "recipients")]
    paired_recipients: Option<Vec<I>>,
    #[serde(alias = "matches")]
    outgoing_transplants: Option<Vec<Match<I>>>,
    #[serde(alias = "dage")]
    age: Option<Number>,
    bloodtype: Option<String>,
    bloodgroup: Option<String>,
    #[serde(flatten)]
    others: serde_json::Map<String, serde_json::Value>,
}

#[derive(Deserialize)]
#[serde(expecting = "a match: an object with `recipient` and `score`")]
struct Match<I> {
    #[serde(alias = "recipient_id")]
    recipient: I,
    score: Number,
}

#[derive(Deserialize)]
#[serde(expecting = "a recipient: an object")]
struct RecipientEntry<I> {
    id: Option<I>,
    pra: Option<Number>,
    #[serde(rename = "cPRA", alias = "cPra", alias = "cpra")]
    cpra: Option<Number>,
    bloodtype: Option<String>,
    bloodgroup: Option<String>,
    #[serde(flatten)]
    others: serde_json::Map<String, serde_json::Value>,
}

pub(super) fn parse_json(text: &str) -> Result<PoolBuilder> {
    gather::<Id>(serde_json::from_str(text).map_err(|error| Error::Input(error.to_string()))?)
}

/// An id is the text as written, so `'1'` and `1` are one person, and `007` keeps its zeros.
pub(super) fn parse_yaml(text: &str) -> Result<PoolBuilder> {
    // Aliases may add a little to what the text holds, but not without end.
    let most = text.len() + 100_000;
    let budget =
        serde_saphyr::budget! { max_events: 2 * most, max_nodes: most, max_total_scalar_bytes: 16 * most };
    let options = serde_saphyr::options! { budget: budget, with_snippet: false };
    gather::<String>(
        serde_saphyr::from_str_with_options(text, options)
            .map_err(|error| Error::Input(error.to_string()))?,
    )
}

fn gather<I: Into<String>>(file: File<I>) -> Result<PoolBuilder> {
    let schema = file.schema.map_or(1.0, |schema| schema.0);
    if ![1.0, 2.0, 3.0].contains(&schema) {
        return Err(Error::Input(format!("schema {schema} is not known; schemas 1 to 3 are")));
    }
    let first_schema = schema == 1.0;
    let donors = file.donors.ok_or_else(|| Error::Input("there is no `data` or `donors`".into()))?;

    let mut pool = PoolBuilder::new();
    let (mut arcs, mut ignored) =
        (Vec::new(), BTreeSet::from_iter(file.others.into_iter().map(|other| other.0)));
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
            recipient: own.pop().map(Into::into),
            blood_group: group([entry.bloodtype, entry.bloodgroup].map(Option::unwrap_or_default))
                .map_err(|error| wrong(&error.to_string()))?,
            age: entry.age.map(|age| age.0),
        })?;
        ignored.extend(entry.others.into_iter().map(|other| other.0));
        arcs.push((id, entry.outgoing_transplants.unwrap_or_default()));
    }

    for (place, (key, entry)) in file.recipients.into_iter().flat_map(|entries| entries.0).enumerate() {
        let id = identify("recipient", place, key, entry.id, first_schema)?;
        let wrong = |cause: &str| Error::Input(format!("recipient {id}: {cause}"));
        let blood_group = group([entry.bloodtype, entry.bloodgroup].map(Option::unwrap_or_default))
            .map_err(|error| wrong(&error.to_string()))?;
        if entry.cpra.as_ref().zip(entry.pra.as_ref()).is_some_and(|(cpra, pra)| cpra.0 != pra.0) {
            return Err(wrong("`pra` and `cPRA` differ"));
        }
        let pra = entry.cpra.or(entry.pra).map(|pra| pra.0 / if first_schema { 1.0 } else { 100.0 });
        ignored.extend(entry.others.into_iter().map(|other| other.0));
        pool.recipient(Recipient { id, blood_group, pra })?;
    }
    pool.note("these keys are ignored", ignored);

    for (donor, matches) in arcs {
        for Match { recipient, score } in matches {
            pool.arc(&donor, &recipient.into(), score.0)?;
        }
    }
    Ok(pool)
}

pub(super) fn to_json(pool: &Pool) -> String {
    let [donors, recipients] = entries(pool, ["sources", "dage", "recipient"]).map(|lines| lines.join(",\n"));
    format!("{{\"data\": {{\n{donors}\n}},\n\"recipients\": {{\n{recipients}\n}}}}\n")
}

/// Each person is one line, in YAML's flow style.
pub(super) fn to_yaml(pool: &Pool) -> String {
    let map = |lines: Vec<String>| {
        if lines.is_empty() { " {}".into() } else { format!("\n  {}", lines.join("\n  ")) }
    };
    let [donors, recipients] = entries(pool, ["recipients", "age", "recipient_id"]).map(map);
    format!("schema: 1\ndonors:{donors}\nrecipients:{recipients}\n")
}

/// A line of JSON for each donor, and for each recipient.
fn entries(pool: &Pool, [own, age, to]: [&str; 3]) -> [Vec<String>; 2] {
    let line = |id: &str, mut fields: Value| {
        fields.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        format!("{}: {fields}", json!(id))
    };
    let donors = pool.donors().iter().enumerate().map(|(number, donor)| {
        let matches: Vec<_> =
            pool.gifts_of(number).iter().map(|gift| json!({to: gift.0.id, "score": gift.1})).collect();
        let sources = donor.recipient.as_ref().map(|id| [id]);
        line(
            &donor.id,
            json!({own: sources, "bloodtype": donor.blood_group, age: donor.age, "matches": matches}),
        )
    });
    let recipients = pool
        .recipients()
        .iter()
        .map(|own| line(&own.id, json!({"bloodtype": own.blood_group, "pra": own.pra})));
    [donors.collect(), recipients.collect()]
}

/// Schema 1 names people by their key, and later schemas by their inner `id`.
fn identify(
    role: &str,
    place: usize,
    key: Option<String>,
    id: Option<impl Into<String>>,
    by_key: bool,
) -> Result<String> {
    let id = id.map(Into::into);
    let found = if by_key { key.or(id) } else { id.or(key) };
    found.ok_or_else(|| Error::Input(format!("{role} number {} in the list has no `id`", place + 1)))
}

pub(super) fn resembles(key: &str) -> Option<&'static str> {
    let stem = |key: &str| -> String {
        let letters: String = key.chars().filter(char::is_ascii_alphabetic).collect();
        letters.to_lowercase().trim_end_matches(['e', 's']).into()
    };
    let known = ["sources", "matches", "paired_recipients", "outgoing_transplants", "recipients"];
    known.into_iter().find(|known| stem(known) == stem(key))
}

/// From `bloodtype` and `bloodgroup`, which may be empty.
pub(super) fn group(texts: [String; 2]) -> Result<Option<BloodGroup>> {
    match texts
        .iter()
        .filter(|text| !text.trim().is_empty())
        .map(|text| text.parse())
        .collect::<Result<Vec<_>>>()?[..]
    {
        [first, second] if first != second => Err(Error::Input("`bloodtype` and `bloodgroup` differ".into())),
        ref groups => Ok(groups.first().copied()),
    }
}

/// An id, written as a string or as a number.
struct Id(String);

impl From<Id> for String {
    fn from(id: Id) -> Self {
        id.0
    }
}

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
