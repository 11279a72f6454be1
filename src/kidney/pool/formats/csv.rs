//! A spreadsheet's table: a row for each donor and compatible recipient.

use std::collections::HashSet;
use std::fmt::Debug;

use indexmap::IndexMap;

use super::at_line;
use super::table::{Column, Table, is_blank};
use crate::kidney::{BloodGroup, Donor, Pool, PoolBuilder, Recipient};
use crate::{Error, Result};

const DONOR: Column = &["donor", "donor_id"];
const PAIRED: Column = &[
    "paired_recipient",
    "paired_recipient_id",
    "paired_recipients",
    "paired_patient",
    "paired",
    "paired_with",
    "own_recipient",
    "own_recipient_id",
    "donor_recipient",
    "donor's recipient",
    "donor's own recipient",
    "intended_recipient",
    "source",
    "sources",
];
const RECIPIENT: Column = &[
    "recipient",
    "recipient_id",
    "compatible_recipient",
    "compatible_recipient_id",
    "patient",
    "patient_id",
    "match",
];
const SCORE: Column = &["score", "weight"];
const DONOR_GROUP: Column = &["donor_blood_group", "donor_blood_type", "donor_abo"];
const DONOR_AGE: Column = &["donor_age", "dage"];
/// For the paired recipient, and for the compatible one.
const GROUPS: [Column; 2] = [
    &["paired_blood_group", "paired_blood_type"],
    &["recipient_blood_group", "recipient_blood_type", "recipient_abo"],
];
const PRAS: [Column; 2] = [&["paired_pra", "paired_cpra"], &["recipient_pra", "recipient_cpra"]];
const WRITTEN: [Column; 8] = [DONOR, PAIRED, RECIPIENT, SCORE, DONOR_GROUP, DONOR_AGE, GROUPS[0], PRAS[0]];
/// In place of a paired recipient, these mean that there is none.
const NOBODY: [&str; 2] = ["altruist", "ndd"];

/// What a spreadsheet shows where a formula has failed.
const ERRORS: [&str; 5] = ["#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!"];

pub(super) fn parse(text: &str) -> Result<PoolBuilder> {
    let table = Table::parse(text, &[DONOR, PAIRED, RECIPIENT])?;
    let ids = |column| table.cells(column, id);
    let (givers, takers) = (ids(DONOR)?, ids(RECIPIENT)?);
    let owners = table.cells(PAIRED, |text| (!is_nobody(text)).then(|| id(text)).transpose())?;
    let (scores, ages, donor_groups) =
        (table.numbers(SCORE)?, table.numbers(DONOR_AGE)?, table.groups(DONOR_GROUP)?);
    let (groups, pras) = (
        [table.groups(GROUPS[0])?, table.groups(GROUPS[1])?],
        [table.numbers(PRAS[0])?, table.numbers(PRAS[1])?],
    );
    let scored = scores.iter().any(Option::is_some);

    let (mut donors, mut recipients) = (IndexMap::<&str, Donor>::new(), IndexMap::<&str, Recipient>::new());
    for (row, line) in table.lines().enumerate() {
        let mut read = || {
            let own = owners[row].flatten();
            match (givers[row], takers[row]) {
                (None, None) if own.is_some() => {}
                (None, _) => return Err("there is no donor; every row must name its own".into()),
                (Some(_), Some(_)) if scored && scores[row].is_none() => {
                    return Err("there is no score, but other rows have one".into());
                }
                (Some(_), None) if scores[row].is_some_and(|score| score != 0.0) => {
                    return Err("there is a score, but no recipient".into());
                }
                (Some(id), _) => {
                    let new = || Donor { id: id.into(), recipient: own.map(Into::into), ..Donor::default() };
                    let donor = donors.entry(id).or_insert_with(new);
                    if donor.recipient.as_deref() != own {
                        let [before, here] =
                            [donor.recipient.as_deref(), own].map(|own| own.unwrap_or("nobody"));
                        return Err(format!(
                            "donor {id} is paired with {here} here, and with {before} above"
                        ));
                    }
                    agree(&mut donor.blood_group, donor_groups[row], || format!("donor {id}'s blood group"))?;
                    agree(&mut donor.age, ages[row], || format!("donor {id}'s age"))?;
                }
            }
            for (side, id) in
                [own, takers[row]].into_iter().enumerate().filter_map(|(side, id)| Some((side, id?)))
            {
                let recipient = recipients
                    .entry(id)
                    .or_insert_with(|| Recipient { id: id.into(), ..Recipient::default() });
                agree(&mut recipient.blood_group, groups[side][row], || {
                    format!("recipient {id}'s blood group")
                })?;
                if let Some(pra) = pras[side][row].filter(|&pra| pra > 1.0) {
                    return Err(format!(
                        "recipient {id}: the PRA {pra} must be a fraction, or have a % after it"
                    ));
                }
                agree(&mut recipient.pra, pras[side][row], || format!("recipient {id}'s PRA"))?;
            }
            Ok(())
        };
        read().map_err(|cause: String| at_line(line, cause))?;
    }
    if recipients.is_empty() && donors.is_empty() {
        return Err(Error::Input("there are no rows under the header".into()));
    }

    let mut pool = PoolBuilder::strict();
    let giving: HashSet<_> = givers.iter().zip(&takers).filter_map(|(&donor, to)| to.and(donor)).collect();
    let idle = donors.iter().filter(|(id, donor)| donor.recipient.is_none() && !giving.contains(*id));
    pool.note("these are read as altruists who suit nobody", idle.map(|(id, _)| id));
    donors.into_values().try_for_each(|donor| pool.donor(donor).map(drop))?;
    recipients.into_values().try_for_each(|recipient| pool.recipient(recipient).map(drop))?;
    for (row, line) in table.lines().enumerate() {
        if let (Some(donor), Some(recipient)) = (givers[row], takers[row]) {
            pool.arc(donor, recipient, scores[row].unwrap_or(1.0)).map_err(|error| at_line(line, error))?;
        }
    }
    let is_blank = !scored && !giving.is_empty() && table.place(SCORE)?.is_some();
    pool.note("this column holds no number, so every score is 1", is_blank.then_some("score"));
    pool.note("these columns are ignored", table.others(&[&WRITTEN[..], &[GROUPS[1], PRAS[1]]].concat()));
    Ok(pool)
}

fn agree<T: PartialEq + Debug>(
    known: &mut Option<T>,
    here: Option<T>,
    what: impl Fn() -> String,
) -> Result<(), String> {
    match (&*known, here) {
        (Some(known), Some(here)) if *known != here => {
            return Err(format!("{} is {here:?} here, and {known:?} above", what()));
        }
        (None, here) => *known = here,
        _ => {}
    }
    Ok(())
}

fn is_nobody(text: &str) -> bool {
    NOBODY.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// Data frames write the id 7 as 7.0 in a column that has blanks.
fn whole_number(text: &str) -> Option<&str> {
    text.strip_suffix(".0")
        .filter(|digits| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Whether a spreadsheet would take an id for a formula, or this reader for something other than it is.
fn needs_guard(id: &str) -> bool {
    let bare = id.trim_start_matches('\'');
    bare.trim_start().starts_with(['=', '+', '-', '@', '"'])
        || bare.starts_with(char::is_whitespace)
        || is_blank(bare)
        || ERRORS.contains(&bare)
        || is_nobody(bare)
        || whole_number(bare).is_some()
}

fn id(text: &str) -> Result<&str> {
    if ERRORS.contains(&text) {
        return Err(Error::Input(format!("{text} is a spreadsheet's error, not an id")));
    }
    Ok(text.strip_prefix('\'').filter(|id| needs_guard(id)).or(whole_number(text)).unwrap_or(text))
}

/// An id as a CSV cell that stays text in a spreadsheet: in quotes and, where that is not enough, behind an apostrophe.
pub fn cell(id: &str) -> String {
    format!("\"{}{}\"", if needs_guard(id) { "'" } else { "" }, id.replace('"', "\"\""))
}

pub(super) fn write(pool: &Pool, separator: char) -> String {
    let line = |cells: &[String]| cells.join(&separator.to_string()) + "\n";
    let group = |group: Option<BloodGroup>| group.map(|group| group.to_string()).unwrap_or_default();
    let number = |number: Option<f64>| number.map(|number| number.to_string()).unwrap_or_default();
    let mut text = line(&WRITTEN.map(|column| column[0].into()));
    for vertex in 0..pool.vertices() as u32 {
        let own = pool.recipients().get(vertex as usize);
        let mut row = |donor: Option<&Donor>, [recipient, score]: [String; 2]| {
            text += &line(&[
                donor.map(|donor| cell(&donor.id)).unwrap_or_default(),
                own.map(|own| cell(&own.id)).unwrap_or_default(),
                recipient,
                score,
                group(donor.and_then(|donor| donor.blood_group)),
                number(donor.and_then(|donor| donor.age)),
                group(own.and_then(|own| own.blood_group)),
                number(own.and_then(|own| own.pra)),
            ]);
        };
        if pool.donor_numbers(vertex).is_empty() {
            row(None, Default::default());
        }
        for &number in pool.donor_numbers(vertex) {
            let (donor, gifts) = (Some(&pool.donors()[number]), pool.gifts_of(number));
            gifts.iter().for_each(|(to, score)| row(donor, [cell(&to.id), score.to_string()]));
            if gifts.is_empty() {
                row(donor, Default::default());
            }
        }
    }
    text
}
