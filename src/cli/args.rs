//! Flags that several commands share.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use kepflow::kidney::{Objective, Pool, Rules};
use kepflow::{Destination, Error, Gpu, Result};
use serde_json::{Value, json};

use super::output::{count, merged, objective, tell};

/// The programme's rules, and the limits of one run.
#[derive(clap::Args)]
pub struct RuleArgs {
    /// The most recipients in a cycle; 0 for no cycles
    #[arg(long, value_name = "K", default_value_t = Rules::default().max_cycle)]
    max_cycle: usize,
    /// The most recipients in a chain; 0 for no chains
    #[arg(long, value_name = "L", default_value_t = Rules::default().max_chain)]
    max_chain: usize,
    /// What to maximise: transplants or weight, or both in order of rank
    #[arg(long, value_name = "NAME[,NAME]", value_delimiter = ',', default_value = "transplants")]
    objective: Vec<Objective>,
    /// Give up after this long, print what is known, and exit with code 3
    #[arg(long, value_name = "SECONDS", default_value = "3600", value_parser = seconds)]
    time_limit: Duration,
    /// Fixes every random choice
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

impl RuleArgs {
    pub fn rules(&self) -> Rules {
        Rules { max_cycle: self.max_cycle, max_chain: self.max_chain, objective: self.objective.clone() }
    }

    /// What is left of the time limit, for a command that began at `start`.
    pub fn time_left(&self, start: Instant) -> Duration {
        self.time_limit.saturating_sub(start.elapsed())
    }

    /// These flags and a command's own, for JSON.
    pub fn settings(&self, own: Value) -> Value {
        let shared = json!({
            "max_cycle": self.max_cycle,
            "max_chain": self.max_chain,
            "objective": self.objective.iter().map(ToString::to_string).collect::<Vec<_>>().join(","),
            "time_limit": self.time_limit.as_secs_f64(),
            "seed": self.seed,
        });
        merged(shared, own)
    }
}

#[derive(clap::Args)]
pub struct PoolArgs {
    /// The pool: kep_solver .json or PrefLib .wmd
    #[arg(value_name = "POOL")]
    path: PathBuf,
    #[command(flatten)]
    pub run: RuleArgs,
}

impl PoolArgs {
    pub fn read(&self) -> Result<Pool> {
        read_pool(&self.path)
    }

    /// The first lines of a summary.
    pub fn summary(&self, pool: &Pool, optima: &[kepflow::kidney::Value], proved: bool) -> String {
        format!(
            "Pool       {}: {}, {}\n{}\nOptimum    {} ({})",
            self.path.display(),
            count(pool.recipients().len(), "recipient"),
            count(pool.altruists().count(), "altruist"),
            objective(&self.run.rules()),
            optima.iter().map(ToString::to_string).collect::<Vec<_>>().join(", then "),
            if proved { "proved" } else { "the best found, not proved" },
        )
    }
}

/// Reads a pool, and tells the user what in it is ignored.
pub fn read_pool(path: &Path) -> Result<Pool> {
    let pool = Pool::read(path)?;
    pool.notes().iter().for_each(|note| tell(format_args!("{}: {note}", path.display())));
    Ok(pool)
}

/// Checks that each output can be written, and is neither another output nor an input.
pub fn destinations<'a, const N: usize>(
    outputs: [&Option<PathBuf>; N],
    inputs: impl IntoIterator<Item = &'a Path>,
) -> Result<[Option<Destination>; N]> {
    let whole = |path: &Path| {
        path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.into())
    };
    let mut used: HashSet<PathBuf> = inputs.into_iter().map(whole).collect();
    let mut opened = [const { None }; N];
    for (path, opened) in outputs.into_iter().zip(&mut opened) {
        let Some(path) = path else { continue };
        if !used.insert(whole(path)) {
            return Err(Error::Setting(format!("{} is named for two different uses", whole(path).display())));
        }
        *opened = Some(Destination::new(path)?);
    }
    Ok(opened)
}

#[derive(clap::Args)]
pub struct DeviceArgs {
    /// The adapter to use: any words of its line in `kepflow devices`
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
}

impl DeviceArgs {
    pub fn open(&self) -> Result<Gpu> {
        self.device.as_deref().map_or_else(Gpu::new, Gpu::named)
    }
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("expected a number of seconds, 0 or more")
}

pub fn finite(text: &str) -> Result<f64, &'static str> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite()).ok_or("expected a number")
}
