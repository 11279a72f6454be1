//! `kepflow draw`.

use std::path::PathBuf;

use kepflow::Result;
use kepflow::kidney::{SavedLottery, draw};
use kepflow::report::{self, Document, summary};

use super::caller;
use super::output::{self, print, print_json};
use super::theatre::TheatreArgs;

#[derive(clap::Args)]
pub struct Args {
    /// What `kepflow lottery --out` saved
    #[arg(value_name = "LOTTERY.json")]
    path: PathBuf,
    /// Any text that nobody could know when the lottery was fixed, such as dice rolled at the meeting
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    seed: String,
    #[command(flatten)]
    files: TheatreArgs,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    let lottery = SavedLottery::read(&args.path)?;
    let drawn = draw(&lottery.plans, &args.seed)?;
    let name = args.path.display().to_string();
    let document = Document::draw(&lottery, &args.seed, &drawn);
    let page = |date: &str| Ok(report::drawn_page(&name, &lottery, &args.seed, &drawn, date));
    args.files.open([args.path.as_path()])?.write(&drawn.plan.plan, &document, page)?;
    caller::reply(|reply| reply.plans = vec![drawn.plan.plan.clone()]);
    if args.json {
        print_json(&document)?;
    } else {
        let facts = summary::draw(&name, &lottery, &args.seed, &drawn);
        let title = format!(
            "{} of {}, with probability {}",
            drawn.number,
            lottery.plans.len(),
            drawn.plan.probability
        );
        print(|out| {
            output::facts(out, &facts)?;
            output::plan(out, &title, &drawn.plan.plan)
        })?;
    }
    lottery.outcome.require_done("this lottery was proved fairest, in the run that built it")
}
