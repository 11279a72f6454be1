//! What kep_solver's JSON and YAML mean. They differ in little but the names of their keys.

mod matches;
mod values;
mod visitors;
mod write;

pub(super) use self::values::scalar;
pub(super) use self::write::{Schema, donor_lines, recipient_lines, whole_number, without_nulls};
use crate::kidney::pool::arcs::checked_score;
use crate::kidney::pool::attributes::{Attributes, Fields, Owner};
use crate::kidney::pool::builder::PendingArcs;
use crate::kidney::pool::notes::SortedNames;
use crate::kidney::{BloodGroup, Donor, PoolBuilder, Recipient};
use crate::{Error, Result};

pub(super) const ONE_RECIPIENT: &str = "a donor can be paired with one recipient at most";

const PERCENT: f64 = 100.0;
/// How far a PRA in percent may be from the same one as a fraction.
const ROUNDING: f64 = 1e-9;

/// What stands for a PRA of 100% under each of its keys.
#[derive(Clone, Copy)]
struct Units {
    pra: f64,
    cpra: f64,
}

/// What a file holds. The schema may come last, so people are kept as they are written until its end.
#[derive(Default)]
pub(super) struct File {
    schema: Option<f64>,
    donors: Option<Vec<Person>>,
    recipients: Option<Vec<Person>>,
    arcs: PendingArcs,
    attributes: Attributes,
    ignored: SortedNames,
}

/// A donor's or a recipient's entry.
#[derive(Default)]
struct Person {
    /// The entry's key, if it is in a map.
    key: Option<String>,
    id: Option<String>,
    bloodtype: Option<String>,
    bloodgroup: Option<String>,
    age: Option<f64>,
    pra: Option<f64>,
    cpra: Option<f64>,
    altruistic: Option<bool>,
    attributes: Fields,
    /// The first two, since two are already too many.
    paired_recipients: Option<Vec<String>>,
    has_matches: bool,
    /// The first match whose score is out of range. The error has to wait for the donor's id.
    refused_match: Option<RefusedMatch>,
    /// The first key that [`resembles`] a known one.
    misspelling: Option<Misspelling>,
}

struct RefusedMatch {
    recipient: String,
    score: f64,
}

struct Misspelling {
    key: String,
    meant: &'static str,
}

impl File {
    pub fn into_pool(self) -> Result<PoolBuilder> {
        let schema = self.schema.unwrap_or(1.0);
        if ![1.0, 2.0, 3.0].contains(&schema) {
            return Err(Error::Input(format!("schema {schema} is not known; schemas 1 to 3 are")));
        }
        let first_schema = schema == 1.0;
        let donors = self.donors.ok_or_else(|| Error::Input("there is no `data` or `donors`".into()))?;

        let recipients = self.recipients.unwrap_or_default();
        // Later schemas have `cPRA` in percent. They have no `pra`, so one that is there is schema 1's, if it can be.
        let has_percent_pra =
            !first_schema && recipients.iter().any(|entry| entry.pra.is_some_and(|pra| pra > 1.0));
        let units = Units {
            pra: if has_percent_pra { PERCENT } else { 1.0 },
            cpra: if first_schema { 1.0 } else { PERCENT },
        };

        let mut pool = PoolBuilder::new();
        pool.attributes = self.attributes;
        let percents = || recipients.iter().filter_map(|entry| entry.cpra);
        if !first_schema && percents().all(|cpra| cpra <= 1.0) && percents().any(|cpra| cpra > 0.0) {
            pool.notes.push(format!(
                "`cPRA` is in percent in schema {schema}, so nobody's is over 1%; if they are fractions, name the key `pra`"
            ));
        }
        for (place, mut entry) in donors.into_iter().enumerate() {
            pool.attributes.attach(Owner::Donor(place), std::mem::take(&mut entry.attributes))?;
            pool.donor(entry.into_donor(place, first_schema)?)?;
        }
        for (place, mut entry) in recipients.into_iter().enumerate() {
            let attributes = std::mem::take(&mut entry.attributes);
            let recipient = entry.into_recipient(place, first_schema, units)?;
            pool.attributes.attach(Owner::Recipient(&recipient.id), attributes)?;
            pool.recipient(recipient)?;
        }
        pool.note("these keys are ignored", self.ignored.iter());
        pool.add_pending(self.arcs)?;
        Ok(pool)
    }
}

impl Person {
    /// Schema 1 names people by their key, and later schemas by their inner `id`.
    fn take_id(&mut self, role: &str, place: usize, first_schema: bool) -> Result<String> {
        let key = self.key.take();
        let id = self.id.take();
        let found = if first_schema { key.or(id) } else { id.or(key) };
        found.ok_or_else(|| Error::Input(format!("{role} number {} in the list has no `id`", place + 1)))
    }

    fn into_donor(mut self, place: usize, first_schema: bool) -> Result<Donor> {
        let id = self.take_id("donor", place, first_schema)?;
        let wrong = |cause: &str| Error::Input(format!("donor {id}: {cause}"));
        // A key spelled another way would silently turn a paired donor into an altruist, or lose their arcs.
        if let Some(Misspelling { key, meant }) = self.misspelling {
            return Err(wrong(&format!("the key `{key}` must be spelled `{meant}`")));
        }
        if !first_schema && (self.paired_recipients.is_none() || !self.has_matches) {
            return Err(wrong("`paired_recipients` and `outgoing_transplants` are both required"));
        }
        let mut paired = self.paired_recipients.unwrap_or_default();
        if paired.len() > 1 {
            return Err(wrong(ONE_RECIPIENT));
        }
        check_flag(self.altruistic, paired.first().map(String::as_str))
            .map_err(|error| wrong(&error.to_string()))?;
        let blood_group =
            blood_group(self.bloodtype, self.bloodgroup).map_err(|error| wrong(&error.to_string()))?;
        if let Some(RefusedMatch { recipient, score }) = self.refused_match {
            checked_score(&id, &recipient, score)?;
        }
        Ok(Donor { id, recipient: paired.pop(), blood_group, age: self.age })
    }

    fn into_recipient(mut self, place: usize, first_schema: bool, units: Units) -> Result<Recipient> {
        let id = self.take_id("recipient", place, first_schema)?;
        let wrong = |cause: &str| Error::Input(format!("recipient {id}: {cause}"));
        let blood_group =
            blood_group(self.bloodtype, self.bloodgroup).map_err(|error| wrong(&error.to_string()))?;
        let pra = self.pra.map(|pra| pra / units.pra);
        let cpra = self.cpra.map(|cpra| cpra / units.cpra);
        if cpra.zip(pra).is_some_and(|(cpra, pra)| (cpra - pra).abs() > ROUNDING) {
            return Err(wrong("`pra` and `cPRA` differ"));
        }
        Ok(Recipient { id, blood_group, pra: pra.or(cpra) })
    }
}

/// The key of a donor's recipient or arcs that this one equals, but for letter case, punctuation and a plural.
pub(super) fn resembles(key: &str) -> Option<&'static str> {
    fn reversed_stem(key: &str) -> impl Iterator<Item = u8> {
        let letters =
            key.bytes().rev().filter(u8::is_ascii_alphabetic).map(|letter| letter.to_ascii_lowercase());
        letters.skip_while(|letter| b"es".contains(letter))
    }
    let known = ["sources", "matches", "paired_recipients", "outgoing_transplants", "recipients"];
    known.into_iter().find(|known| reversed_stem(known).eq(reversed_stem(key)))
}

/// From the two keys that can give it. Either may be empty.
pub(super) fn blood_group(
    bloodtype: Option<String>,
    bloodgroup: Option<String>,
) -> Result<Option<BloodGroup>> {
    let parse = |text: Option<String>| {
        text.filter(|text| !text.trim().is_empty()).map(|text| text.parse()).transpose()
    };
    match (parse(bloodtype)?, parse(bloodgroup)?) {
        (Some(first), Some(second)) if first != second => {
            Err(Error::Input("`bloodtype` and `bloodgroup` differ".into()))
        }
        (first, second) => Ok(first.or(second)),
    }
}

/// Fails if a donor's flag `altruistic` says other than their recipient does.
pub(super) fn check_flag(altruistic: Option<bool>, recipient: Option<&str>) -> Result<()> {
    let cause = match (altruistic, recipient) {
        (Some(true), Some(id)) => {
            format!("`altruistic` is true, but they are paired with recipient {id}; remove one or the other")
        }
        (Some(false), None) => {
            "`altruistic` is false, but they are paired with nobody; give their recipient, or remove it"
                .into()
        }
        _ => return Ok(()),
    };
    Err(Error::Input(cause))
}
