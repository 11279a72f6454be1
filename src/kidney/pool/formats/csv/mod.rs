//! A spreadsheet's table: a row for each donor and compatible recipient, or a compatibility matrix.

mod columns;
mod doubts;
mod extras;
pub(crate) mod ids;
mod matrix;
mod people;
pub(crate) mod roles;
mod rows;
mod shares;
mod write;

use std::borrow::Cow;

pub(super) use self::columns::check_choices;
use self::columns::{Choice, Columns, Layout};
pub use self::ids::cell;
use self::matrix::Matrix;
use self::rows::Reading;
pub(crate) use self::shares::Shares;
pub(super) use self::write::write;
use super::table::{Origin, Table};
use crate::kidney::PoolBuilder;
use crate::{Error, Result, input};

/// The text of a file that holds a table.
pub(super) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let text = input::decode_any(bytes)?;
    if text.bytes().take(2).any(|byte| byte == 0) {
        return Err(Error::Input(
            "this is not text, or is UTF-16 with no byte-order mark; save it as UTF-8".into(),
        ));
    }
    Ok(text)
}

pub(super) fn parse(text: &str, origin: Origin, choices: &[Choice]) -> Result<PoolBuilder> {
    let (table, columns, matrix) = lay_out(text, origin, choices)?;
    let is_exact = origin == Origin::Text && write::is_as_written(text);
    let mut reading = Reading::new(&table, columns, matrix, is_exact)?;
    let mut rows = table.rows();
    while let Some(row) = rows.next()? {
        reading.add(row)?;
    }
    reading.finish()
}

/// Whether a table that starts with this text could hold a pool.
pub(super) fn has_header(text: &str, origin: Origin, choices: &[Choice]) -> bool {
    columns::find(text, origin, choices, Layout::List).is_ok() || lay_out(text, origin, choices).is_ok()
}

fn lay_out<'a>(
    text: &'a str,
    origin: Origin,
    choices: &[Choice],
) -> Result<(Table<'a>, Columns, Option<Matrix>)> {
    let no_list = match columns::find(text, origin, choices, Layout::List) {
        Ok(table) => {
            let columns = Columns::of(&table, choices, Layout::List)?;
            return Ok((table, columns, None));
        }
        Err(error) => error,
    };
    let Ok(table) = columns::find(text, origin, choices, Layout::Matrix) else { return Err(no_list) };
    let mut columns = Columns::of(&table, choices, Layout::Matrix)?;
    match Matrix::of(&table, &mut columns)? {
        Some(matrix) => Ok((table, columns, Some(matrix))),
        None if columns.names_pairs() && table.names.iter().skip(1).all(|name| ids::has_digit(name)) => {
            Err(table.header.wrong(format!(
                "this looks like a matrix, but does not say whose donor each row is; add a column `paired_recipient` \
                 beside `donor`, or give the rows and the columns the same ids; its columns are {}",
                table.header.listed()
            )))
        }
        None => Err(no_list),
    }
}
