//! A pool's people, each as one line of JSON.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::super::in_percent;
use super::PERCENT;
use crate::kidney::pool::attributes::FAILURE;
use crate::kidney::{self, Donor, Pool, Recipient};

/// The largest whole number that JavaScript holds exactly.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

#[derive(Clone, Copy, PartialEq)]
pub(in super::super) enum Schema {
    First,
    Third,
    Yaml,
}

/// The number that an id is, if it would be written the same way.
pub(in super::super) fn whole_number(id: &str) -> Option<u64> {
    id.parse().ok().filter(|&number: &u64| number <= MAX_SAFE_INTEGER && number.to_string() == id)
}

/// An id, which schema 1 has as a number where it can.
#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
enum Id<'a> {
    Number(u64),
    Text(&'a str),
}

/// An arc. There may be millions, so they are written without being made into maps.
#[derive(Serialize)]
struct Match<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    recipient: Option<Id<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    recipient_id: Option<Id<'a>>,
    score: kidney::Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<f64>,
    #[serde(skip_serializing_if = "Value::is_null")]
    properties: Value,
}

#[derive(Serialize)]
struct DonorEntry<'a> {
    #[serde(flatten)]
    fields: Value,
    /// The matches, under the schema's key.
    #[serde(flatten)]
    matches: BTreeMap<&'static str, Vec<Match<'a>>>,
}

/// Each donor's line: an id, a colon and an object.
pub(in super::super) fn donor_lines(pool: &Pool, schema: Schema) -> impl Iterator<Item = String> {
    let donors = pool.donors().iter().enumerate();
    donors.map(move |(number, donor)| line(&donor.id, &donor_entry(pool, number, donor, schema)))
}

/// The same for each recipient.
pub(in super::super) fn recipient_lines(pool: &Pool, schema: Schema) -> impl Iterator<Item = String> {
    let recipients = pool.recipients().iter();
    recipients
        .map(move |recipient| line(&recipient.id, &without_nulls(recipient_fields(pool, recipient, schema))))
}

fn line(id: &str, entry: &impl Serialize) -> String {
    format!("{}: {}", json!(id), serde_json::to_string(entry).expect("its keys are text"))
}

fn donor_entry<'a>(pool: &'a Pool, number: usize, donor: &'a Donor, schema: Schema) -> DonorEntry<'a> {
    let id = |id: &'a str| {
        let number = if schema == Schema::First { whole_number(id) } else { None };
        number.map_or(Id::Text(id), Id::Number)
    };
    let mut matches = Vec::new();
    for (recipient, score) in pool.gifts_of(number) {
        matches.push(Match {
            recipient: (schema != Schema::Yaml).then(|| id(&recipient.id)),
            recipient_id: (schema == Schema::Yaml).then(|| id(&recipient.id)),
            score,
            failure: pool.failure(&donor.id, &recipient.id),
            properties: properties(pool, Some(&donor.id), Some(&recipient.id)),
        });
    }
    let paired = donor.recipient.as_deref().map(|recipient| vec![id(recipient)]);
    let group = donor.blood_group;
    let mut fields = match schema {
        Schema::First => {
            let altruistic = paired.is_none().then_some(true);
            json!({"sources": paired, "altruistic": altruistic, "bloodtype": group, "dage": donor.age})
        }
        Schema::Third => {
            let altruistic = paired.is_none().then_some(true);
            let paired = paired.unwrap_or_default();
            json!({"id": donor.id, "paired_recipients": paired, "altruistic": altruistic, "bloodtype": group, "age": donor.age})
        }
        Schema::Yaml => json!({"recipients": paired, "bloodtype": group, "age": donor.age}),
    };
    fields["properties"] = properties(pool, Some(&donor.id), None);
    let key = if schema == Schema::Third { "outgoing_transplants" } else { "matches" };
    DonorEntry { fields: without_nulls(fields), matches: BTreeMap::from([(key, matches)]) }
}

fn recipient_fields(pool: &Pool, recipient: &Recipient, schema: Schema) -> Value {
    let Recipient { id, blood_group, pra } = recipient;
    let properties = properties(pool, None, Some(id));
    if schema != Schema::Third {
        return json!({"bloodtype": blood_group, "pra": pra, "properties": properties});
    }
    let percent = pra.map(in_percent);
    // Where the percentage does not give the fraction back to its last bit, the fraction is written too.
    let exact = pra.filter(|&pra| percent.map(|percent| percent / PERCENT) != Some(pra));
    json!({"id": id, "bloodtype": blood_group, "cPRA": percent, "pra": exact, "properties": properties})
}

/// Null if there are none. An arc's `failure` has a key of its own.
fn properties(pool: &Pool, donor: Option<&str>, recipient: Option<&str>) -> Value {
    let is_arc = donor.is_some() && recipient.is_some();
    let mut attributes =
        pool.attributes_of(donor, recipient).filter(|&(name, _)| !(is_arc && name == FAILURE)).peekable();
    match attributes.peek() {
        Some(_) => attributes.map(|(name, value)| (name, json!(value))).collect(),
        None => Value::Null,
    }
}

/// What is not known is left out.
pub(in super::super) fn without_nulls(mut fields: Value) -> Value {
    if let Some(fields) = fields.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    fields
}
