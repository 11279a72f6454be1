//! One proved optimal plan, or a list of them. No adapter is needed.

use std::time::Duration;

use serde::Serialize;

use super::DEFAULT_TIME_LIMIT;
use crate::control::{Deadline, Stage};
use crate::kidney::search::enumerate;
use crate::kidney::{Bound, Plan, Pool, Problem, Rules, Target, Value};
use crate::{Control, Outcome, Result};

/// What [`solve`] is asked for.
#[derive(Clone, Debug, PartialEq)]
pub struct SolveSettings {
    /// The programme's rules.
    pub rules: Rules,
    /// List optimal plans up to this many, in place of finding one.
    pub list: Option<usize>,
    /// Listed plans must differ in who is matched.
    pub by_recipients: bool,
    /// When to give up and return what is known. Default one hour.
    pub time_limit: Duration,
    /// Cancels the job, and is told of its progress.
    pub control: Control,
}

impl Default for SolveSettings {
    fn default() -> Self {
        Self {
            rules: Rules::default(),
            list: None,
            by_recipients: false,
            control: Control::new(),
            time_limit: DEFAULT_TIME_LIMIT,
        }
    }
}

/// What [`solve`] found.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Solution {
    /// How the job ended.
    pub outcome: Outcome,
    /// The best value under the last objective.
    pub optimum: Value,
    /// The best value under each objective.
    pub optima: Vec<Value>,
    /// Whether those are proved. If not, they are the values of the best plan found.
    pub proved: bool,
    /// While they are not: how good a plan can be.
    #[serde(flatten)]
    pub bound: Option<Bound>,
    /// One plan, or the list.
    pub plans: Vec<Plan>,
    /// For a list: whether it holds every optimal plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub complete: Option<bool>,
}

/// Finds an optimal plan and proves it so.
///
/// ```
/// # use kepflow::kidney::{Pool, SolveSettings, solve};
/// let pool = Pool::from_csv("donor,paired_recipient,recipient\nd1,r1,r2\nd2,r2,r1\nd2,r2,r3\nd3,r3,r2")?;
/// let found = solve(&pool, &SolveSettings { list: Some(10), ..SolveSettings::default() })?;
/// assert!(found.proved && found.optimum.to_f64() == 2.0 && found.plans.len() == 2);
/// # Ok::<(), kepflow::Error>(())
/// ```
///
/// # Errors
/// As for [`Problem::new`].
pub fn solve(pool: &Pool, settings: &SolveSettings) -> Result<Solution> {
    let deadline = Deadline::new(&settings.control, settings.time_limit);
    run(&Problem::shortlisted(pool, &settings.rules, &deadline)?, settings, &deadline)
}

pub(super) fn run(problem: &Problem, settings: &SolveSettings, deadline: &Deadline) -> Result<Solution> {
    let best = problem.best();
    let mut solution = Solution {
        outcome: problem.outcome(),
        optimum: best.value,
        optima: best.values.clone(),
        proved: problem.outcome().is_done(),
        bound: problem.bound(),
        plans: vec![best.clone()],
        complete: settings.list.map(|_| false),
    };
    if let (Some(limit), Some(presolved)) = (settings.list, &problem.presolved) {
        deadline.enter(Stage::Listing);
        let optimal = presolved.with_slack(Target::Optimal.slack());
        let recipients = settings.by_recipients.then_some(problem.pool().recipients().len());
        let list = enumerate::list(&optimal, recipients, limit, deadline)?;
        if !list.complete && list.plans.len() < limit {
            solution.outcome = deadline.unfinished();
        }
        let mut decoder = problem.decoder();
        solution.plans =
            list.plans.iter().map(|plan| optimal.decode(&mut decoder, plan)).collect::<Result<_>>()?;
        solution.complete = Some(list.complete);
    }
    Ok(solution)
}
