//! Reading the names of HLA antigens and alleles.

use super::nomenclature::{self, Antigen, Locus};
use crate::kidney::pool::formats::{ids, is_blank};
use crate::kidney::pool::notes::quoted;

/// How a name may start, in capitals. Where one start begins another, the longer is first.
const STARTS: [(&str, Gene); 22] = [
    ("DRB1", Gene::Of(Locus::Dr)),
    ("DRB3", Gene::Only(52)),
    ("DRB4", Gene::Only(53)),
    ("DRB5", Gene::Only(51)),
    ("DQB1", Gene::Of(Locus::Dq)),
    ("DQA1", Gene::Of(Locus::Dqa)),
    ("DPB1", Gene::Of(Locus::Dp)),
    ("DPA1", Gene::Of(Locus::Dpa)),
    ("DQA", Gene::Of(Locus::Dqa)),
    ("DPA", Gene::Of(Locus::Dpa)),
    ("DRW", Gene::Of(Locus::Dr)),
    ("DQW", Gene::Of(Locus::Dq)),
    ("DPW", Gene::Of(Locus::Dp)),
    ("DR", Gene::Of(Locus::Dr)),
    ("DQ", Gene::Of(Locus::Dq)),
    ("DP", Gene::Of(Locus::Dp)),
    ("AW", Gene::Of(Locus::A)),
    ("BW", Gene::Of(Locus::Bw)),
    ("CW", Gene::Of(Locus::C)),
    ("A", Gene::Of(Locus::A)),
    ("B", Gene::Of(Locus::B)),
    ("C", Gene::Of(Locus::C)),
];
/// What sets off the names of a list, besides white space. The last four are also those of a GL String.
const GAPS: [char; 7] = [',', ';', '/', '|', '+', '^', '~'];
/// The letters after an allele, which say how it is expressed or grouped. Each is taken to be expressed.
const SUFFIXES: [char; 8] = ['N', 'L', 'S', 'C', 'A', 'Q', 'G', 'P'];

#[derive(Clone, Copy, Debug)]
pub(super) enum Gene {
    Of(Locus),
    /// All its alleles are this DR antigen.
    Only(u16),
}

impl Gene {
    /// The gene of a column whose header, in capitals, is its name alone or with 1 or 2 after it.
    pub fn of_header(header: &str) -> Option<Self> {
        let fits =
            |start: &str| header.strip_prefix(start).is_some_and(|rest| ["", "1", "2"].contains(&rest));
        STARTS.into_iter().find(|(start, _)| fits(start)).map(|(_, gene)| gene)
    }
}

/// One antigen or allele of a list.
#[derive(Clone, Debug)]
pub(super) struct Name {
    /// As it was written.
    pub text: String,
    /// The narrow antigens that it may be.
    pub antigens: Vec<Antigen>,
    unusual_epitope: Option<Antigen>,
}

impl Name {
    /// All that a donor with this name may have.
    pub fn carried(&self) -> impl Iterator<Item = Antigen> {
        let own = self.antigens.iter().copied();
        own.clone().chain(own.filter_map(nomenclature::companion)).chain(self.unusual_epitope)
    }

    /// The names in a cell. A bare number is of the `column`'s gene.
    pub fn list(cell: &str, column: Option<Gene>) -> Result<Vec<Self>, String> {
        let mut names = Vec::new();
        if is_nothing(cell) {
            return Ok(names);
        }
        let words = cell.split(|letter: char| letter.is_whitespace() || GAPS.contains(&letter));
        for word in words.filter(|word| !is_nothing(word)) {
            let unknown = || {
                format!(
                    "{:?} is not a known HLA antigen or allele; write names as A2, A*02 or A*02:01",
                    quoted(word)
                )
            };
            names.push(Self::parse(ids::whole_number(word).unwrap_or(word), column).ok_or_else(unknown)?);
        }
        Ok(names)
    }

    fn parse(text: &str, column: Option<Gene>) -> Option<Self> {
        let capitals = text.to_uppercase();
        let name = capitals.strip_prefix("HLA-").unwrap_or(&capitals);
        let start = STARTS.into_iter().find(|(start, _)| name.starts_with(start));
        let (gene, rest) = match start {
            Some((start, gene)) => (gene, &name[start.len()..]),
            None => (column?, name),
        };
        let is_allele = rest.starts_with('*') || rest.contains(':');
        let mut found = Self { text: text.into(), antigens: Vec::new(), unusual_epitope: None };
        match gene {
            Gene::Only(number) => {
                (rest.is_empty() || fields(rest).is_some()).then_some(())?;
                found.add((Locus::Dr, number));
            }
            Gene::Of(locus) => {
                if !is_allele {
                    found.add_antigen(locus, rest);
                }
                // A bare 15 may be B15 or B*15, and the second is wider.
                if is_allele || start.is_none() {
                    found.add_allele(locus, rest);
                }
            }
        }
        (!found.antigens.is_empty()).then_some(found)
    }

    fn add(&mut self, antigen: Antigen) {
        self.antigens.extend(narrow(antigen));
    }

    /// Reads `24`, or `24(9)` with the broad antigen in brackets.
    fn add_antigen(&mut self, locus: Locus, text: &str) -> Option<()> {
        let (own, broad) =
            text.strip_suffix(')').and_then(|text| text.split_once('(')).unwrap_or((text, text));
        let (own, broad) = (number(own)?, number(broad)?);
        // Before 1991, many B antigens had a w.
        let locus =
            if locus == Locus::Bw && !nomenclature::is_narrow((locus, own)) { Locus::B } else { locus };
        let is_within =
            narrow((locus, own)).any(|antigen| narrow((locus, broad)).any(|other| other == antigen));
        if (locus, own) == (Locus::B, 2708) {
            self.unusual_epitope = Some((Locus::Bw, 6));
        }
        is_within.then(|| self.add((locus, own)))
    }

    fn add_allele(&mut self, locus: Locus, text: &str) -> Option<()> {
        let (group, protein) =
            fields(text).filter(|&(group, _)| nomenclature::is_allele_group((locus, group)))?;
        for number in nomenclature::antigens_of_allele((locus, group), protein) {
            self.add((locus, number));
        }
        self.unusual_epitope = nomenclature::unusual_epitope((locus, group), protein?);
        Some(())
    }
}

/// The narrow antigens that one may be. There are none if it is not known.
fn narrow(antigen @ (locus, _): Antigen) -> impl Iterator<Item = Antigen> {
    let splits = nomenclature::splits(antigen).iter().map(move |&split| (locus, split));
    splits.chain(nomenclature::is_narrow(antigen).then_some(antigen))
}

fn is_nothing(text: &str) -> bool {
    is_blank(text) || ids::is_dash(text) || text.eq_ignore_ascii_case("nil")
}

fn number(digits: &str) -> Option<u16> {
    digits.parse().ok().filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()))
}

/// An allele's first field and, if it has one, its second. Before 2010, they had two digits each and no colon.
fn fields(text: &str) -> Option<(u16, Option<u16>)> {
    let text = text.strip_prefix('*').unwrap_or(text);
    let text = text.strip_suffix(":XX").or(text.strip_suffix(SUFFIXES)).unwrap_or(text);
    if text.len() == 4 && number(text).is_some() {
        return Some((number(&text[..2])?, number(&text[2..])));
    }
    let numbers = text.split(':').map(number).collect::<Option<Vec<_>>>()?;
    (numbers.len() <= 4).then(|| (numbers[0], numbers.get(1).copied()))
}
