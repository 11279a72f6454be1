//! kep_solver's JSON, schemas 1 to 3.

use serde::de::{Deserialize, Deserializer, Error as _};
use serde_json::Value;

use super::MAX_DEPTH;
use super::keyed::{self, Schema};
use crate::input::{MAX_ITEM, at_offset, too_long};
use crate::kidney::{Pool, PoolBuilder};
use crate::{Error, Result};

pub(super) fn parse(text: &str) -> Result<PoolBuilder> {
    check_limits(text)?;
    let wrong = |error: serde_json::Error| Error::Input(error.to_string());
    let mut deserializer = serde_json::Deserializer::from_str(text);
    let file = keyed::File::deserialize::<Id, _>(&mut deserializer, &|| {}).map_err(wrong)?;
    deserializer.end().map_err(wrong)?;
    file.into_pool()
}

/// The parser limits neither the length of a string nor the depth of a value that it skips.
fn check_limits(text: &str) -> Result<()> {
    let mut depth = 0_usize;
    let mut bytes = text.bytes().enumerate();
    while let Some((offset, byte)) = bytes.next() {
        match byte {
            b'[' | b'{' if depth == MAX_DEPTH => {
                let cause = format!("values are nested past the recursion limit of {MAX_DEPTH}");
                return Err(at_offset(text, offset, cause));
            }
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            b'"' => {
                while let Some((inner, byte)) = bytes.next()
                    && byte != b'"'
                {
                    if inner - offset > MAX_ITEM {
                        return Err(at_offset(text, offset, too_long("a string")));
                    }
                    if byte == b'\\' {
                        bytes.next();
                    }
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// An id, written as a string or as a number.
struct Id(String);

impl From<Id> for String {
    fn from(id: Id) -> Self {
        id.0
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match keyed::scalar(deserializer, "an id")? {
            Value::String(id) => Ok(Self(id)),
            // Data frames write the id 7 as 7.0.
            Value::Number(id) => Ok(Self(id.to_string().trim_end_matches(".0").into())),
            other => Err(D::Error::custom(format!("{other} is not an id"))),
        }
    }
}

/// In schema 1 if its readers can take the pool: they need ids that are whole numbers, and read no `properties`.
pub(super) fn write(pool: &Pool) -> String {
    let is_plain = |donor: Option<&str>, recipient: Option<&str>| {
        donor.or(recipient).and_then(keyed::whole_number).is_some()
            && pool.attributes_of(donor, recipient).next().is_none()
    };
    if pool.donors().iter().all(|donor| is_plain(Some(&donor.id), None))
        && pool.recipients().iter().all(|recipient| is_plain(None, Some(&recipient.id)))
    {
        return write_first_schema(pool);
    }
    document(pool, Schema::Third, "\"schema\": 3, \"donors\"")
}

pub(super) fn write_first_schema(pool: &Pool) -> String {
    document(pool, Schema::First, "\"data\"")
}

fn document(pool: &Pool, schema: Schema, opening: &str) -> String {
    let mut text = format!("{{{opening}: {{\n");
    add_lines(&mut text, keyed::donor_lines(pool, schema));
    text += "\n},\n\"recipients\": {\n";
    add_lines(&mut text, keyed::recipient_lines(pool, schema));
    text + "\n}}\n"
}

fn add_lines(text: &mut String, lines: impl Iterator<Item = String>) {
    for (place, line) in lines.enumerate() {
        text.extend([if place == 0 { "" } else { ",\n" }, &line]);
    }
}
