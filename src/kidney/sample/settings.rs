//! What a user asks of `sample`.

use std::time::Duration;

use crate::Result;
use crate::error::require;
use crate::kidney::{DEFAULT_TIME_LIMIT, Rules, Target};

/// Whether plans may repeat.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Distinct {
    /// Plans are independent draws, so they repeat when there are few.
    #[default]
    No,
    /// No plan repeats. There may be fewer than were asked for.
    Plans,
    /// No two plans match the same recipients. There may be fewer than were asked for.
    Recipients,
}

/// What [`sample`](super::sample) is asked for. There is nothing to tune: it picks its own schedule.
#[derive(Clone, Debug, PartialEq)]
pub struct SampleSettings {
    /// The programme's rules.
    pub rules: Rules,
    /// The distribution to draw from.
    pub target: Target,
    /// How many plans to return. Default 10.
    pub plans: usize,
    /// Whether they may repeat.
    pub distinct: Distinct,
    /// The largest standard error that a chance may have. Default 0.005.
    pub precision: f64,
    /// Fixes every random choice.
    pub seed: u64,
    /// When to give up and return what is known. Default one hour.
    pub time_limit: Duration,
}

impl Default for SampleSettings {
    fn default() -> Self {
        Self {
            rules: Rules::default(),
            target: Target::Optimal,
            plans: 10,
            distinct: Distinct::No,
            precision: 0.005,
            seed: 0,
            time_limit: DEFAULT_TIME_LIMIT,
        }
    }
}

impl SampleSettings {
    /// Fails with [`Error::Setting`](crate::Error::Setting) if a setting is out of its range.
    pub fn check(&self) -> Result<()> {
        self.rules.check()?;
        self.target.check()?;
        require(self.precision > 0.0 && self.precision <= 1.0, "precision must be above 0 and at most 1")?;
        require(self.plans <= 10_000_000, "at most 10,000,000 plans can be asked for")
    }
}
