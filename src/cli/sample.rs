//! `kepflow sample`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Instant;

use kepflow::Result;
use kepflow::kidney::{
    Distinct, Group, MainJob, Model, ModelKind, Policy, Sample, SampleMethod, SampleSettings, Target,
    sample_raw,
};
use kepflow::report::summary::{self, Fact, count};
use kepflow::report::{Document, Subject};

use super::args::{DeviceArgs, PoolArgs};
use super::caller;
use super::chances::{self, FileArgs};
use super::output::{self, Spinner, print, print_json, tell};

/// A person who asks for no number of plans is shown this many.
const PLANS_SHOWN: usize = 3;
/// Chances are shown down to the first digit of the precision, or one further if that is a power of ten, within this range.
const DECIMALS: [f64; 2] = [3.0, 8.0];

#[derive(clap::Args)]
#[command(mut_arg("path", |path| path.required(false).help("The pool: .json, .yaml, .xml, .csv, .wmd, .input or Graph_*, perhaps with .xz [default: a generated one]")))]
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
    /// Give up to N different plans, in place of draws that may repeat
    #[arg(long)]
    distinct: bool,
    /// Give plans that differ in who is matched; implies --distinct
    #[arg(long)]
    by_recipients: bool,
    /// How to find the chances
    #[arg(long, value_enum, default_value_t)]
    method: SampleMethod,
    /// The policy that proposes plans; implies --method flow [default: flow, or the model's]
    #[arg(long, value_parser = ["flow", "paper"])]
    policy: Option<String>,
    /// A model that `kepflow train` made; it implies --method flow
    #[arg(long, value_name = "FILE.safetensors")]
    model: Option<PathBuf>,
    /// Give the model's own draws, with no solving, training, correction or chances; they are seldom optimal
    #[arg(long, conflicts_with_all = ["precision", "slack", "beta", "distinct", "by_recipients", "method", "policy", "FileArgs", "keep", "by"])]
    raw: bool,
    #[command(flatten)]
    files: FileArgs,
    #[command(flatten)]
    device: DeviceArgs,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl Args {
    fn settings(&self, policy: Policy) -> Result<SampleSettings> {
        let defaults = SampleSettings::default();
        let settings = SampleSettings {
            policy,
            method: match self.method {
                SampleMethod::Auto if self.policy.is_some() => SampleMethod::Flow,
                method => method,
            },
            rules: self.pool.rules()?,
            target: self.slack.map(Target::Slack).or(self.beta.map(Target::Beta)).unwrap_or_default(),
            plans: self.plans.unwrap_or(defaults.plans),
            distinct: match (self.by_recipients, self.distinct) {
                (true, _) => Distinct::Recipients,
                (_, true) => Distinct::Plans,
                _ => Distinct::No,
            },
            precision: self.precision,
            seed: self.pool.run.seed,
            time_limit: self.pool.run.time_limit,
            ..defaults
        };
        settings.check()?;
        Ok(settings)
    }

    fn subject(&self) -> Result<Subject> {
        let mut subject = self.pool.read()?;
        subject.model.clone_from(&self.model);
        Ok(subject)
    }
}

pub fn run(args: Args) -> Result<()> {
    let start = Instant::now();
    let model = args.model.as_ref().map(Model::read).transpose()?;
    if args.raw {
        return raw(&args, &model.unwrap_or_else(Model::paper), start);
    }
    let is_paper = match &args.policy {
        Some(name) => name == "paper",
        None => model.as_ref().is_some_and(|model| model.settings().policy != ModelKind::Flow),
    };
    let mut settings = args.settings(if is_paper { Policy::Paper(model) } else { Policy::Flow(model) })?;
    let subject = args.subject()?;
    let files = args.files.open(&None, &subject)?;
    let gpu = match settings.method {
        SampleMethod::Auto if settings.policy == Policy::default() => args.device.open_if_any()?,
        SampleMethod::Auto | SampleMethod::Flow => Some(args.device.open()?),
        SampleMethod::Exact | SampleMethod::Tempering => None,
    };

    let spinner = Spinner::new();
    settings.control = args.pool.run.control(&spinner, start);
    let problem = args.pool.problem(&subject, &settings.control)?;
    let mut sample = problem.sample(gpu.as_ref(), &settings)?;
    files.write(gpu.as_ref(), &subject, &problem, MainJob::Sample(&settings, &sample), &spinner)?;
    spinner.clear();

    chances::tell_if_one_set(&sample.chances);
    if sample.exhausted {
        tell(format_args!(
            "only {} found: further draws brought no new one",
            count(sample.plans.len(), "such plan")
        ));
    }
    caller::reply(|reply| reply.plans = std::mem::take(&mut sample.plans));
    if args.json {
        print_json(&Document::sample(&subject, &settings, &sample))?;
    } else {
        let groups = summary::groups(&Group::with_chances(&subject.groups, &sample.chances));
        let facts = [summary::problem(&subject, &problem), summary::sample(settings.target, &sample), groups]
            .concat();
        print(|out| text(out, &args, &facts, &sample))?;
    }
    problem.outcome().require_done("the optimum was proved")?;
    sample.outcome.require_done("the run converged, so its chances are not final")
}

fn text(out: &mut dyn Write, args: &Args, facts: &[Fact], sample: &Sample) -> io::Result<()> {
    output::facts(out, facts)?;
    let [least, most] = DECIMALS;
    chances::text(out, &sample.chances, (1.0 - args.precision.log10().ceil()).clamp(least, most) as usize)?;
    if !sample.drawn {
        return output::plan(out, &"of the solver, since none could be drawn", &sample.plans[0]);
    }
    let shown = args.plans.unwrap_or(PLANS_SHOWN).min(sample.plans.len());
    output::plans(out, &sample.plans[..shown])?;
    if sample.plans.len() > shown {
        writeln!(out, "\n{shown} of the {} plans drawn are shown; --plans N shows N.", sample.plans.len())?;
    }
    Ok(())
}

fn raw(args: &Args, model: &Model, start: Instant) -> Result<()> {
    let mut settings = args.settings(Policy::default())?;
    let subject = args.subject()?;
    let gpu = args.device.open()?;
    let spinner = Spinner::new();
    settings.control = args.pool.run.control(&spinner, start);
    let mut sample =
        sample_raw(&gpu, &subject.pool, model, &settings).map_err(|error| args.pool.blame(error))?;
    spinner.clear();

    caller::reply(|reply| reply.plans = std::mem::take(&mut sample.plans));
    if args.json {
        print_json(&Document::raw_sample(&subject, &settings, &sample))?;
    } else {
        let facts = [
            Fact::new("Objective", settings.rules.to_string()),
            Fact::new("Target", "none: these are the model's own draws, and need not be optimal"),
        ];
        print(|out| {
            output::facts(out, &facts)?;
            output::plans(out, &sample.plans)
        })?;
    }
    sample.outcome.require_done("all the plans were drawn")
}
