//! Reading a laboratory's two tables.

use std::collections::BTreeSet;
use std::path::Path;

use super::TableOptions;
use super::hla::{Gene, Name};
use crate::error::require;
use crate::kidney::pool::attributes::Owner;
use crate::kidney::pool::formats::roles::{self, Role};
use crate::kidney::pool::formats::{DecimalMark, Field, Row, Shares, Table, Wanted, ids};
use crate::kidney::pool::words::plain;
use crate::kidney::{BloodGroup, Donor, PoolBuilder, Recipient, Source};
use crate::{Error, Result, input};

const CURE: &str = "; rename one, or choose the column";

/// A column's role, with the headers that may stand for it, from the most telling down.
struct Column {
    name: &'static str,
    headers: &'static [&'static Role],
}

const DONOR: Column = Column { name: "donor", headers: &[&roles::DONOR, &roles::ID] };
const PAIRED: Column = Column { name: "paired_recipient", headers: &[&roles::PAIRED, &roles::RECIPIENT] };
const DONOR_GROUP: Column = Column { name: "blood_group", headers: &[&roles::DONOR_GROUP, &roles::GROUP] };
const AGE: Column = Column { name: "age", headers: &[&roles::DONOR_AGE, &roles::AGE] };
const RECIPIENT: Column = Column { name: "recipient", headers: &[&roles::RECIPIENT, &roles::ID] };
const RECIPIENT_GROUP: Column =
    Column { name: "blood_group", headers: &[&roles::RECIPIENT_GROUP, &roles::GROUP] };
const PRA: Column = Column { name: "pra", headers: &[&roles::RECIPIENT_PRA, &roles::PRA] };
/// The roles that several columns may have, and that a header need only hold.
const HLA: &str = "hla";
const UNACCEPTABLE: &str = "unacceptable";
const ROLES: [&str; 8] =
    [DONOR.name, PAIRED.name, RECIPIENT.name, DONOR_GROUP.name, HLA, UNACCEPTABLE, AGE.name, PRA.name];

/// What one of the tables has.
struct Layout {
    title: &'static str,
    /// The id, the blood group and any other column that is needed.
    needed: &'static [Column],
    /// An optional column.
    number: Column,
    /// The role of the columns of HLA names.
    antigens: &'static str,
}

const DONORS: Layout = Layout {
    title: "the table of donors",
    needed: &[DONOR, DONOR_GROUP, PAIRED],
    number: AGE,
    antigens: HLA,
};
const RECIPIENTS: Layout = Layout {
    title: "the table of recipients",
    needed: &[RECIPIENT, RECIPIENT_GROUP],
    number: PRA,
    antigens: UNACCEPTABLE,
};

/// What the crossmatch needs of a donor or a recipient.
#[derive(Clone, Debug)]
pub(super) struct Person {
    pub id: String,
    pub blood_group: BloodGroup,
    /// A donor's own antigens, or a recipient's unacceptable ones.
    pub names: Vec<Name>,
}

/// The people of one table.
pub(super) struct People {
    pub people: Vec<Person>,
    pub source: Source,
    /// The header's [names](Table::names).
    header: Vec<String>,
}

impl TableOptions {
    fn chooses(&self, role: &str, name: &str) -> bool {
        let is_choice =
            |(chosen, header): &(String, String)| plain(chosen) == plain(role) && plain(header) == name;
        !name.is_empty() && self.columns.iter().any(is_choice)
    }

    fn places(&self, column: &Column, names: &[String]) -> Vec<usize> {
        let fitting = |fits: &dyn Fn(&str) -> bool| -> Vec<usize> {
            (0..names.len()).filter(|&place| fits(&names[place])).collect()
        };
        let usual = column.headers.iter().map(|role| fitting(&|name| role.is_usual(name)));
        let other = column.headers.iter().map(|role| fitting(&|name| role.is_other(name)));
        let mut ranks =
            [fitting(&|name| self.chooses(column.name, name))].into_iter().chain(usual).chain(other);
        ranks.find(|places| !places.is_empty()).unwrap_or_default()
    }

    /// The columns of HLA names, each with its gene if it has one. A donor's may be headed by a gene alone.
    fn antigens(&self, role: &str, names: &[String]) -> Vec<(usize, Option<Gene>)> {
        let mut columns = Vec::new();
        for (place, name) in names.iter().enumerate() {
            let rest =
                ["donor", UNACCEPTABLE, HLA].iter().fold(name.clone(), |rest, word| rest.replace(word, ""));
            let gene = Gene::of_header(&rest.to_uppercase());
            let is_gene = gene.is_some() || rest.starts_with("drb345");
            if name.contains(role) || self.chooses(role, name) || role == HLA && is_gene {
                columns.push((place, gene));
            }
        }
        columns
    }

    fn lacks(&self, layout: &Layout, names: &[String]) -> Vec<String> {
        let absent = layout.needed.iter().filter(|column| self.places(column, names).is_empty());
        let antigens = self.antigens(layout.antigens, names).is_empty().then_some(layout.antigens);
        absent.map(|column| column.name).chain(antigens).map(Into::into).collect()
    }
}

/// A table, with its columns' roles.
struct Reading<'a> {
    table: Table<'a>,
    needed: Vec<Field>,
    number: Field,
    antigens: Vec<(usize, Option<Gene>)>,
    /// The columns with no role.
    others: Vec<usize>,
    /// For each column.
    marks: Vec<DecimalMark>,
}

impl<'a> Reading<'a> {
    fn new(mut table: Table<'a>, layout: &Layout, options: &TableOptions) -> Result<Self> {
        table.widen()?;
        let field =
            |column: &Column| table.field(column.name, options.places(column, &table.names).into_iter());
        let needed = layout.needed.iter().map(field).collect::<Result<Vec<_>>>()?;
        let number = field(&layout.number)?;
        let antigens = options.antigens(layout.antigens, &table.names);
        let mut others = Vec::from_iter(0..table.names.len());
        others.retain(|&place| needed.iter().chain([&number]).all(|field| field.place != Some(place)));
        others.retain(|&place| antigens.iter().all(|&(other, _)| other != place));

        let mut marks = vec![table.decimal_mark(); table.names.len()];
        let mut rows = table.rows();
        while let Some(row) = rows.next()? {
            for (mark, cell) in marks.iter_mut().zip(row.cells()) {
                if cell.replace(',', ".").parse::<f64>().is_ok() {
                    mark.observe(cell);
                }
            }
        }
        Ok(Self { table, needed, number, antigens, others, marks })
    }

    /// Gives each row, with its person, to `add`, which puts them in the pool and says whose its other cells are.
    fn people(
        &self,
        pool: &mut PoolBuilder,
        add: impl for<'p> Fn(&Row, &'p Person, &mut PoolBuilder) -> Result<Owner<'p>>,
    ) -> Result<Vec<Person>> {
        let mut people = Vec::new();
        let mut with_antigens = BTreeSet::new();
        let mut rows = self.table.rows();
        while let Some(row) = rows.next()? {
            let person = self.person(row)?;
            let owner = add(row, &person, pool)?;
            for &place in &self.others {
                let Some(text) = row.text(Field::at(place)) else { continue };
                let header = self.table.header.raw(place);
                if Name::list(text, None).is_ok_and(|names| !names.is_empty()) {
                    // Antigens that slip into another column would be lost.
                    if header.is_empty() {
                        return Err(
                            row.wrong(format!("column {} holds HLA names, and has no header", place + 1))
                        );
                    } else if matches!(owner, Owner::Donor(_)) && text.contains('*') {
                        return Err(row.wrong(format!("`{header}` holds HLA alleles; put hla in its header")));
                    }
                    with_antigens.insert(header);
                }
                if !header.is_empty() {
                    let value = self.marks[place].attribute(text);
                    pool.attributes.insert(owner, header, value).map_err(|error| row.wrong(error))?;
                }
            }
            people.push(person);
        }
        pool.note(
            "these columns seem to hold HLA names, but have no role, so they rule no arc out",
            with_antigens,
        );
        Ok(people)
    }

    fn person(&self, row: &Row) -> Result<Person> {
        let mut names = Vec::new();
        for &(place, gene) in &self.antigens {
            let wrong = |cause: &str| row.wrong(format!("`{}`: {cause}", self.table.header.raw(place)));
            if row.ends_before(place) {
                return Err(wrong("the row ends before this cell; give it a separator, even if it is empty"));
            }
            names.extend(Name::list(row.raw(place), gene).map_err(|cause| wrong(&cause))?);
        }
        let empty = |field: Field| row.wrong(format!("`{}`: the cell is empty", field.name));
        let [id, group] = [self.needed[0], self.needed[1]];
        let id = row.cell(id, whole_id)?.ok_or_else(|| empty(id))?;
        let blood_group = row.cell(group, str::parse)?.ok_or_else(|| empty(group))?;
        Ok(Person { id: id.into(), blood_group, names })
    }
}

fn whole_id(text: &str) -> Result<&str> {
    ids::parse(text).and_then(|id| ids::check_unrounded(id).map(|()| id))
}

fn add_recipients(reading: &Reading, pool: &mut PoolBuilder) -> Result<Vec<Person>> {
    let mut pras = Shares::new(&reading.table, &[reading.number]);
    let mut rows = reading.table.rows();
    while let Some(row) = rows.next()? {
        pras.observe(row, reading.number);
    }
    pool.notes.extend(pras.check("PRA")?);
    reading.people(pool, |row, person, pool| {
        let pra = pras.read(row, reading.number)?;
        let recipient = Recipient { id: person.id.clone(), blood_group: Some(person.blood_group), pra };
        pool.recipient(recipient).map_err(|error| row.wrong(error))?;
        Ok(Owner::Recipient(&person.id))
    })
}

/// The pool has its recipients.
fn add_donors(reading: &Reading, pool: &mut PoolBuilder) -> Result<Vec<Person>> {
    reading.people(pool, |row, person, pool| {
        let recipient = match row.cell(reading.needed[2], whole_id)? {
            Some(id) if pool.has_recipient(id) => Some(id.into()),
            Some(id) if !ids::may_be_nobody(id) => {
                return Err(row.wrong(format!(
                    "the paired recipient {id} is not in the table of recipients; for an altruist, leave the cell empty"
                )));
            }
            _ => None,
        };
        let mark = reading.marks[reading.number.place.unwrap_or_default()];
        let age = row.cell(reading.number, |text| mark.parse(text))?;
        let donor = Donor { id: person.id.clone(), recipient, blood_group: Some(person.blood_group), age };
        pool.donor(donor).map_err(|error| row.wrong(error))?;
        Ok(Owner::Donor(pool.donors.len() - 1))
    })
}

fn read_table(
    path: &Path,
    layout: &Layout,
    options: &TableOptions,
    add: impl FnOnce(&Reading) -> Result<Vec<Person>>,
) -> Result<People> {
    let lacks = |names: &[String]| options.lacks(layout, names);
    let wanted = Wanted {
        title: layout.title,
        sheets: &options.sheets,
        has_header: &|text, origin| Table::find(text, origin, lacks, CURE).is_ok(),
    };
    let ((people, header), sha256) = input::read_bytes(path, |bytes| {
        wanted.read(path, &bytes, |text, origin| {
            let reading = Reading::new(Table::find(text, origin, lacks, CURE)?, layout, options)?;
            let people = add(&reading)?;
            if people.is_empty() {
                return Err(reading.table.header.wrong("there is no row under this header"));
            }
            Ok((people, reading.table.names))
        })
    })?;
    Ok(People { people, source: Source { path: path.into(), sha256 }, header })
}

/// Adds the people of the two tables to a pool, and gives the donors and the recipients.
pub(super) fn read(
    donors: &Path,
    recipients: &Path,
    options: &TableOptions,
    pool: &mut PoolBuilder,
) -> Result<[People; 2]> {
    let is_role = |(chosen, _): &(String, String)| ROLES.iter().any(|role| plain(role) == plain(chosen));
    require(options.columns.iter().all(is_role), &format!("the roles of columns are {}", ROLES.join(", ")))?;
    let recipients = read_table(recipients, &RECIPIENTS, options, |reading| add_recipients(reading, pool))?;
    let donors = read_table(donors, &DONORS, options, |reading| add_donors(reading, pool))?;
    for (role, header) in &options.columns {
        let has = |table: &People| table.header.iter().any(|name| !name.is_empty() && *name == plain(header));
        let is_found = match &plain(role)[..] {
            HLA => has(&donors),
            UNACCEPTABLE => has(&recipients),
            _ => has(&donors) || has(&recipients),
        };
        if !is_found {
            return Err(Error::Input(format!("there is no column {header:?} that could be `{role}`")));
        }
    }
    Ok([donors, recipients])
}
