//! `kepflow simulate`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Instant;

use kepflow::Result;
use kepflow::kidney::{
    Arrivals, Design, Interval, MatchPolicy, Outcomes, Pool, SimulateSettings, Study, Timeline, simulate,
};
use kepflow::report::summary::{Fact, count};
use kepflow::report::{self, Document};

use super::args::{DeviceArgs, ReadArgs, RuleArgs, blame, destinations, finite, sources};
use super::demography::DemographyArgs;
use super::output::{self, Spinner, print, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// Let everyone in this pool arrive, each in a random round [default: generated arrivals]
    #[arg(value_name = "POOL", conflicts_with_all = ["arrivals", "altruists", "DemographyArgs"])]
    path: Option<PathBuf>,
    /// Take the arrivals, departures and failures from POOL, a dynamic instance in kep_solver's JSON or YAML
    #[arg(long, requires = "path", conflicts_with = "departure")]
    replay: bool,
    /// Match runs in a replicate [default: 20, or with --replay up to the last arrival]
    #[arg(long, value_name = "N")]
    rounds: Option<usize>,
    /// The mean number of pairs that join in a round
    #[arg(long, value_name = "RATE", default_value_t = 5.0, value_parser = finite)]
    arrivals: f64,
    /// The same for altruists
    #[arg(long, value_name = "RATE", default_value_t = 0.0, value_parser = finite)]
    altruists: f64,
    /// The chance of leaving after a round
    #[arg(long, value_name = "P", default_value_t = SimulateSettings::default().departure)]
    departure: f64,
    /// The chance that an arc fails its crossmatch
    #[arg(long, value_name = "P", default_value_t = SimulateSettings::default().failure)]
    failure: f64,
    /// Drop the whole of an exchange in which a crossmatch fails
    #[arg(long)]
    no_recourse: bool,
    /// Let a chain go ahead up to its first failed crossmatch, in place of any recourse
    #[arg(long)]
    to_first_failure: bool,
    /// Let a chain's last donor stay, and start a chain in a later round
    #[arg(long)]
    bridge_donors: bool,
    /// The policies; gains are over the first [default: all]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    policies: Vec<MatchPolicy>,
    /// How many independent histories the whole study has
    #[arg(long, value_name = "N", default_value_t = SimulateSettings::default().replicates)]
    replicates: u64,
    /// Run only the I-th of N parts of the replicates, counted from 1
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<[u64; 2]>,
    /// Run nothing, and join these shards' documents
    #[arg(long, value_name = "FILE.json", num_args = 1.., conflicts_with_all = [
        "path", "rounds", "arrivals", "altruists", "departure", "failure", "no_recourse", "policies", "replicates", "shard",
        "to_first_failure", "bridge_donors", "replay", "RuleArgs", "DemographyArgs",
    ])]
    merge: Vec<PathBuf>,
    /// Save the document that --json prints
    #[arg(long, value_name = "FILE.json")]
    out: Option<PathBuf>,
    /// Write a row for each replicate, policy, round and group
    #[arg(long, value_name = "FILE.csv")]
    csv: Option<PathBuf>,
    #[command(flatten)]
    run: RuleArgs,
    #[command(flatten)]
    reading: ReadArgs,
    #[command(flatten)]
    device: DeviceArgs,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: DemographyArgs,
}

fn shard(text: &str) -> Result<[u64; 2], &'static str> {
    let numbers =
        text.split_once('/').and_then(|(part, parts)| Some([part.parse().ok()?, parts.parse().ok()?]));
    numbers.ok_or("expected I/N, such as 1/4")
}

pub fn run(args: Args) -> Result<()> {
    let start = Instant::now();
    let pools = match &args.path {
        Some(path) if args.replay => vec![args.reading.dynamic_pool(path)?],
        _ => args.reading.pools(args.path.as_slice())?,
    };
    let [saved, csv] =
        destinations([&args.out, &args.csv], sources(&pools).chain(args.merge.iter().map(PathBuf::as_path)))?;
    let study = if args.merge.is_empty() {
        run_shard(&args, pools.first(), start)?
    } else {
        Study::merge(&args.merge)?
    };

    let document = Document::study(&study, args.shard)?;
    if let Some(saved) = saved {
        saved.write(document.text().as_bytes())?;
    }
    if let Some(csv) = csv {
        csv.write(report::study_csv(&study)?.as_bytes())?;
    }
    if args.json {
        print_json(&document)?;
    } else {
        let outcomes = study.outcomes()?;
        print(|out| {
            output::facts(out, &facts(&study))?;
            table(out, &outcomes)
        })?;
    }
    study.outcome.require_done("every replicate was done")
}

fn run_shard(args: &Args, pool: Option<&Pool>, start: Instant) -> Result<Study> {
    let defaults = SimulateSettings::default();
    let generated = Arrivals::Generated {
        demography: args.model.demography()?,
        pairs: args.arrivals,
        altruists: args.altruists,
    };
    let timeline = args.path.as_ref().filter(|_| args.replay).map(Timeline::read).transpose()?;
    let spinner = Spinner::new();
    let settings = SimulateSettings {
        rules: args.run.rules(),
        arrivals: pool.cloned().map_or(generated, Arrivals::Given),
        rounds: args.rounds.or(timeline.as_ref().map(Timeline::rounds)).unwrap_or(defaults.rounds),
        timeline,
        to_first_failure: args.to_first_failure,
        bridge_donors: args.bridge_donors,
        by_round: args.csv.is_some(),
        departure: args.departure,
        failure: args.failure,
        recourse: !args.no_recourse,
        policies: if args.policies.is_empty() { defaults.policies } else { args.policies.clone() },
        replicates: args.replicates,
        shard: args.shard.unwrap_or(defaults.shard),
        seed: args.run.seed,
        time_limit: args.run.time_limit,
        control: args.run.control(&spinner, start),
    };
    settings.check().map_err(|error| blame(args.path.as_deref(), error))?;
    simulate(args.device.open_if_any()?.as_ref(), &settings)
        .map_err(|error| blame(args.path.as_deref(), error))
}

fn facts(study: &Study) -> [Fact; 4] {
    let Design { arrivals, replicates, rounds, seed, departure, failure, .. } = &study.settings;
    let size = format!("{}, each of {}", count(*replicates as usize, "replicate"), count(*rounds, "round"));
    let is_replay = study.settings.timeline_sha256.is_some();
    let arrivals = match arrivals["demography"]["model"].as_str() {
        Some(model) => format!(
            "{} pairs and {} altruists a round, of the model {model}",
            arrivals["pairs"], arrivals["altruists"]
        ),
        None => format!(
            "a given pool's {} recipients and {} altruists, {}",
            arrivals["recipients"],
            arrivals["altruists"],
            if is_replay { "as its file says" } else { "in random rounds" }
        ),
    };
    let recourse = if study.settings.recourse { "with" } else { "without" };
    let mut terms = if is_replay {
        format!("none: leaving and failed crossmatches are as the file says, {recourse} recourse")
    } else {
        format!("{departure} of leaving after a round, {failure} of a failed crossmatch, {recourse} recourse")
    };
    if study.settings.to_first_failure {
        terms += "; chains run to their first failure";
    }
    if study.settings.bridge_donors {
        terms += "; with bridge donors";
    }
    [
        Fact::new("Study", format!("{} of {size}, seed {seed}", study.replicates.len())),
        Fact::new("Arrivals", arrivals),
        Fact::new("Objective", study.settings.rules.to_string()),
        Fact::new("Chances", terms),
    ]
}

fn table(out: &mut dyn Write, outcomes: &[Outcomes]) -> io::Result<()> {
    let cell = |figure: Option<Interval>, scale: f64| match figure {
        Some(Interval { mean, high: Some(high), .. }) => {
            format!("{:.2} +/- {:<5.2}", scale * mean, scale * (high - mean))
        }
        Some(Interval { mean, .. }) => format!("{:.2}{:10}", scale * mean, ""),
        None => format!("-{:10}", ""),
    };
    for rows in outcomes.chunk_by(|a, b| a.group == b.group) {
        let title = if rows[0].group == "all" { "everyone" } else { rows[0].group };
        writeln!(
            out,
            "\n{title}: {:.1} arrivals in a replicate",
            rows[0].arrivals.map_or(0.0, |arrivals| arrivals.mean)
        )?;
        let gain = format!("over {}", rows[0].policy);
        writeln!(
            out,
            "  {:8}{:>18}{gain:>18}{:>18}{:>18}{:>18}",
            "policy", "transplants", "% transplanted", "rounds waited", "rounds in pool"
        )?;
        for row in rows {
            let figures = [
                (row.transplants, 1.0),
                (row.gain, 1.0),
                (row.transplanted, 100.0),
                (row.waiting_time, 1.0),
                (row.time_in_pool, 1.0),
            ];
            let cells = figures.map(|(figure, scale)| format!("{:>18}", cell(figure, scale)));
            writeln!(out, "  {:8} {}", row.policy.to_string(), cells.concat().trim_end())?;
        }
    }
    writeln!(
        out,
        "\nIntervals are 95%. Rounds waited are of those who got a kidney; rounds in pool are of everyone."
    )
}
