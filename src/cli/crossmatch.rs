//! `kepflow crossmatch`.

use std::path::PathBuf;

use kepflow::kidney::{CrossmatchSettings, Obstacle, crossmatch};
use kepflow::report::summary::{count, size};
use kepflow::report::{Document, printable, printable_id};
use kepflow::{Outcome, Result};
use serde::Serialize;
use serde_json::json;

use super::args::with_flags;
use super::caller;
use super::output::{print, print_json, tell};

const CAUTION: &str = "this crossmatch is virtual: a laboratory must confirm each transplant";

#[derive(clap::Args)]
pub struct Args {
    /// A CSV table with the columns donor, paired_recipient, blood_group, and hla or one for each locus
    #[arg(value_name = "DONORS")]
    donors: PathBuf,
    /// A CSV table with the columns recipient, blood_group and unacceptable
    #[arg(value_name = "RECIPIENTS")]
    recipients: PathBuf,
    /// The pool to write, in the format that its name gives
    #[arg(long, value_name = "POOL", required_unless_present = "why")]
    out: Option<PathBuf>,
    /// Say why this donor does not suit this recipient; may be repeated
    #[arg(long, num_args = 2, value_names = ["DONOR", "RECIPIENT"])]
    why: Vec<String>,
    /// Give no arc unless the donor is typed at every locus where the recipient has an unacceptable antigen
    #[arg(long)]
    full_typing: bool,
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
    let settings = CrossmatchSettings { full_typing: args.full_typing };
    let found = crossmatch(&args.donors, &args.recipients, &settings)?;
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
        return print_json(&Document::new(settings, result).about(pool));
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
