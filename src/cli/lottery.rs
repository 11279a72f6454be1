//! `kepflow lottery`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use kepflow::kidney::{Fairness, Group, Lottery, LotterySettings, MainJob, Problem};
use kepflow::report::summary::{self, Fact};
use kepflow::report::{Document, Subject};
use kepflow::{Control, Result};

use super::args::{DeviceArgs, PoolArgs};
use super::caller;
use super::chances::{self, FileArgs};
use super::output::{self, Spinner, print, print_json, tell};

/// A person who asks for no number of plans is shown this many.
const PLANS_SHOWN: usize = 3;
const DECIMALS: usize = 4;

#[derive(clap::Args)]
#[command(mut_arg("device", |device| device.help("The adapter for uniform chances: any words of its line in `kepflow devices`, or none")))]
pub struct Args {
    #[command(flatten)]
    pool: PoolArgs,
    /// What makes the lottery fair
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    rule: Fairness,
    /// Use the plans within K of the optimum
    #[arg(long, value_name = "K", default_value_t = 0.0)]
    slack: f64,
    /// The largest standard error of a uniform chance, under --rule uniform or in --report
    #[arg(long, value_name = "P", default_value_t = LotterySettings::default().precision)]
    precision: f64,
    /// Save the lottery for `kepflow draw`: the document that --json prints
    #[arg(long, value_name = "FILE.json")]
    out: Option<PathBuf>,
    #[command(flatten)]
    files: FileArgs,
    #[command(flatten)]
    device: DeviceArgs,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    let start = Instant::now();
    let mut settings = LotterySettings {
        rules: args.pool.rules()?,
        rule: args.rule,
        slack: args.slack,
        precision: args.precision,
        seed: args.pool.run.seed,
        time_limit: args.pool.run.time_limit,
        ..LotterySettings::default()
    };
    settings.check()?;
    let subject = args.pool.read()?;
    let files = args.files.open(&args.out, &subject)?;
    let gpu = args.device.open_if_any()?;

    let spinner = Spinner::new();
    settings.control = args.pool.run.control(&spinner, start);
    let problem = args.pool.problem(&subject, &settings.control)?;
    let lottery = problem.lottery(gpu.as_ref(), &settings)?;
    // The fallbacks can cost as much as the lottery, and a caller needs them only for a draw.
    let is_whole = args.out.is_some() || args.json && !caller::is_present();
    let document = if is_whole {
        whole_document(&subject, &settings, &problem, &lottery, &settings.control)?
    } else {
        Document::lottery(&subject, &settings, &lottery)
    };
    match &files.other {
        Some(saved) if problem.outcome().is_done() => saved.write(document.text().as_bytes())?,
        Some(_) => tell("the lottery is not saved, since its plan may not be optimal"),
        None => {}
    }
    files.write(gpu.as_ref(), &subject, &problem, MainJob::Lottery(&settings, &lottery), &spinner)?;
    spinner.clear();

    chances::tell_if_one_set(&lottery.chances);
    caller::reply(|reply| reply.plans = lottery.plans.iter().map(|prize| prize.plan.clone()).collect());
    if args.json {
        print_json(&document)?;
    } else {
        let groups = summary::groups(&Group::with_chances(&subject.groups, &lottery.chances));
        let facts =
            [summary::problem(&subject, &problem), summary::lottery(&settings, &lottery), groups].concat();
        print(|out| text(out, &args, &facts, &lottery))?;
    }
    let ending = problem.outcome().require_done("the optimum was proved");
    let ending = ending.and(lottery.outcome.require_done("the lottery was proved fairest"));
    if !is_whole {
        let whole = move |control: &Control| {
            Ok(whole_document(&subject, &settings, &problem, &lottery, control)?.text())
        };
        caller::reply(|reply| reply.completion = Some(Arc::new(whole)));
    }
    ending
}

/// The document with the fallbacks, which `draw` prints.
fn whole_document<'a>(
    subject: &Subject,
    settings: &LotterySettings,
    problem: &Problem,
    lottery: &'a Lottery,
    control: &Control,
) -> Result<Document<&'a Lottery>> {
    let document = Document::lottery(subject, settings, lottery);
    if !problem.outcome().is_done() {
        return Ok(document);
    }
    Ok(document.with_fallbacks(problem.fallbacks(lottery.plans.iter().map(|prize| &prize.plan), control)?))
}

fn text(out: &mut dyn Write, args: &Args, facts: &[Fact], lottery: &Lottery) -> io::Result<()> {
    output::facts(out, facts)?;
    chances::text(out, &lottery.chances, DECIMALS)?;
    for (prize, number) in lottery.plans.iter().zip(1..=PLANS_SHOWN) {
        output::plan(
            out,
            &format!("{number}, with probability {:.DECIMALS$}", prize.probability),
            &prize.plan,
        )?;
    }
    if lottery.plans.len() > PLANS_SHOWN && args.out.is_none() {
        writeln!(
            out,
            "\nThe {PLANS_SHOWN} likeliest plans are shown; --out FILE.json saves all, for `kepflow draw`."
        )?;
    }
    Ok(())
}
