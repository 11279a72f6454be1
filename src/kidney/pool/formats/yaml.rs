//! kep_solver's YAML.

use std::cell::Cell;
use std::io::{self, Read};

use serde_saphyr::{DuplicateKeyPolicy, MergeKeyPolicy};

use super::keyed::{self, Schema};
use crate::input::{MAX_ITEM, at_offset, too_long};
use crate::kidney::{Pool, PoolBuilder};
use crate::{Error, Result};

/// A pool takes more bytes than this for each of its keys and values.
const BYTES_PER_NODE: usize = 4;
/// What aliases, or a terse small file, may add to the nodes and to the bytes of text.
const SPARE_NODES: usize = 1 << 21;
const SPARE_BYTES: usize = 1 << 25;

fn options(text: &str) -> serde_saphyr::Options {
    let nodes = text.len() / BYTES_PER_NODE + SPARE_NODES;
    let budget = serde_saphyr::budget! {
        max_reader_input_bytes: None,
        max_events: 2 * nodes,
        max_nodes: nodes,
        max_total_scalar_bytes: text.len() + SPARE_BYTES,
    };
    let mut options = serde_saphyr::options! { budget: budget, with_snippet: false };
    if text.len() > MAX_ITEM {
        // The parser would hold each map's keys, and all that is merged into it, until the map ends. A repeated
        // person or field is still refused, as in JSON.
        options.merge_keys = MergeKeyPolicy::Error;
        options.duplicate_keys = DuplicateKeyPolicy::PassThrough;
    }
    options
}

/// Reads any other part of a pool's file. Parsing the pool first holds the text to the limits.
pub(super) fn deserialize<T: serde::de::DeserializeOwned>(text: &str) -> Result<T> {
    parse(text)?;
    serde_saphyr::from_str_with_options(text, options(text)).map_err(|error| Error::Input(error.to_string()))
}

/// An id is the text as written, so `'1'` and `1` are one person, and `007` keeps its zeros.
pub(super) fn parse(text: &str) -> Result<PoolBuilder> {
    let meter = Meter::default();
    let reader = Metered { text: text.as_bytes(), meter: &meter };
    let file =
        serde_saphyr::with_deserializer_from_reader_with_options(reader, options(text), |deserializer| {
            keyed::File::deserialize::<String, _>(deserializer, &|| meter.last_entry.set(meter.read.get()))
        });
    match file {
        Ok(file) => file.into_pool(),
        Err(_) if meter.is_spent() => {
            Err(at_offset(text, meter.read.get(), too_long("the stretch without a new person or arc")))
        }
        Err(error) => Err(Error::Input(error.to_string())),
    }
}

/// How many bytes the parser has read: in all, and when it last came to a person or an arc.
#[derive(Default)]
struct Meter {
    read: Cell<usize>,
    last_entry: Cell<usize>,
}

impl Meter {
    fn is_spent(&self) -> bool {
        self.read.get() - self.last_entry.get() > MAX_ITEM
    }
}

/// Stops the parser once its meter is spent. It holds a key whole, at a hundred times its size, and in YAML any
/// list or map can be a key.
struct Metered<'a> {
    text: &'a [u8],
    meter: &'a Meter,
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.meter.is_spent() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let count = self.text.read(buffer)?;
        self.meter.read.update(|read| read + count);
        Ok(count)
    }
}

/// Each person is one line, in YAML's flow style.
pub(super) fn write(pool: &Pool) -> String {
    let map = |lines: Vec<String>| {
        if lines.is_empty() { " {}".into() } else { format!("\n  {}", lines.join("\n  ")) }
    };
    let donors = map(keyed::donor_lines(pool, Schema::Yaml).collect());
    let recipients = map(keyed::recipient_lines(pool, Schema::Yaml).collect());
    let mut yaml = String::new();
    for character in format!("schema: 1\ndonors:{donors}\nrecipients:{recipients}\n").chars() {
        // JSON leaves these as they are. YAML refuses them, or takes them for the end of a line.
        if matches!(
            character,
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        ) {
            yaml += &format!("\\u{:04x}", u32::from(character));
        } else {
            yaml.push(character);
        }
    }
    yaml
}
