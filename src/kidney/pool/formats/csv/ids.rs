//! Ids in cells, and what spreadsheets and people do to them.

use super::super::table::is_blank;
use crate::kidney::pool::limits;
use crate::kidney::pool::words::{is_among, means_altruist};
use crate::{Error, Result};

/// What a spreadsheet shows where a formula has failed.
const ERRORS: [&str; 8] = ["#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!"];
/// In place of a paired recipient, these always mean that there is none.
const NOBODY: [&str; 2] = ["altruist", "ndd"];
const DASHES: [&str; 4] = ["--", "---", "\u{2013}", "\u{2014}"];
const OTHER_BLANKS: [&str; 6] = ["n.a.", "nil", "<na>", "(none)", "(null)", "(blank)"];

pub(super) fn is_nobody(text: &str) -> bool {
    is_among(text, &NOBODY)
}

pub(crate) fn is_dash(text: &str) -> bool {
    DASHES.contains(&text)
}

/// Whether a paired recipient's cell means that there is none, unless some arc goes to that id.
pub(crate) fn may_be_nobody(text: &str) -> bool {
    !text.starts_with('\'') && (is_dash(text) || is_among(text, &OTHER_BLANKS) || means_altruist(text))
}

/// Data frames write the id 7 as 7.0 in a column that has blanks.
pub(crate) fn whole_number(text: &str) -> Option<&str> {
    text.strip_suffix(".0").filter(|digits| is_digits(digits))
}

pub(super) fn has_digit(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_digit())
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether this is a long number as a spreadsheet rounds it, such as `1.23457E+11`.
pub(super) fn is_rounded(id: &str) -> bool {
    id.split_once(['E', 'e']).is_some_and(|(mantissa, exponent)| {
        // Without a mark or a sign, such as `12E4`, it may well be a code.
        (mantissa.contains(['.', ',']) || exponent.starts_with('+'))
            && mantissa.split(['.', ',']).all(is_digits)
            && is_digits(exponent.trim_start_matches('+'))
    })
}

pub(crate) fn check_unrounded(id: &str) -> Result<()> {
    if is_rounded(id) {
        return Err(Error::Input(format!(
            "the id {id} is a number that a spreadsheet has rounded, so several people may share it; format the ids as \
             text, and enter or import them again"
        )));
    }
    Ok(())
}

/// Whether a spreadsheet would take an id for a formula, or this reader for something other than it is.
pub(super) fn needs_guard(id: &str) -> bool {
    let bare = id.trim_start_matches('\'');
    bare.trim_start().starts_with(['=', '+', '-', '@', '"'])
        || bare.starts_with(char::is_whitespace)
        || is_blank(bare)
        || ERRORS.contains(&bare)
        || is_nobody(bare)
        || whole_number(bare).is_some()
}

/// The id that a cell holds.
pub(crate) fn parse(text: &str) -> Result<&str> {
    if ERRORS.contains(&text) {
        return Err(Error::Input(format!("{text} is a spreadsheet's error, not an id")));
    }
    let id = text.strip_prefix('\'').filter(|id| needs_guard(id)).or(whole_number(text)).unwrap_or(text);
    limits::check_id(id)?;
    Ok(id)
}

/// An id as a CSV cell that stays text in a spreadsheet: in quotes and, where that is not enough, behind an apostrophe.
pub fn cell(id: &str) -> String {
    quoted(id, needs_guard(id))
}

/// The same for any text, with the apostrophe wherever `is_guarded`.
pub(super) fn quoted(text: &str, is_guarded: bool) -> String {
    format!("\"{}{}\"", if is_guarded { "'" } else { "" }, text.replace('"', "\"\""))
}
