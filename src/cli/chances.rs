//! Recipients' chances, as text and as CSV, and the files that `sample` and `lottery` can write.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use kepflow::kidney::{Chance, Pool, Status, csv_cell};
use kepflow::{Destination, Result};

use super::args::{destinations, sources};
use super::output::{count, wrapped};

#[derive(clap::Args)]
pub struct FileArgs {
    /// Write each recipient's chance
    #[arg(long, value_name = "FILE.csv")]
    csv: Option<PathBuf>,
    /// Write a page for the committee, with one solver's plan beside the uniform and leximin chances
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
}

impl FileArgs {
    /// The CSV, the report and one more output. None may be one of the pool's files, or the other input.
    pub fn open(
        &self,
        more: &Option<PathBuf>,
        pool: &Pool,
        input: Option<&Path>,
    ) -> Result<[Option<Destination>; 3]> {
        destinations([&self.csv, &self.report, more], sources(std::slice::from_ref(pool)).chain(input))
    }
}

/// With a byte-order mark if an id needs one for a spreadsheet to read it rightly.
pub fn csv(pool: &Pool, chances: &[Chance]) -> String {
    let row = |(recipient, Chance { chance, stderr, status, .. }): (&kepflow::kidney::Recipient, &Chance)| {
        let group = recipient.blood_group.map(|group| group.to_string()).unwrap_or_default();
        let pra = recipient.pra.map(|pra| pra.to_string()).unwrap_or_default();
        format!("{},{chance},{stderr},{status},{group},{pra}\n", csv_cell(&recipient.id))
    };
    let rows: String = pool.recipients().iter().zip(chances).map(row).collect();
    format!(
        "{}recipient,chance,stderr,status,blood_group,pra\n{rows}",
        if rows.is_ascii() { "" } else { "\u{feff}" }
    )
}

/// What to tell the user if the objective leaves no choice of who is matched.
pub fn one_set(chances: &[Chance]) -> Option<&'static str> {
    let has = |status: Status| chances.iter().any(|chance| chance.status == status);
    (has(Status::Always) && !has(Status::Sometimes) && !has(Status::Unknown)).then_some(
        "all of these plans match the same recipients, so nothing is left to chance; \
         --slack K admits the plans within K of the last level's optimum",
    )
}

/// A table of those who are sometimes matched, and lists of the rest.
pub fn text(out: &mut dyn Write, chances: &[Chance], decimals: usize) -> io::Result<()> {
    let width = chances.iter().map(|chance| chance.recipient.chars().count()).fold(9, usize::max);
    let with = |status: Status| chances.iter().filter(move |chance| chance.status == status);
    let has_errors = chances.iter().any(|chance| chance.stderr > 0.0);
    for (status, title) in
        [(Status::Sometimes, "Sometimes matched"), (Status::Unknown, "Not settled in time")]
    {
        if with(status).next().is_some() {
            writeln!(out, "\n{title}: {}", count(with(status).count(), "recipient"))?;
            writeln!(
                out,
                "  {:width$}  {:>10}{}",
                "recipient",
                "chance",
                if has_errors { "  std. error" } else { "" }
            )?;
            for Chance { recipient, chance, stderr, .. } in with(status) {
                let error = if has_errors { format!("  {stderr:10.decimals$}") } else { String::new() };
                writeln!(out, "  {recipient:width$}  {chance:10.decimals$}{error}")?;
            }
        }
    }
    for (status, title) in
        [(Status::Always, "Always matched (chance 1"), (Status::Never, "Never matched (chance 0")]
    {
        writeln!(out, "\n{title}, proved): {}", count(with(status).count(), "recipient"))?;
        wrapped(out, with(status).map(|chance| &chance.recipient), ", ")?;
    }
    Ok(())
}
