//! A pool whose optimum has been sought once, for several jobs to share.

use std::sync::Arc;
use std::time::Duration;

use super::{culprit, lottery, sample, solve};
use crate::control::{Deadline, Stage};
use crate::error::require;
use crate::kidney::plan::Decoder;
use crate::kidney::problem::Shortlist;
use crate::kidney::search::{Listing, Optimisation, Presolved, optimise, optimise_shortlisted};
use crate::kidney::{
    Bound, Lottery, LotterySettings, Plan, Pool, Rules, Sample, SampleSettings, Solution, SolveSettings,
    Target,
};
use crate::{Control, Gpu, Outcome, Result};

/// A pool under some rules, with its optimum. Every job begins by making one, so making it yourself saves that work when
/// you run several. Clones share their data.
///
/// ```
/// use kepflow::Control;
/// use kepflow::kidney::{LotterySettings, Pool, Problem, Rules, SolveSettings};
///
/// let pool = Pool::from_csv("donor,paired_recipient,recipient\nd1,r1,r2\nd2,r2,r1\nd2,r2,r3\nd3,r3,r2")?;
/// let problem = Problem::new(&pool, &Rules::default(), &Control::new())?;
/// assert_eq!(problem.best().value.to_f64(), 2.0);
/// let all = problem.solve(&SolveSettings { list: Some(10), ..SolveSettings::default() })?;
/// let lottery = problem.lottery(None, &LotterySettings::default())?;
/// assert!(all.plans.len() == 2 && lottery.plans.len() == 2);
/// # Ok::<(), kepflow::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Problem {
    pool: Pool,
    rules: Rules,
    pub(super) optimum: Optimum,
    /// Absent if the search was stopped.
    pub(super) presolved: Option<Arc<Presolved>>,
}

/// What every result says of the optimum.
#[derive(Clone, Debug)]
pub(super) struct Optimum {
    pub best: Plan,
    pub bound: Option<Bound>,
    pub outcome: Outcome,
    /// What the search took.
    pub time: Duration,
}

impl Problem {
    /// Finds an optimal plan and proves it so. If `control` stops that, there is still a good plan and a bound, and every
    /// job on the problem gives just those.
    ///
    /// # Errors
    /// If the rules are out of range or allow too many exchanges, or no plan with all that the pool requires is found.
    pub fn new(pool: &Pool, rules: &Rules, control: &Control) -> Result<Self> {
        Self::shortlisted(pool, rules, &Deadline::new(control, Duration::MAX))
    }

    /// A problem that may hold only the chains of the plans that are optimal at the first level.
    pub(super) fn shortlisted(pool: &Pool, rules: &Rules, deadline: &Deadline) -> Result<Self> {
        Self::holding(pool, rules, Target::Optimal, deadline)
    }

    /// A problem that holds every plan of the target.
    pub(super) fn holding(pool: &Pool, rules: &Rules, target: Target, deadline: &Deadline) -> Result<Self> {
        Self::found_by(pool, rules, deadline, || match target.slack() {
            None if !Self::shortlist_holds(pool, rules, target) => {
                optimise(pool, rules, Listing::Auto, deadline)
            }
            slack => optimise_shortlisted(pool, rules, slack.unwrap_or_default(), deadline),
        })
    }

    /// Whether a [`shortlisted`](Self::shortlisted) problem holds every plan of the target.
    pub(super) fn shortlist_holds(pool: &Pool, rules: &Rules, target: Target) -> bool {
        rules.objective.len() > 1
            || target.slack() == Target::Optimal.slack()
            || !Shortlist::suits(pool, rules)
    }

    pub(super) fn with_deadline(
        pool: &Pool,
        rules: &Rules,
        listing: Listing,
        deadline: &Deadline,
    ) -> Result<Self> {
        Self::found_by(pool, rules, deadline, || optimise(pool, rules, listing, deadline))
    }

    fn found_by(
        pool: &Pool,
        rules: &Rules,
        deadline: &Deadline,
        search: impl FnOnce() -> Result<Optimisation>,
    ) -> Result<Self> {
        rules.check()?;
        deadline.enter(Stage::Solving);
        let start = deadline.elapsed();
        let (best, bound, outcome, presolved) = match search()
            .map_err(|error| culprit::narrowed(error, pool, rules, deadline))?
        {
            Optimisation::Proved(problem) => {
                let best = problem.decode(&mut Decoder::new(pool, rules), &problem.best)?;
                (best, None, Outcome::Done, Some(Arc::new(problem)))
            }
            Optimisation::Stopped(incumbent) => (incumbent.plan, incumbent.bound, incumbent.outcome, None),
        };
        let optimum = Optimum { best, bound, outcome, time: deadline.elapsed() - start };
        Ok(Self { pool: pool.clone(), rules: rules.clone(), optimum, presolved })
    }

    /// The pool.
    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    /// The rules.
    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// The solver's plan. It is optimal if the [outcome](Self::outcome) is `Done`.
    pub fn best(&self) -> &Plan {
        &self.optimum.best
    }

    /// How the search for the optimum ended.
    pub fn outcome(&self) -> Outcome {
        self.optimum.outcome
    }

    /// While the optimum is not proved: how good a plan can be.
    pub fn bound(&self) -> Option<Bound> {
        self.optimum.bound
    }

    /// [`solve`](crate::kidney::solve) on this problem.
    ///
    /// # Errors
    /// As for that function, and if the settings have other rules.
    pub fn solve(&self, settings: &SolveSettings) -> Result<Solution> {
        self.require_rules(&settings.rules)?;
        solve::run(self, settings, &Deadline::new(&settings.control, settings.time_limit))
    }

    /// [`sample`](crate::kidney::sample) on this problem.
    ///
    /// # Errors
    /// As for that function, and if the settings have other rules.
    pub fn sample<'a>(&self, gpu: impl Into<Option<&'a Gpu>>, settings: &SampleSettings) -> Result<Sample> {
        self.require_rules(&settings.rules)?;
        sample::run(gpu.into(), self, settings)
    }

    /// [`lottery`](crate::kidney::lottery) on this problem.
    ///
    /// # Errors
    /// As for that function, and if the settings have other rules.
    pub fn lottery(&self, gpu: Option<&Gpu>, settings: &LotterySettings) -> Result<Lottery> {
        self.require_rules(&settings.rules)?;
        settings.check()?;
        let deadline = Deadline::new(&settings.control, settings.time_limit);
        if Self::shortlist_holds(&self.pool, &self.rules, Target::Slack(settings.slack))
            || self.presolved.is_none()
        {
            return lottery::run(gpu, self, settings, &deadline);
        }
        lottery::run(
            gpu,
            &Self::holding(&self.pool, &self.rules, Target::Slack(settings.slack), &deadline)?,
            settings,
            &deadline,
        )
    }

    pub(super) fn require_rules(&self, rules: &Rules) -> Result<()> {
        require(*rules == self.rules, "the settings must have the rules that the problem was made with")
    }

    /// For work that cannot use a plan which may not be optimal.
    pub(super) fn proved(&self) -> Result<&Presolved> {
        self.presolved.as_deref().ok_or_else(|| self.outcome().error("the optimum was proved"))
    }

    pub(super) fn decoder(&self) -> Decoder<'_> {
        Decoder::new(&self.pool, &self.rules)
    }
}
