//! How each policy picks the plan of one match run.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::MatchPolicy;
use crate::control::Deadline;
use crate::kidney::jobs::lottery::{TICKETS, holder};
use crate::kidney::plan::Decoder;
use crate::kidney::problem::Exchanges;
use crate::kidney::source::{self, PlanSource};
use crate::kidney::{LotterySettings, Plan, Pool, Problem, Rules, SampleSettings};
use crate::random::Random;
use crate::{Error, Gpu, Limit, Result};

const UNREACHED: &str = "the replicate was over";
/// Up to so many optimal plans, a uniform draw is from their list.
const MOST_LISTED: usize = 50_000;
/// What the sampler is asked for. Only one of its plans is used, so its chances need only be good enough for its checks.
const PRECISION: f64 = 0.03;

pub(super) struct MatchRun<'a> {
    pub gpu: Option<&'a Gpu>,
    pub pool: &'a Pool,
    pub rules: &'a Rules,
    pub deadline: &'a Deadline,
}

impl MatchRun<'_> {
    /// Fails with [`Error::Unfinished`] rather than give a plan that the policy might not have picked.
    pub fn plan(&self, policy: MatchPolicy, random: &mut Random) -> Result<Plan> {
        self.deadline.check(UNREACHED)?;
        let mut random = Random::from_rng(random);
        let seed = random.random();
        match policy {
            MatchPolicy::Solver => Ok(self.problem()?.best().clone()),
            MatchPolicy::Uniform => self.uniform(seed),
            MatchPolicy::Leximin => self.leximin(seed, &mut random),
            MatchPolicy::Greedy => self.greedy(&mut random),
        }
    }

    fn problem(&self) -> Result<Problem> {
        let problem = Problem::shortlisted(self.pool, self.rules, self.deadline)?;
        problem.outcome().require_done(UNREACHED)?;
        Ok(problem)
    }

    fn uniform(&self, seed: u64) -> Result<Plan> {
        let problem = self.problem()?;
        let request = SampleSettings { precision: PRECISION, seed, ..SampleSettings::default() }.request();
        let optimal = Arc::new(problem.proved()?.with_slack(request.target.slack()));
        let source = source::open(self.gpu, self.pool, &optimal, MOST_LISTED, &request, self.deadline)?;
        let mut source = source.ok_or_else(|| self.deadline.unfinished().error(UNREACHED))?;
        source.estimate(self.deadline)?.outcome.require_done(UNREACHED)?;
        let plans = source.collect(PlanSource::draw, 1, self.deadline)?;
        let plan = plans.first().ok_or_else(|| self.deadline.unfinished().error(UNREACHED))?;
        source.problem().decode(&mut problem.decoder(), plan)
    }

    fn leximin(&self, seed: u64, random: &mut Random) -> Result<Plan> {
        let settings = LotterySettings {
            rules: self.rules.clone(),
            seed,
            time_limit: Duration::MAX,
            control: self.deadline.control(),
            ..LotterySettings::default()
        };
        let lottery = self.problem()?.lottery(None, &settings)?;
        lottery.outcome.require_done(UNREACHED)?;
        Ok(lottery.plans[holder(&lottery.plans, random.random_range(0..TICKETS))].plan.clone())
    }

    fn greedy(&self, random: &mut Random) -> Result<Plan> {
        let exchanges = Exchanges::list(self.pool, self.rules, self.deadline).map_err(|error| match error {
            Error::Limit(limit @ Limit::ExchangesToList { .. }) => Error::Input(format!(
                "the policy greedy needs every exchange, and {limit}; lower the limits, or choose the other policies"
            )),
            other => other,
        })?;
        let exchanges = exchanges.ok_or_else(|| self.deadline.unfinished().error(UNREACHED))?;
        let nothing = vec![0; exchanges.levels()];
        let mut order: Vec<usize> =
            (0..exchanges.len()).filter(|&exchange| exchanges.values(exchange) > &nothing[..]).collect();
        order.shuffle(random);
        order.sort_by_key(|&exchange| Reverse(exchanges.values(exchange)));
        let chosen = exchanges.pack(&order).into_iter().map(|exchange| exchanges.members(exchange));
        Decoder::new(self.pool, self.rules).plan(chosen)
    }
}
