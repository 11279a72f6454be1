//! Tables as spreadsheets save them: any separator, a title above the header, empty rows, decimal commas.

use std::cmp::Reverse;
use std::fmt::Display;
use std::io::{Read, Take};
use std::ops::Range;

use csv::StringRecord;

use crate::input::{MAX_ITEM, at_line, is_line_end, too_long};
use crate::kidney::Attribute;
use crate::kidney::pool::notes;
use crate::kidney::pool::words::{is_among, plain};
use crate::{Error, Result};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// The header is looked for in so many rows.
pub(super) const TITLE_ROWS: usize = 30;
/// What spreadsheets and data frames write for nothing.
const BLANKS: [&str; 7] = ["", "-", "na", "n/a", "nan", "none", "null"];
/// A refusal lists at most so many of a header's names.
const LISTED_NAMES: usize = 30;
const MINUS_SIGN: char = '\u{2212}';

/// Where a table's text comes from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    Text,
    /// A workbook's sheet, written out with commas and with a record for each of its rows.
    Sheet,
}

/// A table's header. Its rows stay in the text, and are read one at a time.
pub(crate) struct Table<'a> {
    text: &'a str,
    origin: Origin,
    separator: u8,
    pub header: Row,
    /// How many rows are above the header.
    title_rows: usize,
    /// The header's names, without letter case, spaces and punctuation.
    pub names: Vec<String>,
}

/// A column's usual name, and its place in a table that has it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Field {
    pub name: &'static str,
    pub place: Option<usize>,
}

impl Field {
    pub fn at(place: usize) -> Self {
        Self { name: "", place: Some(place) }
    }

    pub fn is_present(self) -> bool {
        self.place.is_some()
    }
}

/// The decimal mark of a column. It is the usual one for the separator, unless the cells show the other and never
/// show that one.
#[derive(Clone, Copy)]
pub(crate) struct DecimalMark {
    usual: char,
    shows_usual: bool,
    shows_other: bool,
}

impl DecimalMark {
    pub fn observe(&mut self, text: &str) {
        self.shows_usual = self.shows_usual || shows_mark(text, self.usual);
        self.shows_other = self.shows_other || shows_mark(text, other_mark(self.usual));
    }

    /// The other mark is refused, since it could set off thousands. 5% is 0.05.
    pub fn parse(self, text: &str) -> Result<f64> {
        let mark = if self.shows_other && !self.shows_usual { other_mark(self.usual) } else { self.usual };
        let digits = text.strip_suffix('%').map_or(text, str::trim_end);
        if digits.contains(other_mark(mark)) {
            return Err(Error::Input(format!(
                "{text:?} is ambiguous; write all numbers with \"{mark}\" before the decimals, and nothing between the \
                 thousands"
            )));
        }
        match digits.parse().or_else(|_| digits.replace(mark, ".").replace(MINUS_SIGN, "-").parse::<f64>()) {
            Ok(number) if number.is_finite() => Ok(if text.ends_with('%') { number / 100.0 } else { number }),
            _ => Err(Error::Input(format!("{text:?} is not a number"))),
        }
    }

    /// A cell of this column, as an attribute.
    pub fn attribute(self, text: &str) -> Attribute {
        match text.strip_prefix('\'') {
            Some(guarded) => Attribute::Text(guarded.into()),
            None if text.contains(['.', ',', '%']) => {
                self.parse(text).map_or_else(|_| Attribute::Text(text.into()), Attribute::Number)
            }
            None => Attribute::from_text(text),
        }
    }
}

fn other_mark(mark: char) -> char {
    if mark == ',' { '.' } else { ',' }
}

/// Whether a number has this mark where it could not set off thousands.
fn shows_mark(text: &str, mark: char) -> bool {
    text.trim_start_matches(['-', '+'])
        .split_once(mark)
        .is_some_and(|(high, low)| !(1..=3).contains(&high.len()) || high.starts_with('0') || low.len() != 3)
}

pub(crate) fn is_blank(text: &str) -> bool {
    is_among(text, &BLANKS)
}

impl<'a> Table<'a> {
    /// The header is the first row that `lacks` no column, by its [`names`](Self::names). An error lists the columns
    /// of the row that comes closest, and then gives the `cure`.
    pub fn find(
        text: &'a str,
        origin: Origin,
        lacks: impl Fn(&[String]) -> Vec<String>,
        cure: &str,
    ) -> Result<Self> {
        let mut error = Error::Input("the file is empty".into());
        // Of rows that lack as many columns, the widest has the right separator.
        let mut closest = None;
        for &separator in if origin == Origin::Sheet { &SEPARATORS[..1] } else { &SEPARATORS } {
            let mut records = Records::new(text, origin, separator);
            for title_rows in 0..TITLE_ROWS {
                if !records.advance() || records.is_cut_short() {
                    break;
                }
                let names: Vec<String> = records.row.cells().map(plain).collect();
                let missing = lacks(&names);
                if missing.is_empty() {
                    return Ok(Self { text, origin, separator, header: records.row, title_rows, names });
                }
                let width = names.iter().filter(|name| !name.is_empty()).count();
                let distance = (missing.len(), Reverse(width));
                if width > 0 && closest.is_none_or(|closest| distance < closest) {
                    closest = Some(distance);
                    error = records.row.wrong(format!(
                        "the header has no column `{}`; its columns are {}{cure}",
                        missing.join("`, `"),
                        records.row.listed()
                    ));
                }
            }
            if records.is_cut_short() && closest.is_none() {
                error = records.too_long();
            }
        }
        Err(error)
    }

    /// Adds the columns of a sheet that have cells but no header. In text, such cells are an error.
    pub fn widen(&mut self) -> Result<()> {
        let mut width = self.names.len();
        let mut rows = self.rows();
        while let Some(row) = rows.next()? {
            width = width.max(row.record.len());
        }
        self.names.resize(width, String::new());
        Ok(())
    }

    /// The rows under the header.
    pub fn rows(&self) -> Rows<'_> {
        let mut records = Records::new(self.text, self.origin, self.separator);
        for _ in 0..=self.title_rows {
            records.advance();
        }
        Rows { table: self, records }
    }

    /// The column at the only one of these places, if there is one.
    pub fn field(&self, name: &'static str, mut places: impl Iterator<Item = usize>) -> Result<Field> {
        match [places.next(), places.next()] {
            [Some(a), Some(b)] => Err(self.header.wrong(format!(
                "columns {} and {} both mean `{name}`; rename one, or choose the column",
                a + 1,
                b + 1
            ))),
            [place, _] => Ok(Field { name, place }),
        }
    }

    /// Whether a row has this cell in quotes.
    pub fn is_quoted(&self, row: &Row, cell: &str) -> bool {
        self.text.get(row.span.clone()).is_some_and(|text| text.contains(&format!("\"{cell}\"")))
    }

    /// A column's mark, before any of its cells is observed.
    pub fn decimal_mark(&self) -> DecimalMark {
        let usual = if self.separator == b';' { ',' } else { '.' };
        DecimalMark { usual, shows_usual: false, shows_other: false }
    }

    fn check(&self, row: &Row) -> Result<()> {
        if row.record.len() == 1 {
            return Err(row.wrong("this row has only one cell; remove it, or make it whole"));
        }
        let is_row = |line: &str| line.matches(char::from(self.separator)).count() >= 2;
        if self.origin == Origin::Text
            && row.record.as_slice().bytes().any(is_line_end)
            && row.cells().any(|cell| cell.split(['\r', '\n']).skip(1).any(is_row))
        {
            return Err(row.wrong("a quote is not closed, and takes in the rows below"));
        }
        if self.origin == Origin::Text
            && row.record.len() > self.names.len()
            && row.cells().skip(self.names.len()).any(|cell| !cell.is_empty())
        {
            return Err(row.wrong(
                "there are more cells than the header has; put a cell that holds the separator in quotes",
            ));
        }
        Ok(())
    }
}

pub(crate) struct Row {
    origin: Origin,
    /// The number of the line where it starts or, in a sheet, of the row.
    pub line: usize,
    record: StringRecord,
    /// Where it is in the text.
    span: Range<usize>,
}

impl Row {
    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.record.iter().map(str::trim)
    }

    /// The cells that are not empty, for a message.
    pub fn listed(&self) -> String {
        let mut names = self.cells().filter(|name| !name.is_empty());
        let listed: Vec<_> =
            names.by_ref().take(LISTED_NAMES).map(|name| format!("{:?}", notes::quoted(name))).collect();
        listed.join(", ") + if names.next().is_some() { ", and more" } else { "" }
    }

    /// Whether a row of text has no cell at this place, not even an empty one. A sheet's rows end at their last value.
    pub fn ends_before(&self, place: usize) -> bool {
        self.origin == Origin::Text && self.record.len() <= place
    }

    /// The cell at a place, whatever it says.
    pub fn raw(&self, place: usize) -> &str {
        let text = self.record.get(place).unwrap_or_default().trim();
        // The reader leaves the quotes on a cell that has a space before it.
        text.strip_prefix('"').and_then(|text| text.strip_suffix('"')).unwrap_or(text)
    }

    /// The cell, unless it is blank or there is no such column.
    pub fn text(&self, field: Field) -> Option<&str> {
        Some(self.raw(field.place?)).filter(|text| !is_blank(text))
    }

    /// The same, parsed.
    pub fn cell<'a, T>(
        &'a self,
        field: Field,
        parse: impl FnOnce(&'a str) -> Result<T>,
    ) -> Result<Option<T>> {
        let Some(text) = self.text(field) else { return Ok(None) };
        parse(text).map(Some).map_err(|error| self.wrong(format!("`{}`: {error}", field.name)))
    }

    pub fn wrong(&self, cause: impl Display) -> Error {
        match self.origin {
            Origin::Text => at_line(self.line, cause),
            Origin::Sheet => Error::Input(format!("row {}: {cause}", self.line)),
        }
    }
}

/// A table's rows, without those that are empty or repeat the header.
pub(crate) struct Rows<'a> {
    table: &'a Table<'a>,
    records: Records<'a>,
}

impl Rows<'_> {
    pub fn next(&mut self) -> Result<Option<&Row>> {
        loop {
            let found = self.records.advance();
            let row = &self.records.row;
            let counts = found
                && !row.record.as_slice().trim_start().is_empty()
                && !row.cells().eq(self.table.header.cells());
            if counts {
                self.table.check(row)?;
            }
            if self.records.is_cut_short() {
                return Err(self.records.too_long());
            }
            if counts || !found {
                return Ok(counts.then_some(&self.records.row));
            }
        }
    }
}

/// Reads a text's records, and no more than about [`MAX_ITEM`] for each.
struct Records<'a> {
    text: &'a [u8],
    reader: csv::Reader<Take<&'a [u8]>>,
    row: Row,
}

impl<'a> Records<'a> {
    fn new(text: &'a str, origin: Origin, separator: u8) -> Self {
        let text = text.as_bytes();
        let reader = csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.take(0));
        Self {
            text,
            reader,
            row: Row {
                origin,
                line: usize::from(origin == Origin::Text),
                record: StringRecord::new(),
                span: 0..0,
            },
        }
    }

    /// Reads the next record into `row`, if there is one.
    fn advance(&mut self) -> bool {
        // The reader's own count takes no account of empty lines, or of a line end of two bytes.
        let read = self.reader.position().byte() as usize;
        let start = read + self.text[read..].iter().take_while(|&&byte| is_line_end(byte)).count();
        let ends_line = |&at: &usize| is_line_end(self.text[at]) && !self.text[at..].starts_with(b"\r\n");
        self.row.line += match self.row.origin {
            Origin::Text => (self.row.span.start..start).filter(ends_line).count(),
            Origin::Sheet => 1,
        };

        self.reader.get_mut().set_limit((start - read + MAX_ITEM + 1) as u64);
        // Reading fails only where the limit cuts a character in two.
        let found = self.reader.read_record(&mut self.row.record).unwrap_or(false);
        self.row.span = start..self.reader.position().byte() as usize;
        found
    }

    fn is_cut_short(&self) -> bool {
        self.reader.get_ref().limit() == 0
    }

    fn too_long(&self) -> Error {
        self.row.wrong(too_long("the row"))
    }
}

/// A cell to write, which is empty for what is not known.
pub(super) fn or_blank(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
