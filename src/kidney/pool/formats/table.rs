//! Tables as spreadsheets save them: any separator, a title above the header, empty rows, decimal commas.

use super::at_line;
use crate::kidney::BloodGroup;
use crate::{Error, Result};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// The header is looked for in so many rows.
const TITLE_ROWS: usize = 30;
/// What spreadsheets and data frames write for nothing.
const BLANKS: [&str; 7] = ["", "-", "na", "n/a", "nan", "none", "null"];

/// A column's names, the usual one first. Letter case, spaces and punctuation do not count.
pub(super) type Column = &'static [&'static str];

pub(super) struct Table {
    /// The header's names, as far as they count.
    names: Vec<String>,
    header_line: usize,
    records: Vec<(usize, csv::StringRecord)>,
    separator: u8,
}

fn plain(name: &str) -> String {
    name.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect()
}

pub(super) fn is_blank(text: &str) -> bool {
    BLANKS.iter().any(|blank| blank.eq_ignore_ascii_case(text))
}

impl Table {
    /// The header is the first row that has all the `needed` columns.
    pub fn parse(text: &str, needed: &[Column]) -> Result<Self> {
        let mut nearest: Option<(usize, Vec<Column>)> = None;
        for separator in SEPARATORS {
            let mut builder = csv::ReaderBuilder::new();
            builder.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
            let (mut line, mut counted) = (1, 0);
            let mut records =
                builder.from_reader(text.as_bytes()).into_records().map_while(Result::ok).map(|record| {
                    // The reader's own count takes no account of empty lines, or of a line end of two bytes.
                    let start = record.position().map_or(0, |position| position.byte() as usize);
                    let start = text.len() - text[start..].trim_start_matches(['\r', '\n']).len();
                    line += text[counted..start].replace("\r\n", "\n").matches(['\r', '\n']).count();
                    counted = start;
                    (line, record)
                });
            for _ in 0..TITLE_ROWS {
                let Some((header_line, header)) = records.next() else { break };
                let names: Vec<String> = header.iter().map(plain).collect();
                let has = |column: &Column| column.iter().any(|name| names.contains(&plain(name)));
                let missing: Vec<Column> = needed.iter().copied().filter(|column| !has(column)).collect();
                if missing.is_empty() {
                    let records = records.filter(|(_, record)| {
                        record.iter().any(|cell| !cell.is_empty()) && *record != header
                    });
                    return Self { names, header_line, records: records.collect(), separator }.checked();
                }
                if missing.len() < nearest.as_ref().map_or(needed.len(), |nearest| nearest.1.len()) {
                    nearest = Some((header_line, missing));
                }
            }
        }
        let listed = |columns: &[Column]| {
            columns.iter().map(|column| format!("`{}`", column[0])).collect::<Vec<_>>().join(", ")
        };
        Err(match nearest {
            Some((line, missing)) => at_line(line, format!("the header has no column {}", listed(&missing))),
            None => Error::Input(format!("there is no header row with the columns {}", listed(needed))),
        })
    }

    fn checked(self) -> Result<Self> {
        for (line, record) in &self.records {
            if record.len() == 1 {
                return Err(at_line(*line, "this row has only one cell; remove it, or make it whole"));
            }
            let is_row = |line: &str| line.matches(char::from(self.separator)).count() >= 2;
            if record.iter().any(|cell| cell.split(['\r', '\n']).skip(1).any(is_row)) {
                return Err(at_line(*line, "a quote is not closed, and takes in the rows below"));
            }
            if record.iter().skip(self.names.len()).any(|cell| !cell.is_empty()) {
                return Err(at_line(
                    *line,
                    "there are more cells than the header has; put a cell that holds the separator in quotes",
                ));
            }
        }
        Ok(self)
    }

    pub fn lines(&self) -> impl Iterator<Item = usize> {
        self.records.iter().map(|record| record.0)
    }

    /// The names in the header that are those of none of these columns.
    pub fn others(&self, known: &[Column]) -> Vec<&str> {
        let is_known = |name: &str| {
            name.is_empty() || known.iter().any(|column| column.iter().any(|own| plain(own) == name))
        };
        self.names.iter().map(String::as_str).filter(|name| !is_known(name)).collect()
    }

    pub fn place(&self, column: Column) -> Result<Option<usize>> {
        let names: Vec<String> = column.iter().map(|name| plain(name)).collect();
        match (0..self.names.len()).filter(|&place| names.contains(&self.names[place])).collect::<Vec<_>>()[..]
        {
            [a, b, ..] => Err(at_line(
                self.header_line,
                format!("columns {} and {} both mean `{}`", a + 1, b + 1, column[0]),
            )),
            ref places => Ok(places.first().copied()),
        }
    }

    /// Each row's cell, unless it is blank or there is no such column.
    pub fn cells<'a, T>(
        &'a self,
        column: Column,
        parse: impl Fn(&'a str) -> Result<T>,
    ) -> Result<Vec<Option<T>>> {
        let place = self.place(column)?;
        let cell = |(line, record): &'a (usize, csv::StringRecord)| {
            // The reader leaves the quotes on a cell that has a space before it.
            let unquoted = |text: &'a str| {
                text.strip_prefix('"').and_then(|text| text.strip_suffix('"')).unwrap_or(text)
            };
            let text = place.and_then(|place| record.get(place)).map(unquoted).filter(|text| !is_blank(text));
            text.map(&parse).transpose().map_err(|error| at_line(*line, format!("`{}`: {error}", column[0])))
        };
        self.records.iter().map(cell).collect()
    }

    pub fn groups(&self, column: Column) -> Result<Vec<Option<BloodGroup>>> {
        self.cells(column, str::parse)
    }

    /// A column has one decimal mark. Where a mark could as well set off thousands, it is refused. 5% is 0.05.
    pub fn numbers(&self, column: Column) -> Result<Vec<Option<f64>>> {
        let texts: Vec<&str> = self.cells(column, Ok)?.into_iter().flatten().collect();
        let may_be_thousands = |text: &str, mark: char| {
            let parts = text.trim_start_matches(['-', '+']).split_once(mark);
            parts.is_some_and(|(high, low)| {
                (1..=3).contains(&high.len()) && !high.starts_with('0') && low.len() == 3
            })
        };
        let proves =
            |mark: char| texts.iter().any(|text| text.contains(mark) && !may_be_thousands(text, mark));
        let usual = if self.separator == b';' { ',' } else { '.' };
        let mark = [usual, ',', '.'].into_iter().find(|&mark| proves(mark)).unwrap_or(usual);
        self.cells(column, |text| {
            let (digits, unit) = text.strip_suffix('%').map_or((text, 1.0), |digits| (digits.trim_end(), 100.0));
            if digits.contains(if mark == ',' { '.' } else { ',' }) {
                return Err(Error::Input(format!("{text:?} is ambiguous; write all numbers with \"{mark}\" before the decimals, and nothing between the thousands")));
            }
            let number = digits.replace(mark, ".").replace('\u{2212}', "-").parse().ok().filter(|x: &f64| x.is_finite());
            number.map(|number| number / unit).ok_or_else(|| Error::Input(format!("{text:?} is not a number")))
        })
    }
}
