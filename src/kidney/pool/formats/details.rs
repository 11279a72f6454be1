//! Blood groups and PRA for a pool of numbered vertices: PrefLib's `.dat`, and IF-KEP's table of types.

use std::ops::Range;

use petgraph::Direction::Outgoing;

use super::at_line;
use super::table::{Column, Table};
use crate::kidney::{BloodGroup, Pool, PoolBuilder, Recipient};
use crate::{Error, Result};

const COLUMNS: [Column; 4] = [&["Pair"], &["Patient"], &["Donor"], &["%Pra"]];

/// The first rows describe the vertices with these numbers. IF-KEP follows them with pairs that are not in the pool,
/// numbered afresh.
pub(super) fn parse(text: &str, pool: &mut PoolBuilder, numbers: Range<usize>) -> Result<()> {
    let table = Table::parse(text, &COLUMNS)?;
    let [listed, patients, donors, pras] = COLUMNS;
    let (listed, patients, donors) = (table.numbers(listed)?, table.groups(patients)?, table.groups(donors)?);
    let (pras, flags) = (table.numbers(pras)?, table.numbers(&["Altruist"])?);
    let rows = (0..listed.len()).take_while(|&row| row == 0 || listed[row] != listed[0]).count();
    if rows != numbers.len() {
        return Err(Error::Input(format!(
            "there are {rows} rows, but the pool beside it has {} vertices",
            numbers.len()
        )));
    }
    for ((row, line), number) in table.lines().enumerate().zip(numbers) {
        if listed[row] != Some(number as f64) {
            return Err(at_line(line, format!("the row of vertex {number} should be here")));
        }
        let own = pool.donors[row].recipient.clone();
        if flags[row].is_some_and(|flag| (flag != 0.0) != own.is_none()) {
            return Err(at_line(
                line,
                format!("this file and the pool beside it differ on whether {number} is an altruist"),
            ));
        }
        // What PrefLib gives for an altruist has nothing to do with their arcs.
        if let Some(id) = own {
            pool.donors[row].blood_group = donors[row];
            pool.recipient(Recipient { id, blood_group: patients[row], pra: pras[row] })
                .map_err(|error| at_line(line, error))?;
        }
    }
    Ok(())
}

/// For the first vertices, with these numbers.
pub(super) fn write(pool: &Pool, separator: char, numbers: Range<usize>) -> String {
    let group = |group: Option<BloodGroup>| group.map(|group| group.to_string()).unwrap_or_default();
    let row = |(vertex, number): (u32, usize)| {
        let own = pool.recipients().get(vertex as usize);
        let (patient, donor) = (group(own.and_then(|own| own.blood_group)), group(pool.donor_group(vertex)));
        let pra = own.and_then(|own| own.pra).map(|pra| pra.to_string()).unwrap_or_default();
        format!(
            "{number},{patient},{donor},0,{pra},{},{}\n",
            pool.arcs(vertex, Outgoing).count(),
            u8::from(own.is_none())
        )
    };
    let rows: String = (0..).zip(numbers).map(row).collect();
    format!("Pair,Patient,Donor,Wife-P?,%Pra,Out-Deg,Altruist\n{rows}").replace(',', &separator.to_string())
}
