//! Tables that parse, but would not give the pool that their author meant.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use super::extras::Constancy;
use super::ids;
use super::people::People;
use crate::kidney::pool::notes;
use crate::kidney::pool::words::{folded, plain};
use crate::{Error, Result};

/// What separates the ids of a list. White space does too, but is also found within names.
const LIST_GAPS: [char; 7] = [',', ';', '|', '/', '&', '\n', '+'];
/// What a row that sums up the others starts with.
const TOTALS: [&str; 7] = ["total", "totals", "grandtotal", "sum", "count", "average", "mean"];
/// What people weigh, in kilograms or in pounds.
const BODY_WEIGHTS: RangeInclusive<f64> = 5.0..=500.0;
/// With fewer recipients, a table may well list every arc that could be.
const LEAST_FOR_MATRIX: usize = 3;

/// Fails if an id was rounded, names a row of totals, is a list of ids, or is another recipient's but for its spelling.
pub(super) fn check_ids(people: &People) -> Result<()> {
    for id in people.donors.keys().chain(people.recipients.keys()) {
        ids::check_unrounded(id)?;
    }
    let mut altruists =
        people.donors.values().map(|giver| &giver.donor).filter(|donor| donor.recipient.is_none());
    if let Some(total) = altruists.find(|donor| TOTALS.contains(&&plain(&donor.id)[..])) {
        return Err(Error::Input(format!("the row {:?} would be read as an altruist; remove it", total.id)));
    }
    let paired = people.recipients.iter().filter(|(_, patient)| patient.is_paired);
    let paired: HashMap<String, &String> = paired.map(|(id, _)| (folded(id), id)).collect();
    for (id, patient) in &people.recipients {
        if !(patient.is_paired && patient.is_listed) && is_list(id, patient.is_paired, people) {
            return Err(Error::Input(format!(
                "{id:?} is a list of recipients in one cell; give each compatible recipient a row of their own, and each \
                 donor one paired recipient"
            )));
        }
        if let Some(other) = paired.get(&folded(id)).filter(|_| !patient.is_paired) {
            return Err(Error::Input(format!(
                "recipient {id:?} has no donor, and differs from {other:?} only by letter case, spaces or zeros; spell each \
                 id the same way in every row"
            )));
        }
    }
    Ok(())
}

fn is_list(id: &str, is_paired: bool, people: &People) -> bool {
    let is_known =
        |part: &str| people.recipients.contains_key(part.trim_matches([' ', '\r', '[', ']', '\'', '"']));
    // An id that has a donor is more likely a real one, such as `2024/17`.
    let mut parts = id.split(LIST_GAPS);
    (id.contains(LIST_GAPS) && if is_paired { parts.all(is_known) } else { parts.any(is_known) })
        || (id.contains(' ') && id.split_whitespace().filter(|&word| word != "and").all(is_known))
}

/// Paired recipients whom no arc names, and whose ids are not made like all the others: the same text, and a number.
/// A bare 0 is doubted too.
pub(super) fn placeholders(people: &People) -> Option<String> {
    let stem = |id: &str| id.replace(|character: char| character.is_ascii_digit(), "");
    let listed = || people.recipients.iter().filter(|(_, patient)| patient.is_listed).map(|(id, _)| id);
    let usual = stem(listed().next()?);
    if !listed().all(|id| ids::has_digit(id)) {
        return None;
    }
    let is_uniform = listed().all(|id| stem(id) == usual);
    let unlisted = people.recipients.iter().filter(|(_, patient)| !patient.is_listed).map(|(id, _)| id);
    let odd = unlisted.filter(|id| *id == "0" || !ids::has_digit(id) || (is_uniform && stem(id) != usual));
    notes::listing(
        "these are read as recipients whom nobody suits; for an altruist, leave the paired recipient empty",
        odd,
    )
}

/// What a score may have been meant to say, and the cure.
fn not_compatible(header: &str) -> String {
    format!("not compatible, remove those rows, or choose the column {header:?} for the role `compatible`")
}

/// What a list's scores look like.
#[derive(Default)]
pub(super) struct Scores {
    arcs: usize,
    zeros: usize,
    negatives: usize,
    /// Whether a donor has a 0 for their own recipient.
    has_own_zero: bool,
    /// Whether any score is other than 0 and 1, and whether any is not what a person could weigh.
    has_grades: bool,
    has_other_weight: bool,
    by_donor: Constancy,
    by_recipient: Constancy,
}

impl Scores {
    pub fn observe(&mut self, score: f64, donor: &str, paired: Option<&str>, recipient: &str) {
        self.arcs += 1;
        self.zeros += usize::from(score == 0.0);
        self.negatives += usize::from(score < 0.0);
        self.has_own_zero |= score == 0.0 && paired == Some(recipient);
        self.has_grades |= score != 0.0 && score != 1.0;
        self.has_other_weight |= !BODY_WEIGHTS.contains(&score);
        if !self.has_other_weight && (self.by_donor.holds() || self.by_recipient.holds()) {
            let score = score.to_string();
            self.by_donor.observe(Some(donor), &score);
            self.by_recipient.observe(Some(recipient), &score);
        }
    }

    /// Fails if the table looks like a matrix in long form, in which 0 is no arc. Other zeros get a note.
    pub fn check_zeros(&self, people: &People, header: &str) -> Result<Option<String>> {
        if self.zeros == 0 {
            return Ok(None);
        }
        let recipients = people.recipients.len();
        let paired = people.donors.values().filter(|giver| giver.donor.recipient.is_some()).count();
        let is_complete =
            recipients >= LEAST_FOR_MATRIX && self.arcs + paired >= people.donors.len() * recipients;
        let cure = format!("if 0 means {}", not_compatible(header));
        if is_complete || self.has_own_zero || !self.has_grades {
            return Err(Error::Input(format!(
                "the scores of 0 are ambiguous, since the table looks like a matrix with a row for each cell; {cure}; if \
                 they are arcs, choose it for the role `score`"
            )));
        }
        Ok(Some(format!("arcs with a score of 0 may be planned, and the table has {}; {cure}", self.zeros)))
    }

    /// A score such as -1 may also stand for no arc.
    pub fn negatives(&self, header: &str) -> Option<String> {
        (self.negatives > 0).then(|| {
            format!(
                "arcs with a negative score may be planned, and the table has {}; if it means {}",
                self.negatives,
                not_compatible(header)
            )
        })
    }

    pub fn could_be_body_weights(&self) -> bool {
        self.arcs > 0 && !self.has_other_weight && (self.by_donor.holds() || self.by_recipient.holds())
    }
}
