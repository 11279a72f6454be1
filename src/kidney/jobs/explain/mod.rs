//! Why a recipient is never matched, and what matching them would cost.

mod costs;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use petgraph::Direction::Incoming;
use serde::Serialize;

use self::costs::{Costs, Effort};
use super::DEFAULT_TIME_LIMIT;
use crate::control::{Deadline, Stage, in_parallel};
use crate::kidney::ids::Vertex;
use crate::kidney::problem::{Formulation, Shortlist};
use crate::kidney::search::status::{self, Seen};
use crate::kidney::search::{Optimisation, optimise_shortlisted};
use crate::kidney::{Party, Pool, Problem, Rules, Status, Target, Value};
use crate::{Control, Error, Outcome, Result};

/// Past so many chains, their arcs are listed instead.
const MOST_LISTED: usize = 100_000;
/// The most work of a request in each pass over the costs, so that the hard ones do not hold up the others.
const PASSES: [u64; 2] = [100_000_000, 4_000_000_000];
/// Each cost takes a search, and a report should not wait for hundreds of long ones.
const TIME_IN_A_REPORT: Duration = Duration::from_secs(20);

/// What [`explain`] is asked for.
#[derive(Clone, Debug, PartialEq)]
pub struct ExplainSettings {
    /// The programme's rules.
    pub rules: Rules,
    /// The ids of the recipients to explain. Default: none, which means everyone.
    pub recipients: Vec<String>,
    /// When to give up and return what is known. Default one hour.
    pub time_limit: Duration,
    /// Cancels the job, and is told of its progress.
    pub control: Control,
}

impl Default for ExplainSettings {
    fn default() -> Self {
        Self {
            rules: Rules::default(),
            recipients: Vec::new(),
            time_limit: DEFAULT_TIME_LIMIT,
            control: Control::new(),
        }
    }
}

/// Why no optimal plan matches a recipient.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    /// No donor suits them.
    NoDonor,
    /// A donor suits them, but they are in no exchange that the limits allow.
    NoExchange,
    /// They are excluded, or what is required leaves no room for them.
    Excluded,
    /// Some plans match them, but none is optimal.
    Costs,
}

impl Reason {
    /// The reason, as a clause for a reader.
    pub fn in_words(self) -> &'static str {
        match self {
            Self::NoDonor => "No donor in the pool suits them",
            Self::NoExchange => "A donor suits them, but no exchange within the limits includes them",
            Self::Excluded => "They are excluded, or what is required or booked leaves no room for them",
            Self::Costs => "Every plan that matches them is worse",
        }
    }
}

/// Where one recipient stands.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Standing {
    /// Their id.
    pub recipient: String,
    /// Which of the optimal plans match them.
    pub status: Status,
    /// Why none does. It is absent for the other statuses, and if the job ended first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// With [`Reason::Costs`]: how much each level loses in the best plan that matches them. A later level may gain,
    /// which is a loss below 0. It is absent if the job ended first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Vec<Value>>,
}

impl Standing {
    fn lacks_cost(&self) -> bool {
        self.reason == Some(Reason::Costs) && self.cost.is_none()
    }
}

/// What [`explain`] found.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// How the job ended.
    pub outcome: Outcome,
    /// The best value under each objective.
    pub optima: Vec<Value>,
    /// The recipients who were asked about, in the pool's order.
    pub recipients: Vec<Standing>,
}

/// Proves which optimal plans match each recipient and, where none does, why not.
///
/// ```
/// # use kepflow::kidney::{ExplainSettings, Pool, Reason, explain};
/// let pool = Pool::from_csv("donor,paired_recipient,recipient\nd1,r1,r2\nd2,r2,r1\nd3,r3,r2")?;
/// let found = explain(&pool, &ExplainSettings::default())?;
/// assert_eq!(found.recipients[2].reason, Some(Reason::NoDonor));
/// # Ok::<(), kepflow::Error>(())
/// ```
///
/// # Errors
/// As for [`Problem::new`], and if the pool has no such recipient.
pub fn explain(pool: &Pool, settings: &ExplainSettings) -> Result<Explanation> {
    let deadline = Deadline::new(&settings.control, settings.time_limit);
    run(&Problem::shortlisted(pool, &settings.rules, &deadline)?, settings, &deadline)
}

impl Problem {
    /// [`explain`] on this problem.
    ///
    /// # Errors
    /// As for that function, and if the settings have other rules.
    pub fn explain(&self, settings: &ExplainSettings) -> Result<Explanation> {
        self.require_rules(&settings.rules)?;
        run(self, settings, &Deadline::new(&settings.control, settings.time_limit))
    }

    /// The explanation of statuses that another job has proved.
    pub(super) fn explain_statuses(
        &self,
        statuses: impl Iterator<Item = Status>,
        control: &Control,
    ) -> Result<Explanation> {
        with_reasons(self, (0..).zip(statuses).collect(), &Deadline::new(control, TIME_IN_A_REPORT))
    }
}

fn run(problem: &Problem, settings: &ExplainSettings, deadline: &Deadline) -> Result<Explanation> {
    let recipients = problem.pool().recipients();
    if let Some(id) =
        settings.recipients.iter().find(|id| !problem.pool().has(&Party::Recipient(id.to_string())))
    {
        return Err(Error::Input(format!("the pool has no recipient {id}")));
    }
    let is_asked =
        |place: usize| settings.recipients.is_empty() || settings.recipients.contains(&recipients[place].id);
    let statuses = match &problem.presolved {
        None => vec![Status::Unknown; recipients.len()],
        Some(presolved) => {
            deadline.enter(Stage::Proving);
            // One who seems both matched and unmatched needs no search.
            let seen = (0..recipients.len())
                .map(|place| Seen { matched: !is_asked(place), unmatched: !is_asked(place) });
            let optimal = presolved.with_slack(Target::Optimal.slack()).probed(deadline)?;
            status::prove(&optimal, seen.collect(), deadline)?.statuses
        }
    };
    with_reasons(
        problem,
        (0..).zip(statuses).filter(|&(vertex, _)| is_asked(vertex as usize)).collect(),
        deadline,
    )
}

fn with_reasons(problem: &Problem, statuses: Vec<(u32, Status)>, deadline: &Deadline) -> Result<Explanation> {
    let pool = problem.pool();
    // Arcs will do for chains, since a chain can reach the end of each.
    let items = Formulation::new(
        &pool.requiring_only(&[])?,
        &problem.rules().for_feasibility(),
        MOST_LISTED,
        deadline,
    )?;
    let is_in_exchange = items.map(|items| items.matched(&Vec::from_iter(items.ids())));

    let mut rows = Vec::new();
    for (vertex, status) in statuses {
        let reason = if status != Status::Never {
            None
        } else if pool.is_excluded(vertex) {
            Some(Reason::Excluded)
        } else if pool.arcs(vertex, Incoming).next().is_none() && !pool.has_waiting_arc(vertex) {
            Some(Reason::NoDonor)
        } else {
            let reason =
                |held: &Vec<bool>| if held[vertex as usize] { Reason::Costs } else { Reason::NoExchange };
            is_in_exchange.as_ref().map(reason)
        };
        let recipient = pool.recipients()[vertex as usize].id.clone();
        rows.push((Vertex(vertex), Standing { recipient, status, reason, cost: None }));
    }

    find_costs(problem, &mut rows, &deadline.unwatched())?;
    let mut rows: Vec<Standing> = rows.into_iter().map(|(_, row)| row).collect();
    // What is required may leave no plan at all for one whose cost is not known.
    for row in rows.iter_mut().filter(|row| row.lacks_cost() && !pool.duties().is_empty()) {
        row.reason = None;
    }
    let is_open = |row: &Standing| {
        row.status == Status::Unknown
            || row.status == Status::Never && row.reason.is_none()
            || row.lacks_cost()
    };
    let outcome = if rows.iter().any(is_open) { deadline.unfinished() } else { Outcome::Done };
    Ok(Explanation {
        outcome: problem.outcome().and(outcome),
        optima: problem.best().values.clone(),
        recipients: rows,
    })
}

/// Searches around the optimal plan, and solves afresh for those whom that does not settle. A cost is left out if the
/// deadline passes, or if the chains that could match its recipient are too many to list.
fn find_costs(problem: &Problem, rows: &mut [(Vertex, Standing)], deadline: &Deadline) -> Result<()> {
    let (pool, rules) = (problem.pool(), problem.rules());
    let Some(solved) = &problem.presolved else { return Ok(()) };
    // A plan with a futile chain loses at the first level, so shorter chains settle those who lose nothing there.
    let useful = rules.without_futile_chains(pool);
    for (rules, lossless) in (useful != *rules).then_some((&useful, 1)).into_iter().chain([(rules, 0)]) {
        if Shortlist::suits(pool, rules) || !rows.iter().any(|(_, row)| row.lacks_cost()) {
            break;
        }
        match Costs::new(pool, rules, solved, deadline) {
            Ok(Some(costs)) => {
                for most_work in PASSES {
                    for_each_costly(rows, deadline, |vertex, row| {
                        costs.of(vertex, lossless, Effort { most_work, deadline }).map(|cost| row.cost = cost)
                    })?;
                }
            }
            Ok(None) | Err(Error::Limit(_)) => {}
            Err(error) => return Err(error),
        }
    }
    let is_past_limit = AtomicBool::new(false);
    for_each_costly(rows, deadline, |_, row| {
        if !is_past_limit.load(Ordering::Relaxed) {
            match solve_afresh(problem, row, deadline) {
                Err(Error::Limit(_)) => is_past_limit.store(true, Ordering::Relaxed),
                result => result?,
            }
        }
        Ok(())
    })
}

fn for_each_costly(
    rows: &mut [(Vertex, Standing)],
    deadline: &Deadline,
    find: impl Fn(Vertex, &mut Standing) -> Result<()> + Sync,
) -> Result<()> {
    let mut searches: Vec<_> =
        rows.iter_mut().filter(|(_, row)| row.lacks_cost()).map(|row| (row, Ok(()))).collect();
    log::info!("{} costs are sought", searches.len());
    in_parallel(&mut searches, |((vertex, row), result)| {
        if !deadline.passed() {
            *result = find(*vertex, row);
        }
    });
    searches.into_iter().try_for_each(|(_, result)| result)
}

/// Solves the pool with the recipient required.
fn solve_afresh(problem: &Problem, row: &mut Standing, deadline: &Deadline) -> Result<()> {
    let pool = problem.pool().requiring(&[Party::Recipient(row.recipient.clone())])?;
    match optimise_shortlisted(&pool, problem.rules(), Value(0), deadline) {
        Ok(Optimisation::Proved(found)) => {
            let plan = found.decode(&mut problem.decoder(), &found.best)?;
            let levels = problem.rules().objective.iter().zip(&problem.best().values).zip(plan.values);
            row.cost = Some(
                levels.map(|((level, best), value)| Value(level.sense() * (best.0 - value.0))).collect(),
            );
        }
        Ok(Optimisation::Stopped(_)) | Err(Error::Unfinished { .. }) => {}
        Err(error) if pool.is_unmet(&error) => row.reason = Some(Reason::Excluded),
        Err(error) => return Err(error),
    }
    Ok(())
}
