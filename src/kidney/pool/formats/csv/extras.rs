//! The columns that have no role. They become attributes of a row's donor, of one of its recipients, or of its arc.

use std::collections::HashMap;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::super::table::{DecimalMark, Field, Row, Table};
use super::columns::Columns;
use super::ids;
use super::roles::{OF_COMPATIBLE, OF_PAIRED};
use crate::kidney::Attribute;
use crate::kidney::pool::limits::MAX_DONORS;
use crate::kidney::pool::notes;
use crate::kidney::pool::words::plain;

/// Whom a column describes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Subject {
    Donor,
    /// The donor's own recipient or, for an altruist, the donor.
    Pair,
    /// The compatible recipient.
    Recipient,
    Arc,
}

/// A header's first words that say whom it describes.
const PREFIXES: [(Subject, &[&str]); 4] = [
    (Subject::Pair, OF_PAIRED),
    (Subject::Recipient, OF_COMPATIBLE),
    (Subject::Donor, &["donor"]),
    (Subject::Arc, &["arc"]),
];
const WORD_GAPS: [char; 5] = ['_', ' ', '-', '.', '\n'];
/// What kepflow writes after a header that would otherwise have a role.
pub(super) const NO_ROLE: &str = " (attribute)";
/// Past so many words, a header cannot be at the end of a prefix.
const PREFIX_WORDS: usize = 2;

/// Whom a header says that it describes, and the rest of it.
pub(super) fn split_prefix(header: &str) -> Option<(Subject, &str)> {
    let ends: Vec<usize> = header.match_indices(WORD_GAPS).take(PREFIX_WORDS).map(|(end, _)| end).collect();
    ends.into_iter().rev().find_map(|end| {
        let prefix = plain(&header[..end]);
        let (subject, _) = PREFIXES.iter().find(|(_, words)| words.contains(&&prefix[..]))?;
        let name = header[end + 1..].trim_start();
        (!name.is_empty()).then_some((*subject, name))
    })
}

/// Whether a column has just one value for each person, as far as it has been seen.
#[derive(Default)]
pub(super) struct Constancy {
    /// Hashes of each person's id and of their value.
    values: HashMap<u64, u64>,
    varies: bool,
    /// Whether anyone has had their value twice.
    repeats: bool,
}

impl Constancy {
    pub fn observe(&mut self, person: Option<&str>, value: &str) {
        if self.varies {
            return;
        }
        let value = FxBuildHasher.hash_one(value);
        let earlier = person.map(|person| self.values.insert(FxBuildHasher.hash_one(person), value));
        self.repeats |= earlier == Some(Some(value));
        if earlier.is_none_or(|earlier| earlier.is_some_and(|earlier| earlier != value))
            || self.values.len() > MAX_DONORS
        {
            *self = Self { varies: true, ..Self::default() };
        }
    }

    pub fn holds(&self) -> bool {
        !self.varies
    }

    fn is_shown(&self) -> bool {
        self.holds() && self.repeats
    }
}

pub(super) struct Extra {
    field: Field,
    pub name: String,
    /// What the header says.
    named: Option<Subject>,
    mark: DecimalMark,
    pub has_values: bool,
    has_text: bool,
    /// Whether it has a value in a row that has no arc.
    is_off_arcs: bool,
    by_donor: Constancy,
    by_pair: Constancy,
    by_recipient: Constancy,
}

impl Extra {
    pub fn new(table: &Table, columns: &Columns, place: usize) -> Self {
        let header = table.header.raw(place);
        let (named, name) = match split_prefix(header) {
            Some((subject, name)) => (Some(subject), name.trim_end_matches(NO_ROLE).into()),
            None if header.is_empty() => (None, format!("column {}", place + 1)),
            None => (None, header.into()),
        };
        let is_of_paired = columns.paired_words.iter().any(|word| table.names[place].starts_with(word));
        let named = named.map(|subject| if is_of_paired { Subject::Pair } else { subject });
        Self {
            field: Field::at(place),
            name,
            named,
            mark: table.decimal_mark(),
            has_values: false,
            has_text: false,
            is_off_arcs: false,
            by_donor: Constancy::default(),
            by_pair: Constancy::default(),
            by_recipient: Constancy::default(),
        }
    }

    pub fn observe(&mut self, row: &Row, columns: &Columns) {
        let Some(value) = row.text(self.field) else { return };
        self.has_values = true;
        if value.replace(',', ".").parse::<f64>().is_ok() {
            self.mark.observe(value);
        } else {
            self.has_text = true;
        }
        if matches!(self.named, None | Some(Subject::Recipient)) {
            let [donor, paired, recipient] =
                [columns.donor, columns.paired, columns.recipient].map(|field| row.text(field));
            self.is_off_arcs |= recipient.is_none();
            self.by_donor.observe(donor, value);
            self.by_pair.observe(paired.filter(|paired| !ids::may_be_nobody(paired)).or(donor), value);
            self.by_recipient.observe(recipient, value);
        }
    }

    /// What the header says or else, once every row is observed, the person for whom the value never changes.
    pub fn subject(&self) -> Subject {
        let seems_personal = self.is_off_arcs || self.has_text;
        match self.named {
            // People also write `recipient_` for the donor's own.
            Some(Subject::Recipient) if !self.by_recipient.holds() && self.by_pair.holds() => Subject::Pair,
            Some(subject) => subject,
            None if self.by_pair.is_shown() => Subject::Pair,
            None if self.by_donor.is_shown() => Subject::Donor,
            None if self.by_recipient.is_shown() => Subject::Recipient,
            None if seems_personal && self.by_pair.holds() => Subject::Pair,
            None if seems_personal && self.by_donor.holds() => Subject::Donor,
            None => Subject::Arc,
        }
    }

    pub fn value(&self, row: &Row) -> Option<Attribute> {
        Some(self.mark.attribute(row.text(self.field)?))
    }
}

/// The note on the columns whose headers do not say whom they describe, if there are any.
pub(super) fn inferred(extras: &[Extra]) -> Option<String> {
    let described = extras.iter().filter(|extra| extra.named.is_none()).map(|extra| {
        let whose = match extra.subject() {
            Subject::Donor => "donor",
            Subject::Pair => "paired recipient",
            Subject::Recipient => "compatible recipient",
            Subject::Arc => "arc",
        };
        format!("{} (of the {whose})", extra.name)
    });
    notes::listing("these columns have no role, and are kept as attributes", described)
}
