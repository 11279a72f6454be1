//! Columns of PRA or of chances, which may be fractions or percentages.

use super::super::table::{DecimalMark, Field, Row, Table};
use crate::{Error, Result};

/// What may come before a number, as in `>99`. The number itself is taken.
const BOUNDS: [char; 7] = ['>', '<', '=', '\u{2265}', '\u{2264}', '~', ' '];

fn without_bounds(text: &str) -> &str {
    text.trim_start_matches(BOUNDS).trim_end_matches('+')
}

/// What the cells of one or two such columns show of their unit.
pub(crate) struct Shares {
    mark: DecimalMark,
    /// Whether a header says that they are percentages.
    is_labelled: bool,
    /// Of the numbers with no % after them: the first between 0 and 1, whether one is 1, and the first that is larger.
    fraction: Option<f64>,
    has_one: bool,
    large: Option<f64>,
    has_upper_bound: bool,
    has_percent_sign: bool,
}

impl Shares {
    pub fn new(table: &Table, fields: &[Field]) -> Self {
        let is_labelled = fields.iter().filter_map(|field| field.place).any(|place| {
            table.header.raw(place).contains('%')
                || ["percent", "pct"].iter().any(|word| table.names[place].contains(word))
        });
        Self {
            mark: table.decimal_mark(),
            is_labelled,
            fraction: None,
            has_one: false,
            large: None,
            has_upper_bound: false,
            has_percent_sign: false,
        }
    }

    pub fn observe(&mut self, row: &Row, field: Field) {
        let Some(text) = row.text(field) else { return };
        let digits = without_bounds(text);
        self.mark.observe(digits.trim_end_matches(['%', ' ']));
        let is_upper_bound = text.starts_with('<') && !text.starts_with("<=");
        self.has_upper_bound |= is_upper_bound;
        self.has_percent_sign |= digits.ends_with('%');
        let Ok(number) = digits.replace(',', ".").parse::<f64>() else { return };
        // No fraction would be written as `<1`.
        if number > 1.0 || (number == 1.0 && is_upper_bound) {
            self.large.get_or_insert(number);
        } else if number == 1.0 {
            self.has_one = true;
        } else if number > 0.0 {
            self.fraction.get_or_insert(number);
        }
    }

    /// A spreadsheet stores 95% as 0.95, so such numbers alone are fractions whatever the header says.
    fn are_percentages(&self) -> bool {
        self.large.is_some() || (self.is_labelled && self.fraction.is_none())
    }

    /// Fails if the unit is ambiguous, and returns a note if it is doubtful. `what` is the columns' name.
    pub fn check(&self, what: &str) -> Result<Option<String>> {
        let note = match (self.fraction, self.large) {
            (Some(fraction), Some(large)) if !self.is_labelled => {
                return Err(Error::Input(format!(
                    "the {what} has both {fraction} and {large}, so it is neither all fractions nor plainly in percent; \
                     write it one way, and put (%) in the header of percentages"
                )));
            }
            (Some(fraction), None) if self.is_labelled => {
                format!(
                    "the {what}'s header says percent, but no number is over 1, so {fraction} is read as a fraction"
                )
            }
            (Some(fraction), None) if self.has_percent_sign => {
                format!(
                    "some cells of the {what} have a %, but {fraction} has none, and is read as a fraction"
                )
            }
            (None, None) if self.has_one && !self.is_labelled => {
                format!("a {what} of 1 is read as 100%; if it is 1%, put (%) in the header")
            }
            _ if self.has_upper_bound => {
                format!("a {what} that is written with < is read as the number itself")
            }
            _ => return Ok(None),
        };
        Ok(Some(note))
    }

    /// The cell as a fraction.
    pub fn read(&self, row: &Row, field: Field) -> Result<Option<f64>> {
        row.cell(field, |text| {
            let number = self.mark.parse(without_bounds(text))?;
            let share = if self.are_percentages() && !text.contains('%') { number / 100.0 } else { number };
            if !(0.0..=1.0).contains(&share) {
                return Err(Error::Input(format!("{text} is not from 0 to 100%")));
            }
            Ok(share)
        })
    }
}
