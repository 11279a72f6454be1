//! The rules that say which plans are allowed and which are best, and the distribution that plans are drawn from.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Objective;
use crate::Result;
use crate::error::{require, require_distinct};
use crate::kidney::{Pool, Value};

/// The recipients of the longest chain that can be an effective two-way exchange.
const THREE_WAY_CHAIN: usize = 2;

/// A programme's rules: how long exchanges may be, and what makes one plan better than another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    /// The most recipients in a cycle; 0 allows no cycles. Default 3.
    pub max_cycle: usize,
    /// The most recipients in a chain; 0 allows no chains. Default 2.
    pub max_chain: usize,
    /// Ranked objectives: each breaks the ties that those before it leave. Default: transplants alone.
    pub objective: Vec<Objective>,
}

impl Default for Rules {
    fn default() -> Self {
        Self { max_cycle: 3, max_chain: 2, objective: vec![Objective::Transplants] }
    }
}

impl std::fmt::Display for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let limit = |what: &str, most: usize| match most {
            0 => format!("no {what}"),
            Self::UNLIMITED.. => format!("{what} of any length"),
            _ => format!("{what} of up to {most}"),
        };
        let name = |level: &Objective| {
            if *level == Objective::ThreeWay { format!("fewest {level}") } else { level.to_string() }
        };
        let levels: Vec<_> = self.objective.iter().map(name).collect();
        write!(
            f,
            "{}; {}, {}",
            levels.join(", then "),
            limit("cycles", self.max_cycle),
            limit("chains", self.max_chain)
        )
    }
}

impl Rules {
    /// As `max_chain`, no limit. It is more than any pool has recipients, and JSON holds it exactly.
    pub const UNLIMITED: usize = u32::MAX as usize;

    pub(crate) fn check(&self) -> Result<()> {
        let levels = &self.objective;
        require(!levels.is_empty(), "at least one objective is needed")?;
        require(levels.len() <= 16, "an objective may have at most 16 levels")?;
        require_distinct(levels, "an objective")
    }

    /// Rules that allow the same plans, and are quick to solve. Only a custom level can forbid an exchange.
    pub(crate) fn for_feasibility(&self) -> Self {
        let customs = self.objective.iter().filter(|level| matches!(level, Objective::Custom(_))).cloned();
        Self { objective: [Objective::Transplants].into_iter().chain(customs).collect(), ..*self }
    }

    /// The rules, without chains that no plan on target can have.
    ///
    /// A chain too long to be an effective two-way exchange becomes one if it is cut short. So where those come first, as
    /// in the UK, it is in no optimal plan, unless a requirement or a caller's function forbids the cut.
    pub(crate) fn without_futile_chains(&self, pool: &Pool) -> Self {
        let may_forbid = !pool.duties().is_empty() || self.has_custom_level();
        match self.objective[..] {
            [Objective::EffectiveTwoWay, _, ..] if !may_forbid => {
                Self { max_chain: self.max_chain.min(THREE_WAY_CHAIN), ..self.clone() }
            }
            _ => self.clone(),
        }
    }

    pub(crate) fn has_custom_level(&self) -> bool {
        self.objective.iter().any(|level| matches!(level, Objective::Custom(_)))
    }

    /// For methods that only add exchanges, and so cannot rank levels.
    pub(crate) fn check_plain(&self) -> Result<()> {
        let is_plain = matches!(&self.objective[..], [level] if level.sense() > 0);
        require(is_plain, "raw draws take one objective to maximise, not a ranked list")
    }
}

/// The distribution that plans are drawn from. With ranked objectives it refers to the last, and the earlier
/// ones are held at their optima.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Target {
    /// Uniform over the optimal plans.
    #[default]
    Optimal,
    /// Uniform over the plans whose value is within this much of the optimum.
    Slack(f64),
    /// Every plan, in proportion to exp(beta x value).
    Beta(f64),
}

impl Target {
    pub(crate) const MAX_SLACK: f64 = 1e12;

    pub(crate) fn check(self) -> Result<()> {
        match self {
            Self::Optimal => Ok(()),
            Self::Slack(slack) => {
                require((0.0..=Self::MAX_SLACK).contains(&slack), "slack must be from 0 to 1e12")
            }
            Self::Beta(beta) => require((0.0..=1e6).contains(&beta), "beta must be from 0 to 1e6"),
        }
    }

    /// How far below the optimum a plan may be; `None` for any distance.
    pub(crate) fn slack(self) -> Option<Value> {
        match self {
            Self::Optimal => Some(Value(0)),
            Self::Slack(slack) => Some(Value((slack * Value::ONE.0 as f64).round() as i64)),
            Self::Beta(_) => None,
        }
    }

    pub(crate) fn beta(self) -> f64 {
        match self {
            Self::Beta(beta) => beta,
            _ => 0.0,
        }
    }
}
