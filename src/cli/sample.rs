//! `kepflow sample`.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Instant;

use kepflow::kidney::{
    Distinct, Model, ModelKind, Policy, Progress, Run, Sample, SampleSettings, Stage, Status, Target,
};
use kepflow::{Estimate, Result};
use serde_json::json;

use super::Ending;
use super::args::{DeviceArgs, PoolArgs};
use super::output::{self, Document, count, print, wrapped};

/// A person who asks for no number of plans is shown this many.
const PLANS_SHOWN: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pool: PoolArgs,
    /// How many plans to draw [default: 10]
    #[arg(long, value_name = "N")]
    plans: Option<usize>,
    /// The largest standard error of a chance
    #[arg(long, value_name = "P", default_value_t = SampleSettings::default().precision)]
    precision: f64,
    /// Draw uniformly from the plans within K of the optimum
    #[arg(long, value_name = "K", conflicts_with = "beta")]
    slack: Option<f64>,
    /// Draw from all plans, in proportion to exp(B x value)
    #[arg(long, value_name = "B")]
    beta: Option<f64>,
    /// Give up to N different plans, in place of independent draws
    #[arg(long)]
    distinct: bool,
    /// Give plans that differ in who is matched; implies --distinct
    #[arg(long)]
    by_recipients: bool,
    /// The policy that proposes plans [default: flow, or the model's]
    #[arg(long, value_parser = ["flow", "paper"])]
    policy: Option<String>,
    /// A model that `kepflow train` made
    #[arg(long, value_name = "FILE.safetensors")]
    model: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceArgs,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Ending> {
    let start = Instant::now();
    let defaults = SampleSettings::default();
    let model = args.model.as_ref().map(Model::read).transpose()?;
    let of_paper = model.as_ref().is_some_and(|model| model.settings().policy != ModelKind::Flow);
    let policy = args.policy.as_deref().unwrap_or(if of_paper { "paper" } else { "flow" });
    let mut settings = SampleSettings {
        policy: if policy == "paper" { Policy::Paper(model) } else { Policy::Flow(model) },
        rules: args.pool.run.rules(),
        target: args.slack.map(Target::Slack).or(args.beta.map(Target::Beta)).unwrap_or_default(),
        plans: args.plans.unwrap_or(defaults.plans),
        distinct: match (args.by_recipients, args.distinct) {
            (true, _) => Distinct::Recipients,
            (_, true) => Distinct::Plans,
            _ => Distinct::No,
        },
        precision: args.precision,
        seed: args.pool.run.seed,
        ..defaults
    };
    settings.check()?;
    let (pool, gpu) = (args.pool.read()?, args.device.open()?);
    settings.time_limit = args.pool.run.time_left(start);
    let spinner = output::spinner();
    let sample = Run::new(&gpu, &pool, &settings)?.complete(move |progress| {
        spinner.set_message(describe(progress));
        ControlFlow::Continue(())
    })?;

    if args.json {
        let own = json!({
            "plans": settings.plans,
            "precision": args.precision,
            "slack": args.slack,
            "beta": args.beta,
            "distinct": settings.distinct != Distinct::No,
            "by_recipients": args.by_recipients,
            "policy": policy,
        "model": args.model.as_ref().map(|path| path.display().to_string()),
        });
        Document::new(args.pool.run.settings(own), &sample).about(&pool).print()?;
    } else {
        print(|out| {
            writeln!(out, "{}", args.pool.summary(&pool, &sample.optima, sample.proved))?;
            summary(out, settings.target, &sample)?;
            chances(out, &sample, args.precision)?;
            let shown = args.plans.unwrap_or(PLANS_SHOWN);
            sample
                .plans
                .iter()
                .zip(1..=shown)
                .try_for_each(|(plan, number)| output::plan(out, number, plan))?;
            if sample.plans.len() > shown {
                writeln!(
                    out,
                    "\n{shown} of the {} plans drawn are shown; --plans N shows N.",
                    sample.plans.len()
                )?;
            }
            Ok(())
        })?;
    }
    Ok(match (sample.proved, sample.converged) {
        (false, _) => Ending::OutOfTime("the optimum was proved"),
        (_, false) => {
            Ending::OutOfTime("the run converged, so the chances may be further off than their errors say")
        }
        _ => Ending::Done,
    })
}

fn describe(progress: &Progress) -> String {
    let doing = match progress.stage {
        Stage::Solving => return "proving the optimum".into(),
        Stage::Training => "training",
        Stage::Estimating => "estimating the chances",
        Stage::Drawing => "drawing plans",
        _ => "proving who is always and never matched",
    };
    let share = progress.share.map(|share| format!(", {:.0}%", 100.0 * share)).unwrap_or_default();
    format!("{doing}{share} ({} trajectories)", indicatif::HumanCount(progress.trajectories))
}

fn summary(out: &mut dyn Write, target: Target, sample: &Sample) -> io::Result<()> {
    match target {
        Target::Optimal => writeln!(out, "Target     uniform over the optimal plans")?,
        Target::Slack(slack) => {
            writeln!(out, "Target     uniform over the plans within {slack} of the optimum")?
        }
        Target::Beta(beta) => writeln!(out, "Target     all plans, in proportion to exp({beta} x value)")?,
    }
    if let Some(Estimate { value, stderr }) = sample.log_z {
        let digits = value / std::f64::consts::LN_10;
        let number = match digits {
            ..4.0 => format!("{:.0}", value.exp()),
            _ => format!("{:.2}e{:.0}", 10_f64.powf(digits.fract()), digits.floor()),
        };
        match target {
            Target::Beta(_) => writeln!(out, "log Z      {value:.3} +/- {stderr:.3}")?,
            _ => writeln!(out, "Plans      about {number} (log Z = {value:.3} +/- {stderr:.3})")?,
        }
    }
    let run = &sample.diagnostics;
    let state = if sample.converged { "converged" } else { "NOT CONVERGED" };
    writeln!(out, "Run        {state} in {:.1} s on {}", run.seconds, run.adapter)
}

fn chances(out: &mut dyn Write, sample: &Sample, precision: f64) -> io::Result<()> {
    let decimals = (1.0 - precision.log10().ceil()).clamp(3.0, 8.0) as usize;
    let width = sample.chances.iter().map(|chance| chance.recipient.chars().count()).fold(9, usize::max);
    let with = |status: Status| sample.chances.iter().filter(move |chance| chance.status == status);
    for (status, title) in
        [(Status::Sometimes, "Sometimes matched"), (Status::Unknown, "Not settled in time")]
    {
        if with(status).next().is_some() {
            writeln!(out, "\n{title}: {}", count(with(status).count(), "recipient"))?;
            writeln!(out, "  {:width$}  {:>10}  {:>10}", "recipient", "chance", "std. error")?;
            for row in with(status) {
                writeln!(
                    out,
                    "  {:width$}  {:10.decimals$}  {:10.decimals$}",
                    row.recipient, row.chance, row.stderr
                )?;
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
