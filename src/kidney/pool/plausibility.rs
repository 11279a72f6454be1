//! What is legal in a file, but more often a mistake than meant.

use std::collections::HashMap;
use std::sync::Arc;

use petgraph::Direction::{Incoming, Outgoing};

use super::notes::{self, SortedNames};
use super::words::{folded, is_among, means_altruist, plain, suits_in_words, yes_or_no};
use super::{Attribute, Pool, PoolBuilder, Recipient};
use crate::{Error, Result};

/// A pool is doubted if at least one in so many of its recipients has no donor.
const DOUBTFUL_SHARE: usize = 4;
/// A number is like the other ids if one of them is within this of it.
const NEAR_IDS: u64 = 10;
/// An attribute with one of these words in its name may have been meant to rule someone or something out.
const DECISIVE_WORDS: &[&str] = &[
    "valid",
    "allowed",
    "blocked",
    "forbidden",
    "xm",
    "active",
    "inactive",
    "available",
    "eligible",
    "withdrawn",
    "suspended",
    "hold",
    "exclude",
    "excluded",
    "include",
    "included",
    "accepted",
    "approved",
    "declined",
    "rejected",
    "refused",
    "compatible",
    "incompatible",
    "crossmatch",
    "altruist",
    "altruistic",
    "ndd",
];
/// So may one with one of these values.
const DECISIVE_VALUES: [&str; 12] = [
    "inactive",
    "unavailable",
    "ineligible",
    "withdrawn",
    "suspended",
    "on hold",
    "excluded",
    "declined",
    "rejected",
    "refused",
    "transplanted",
    "deceased",
];
/// One with this name may have been meant as something that kepflow reads under another name.
const NEAR_NAMES: [&str; 8] = ["status", "pra", "cpra", "abo", "bloodtype", "bloodgroup", "dage", "score"];
/// In the name of an altruist's attribute, these suggest that they have a recipient after all.
const PAIRING_STEMS: [&str; 4] = ["recip", "patient", "pair", "partner"];

impl PoolBuilder {
    /// [`build`](Self::build), with notes on what is implausible.
    pub(super) fn build_and_check(self) -> Result<Pool> {
        let mut pool = self.build()?;
        let donors = pool.donors().iter().map(|donor| &donor.id[..]);
        let recipients = pool.recipients().iter().map(|recipient| &recipient.id[..]);
        let doubts = [
            against_blood_groups(&pool),
            look_alikes("recipients", recipients),
            look_alikes("donors", donors),
            few_donors(&pool),
            named_like_altruists(&pool),
            decisive_attributes(&pool)?,
        ];
        let contents = Arc::get_mut(&mut pool.contents).expect("a new pool has no clone");
        contents.notes.extend(doubts.into_iter().flatten());
        Ok(pool)
    }
}

fn against_blood_groups(pool: &Pool) -> Option<String> {
    let mut first = None;
    let mut count = 0;
    for (donor, recipient, _) in pool.gifts() {
        if let Some((from, to)) = donor.blood_group.zip(recipient.blood_group)
            && !from.suits(to)
        {
            count += 1;
            first.get_or_insert_with(|| {
                format!(
                    "donor {} ({from}) to recipient {} ({to})",
                    notes::quoted(&donor.id),
                    notes::quoted(&recipient.id)
                )
            });
        }
    }
    let first = first?;
    let arcs = if count == 1 {
        format!("the arc from {first} goes")
    } else {
        format!("{count} arcs, such as {first}, go")
    };
    let cause = if count > 1 && fits_reversed(pool) {
        "all would fit the other way round, so the file may list its arcs from recipient to donor"
    } else {
        "check that no column has shifted"
    };
    Some(format!("{arcs} against the blood groups; ABO-incompatible arcs are planned as given, but {cause}"))
}

/// Whether each arc would suit the blood groups if it went from its target's donor to its source's recipient.
fn fits_reversed(pool: &Pool) -> bool {
    (0..pool.vertices() as u32).all(|from| {
        let group = pool.recipients().get(from as usize).and_then(|recipient| recipient.blood_group);
        pool.arcs(from, Outgoing)
            .all(|(to, _)| pool.donor_group(to).zip(group).is_some_and(|(donor, group)| donor.suits(group)))
    })
}

fn look_alikes<'a>(people: &str, ids: impl Iterator<Item = &'a str>) -> Option<String> {
    let mut seen = HashMap::new();
    let pairs = ids.filter_map(|id| Some(format!("{:?} and {id:?}", seen.insert(folded(id), id)?)));
    let about = format!(
        "these {people} are taken as different people, though their ids differ only by letter case, spaces or zeros"
    );
    notes::listing(&about, pairs)
}

fn named_like_altruists(pool: &Pool) -> Option<String> {
    let paired = pool.donors().iter().filter_map(|donor| donor.recipient.as_deref());
    let mut ids = SortedNames::default();
    paired.filter(|id| means_altruist(id)).for_each(|id| ids.insert(id));
    for (vertex, recipient) in (0..).zip(pool.recipients()) {
        if is_code_for_nobody(pool, vertex, recipient) {
            ids.insert(&recipient.id);
        }
    }
    notes::listing(
        "these are read as recipients, though their ids suggest that their donors are altruists",
        ids.iter(),
    )
}

/// Whether an id such as 999 is far from all the others, and belongs to someone of whom the pool says nothing but that
/// they have a donor.
fn is_code_for_nobody(pool: &Pool, vertex: u32, Recipient { id, blood_group, pra }: &Recipient) -> bool {
    let digits = id.strip_prefix('-').unwrap_or(id);
    let is_code = digits.len() > 1 && digits.bytes().all(|digit| digit == b'9');
    let Some(code) = id.parse::<i64>().ok().filter(|_| is_code) else { return false };
    let is_near = |other: &Recipient| {
        other.id.parse().is_ok_and(|other| (1..=NEAR_IDS).contains(&code.abs_diff(other)))
    };
    blood_group.is_none()
        && pra.is_none()
        && !pool.donor_numbers(vertex).is_empty()
        && pool.arcs(vertex, Incoming).next().is_none()
        && !pool.recipients().iter().any(is_near)
}

fn few_donors(pool: &Pool) -> Option<String> {
    let recipients = pool.recipients().len();
    let alone = (0..recipients as u32).filter(|&vertex| pool.donor_numbers(vertex).is_empty()).count();
    (alone > 1 && alone * DOUBTFUL_SHARE >= recipients).then(|| {
        format!(
            "{alone} of the {recipients} recipients have no donor; check that arcs name recipients by the same ids as \
             their donors do"
        )
    })
}

/// Fails if an arc is listed, and also says that it is none.
fn decisive_attributes(pool: &Pool) -> Result<Option<String>> {
    if pool.contents.attributes.is_empty() {
        return Ok(None);
    }
    let mut judged = HashMap::new();
    let mut found = SortedNames::default();
    let mut says_much = |name, value: &Attribute, is_paired: bool| {
        let has_word = matches!(value, Attribute::Text(text)
            if is_among(text, &DECISIVE_VALUES)
                || suits_in_words(text) == Some(false)
                || (is_paired && means_altruist(text)));
        has_word || *judged.entry(name).or_insert_with(|| is_decisive(name))
    };
    for donor in pool.donors() {
        for (name, value) in pool.attributes_of(Some(&donor.id), None) {
            let is_paired = donor.recipient.is_some();
            let may_pair = !is_paired && PAIRING_STEMS.iter().any(|stem| plain(name).contains(stem));
            if may_pair || says_much(name, value, is_paired) {
                found.insert(name);
            }
        }
    }
    for recipient in pool.recipients() {
        for (name, value) in pool.attributes_of(None, Some(&recipient.id)) {
            if says_much(name, value, true) {
                found.insert(name);
            }
        }
    }
    for (donor, recipient, _) in pool.gifts() {
        for (name, value) in pool.attributes_of(Some(&donor.id), Some(&recipient.id)) {
            let is_no = yes_or_no(&value.to_string()) == Some(false);
            if is_no && name.eq_ignore_ascii_case("compatible") {
                return Err(Error::Input(format!(
                    "donor {} to recipient {} is listed as an arc, but `{name}` is {value}; remove the arc, or that value",
                    donor.id, recipient.id
                )));
            }
            if (is_no && value.number().is_none()) || says_much(name, value, false) {
                found.insert(name);
            }
        }
    }
    let about = "these are kept as attributes only, so they change no plan and rule nobody out";
    Ok(notes::listing(about, found.iter()))
}

fn is_decisive(name: &str) -> bool {
    let letters = plain(name);
    NEAR_NAMES.contains(&&letters[..])
        || letters.strip_prefix("is").is_some_and(|word| DECISIVE_WORDS.contains(&word))
        || name
            .split(|character: char| !character.is_alphanumeric())
            .any(|word| is_among(word, DECISIVE_WORDS))
}
