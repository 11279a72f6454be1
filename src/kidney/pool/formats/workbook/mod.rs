//! Workbooks. A sheet is written out as a table in text, and then read like any other.

mod grid;
mod ods;
mod xlsx;

use std::io::{self, Cursor, Read};
use std::path::Path;

use calamine::{Sheet, SheetType, SheetVisible};
use zip::ZipArchive;

use self::grid::Grid;
use super::format::Name;
use super::table::{Origin, TITLE_ROWS};
use super::{Format, ReadOptions, csv};
use crate::input::MIB;
use crate::kidney::PoolBuilder;
use crate::kidney::pool::notes;
use crate::{Error, Result};

/// The most that a workbook's parts may unpack to, in MiB: all of them, and those whose names have these endings,
/// which calamine holds at many times their size.
const MAX_UNPACKED: usize = 256;
const MAX_PARTS: [(&str, usize); 4] =
    [("strings.xml", 32), ("styles.xml", 4), ("workbook.xml", 4), (".rels", 4)];
/// Each sheet is looked at, to find the pool's.
const MAX_SHEETS: usize = 256;
/// What an older workbook, or one with a password, starts with.
const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";
const NO_RESULT: &str = "a formula has no saved value";

type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

trait Workbook {
    fn sheets(&self) -> &[Sheet];

    /// Adds a sheet's cells to the grid, as far as it has room. With `is_glance`, what is slow to find may be left out.
    fn fill(&mut self, name: &str, grid: &mut Grid, is_glance: bool) -> Result<()>;
}

/// A table that is sought in a file.
pub(crate) struct Wanted<'a> {
    /// What messages call it.
    pub title: &'a str,
    /// The sheets that may hold it, or none for any.
    pub sheets: &'a [String],
    /// Whether a table that starts with this text could be it.
    pub has_header: &'a dyn Fn(&str, Origin) -> bool,
}

/// The sheet that holds a table.
struct Found {
    name: String,
    text: Result<String>,
    /// The other sheets that are not empty, unless this one was chosen.
    unread: Vec<String>,
}

pub(super) fn parse(bytes: &[u8], format: Format, options: &ReadOptions) -> Result<PoolBuilder> {
    let wanted = Wanted {
        title: "the pool",
        sheets: options.sheet.as_slice(),
        has_header: &|text, origin| csv::has_header(text, origin, &options.columns),
    };
    let found = wanted.find(bytes, format)?;
    let mut pool = found.parse(|text| csv::parse(text, Origin::Sheet, &options.columns))?;
    pool.note(
        &format!("the pool is read from the sheet {:?}, and these are ignored", found.name),
        found.unread,
    );
    Ok(pool)
}

impl Found {
    fn parse<T>(&self, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        let in_sheet = |error: &Error| {
            let others =
                notes::listing("; to read another, choose the sheet", &self.unread).unwrap_or_default();
            Error::Input(format!("sheet {:?}: {error}{others}", self.name))
        };
        parse(self.text.as_ref().map_err(in_sheet)?).map_err(|error| in_sheet(&error))
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::Input(format!(
        "the workbook cannot be opened ({cause}); it may be damaged, have a password or be of another format"
    ))
}

/// The error for a cell that a program left for a spreadsheet to complete. Rows count from 0.
fn unsaved(row: u64, cause: &str) -> Error {
    Error::Input(format!("row {}: {cause}; open the workbook in a spreadsheet, and save it", row + 1))
}

/// Unpacks every part, since the sizes that an archive states may be false.
fn check_size(archive: &mut Archive) -> Result<()> {
    let mut total = 0;
    for place in 0..archive.len() {
        let name = archive.name_for_index(place).and_then(Result::ok).unwrap_or_default().to_lowercase();
        let limit = MAX_PARTS
            .iter()
            .find(|(ending, _)| name.ends_with(ending))
            .map_or(MAX_UNPACKED, |(_, limit)| *limit);
        let part = archive.by_index(place).map_err(damaged)?;
        let size =
            io::copy(&mut part.take((limit * MIB + 1) as u64), &mut io::sink()).map_err(damaged)? as usize;
        total += size;
        let (what, limit) =
            if size > limit * MIB { (&name[..], limit) } else { ("the workbook", MAX_UNPACKED) };
        if size > limit * MIB || total > MAX_UNPACKED * MIB {
            return Err(Error::Input(format!(
                "unpacked, {what} is larger than the limit of {limit} MiB; save the sheet as CSV"
            )));
        }
    }
    Ok(())
}

impl Wanted<'_> {
    /// Parses the table, from a file of text or from a workbook.
    pub fn read<T>(
        &self,
        path: &Path,
        bytes: &[u8],
        parse: impl FnOnce(&str, Origin) -> Result<T>,
    ) -> Result<T> {
        if bytes.starts_with(COMPOUND_FILE) {
            return Err(Error::Input(
                "this is an .xls, or has a password; save it as a plain .xlsx or as CSV".into(),
            ));
        }
        let named = Name::of(path).format().ok().flatten();
        match named.filter(|&format| format == Format::Ods).unwrap_or_else(|| Format::of_content(bytes)) {
            format @ (Format::Xlsx | Format::Ods) => {
                self.find(bytes, format)?.parse(|text| parse(text, Origin::Sheet))
            }
            _ => parse(&csv::decode(bytes)?, Origin::Text),
        }
    }

    fn find(&self, bytes: &[u8], format: Format) -> Result<Found> {
        let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
        check_size(&mut archive)?;
        match format {
            Format::Ods => self.find_in(ods::open(bytes, &mut archive)?),
            _ => self.find_in(xlsx::open(bytes)?),
        }
    }

    fn find_in(&self, mut workbook: impl Workbook) -> Result<Found> {
        let mut sheets: Vec<Sheet> =
            workbook.sheets().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet).cloned().collect();
        if sheets.len() > MAX_SHEETS {
            return Err(Error::Input(format!("the sheets are past the limit of {MAX_SHEETS}")));
        }
        if let Some(first) = self.sheets.first() {
            let all = notes::listing("; the sheets are", sheets.iter().map(|sheet| &sheet.name))
                .unwrap_or_default();
            let folded = |name: &str| name.trim().to_lowercase();
            sheets.retain(|sheet| self.sheets.iter().any(|chosen| folded(chosen) == folded(&sheet.name)));
            if sheets.is_empty() {
                return Err(Error::Input(format!("there is no sheet {first:?}{all}")));
            }
        }
        let (name, unread) = match &sheets[..] {
            [chosen] if !self.sheets.is_empty() => (chosen.name.clone(), Vec::new()),
            _ => self.only_sheet(&mut workbook, sheets)?,
        };
        let mut grid = Grid::new(usize::MAX);
        let text = workbook.fill(&name, &mut grid, false).map(|()| grid.into_text());
        Ok(Found { name, text, unread })
    }

    /// The only sheet with the table's header, or else the first that is not empty; and the others that are not empty.
    fn only_sheet(&self, workbook: &mut impl Workbook, sheets: Vec<Sheet>) -> Result<(String, Vec<String>)> {
        let mut filled = Vec::new();
        let mut fitting = Vec::new();
        for Sheet { name, visible, .. } in sheets {
            let mut grid = Grid::new(2 * TITLE_ROWS);
            workbook
                .fill(&name, &mut grid, true)
                .map_err(|error| Error::Input(format!("sheet {name:?}: {error}")))?;
            let text = grid.into_text();
            if visible == SheetVisible::Visible && (self.has_header)(&text, Origin::Sheet) {
                fitting.push(name.clone());
            }
            if !text.is_empty() {
                filled.push(name);
            }
        }
        if fitting.len() > 1 {
            let about = format!("several sheets could hold {}", self.title);
            let list = notes::listing(&about, fitting).unwrap_or_default();
            return Err(Error::Input(format!("{list}; choose the sheet")));
        }
        let name = fitting.first().or(filled.first()).cloned();
        let name = name.ok_or_else(|| Error::Input("every sheet is empty".into()))?;
        filled.retain(|other| *other != name);
        Ok((name, filled))
    }
}
