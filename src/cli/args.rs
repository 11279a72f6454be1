//! Flags that several commands share.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use kepflow::kidney::{Objective, Pool, Rules};
use kepflow::{Gpu, Result};
use serde_json::{Value, json};

use super::output::{count, merged, tell};

#[derive(clap::Args)]
pub struct PoolArgs {
    /// The pool: kep_solver .json or PrefLib .wmd
    #[arg(value_name = "POOL")]
    path: PathBuf,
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

impl PoolArgs {
    pub fn rules(&self) -> Rules {
        Rules { max_cycle: self.max_cycle, max_chain: self.max_chain, objective: self.objective.clone() }
    }

    /// What is left of the time limit, for a command that began at `start`.
    pub fn time_left(&self, start: Instant) -> Duration {
        self.time_limit.saturating_sub(start.elapsed())
    }

    pub fn read(&self) -> Result<Pool> {
        let pool = Pool::read(&self.path)?;
        pool.notes().iter().for_each(|note| tell(format_args!("{}: {note}", self.path.display())));
        Ok(pool)
    }

    /// These flags and a command's own, for JSON.
    pub fn settings(&self, own: Value) -> Value {
        let shared = json!({
            "max_cycle": self.max_cycle,
            "max_chain": self.max_chain,
            "objective": self.objectives(","),
            "time_limit": self.time_limit.as_secs_f64(),
            "seed": self.seed,
        });
        merged(shared, own)
    }

    /// The first lines of a summary.
    pub fn summary(&self, pool: &Pool, optima: &[kepflow::kidney::Value], proved: bool) -> String {
        let limit = |what: &str, most: usize| match most {
            0 => format!("no {what}"),
            _ => format!("{what} of up to {most}"),
        };
        format!(
            "Pool       {}: {}, {}\nObjective  {}; {}, {}\nOptimum    {} ({})",
            self.path.display(),
            count(pool.recipients().len(), "recipient"),
            count(pool.altruists().count(), "altruist"),
            self.objectives(", then "),
            limit("cycles", self.max_cycle),
            limit("chains", self.max_chain),
            optima.iter().map(ToString::to_string).collect::<Vec<_>>().join(", then "),
            if proved { "proved" } else { "the best found, not proved" },
        )
    }

    fn objectives(&self, separator: &str) -> String {
        self.objective.iter().map(ToString::to_string).collect::<Vec<_>>().join(separator)
    }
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
