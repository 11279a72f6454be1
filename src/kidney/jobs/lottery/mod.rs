//! Fair lotteries: a short list of plans, with probabilities. `docs/lottery.md` gives the method.

mod column_generation;
mod conic_master;
mod draw;
mod linear_master;
mod pricing;
mod rules;
mod saved;
mod settings;
mod shorten;
mod swaps;

use std::sync::Arc;

use serde::Serialize;

pub use draw::{Drawn, Prize, draw};
pub(super) use draw::{TICKETS, holder};
pub use saved::SavedLottery;
pub use settings::{Fairness, LotterySettings};

use self::column_generation::ColumnGeneration;
use self::shorten::WeightedPlan;
use crate::control::{Deadline, Stage};
use crate::kidney::SampleMethod;
use crate::kidney::search::enumerate::PlanList;
use crate::kidney::search::status::{self, Seen};
use crate::kidney::search::{Presolved, enumerate};
use crate::kidney::source::{self, PlanSource, UNKNOWN_CHANCE};
use crate::kidney::{Bound, Chance, Plan, Pool, Problem, Status, Value};
use crate::{Estimate, Gpu, Outcome, Result};

/// So few plans are simply listed.
const FEW: usize = 500;
/// A problem with more items seldom has so few, and is slow to show it.
const FEW_ITEMS: usize = 300;
/// How many plans the sampler supplies.
const SUPPLY: usize = 4096;

/// What [`lottery`] found.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Lottery {
    /// How the job ended.
    pub outcome: Outcome,
    /// The best value under the last objective.
    pub optimum: Value,
    /// The best value under each objective.
    pub optima: Vec<Value>,
    /// Whether the outcome is `Done`: the optimum is proved, and no lottery is fairer. If not, this is the fairest found.
    pub proved: bool,
    /// While the optimum is not proved: how good a plan can be.
    #[serde(flatten)]
    pub bound: Option<Bound>,
    /// The plans, likeliest first.
    pub plans: Vec<Prize>,
    /// Each recipient's chance in this lottery, exactly. A standard error is that of the uniform chance which it copies,
    /// widened by the difference between the two if the job was stopped.
    pub chances: Vec<Chance>,
    /// The least chance of a recipient who is in any plan on target; 0 if there is none.
    pub least_chance: f64,
    /// The mean value of the plan that is drawn.
    pub expected_value: f64,
    /// The adapter that supplied plans, if one did.
    pub adapter: Option<String>,
    /// The time taken. It is left out of JSON, so that a run can be repeated to the same bytes.
    #[serde(skip)]
    pub seconds: f64,
}

/// Builds the fairest lottery over the optimal plans, or those within a slack.
///
/// Only [`Fairness::Uniform`] has a use for a `gpu`, as [`sample`](crate::kidney::sample) does. Every rule works without one.
///
/// ```
/// # use kepflow::kidney::{LotterySettings, Pool, lottery};
/// let pool = Pool::from_csv("donor,paired_recipient,recipient\nd1,r1,r2\nd2,r2,r1\nd2,r2,r3\nd3,r3,r2")?;
/// let found = lottery(None, &pool, &LotterySettings::default())?;
/// assert!(found.proved && (found.least_chance - 0.5).abs() < 1e-6);
/// # Ok::<(), kepflow::Error>(())
/// ```
///
/// # Errors
/// As for [`sample`](crate::kidney::sample).
pub fn lottery(gpu: Option<&Gpu>, pool: &Pool, settings: &LotterySettings) -> Result<Lottery> {
    settings.check()?;
    let deadline = Deadline::new(&settings.control, settings.time_limit);
    let problem = Problem::holding(pool, &settings.rules, settings.sampling().target, &deadline)?;
    run(gpu, &problem, settings, &deadline)
}

/// A lottery before its tickets are issued.
struct Draft {
    plans: Vec<(Plan, f64)>,
    statuses: Vec<Status>,
    /// Each recipient's uniform chance, if the lottery copies those.
    copied: Option<Vec<Estimate>>,
    outcome: Outcome,
    used_adapter: bool,
}

impl Draft {
    /// The solver's plan alone, for a job that was stopped before it had any other.
    fn of_best(problem: &Problem, outcome: Outcome) -> Self {
        let statuses = vec![Status::Unknown; problem.pool().recipients().len()];
        Self {
            plans: vec![(problem.best().clone(), 1.0)],
            statuses,
            copied: None,
            outcome,
            used_adapter: false,
        }
    }
}

pub(super) fn run(
    gpu: Option<&Gpu>,
    problem: &Problem,
    settings: &LotterySettings,
    deadline: &Deadline,
) -> Result<Lottery> {
    let start = deadline.elapsed();
    let draft = match &problem.presolved {
        None => Draft::of_best(problem, problem.outcome()),
        Some(presolved) => {
            let on_target =
                Arc::new(presolved.with_slack(settings.sampling().target.slack()).probed(deadline)?);
            match settings.rule {
                Fairness::Uniform => uniform(gpu, problem, &on_target, settings, deadline)?,
                _ => fairest(problem, &on_target, settings, deadline)?,
            }
        }
    };

    let best = problem.best();
    let plans = draw::issue_tickets(draft.plans);
    let tickets = draw::tickets_held(&plans);
    let mut shortfall = 0.0;
    for prize in &plans {
        shortfall += prize.probability * Value(best.value.0 - prize.plan.value.0).to_f64();
    }
    let mut chances = Vec::new();
    for (place, (recipient, status)) in problem.pool().recipients().iter().zip(draft.statuses).enumerate() {
        let chance = tickets.get(recipient.id.as_str()).map_or(0.0, |&held| held as f64 / TICKETS as f64);
        let stderr = match draft.copied.as_ref().map(|copied| copied[place]) {
            None => 0.0,
            Some(copied) if draft.outcome.is_done() => copied.stderr,
            // The lottery may have been stopped before it had the plans to copy the chance well.
            Some(copied) => copied.stderr.hypot(chance - copied.value).min(UNKNOWN_CHANCE.stderr),
        };
        chances.push(Chance { recipient: recipient.id.clone(), chance, stderr, status });
    }
    let matchable = chances.iter().filter(|chance| chance.status != Status::Never);
    Ok(Lottery {
        outcome: draft.outcome,
        optimum: best.value,
        optima: best.values.clone(),
        proved: draft.outcome.is_done(),
        bound: problem.bound(),
        least_chance: matchable.map(|chance| chance.chance).reduce(f64::min).unwrap_or(0.0),
        expected_value: best.value.to_f64() - shortfall,
        adapter: gpu.filter(|_| draft.used_adapter).map(|gpu| gpu.adapter().to_string()),
        seconds: (problem.optimum.time + deadline.elapsed() - start).as_secs_f64(),
        plans,
        chances,
    })
}

/// For every rule but `Uniform`. Plans that are sought under the master problem's duals serve it far better than draws do.
fn fairest(
    problem: &Problem,
    on_target: &Presolved,
    settings: &LotterySettings,
    deadline: &Deadline,
) -> Result<Draft> {
    deadline.enter(Stage::Listing);
    let is_small = on_target.items.len() <= FEW_ITEMS && on_target.items.split().is_none();
    let list = match is_small {
        true => enumerate::list(on_target, None, FEW, &deadline.halved())?,
        false => PlanList { plans: vec![on_target.best.clone()], complete: false },
    };
    let mut plans = list.plans;
    let mut seen = vec![Seen::default(); problem.pool().recipients().len()];
    for plan in &plans {
        Seen::add_plan(&mut seen, &on_target.items, plan);
    }
    let statuses = if list.complete {
        seen.into_iter().map(Seen::status).collect()
    } else {
        deadline.enter(Stage::Proving);
        let proof = status::prove(on_target, seen, deadline)?;
        plans.extend(proof.certificates);
        proof.statuses
    };

    let mut columns =
        ColumnGeneration::new(on_target, &statuses, &plans, list.complete, settings.seed, deadline);
    let weighted = rules::optimise(&mut columns, settings.rule, &statuses)?;
    let is_proved = !columns.is_stopped && !statuses.contains(&Status::Unknown);
    Ok(Draft {
        plans: decode(problem, on_target, weighted)?,
        statuses,
        copied: None,
        outcome: if is_proved { Outcome::Done } else { deadline.unfinished() },
        used_adapter: false,
    })
}

/// All the plans if they are few, and otherwise a few that give each recipient the same chance.
fn uniform(
    gpu: Option<&Gpu>,
    problem: &Problem,
    on_target: &Arc<Presolved>,
    settings: &LotterySettings,
    deadline: &Deadline,
) -> Result<Draft> {
    let request = settings.sampling().request();
    let Some(mut source) = source::open(gpu, problem.pool(), on_target, FEW, &request, deadline)? else {
        return Ok(Draft::of_best(problem, deadline.unfinished()));
    };
    let findings = source.estimate(deadline)?;
    let presolved = source.problem().clone();
    let is_listed = source.all().is_some();
    let mut outcome = findings.outcome;
    // The estimates of a run that was stopped are worth nothing here without plans to match them.
    let winding_up = || if deadline.passed() { deadline.grace() } else { deadline.clone() };
    let mut plans = source.examples();
    if !is_listed && findings.can_draw {
        let drawn = source.collect(PlanSource::draw, SUPPLY, &winding_up())?;
        if drawn.len() < SUPPLY {
            outcome = outcome.and(deadline.unfinished());
        }
        plans.extend(drawn);
    }

    let weighted = if is_listed {
        plans.into_iter().map(|plan| WeightedPlan { plan, weight: 1.0 }).collect()
    } else {
        let fitting = winding_up();
        let mut columns =
            ColumnGeneration::new(&presolved, &findings.statuses, &plans, true, settings.seed, &fitting);
        let weighted = rules::imitate(&mut columns, &findings.chances)?;
        if columns.is_stopped {
            outcome = outcome.and(deadline.unfinished());
        }
        weighted
    };
    Ok(Draft {
        plans: decode(problem, &presolved, weighted)?,
        statuses: findings.statuses,
        copied: Some(findings.chances),
        outcome,
        used_adapter: source.method() == SampleMethod::Flow,
    })
}

fn decode(problem: &Problem, presolved: &Presolved, plans: Vec<WeightedPlan>) -> Result<Vec<(Plan, f64)>> {
    let mut decoder = problem.decoder();
    plans
        .iter()
        .map(|weighted| Ok((presolved.decode(&mut decoder, &weighted.plan)?, weighted.weight)))
        .collect()
}
