//! A pool as a table, with a column for each attribute.

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::super::table::or_blank;
use super::extras::{Subject, split_prefix};
use super::{ids, roles};
use crate::kidney::pool::attributes::FAILURE;
use crate::kidney::{Attribute, Donor, Pool, Recipient, Value};

const HEADER: [&str; 8] = [
    "donor",
    "paired_recipient",
    "recipient",
    "score",
    "donor_blood_group",
    "donor_age",
    "paired_blood_group",
    "paired_pra",
];
/// The places there of a gift's cells.
const RECIPIENT: usize = 2;
const SCORE: usize = 3;

/// Whether the text is as [`write`] left it. A spreadsheet that saves it again takes the quotes off the ids.
pub(super) fn is_as_written(text: &str) -> bool {
    let mut lines = text.lines();
    let header = lines.next().unwrap_or_default();
    header.split([',', '\t']).take(HEADER.len()).eq(HEADER)
        && lines.next().is_some_and(|row| row.trim_start_matches([',', '\t']).starts_with('"'))
}

/// The first word of an attribute's header, and its name.
type Column<'a> = (&'static str, &'a str);

/// What a donor's rows share: the donor and their own recipient. A recipient with no donor has a row too.
struct Pair<'a> {
    donor: Option<&'a Donor>,
    paired: Option<&'a Recipient>,
    gifts: Vec<(&'a Recipient, Value)>,
}

impl<'a> Pair<'a> {
    fn all(pool: &'a Pool) -> impl Iterator<Item = Self> {
        (0..pool.vertices() as u32).flat_map(move |vertex| {
            let (paired, numbers) = (pool.recipients().get(vertex as usize), pool.donor_numbers(vertex));
            let alone = numbers.is_empty().then_some(Self { donor: None, paired, gifts: Vec::new() });
            let pair = move |&number: &usize| Self {
                donor: pool.donors().get(number),
                paired,
                gifts: pool.gifts_of(number),
            };
            numbers.iter().map(pair).chain(alone)
        })
    }

    /// The cells under the [`HEADER`], without a gift.
    fn cells(&self) -> [String; HEADER.len()] {
        let Self { donor, paired, .. } = *self;
        [
            donor.map(|donor| ids::cell(&donor.id)).unwrap_or_default(),
            paired.map(|paired| ids::cell(&paired.id)).unwrap_or_default(),
            String::new(),
            String::new(),
            or_blank(donor.and_then(|donor| donor.blood_group)),
            or_blank(donor.and_then(|donor| donor.age)),
            or_blank(paired.and_then(|paired| paired.blood_group)),
            or_blank(paired.and_then(|paired| paired.pra)),
        ]
    }

    /// The attributes of the two people.
    fn attributes(&self, pool: &'a Pool) -> impl Iterator<Item = (Column<'a>, &'a Attribute)> {
        let of_donor = pool.attributes_of(self.donor.map(|donor| &donor.id[..]), None);
        let of_paired = pool.attributes_of(None, self.paired.map(|paired| &paired.id[..]));
        let of_donor = of_donor.map(|(name, value)| (("donor", name), value));
        of_donor.chain(of_paired.map(|(name, value)| (("paired", name), value)))
    }

    /// Those of the gift to a recipient.
    fn arc_attributes(
        &self,
        pool: &'a Pool,
        to: &Recipient,
    ) -> impl Iterator<Item = (Column<'a>, &'a Attribute)> {
        let attributes = pool.attributes_of(self.donor.map(|donor| &donor.id[..]), Some(&to.id));
        attributes.map(|(name, value)| (("arc", name), value))
    }
}

pub(in super::super) fn write(pool: &Pool, separator: char) -> String {
    let mut extras = IndexSet::new();
    for pair in Pair::all(pool) {
        let of_arcs = pair.gifts.iter().flat_map(|(to, _)| pair.arc_attributes(pool, to));
        extras.extend(pair.attributes(pool).chain(of_arcs).map(|(column, _)| column));
    }
    let place = |column: Column| HEADER.len() + extras.get_index_of(&column).expect("all are listed");

    let mut text = String::new();
    let mut add_line = |cells: &[String]| {
        for (cell, number) in cells.iter().zip(1..) {
            text += cell;
            text.push(if number == cells.len() { '\n' } else { separator });
        }
    };
    let headers = extras.iter().map(|&(prefix, name)| header(prefix, name));
    add_line(&Vec::from_iter(HEADER.into_iter().map(Into::into).chain(headers)));
    // There may be millions of rows, so a cell is made only where it differs from the one above.
    let id_cells: FxHashMap<&str, String> =
        pool.recipients().iter().map(|recipient| (&recipient.id[..], ids::cell(&recipient.id))).collect();
    for pair in Pair::all(pool) {
        let mut cells = Vec::from(pair.cells());
        cells.resize(HEADER.len() + extras.len(), String::new());
        for (column, value) in pair.attributes(pool) {
            cells[place(column)] = cell(value);
        }
        if pair.gifts.is_empty() {
            add_line(&cells);
        }
        let mut score_above = None;
        for &(to, score) in &pair.gifts {
            cells[RECIPIENT].clone_from(&id_cells[&to.id[..]]);
            if score_above.replace(score) != Some(score) {
                cells[SCORE] = score.to_string();
            }
            for (column, value) in pair.arc_attributes(pool, to) {
                cells[place(column)] = cell(value);
            }
            add_line(&cells);
            for (column, _) in pair.arc_attributes(pool, to) {
                cells[place(column)].clear();
            }
        }
    }
    text
}

/// A header that is read back as this attribute.
fn header(prefix: &str, name: &str) -> String {
    if (prefix, name) == ("arc", FAILURE) {
        return FAILURE.into();
    }
    let mut header = format!("{prefix}_{name}");
    if prefix == "paired" && split_prefix(&header) != Some((Subject::Pair, name)) {
        header = format!("paired_recipient_{name}");
    }
    if roles::has_role(&header) {
        header += super::extras::NO_ROLE;
    }
    let is_plain = header.chars().all(|character| character.is_alphanumeric() || character == '_');
    if is_plain { header } else { ids::quoted(&header, false) }
}

fn cell(value: &Attribute) -> String {
    let Attribute::Text(text) = value else { return value.to_string() };
    // The apostrophe also keeps text from being read as a number.
    let is_number_like =
        text.starts_with(|character: char| character.is_ascii_digit() || ".,'\u{2212}".contains(character));
    ids::quoted(text, is_number_like || ids::needs_guard(text) || Attribute::from_text(text) != *value)
}
