//! `kepflow solve`.

use std::time::Instant;

use kepflow::Result;
use kepflow::kidney::{Group, SolveSettings};
use kepflow::report::summary::{self, Fact, count};
use kepflow::report::{self, Document};
use serde_json::json;

use super::args::PoolArgs;
use super::caller;
use super::output::{self, Spinner, print, print_json};
use super::theatre::TheatreArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pool: PoolArgs,
    /// List the optimal plans
    #[arg(long, conflicts_with_all = ["csv", "report"])]
    all: bool,
    /// The most plans to list
    #[arg(long, value_name = "N", default_value_t = 10_000, requires = "all")]
    limit: usize,
    /// List only plans that differ in who is matched
    #[arg(long, requires = "all")]
    by_recipients: bool,
    #[command(flatten)]
    files: TheatreArgs,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    let start = Instant::now();
    let subject = args.pool.read()?;
    let files = args.files.open(subject.files())?;
    let spinner = Spinner::new();
    let settings = SolveSettings {
        rules: args.pool.rules()?,
        list: args.all.then_some(args.limit),
        by_recipients: args.by_recipients,
        time_limit: args.pool.run.time_limit,
        control: args.pool.run.control(&spinner, start),
    };
    let problem = args.pool.problem(&subject, &settings.control)?;
    let mut solution = problem.solve(&settings)?;
    let seed = json!({"seed": args.pool.run.seed});
    let document = Document::solution(&subject, &settings, &solution).with_settings(&seed);
    files.write(problem.best(), &document, |date| {
        Ok(report::solved_page(
            &subject,
            &problem,
            &problem.fallbacks([problem.best()], &settings.control)?,
            date,
        ))
    })?;
    spinner.clear();

    caller::reply(|reply| {
        reply.plans = std::mem::take(&mut solution.plans);
        solution.plans.extend(reply.plans.first().cloned());
    });
    if args.json {
        print_json(&Document::solution(&subject, &settings, &solution).with_settings(seed))?;
    } else {
        let mut facts = summary::problem(&subject, &problem);
        if let Some(complete) = solution.complete {
            let rest = if complete { "there are no more" } else { "the list is not complete" };
            facts.push(Fact::new("Listed", format!("{}; {rest}", count(solution.plans.len(), "plan"))));
        }
        if let Some(first) = solution.plans.first() {
            facts.extend(summary::groups(&Group::with_plan(&subject.groups, &subject.pool, first)));
        }
        print(|out| {
            output::facts(out, &facts)?;
            output::plans(out, &solution.plans)
        })?;
    }
    problem.outcome().require_done("the optimum was proved")?;
    solution.outcome.require_done("the list was complete")
}
