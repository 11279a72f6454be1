//! `kepflow crossmatch`.

use std::path::PathBuf;

use kepflow::kidney::{CrossmatchSettings, Obstacle, TableOptions, crossmatch_with};
use kepflow::report::summary::{count, size};
use kepflow::report::{Document, printable, printable_id};
use kepflow::{Outcome, Result};
use serde::Serialize;
use serde_json::json;

use super::args::{column, hinted, with_flags};
use super::caller;
use super::output::{print, print_json, tell};

const CAUTION: &str = "this crossmatch is virtual: a laboratory must confirm each transplant";

#[derive(clap::Args)]
pub struct Args {
    /// A table, in CSV or in a workbook, with the columns donor, paired_recipient, blood_group, and hla or one for each locus
    #[arg(value_name = "DONORS")]
    donors: PathBuf,
    /// A table, in CSV or in a workbook, with the columns recipient, blood_group and unacceptable
    #[arg(value_name = "RECIPIENTS")]
    recipients: PathBuf,
    /// The pool to write, in the format that its name gives
    #[arg(long, value_name = "POOL", required_unless_present = "why")]
    out: Option<PathBuf>,
    /// Say why this donor does not suit this recipient; may be repeated
    #[arg(long, num_args = 2, value_names = ["DONOR", "RECIPIENT"])]
    why: Vec<String>,
    /// Keep an arc even if the donor is not typed at the locus of an unacceptable antigen
    #[arg(long)]
    partial_typing: bool,
    /// The column that has a role, as in unacceptable="Current antibodies"; may be repeated
    #[arg(long, value_name = "ROLE=HEADER", value_parser = column)]
    column: Vec<(String, String)>,
    /// A sheet that holds a table; may be repeated [default: the only one that could]
    #[arg(long, value_name = "NAME")]
    sheet: Vec<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Answer<'a> {
    donor: &'a str,
    recipient: &'a str,
    obstacles: Vec<Obstacle>,
}

pub fn run(args: Args) -> Result<()> {
    let settings = CrossmatchSettings { full_typing: !args.partial_typing };
    let options = TableOptions { columns: args.column, sheets: args.sheet };
    let found = crossmatch_with(&args.donors, &args.recipients, &settings, &options).map_err(hinted)?;
    let pool = found.pool();
    let mut answers = Vec::new();
    for [donor, recipient] in args.why.as_chunks().0 {
        answers.push(Answer { donor, recipient, obstacles: found.obstacles(donor, recipient)? });
    }
    for note in pool.notes() {
        tell(with_flags(note));
    }
    let mut files = Vec::new();
    if let Some(path) = &args.out {
        let written = pool.with_waiting_list().write(path)?;
        for loss in &written.losses {
            tell(format_args!("{}: {loss}", path.display()));
        }
        files.extend([path].into_iter().chain(&written.companions).map(|path| path.display().to_string()));
    }
    tell(CAUTION);

    caller::reply(|reply| reply.pools = vec![pool.clone()]);
    if args.json {
        let result = json!({"outcome": Outcome::Done, "files": files, "arcs": found.arcs(), "why": answers, "caution": CAUTION});
        return print_json(&Document::new(settings, result).with_settings(json!(options)).about(pool));
    }
    print(|out| {
        if !files.is_empty() {
            writeln!(
                out,
                "{}: {}, {}",
                printable(&files.join(", ")),
                size(pool),
                count(found.arcs(), "arc")
            )?;
        }
        for Answer { donor, recipient, obstacles } in &answers {
            let verdict = if obstacles.is_empty() { "there is an arc" } else { "there is no arc" };
            writeln!(out, "{} -> {}: {verdict}", printable_id(donor), printable_id(recipient))?;
            for obstacle in obstacles {
                writeln!(out, "  {}", printable(&obstacle.to_string()))?;
            }
        }
        Ok(())
    })
}
