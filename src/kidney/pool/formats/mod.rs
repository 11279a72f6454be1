//! Pool files. `docs/formats.md` describes each format.

mod arc_list;
mod brackets;
mod csv;
mod details;
mod fingerprint;
mod format;
mod json;
mod keyed;
mod lines;
mod nr_pairs;
mod table;
mod wmd;
mod workbook;
mod write;
mod xml;
mod yaml;

use std::ops::Range;
use std::path::Path;

pub use self::csv::cell as csv_cell;
pub(super) use self::csv::{Shares, ids, roles};
pub use self::format::Format;
use self::format::{Name, TYPES};
use self::table::Origin;
pub(super) use self::table::{DecimalMark, Field, Row, Table, is_blank};
pub(super) use self::workbook::Wanted;
pub use self::write::Written;
use super::{Pool, PoolBuilder, Source};
use crate::error::require;
use crate::{Error, Result, input};

/// How deep JSON and XML may nest. A pool needs six levels.
const MAX_DEPTH: usize = 128;

/// A fraction in percent, rounded so as to undo the error of multiplying.
fn in_percent(share: f64) -> f64 {
    const PARTS: f64 = 1e9;
    (share * 100.0 * PARTS).round() / PARTS
}

/// What a file does not say about itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct ReadOptions {
    /// The number of the first pair in a list of arcs: 0 or 1. Default: 0, but 1 for a `Graph_*` that has no pair 0.
    pub index_base: Option<usize>,
    /// The format. Default: what the file's name gives, or else what its content shows.
    pub format: Option<Format>,
    /// For a table: roles, such as `donor`, each with the header of its column. An empty header means that no column
    /// has that role.
    #[serde(rename = "column")]
    pub columns: Vec<(String, String)>,
    /// The name of the sheet of a workbook that holds the pool. Default: the only one that could.
    pub sheet: Option<String>,
}

impl ReadOptions {
    /// Fails if an option means nothing for this format.
    fn check(&self, format: Format) -> Result<()> {
        let is_workbook = matches!(format, Format::Xlsx | Format::Ods);
        let is_table = is_workbook || matches!(format, Format::Csv | Format::Tsv);
        let takes_base = matches!((self.index_base, format), (None, _) | (Some(0 | 1), Format::Input));
        require(takes_base, "the index base is 0 or 1, and only for .input and Graph_* files")?;
        require(is_workbook || self.sheet.is_none(), "a sheet can be chosen only in an .xlsx or .ods file")?;
        require(
            is_table || self.columns.is_empty(),
            "columns can be chosen only in a spreadsheet or a CSV file",
        )?;
        csv::check_choices(&self.columns)
    }
}

/// The other files that may go with one.
enum Companions {
    None,
    Wmd,
    /// With the numbers of the pairs.
    ArcList(Range<usize>),
}

fn parse(
    bytes: Vec<u8>,
    format: Format,
    name: &Name,
    options: &ReadOptions,
) -> Result<(PoolBuilder, Companions)> {
    let pool = match format {
        Format::Csv | Format::Tsv => csv::parse(&csv::decode(&bytes)?, Origin::Text, &options.columns)?,
        Format::Xlsx | Format::Ods => workbook::parse(&bytes, format, options)?,
        Format::Json => json::parse(&input::decode(bytes)?)?,
        Format::Yaml => yaml::parse(&input::decode(bytes)?)?,
        Format::Xml => xml::parse(&input::decode(bytes)?)?,
        Format::NrPairs => nr_pairs::parse(&input::decode(bytes)?)?,
        Format::Brackets => brackets::parse(&input::decode(bytes)?)?,
        Format::Wmd => return Ok((wmd::parse(&input::decode(bytes)?)?, Companions::Wmd)),
        Format::Input => {
            let (pool, pairs) =
                arc_list::parse(&input::decode(bytes)?, name.is_canadian(), options.index_base)?;
            return Ok((pool, Companions::ArcList(pairs)));
        }
    };
    Ok((pool, Companions::None))
}

/// Reads what a pool's JSON or YAML holds besides the pool.
pub(crate) fn deserialize<T: serde::de::DeserializeOwned>(text: &str) -> Result<T> {
    match Format::of_content(text.as_bytes()) {
        Format::Json => serde_json::from_str(text).map_err(|error| Error::Input(error.to_string())),
        _ => yaml::deserialize(text),
    }
}

impl Pool {
    /// Reads a file in the format that its name gives, with any companions beside it. The path `-` is standard input.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::read_with(path, ReadOptions::default())
    }

    /// [`read`](Self::read), with options.
    pub fn read_with(path: impl AsRef<Path>, options: ReadOptions) -> Result<Self> {
        let path = path.as_ref();
        let name = Name::of(path);
        let named = if options.format.is_some() { options.format } else { name.format()? };
        if let Some(format) = named {
            options.check(format)?;
        }
        let ((mut pool, companions), sha256) = input::read_bytes(path, |bytes| {
            let format = match (named, Format::of_content(&bytes)) {
                // Other groups use the ending `.input` too.
                (Some(Format::Input), shown @ (Format::NrPairs | Format::Brackets))
                    if options.format.is_none() =>
                {
                    shown
                }
                (named, shown) => named.unwrap_or(shown),
            };
            options.check(format)?;
            parse(bytes, format, &name, &options)
        })?;

        let mut sources = vec![Source { path: path.into(), sha256 }];
        let mut read_companion = |ending: &str, parse: &dyn Fn(&str, &mut PoolBuilder) -> Result<()>| {
            let spellings = [ending.into(), ending.to_uppercase(), format!("{ending}.xz")];
            let mut paths = spellings.iter().map(|ending| name.companion(ending));
            if let Some(path) = paths.find(|companion| companion.exists() && companion != path) {
                let ((), sha256) = input::read(&path, |text| parse(text, &mut pool))?;
                sources.push(Source { path, sha256 });
            }
            Result::<()>::Ok(())
        };
        match companions {
            Companions::ArcList(pairs) if !input::is_standard_input(path) => {
                read_companion(TYPES, &|text, pool| details::parse(text, pool, pairs.clone()))?;
                read_companion(".ndds", &|text, pool| arc_list::parse_altruists(text, pool, pairs.clone()))?;
            }
            Companions::Wmd if !input::is_standard_input(path) => {
                read_companion(".dat", &|text, pool| details::parse(text, pool, 1..pool.donors.len() + 1))?;
            }
            _ => {}
        }
        let pool = pool.build_and_check().map_err(|error| input::in_file(path, &error))?;
        Ok(Self { sources, ..pool })
    }

    /// Parses kep_solver's JSON, schemas 1 to 3.
    pub fn from_json(text: &str) -> Result<Self> {
        json::parse(text)?.build_and_check()
    }

    /// Parses kep_solver's YAML.
    pub fn from_yaml(text: &str) -> Result<Self> {
        yaml::parse(text)?.build_and_check()
    }

    /// Parses kep_solver's XML.
    pub fn from_xml(text: &str) -> Result<Self> {
        xml::parse(text)?.build_and_check()
    }

    /// Parses a table with a row for each donor and compatible recipient.
    pub fn from_csv(text: &str) -> Result<Self> {
        csv::parse(text, Origin::Text, &[])?.build_and_check()
    }

    /// Parses PrefLib's `.wmd`, in the style from before or after September 2022.
    pub fn from_wmd(text: &str) -> Result<Self> {
        wmd::parse(text)?.build_and_check()
    }
}
