//! `kepflow generate`.

use std::path::{Path, PathBuf};

use kepflow::kidney::{Details, Generator};
use kepflow::report::summary::count;
use kepflow::report::{Document, printable};
use kepflow::{Destination, Outcome, Result};
use serde::Serialize;
use serde_json::json;

use super::caller;
use super::demography::DemographyArgs;
use super::output::{print, print_json, tell};

#[derive(clap::Args)]
pub struct Args {
    /// How many recipients
    #[arg(long, value_name = "N", default_value_t = 100)]
    pairs: usize,
    /// How many altruists
    #[arg(long, value_name = "M", default_value_t = 0)]
    altruists: usize,
    /// Draw both numbers from Poisson distributions with those means
    #[arg(long)]
    poisson: bool,
    /// Give each donor a random age, as `--objective uk` needs
    #[arg(long)]
    ages: bool,
    /// Give each arc a random score from 1 to 100
    #[arg(long)]
    scores: bool,
    /// Make this many pools; if there are several, with -1, -2 and so on before the extension
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=100_000))]
    count: Option<u64>,
    /// The file to write, in the format that its name gives
    #[arg(long, value_name = "FILE", required = true)]
    out: Option<PathBuf>,
    /// Fixes every random choice
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: DemographyArgs,
}

#[derive(Serialize)]
struct Made {
    file: String,
    recipients: usize,
    altruists: usize,
    arcs: usize,
}

pub fn run(args: Args) -> Result<()> {
    let Args { pairs, altruists, poisson, seed, .. } = args;
    let generator = Generator { demography: args.model.demography()?, pairs, altruists, poisson };
    let details = Details { ages: args.ages, scores: args.scores };
    let total = args.count.unwrap_or(1);
    let mut made = Vec::new();
    for number in 0..total {
        if let Some(outcome) = caller::with(|caller| caller.control.stopped()).flatten() {
            outcome.require_done("every pool was made")?;
        }
        let path = args
            .out
            .as_ref()
            .map(|out| if total > 1 { numbered(out, number + 1, total) } else { out.clone() });
        path.as_ref().map(Destination::new).transpose()?;
        let pool = generator.pool_with(seed, number, details)?;
        caller::reply(|reply| reply.pools.push(pool.clone()));
        let Some(path) = path else { continue };
        let written = pool.write_schema_1(&path)?;
        if number == 0 {
            for loss in written.losses {
                tell(format_args!("{}: {loss}", path.display()));
            }
        }
        made.push(Made {
            file: path.display().to_string(),
            recipients: pool.recipients().len(),
            altruists: pool.altruists().count(),
            arcs: pool.gifts().count(),
        });
    }

    if args.json {
        let document = Document::new(generator, json!({"outcome": Outcome::Done, "pools": made}));
        return print_json(
            &document.with_settings(json!({"count": total, "seed": seed})).with_settings(details),
        );
    }
    print(|out| {
        for Made { file, recipients, altruists, arcs } in made {
            let counts = [count(recipients, "recipient"), count(altruists, "altruist"), count(arcs, "arc")];
            writeln!(out, "{}: {}", printable(&file), counts.join(", "))?;
        }
        Ok(())
    })
}

/// The path with the number before its extension, padded to the length of the last.
fn numbered(path: &Path, number: u64, last: u64) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let (stem, extension) = name.split_at(name.trim_end_matches(".xz").rfind('.').unwrap_or(name.len()));
    let digits = last.ilog10() as usize + 1;
    path.with_file_name(format!("{stem}-{number:0digits$}{extension}"))
}
