//! The virtual crossmatch: a pool's arcs from blood groups, donors' HLA antigens and recipients' unacceptable ones.

mod hla;
mod nomenclature;
mod tables;

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::path::Path;

use serde::Serialize;

use self::nomenclature::{Antigen, Locus};
use self::tables::Person;
use super::{BloodGroup, Pool, PoolBuilder};
use crate::{Error, Result};

/// What [`crossmatch`] is asked for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CrossmatchSettings {
    /// An arc also needs the donor to be typed at every locus where the recipient has an unacceptable antigen. Default
    /// true.
    pub full_typing: bool,
}

impl Default for CrossmatchSettings {
    fn default() -> Self {
        Self { full_typing: true }
    }
}

/// What a laboratory's tables do not say about themselves.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct TableOptions {
    /// Roles, such as `blood_group`, each with the header of a column that has it.
    #[serde(rename = "column")]
    pub columns: Vec<(String, String)>,
    /// The sheets of a workbook that may hold a table. Default: none, which means any.
    #[serde(rename = "sheet")]
    pub sheets: Vec<String>,
}

/// Why a donor does not suit a recipient.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant says what its fields are")]
pub enum Obstacle {
    /// The donor's blood group cannot give to the recipient's.
    BloodGroup { donor: BloodGroup, recipient: BloodGroup },
    /// The donor's antigen is, may be or goes with an unacceptable one. Both are named as in the tables.
    Antigen { antigen: String, unacceptable: String },
    /// The donor is not typed for an unacceptable antigen.
    Untyped { unacceptable: String },
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BloodGroup { donor, recipient } => {
                write!(f, "blood group {donor} cannot give to blood group {recipient}")
            }
            Self::Antigen { antigen, unacceptable } if antigen == unacceptable => {
                write!(f, "the donor's {antigen} is unacceptable")
            }
            Self::Antigen { antigen, unacceptable } => {
                write!(f, "the donor's {antigen} may be, or may go with, the unacceptable {unacceptable}")
            }
            Self::Untyped { unacceptable } => {
                write!(f, "the donor is not typed for the unacceptable {unacceptable}")
            }
        }
    }
}

/// What [`crossmatch`] found.
#[derive(Clone, Debug)]
pub struct Crossmatch {
    pool: Pool,
    arcs: usize,
    donors: Vec<Person>,
    recipients: Vec<Person>,
    settings: CrossmatchSettings,
}

/// Builds a pool from a table of donors and one of recipients, which `docs/crossmatch.md` describes. Every arc has the
/// score 1. Where a name may mean several antigens, any one of them rules an arc out.
///
/// # Errors
/// If a table lacks a column, or has a blood group, an HLA name or a paired recipient that is not known.
pub fn crossmatch(
    donors: impl AsRef<Path>,
    recipients: impl AsRef<Path>,
    settings: &CrossmatchSettings,
) -> Result<Crossmatch> {
    crossmatch_with(donors, recipients, settings, &TableOptions::default())
}

/// [`crossmatch`], with options.
///
/// # Errors
/// As for that function, and if a role, a column or a sheet that is chosen does not exist.
pub fn crossmatch_with(
    donors: impl AsRef<Path>,
    recipients: impl AsRef<Path>,
    settings: &CrossmatchSettings,
    options: &TableOptions,
) -> Result<Crossmatch> {
    let mut pool = PoolBuilder::new();
    let [donors, recipients] = tables::read(donors.as_ref(), recipients.as_ref(), options, &mut pool)?;
    let sources = vec![donors.source, recipients.source];
    let (donors, recipients) = (donors.people, recipients.people);

    let mut refusing: HashMap<Antigen, Vec<usize>> = HashMap::new();
    for (place, recipient) in recipients.iter().enumerate() {
        for &antigen in recipient.names.iter().flat_map(|name| &name.antigens) {
            refusing.entry(antigen).or_default().push(place);
        }
    }
    let asked: Vec<u32> = recipients
        .iter()
        .map(|recipient| loci(recipient.names.iter().flat_map(|name| &name.antigens).copied()))
        .collect();
    let mut arcs = 0;
    let mut untested = BTreeSet::new();
    let mut own = Vec::new();
    for (number, donor) in donors.iter().enumerate() {
        let mut is_refused = vec![false; recipients.len()];
        for antigen in donor.names.iter().flat_map(hla::Name::carried) {
            for &place in refusing.get(&antigen).into_iter().flatten() {
                is_refused[place] = true;
            }
        }
        let typed = typed_loci(donor);
        for (place, recipient) in recipients.iter().enumerate() {
            if is_refused[place] || !donor.blood_group.suits(recipient.blood_group) {
                continue;
            }
            if asked[place] & !typed != 0 {
                untested.extend((!donor.names.is_empty()).then_some(number));
                if settings.needs_typing(donor) {
                    continue;
                }
            }
            pool.placed_arc(number, place);
            arcs += 1;
            if pool.donors[number].recipient.as_ref() == Some(&recipient.id) {
                own.push(&donor.id);
            }
        }
    }
    let untyped = donors.iter().filter(|donor| donor.names.is_empty()).map(|donor| &donor.id);
    pool.note(
        "these donors have no HLA typing, so they suit only recipients with no unacceptable antigen",
        untyped,
    );
    let about = if settings.full_typing {
        "for want of typing at the locus of an unacceptable antigen, these donors lose arcs"
    } else {
        "these donors have arcs to recipients with an unacceptable antigen at a locus where the donor is not typed"
    };
    pool.note(about, untested.into_iter().map(|number| &donors[number].id));
    pool.note("these donors suit their own recipients, which makes a cycle of 1", own);

    let pool = Pool { sources, ..pool.build_and_check()? };
    Ok(Crossmatch { pool, arcs, donors, recipients, settings: settings.clone() })
}

impl CrossmatchSettings {
    fn needs_typing(&self, donor: &Person) -> bool {
        self.full_typing || donor.names.is_empty()
    }
}

/// A bit for the locus of each of these antigens.
fn loci(antigens: impl IntoIterator<Item = Antigen>) -> u32 {
    antigens.into_iter().fold(0, |bits, (locus, _)| bits | 1 << locus as u32)
}

/// DR51, DR52 and DR53 do not settle the other DR antigens. Typing at both A and B settles Bw4 and Bw6.
fn typed_loci(donor: &Person) -> u32 {
    let antigens = donor.names.iter().flat_map(|name| &name.antigens).copied();
    let typed = loci(antigens.filter(|antigen| !matches!(antigen, (Locus::Dr, 51..=53))));
    let has = |locus: Locus| typed & 1 << locus as u32 != 0;
    typed | u32::from(has(Locus::A) && has(Locus::B)) << Locus::Bw as u32
}

impl Crossmatch {
    /// The pool. To [write](Pool::write) the arcs into recipients with no donor too, take it
    /// [`with_waiting_list`](Pool::with_waiting_list).
    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    /// How many arcs there are, with those into recipients who have no donor.
    pub fn arcs(&self) -> usize {
        self.arcs
    }

    /// All that stands between a donor and a recipient. If there is nothing, they have an arc.
    ///
    /// # Errors
    /// If either is not in the tables.
    pub fn obstacles(&self, donor: &str, recipient: &str) -> Result<Vec<Obstacle>> {
        let missing = |role: &str, id: &str| Error::Input(format!("the tables have no {role} {id}"));
        let donor =
            self.donors.iter().find(|person| person.id == donor).ok_or_else(|| missing("donor", donor))?;
        let recipient = self
            .recipients
            .iter()
            .find(|person| person.id == recipient)
            .ok_or_else(|| missing("recipient", recipient))?;
        let mut obstacles = Vec::new();
        if !donor.blood_group.suits(recipient.blood_group) {
            obstacles
                .push(Obstacle::BloodGroup { donor: donor.blood_group, recipient: recipient.blood_group });
        }
        for unacceptable in &recipient.names {
            for name in &donor.names {
                if name.carried().any(|antigen| unacceptable.antigens.contains(&antigen)) {
                    obstacles.push(Obstacle::Antigen {
                        antigen: name.text.clone(),
                        unacceptable: unacceptable.text.clone(),
                    });
                }
            }
            if self.settings.needs_typing(donor)
                && loci(unacceptable.antigens.iter().copied()) & !typed_loci(donor) != 0
            {
                obstacles.push(Obstacle::Untyped { unacceptable: unacceptable.text.clone() });
            }
        }
        obstacles.dedup();
        Ok(obstacles)
    }
}
