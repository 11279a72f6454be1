//! A result in a few lines, as the command prints it and as the report begins.

use super::Subject;
use crate::kidney::{
    Chance, Drawn, Explanation, Group, Lottery, LotterySettings, Plan, Pool, Problem, Reason, Rules, Sample,
    SampleMethod, SavedLottery, Status, Target, Value,
};
use crate::{Estimate, Outcome};

/// A count of plans with up to so many digits is written out.
const WHOLE_DIGITS: f64 = 4.0;

/// One line of a summary. Its text may hold users' ids: see [`printable`](super::printable).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fact {
    /// A word or two.
    pub title: &'static str,
    /// The rest of the line.
    pub text: String,
}

impl Fact {
    /// A line with this title and text.
    pub fn new(title: &'static str, text: impl Into<String>) -> Self {
        Self { title, text: text.into() }
    }
}

/// A number with its noun, such as "1 plan" or "2 plans".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The numbers of recipients and of altruists.
pub fn size(pool: &Pool) -> String {
    format!(
        "{}, {}",
        count(pool.recipients().len(), "recipient"),
        count(pool.altruists().count(), "altruist")
    )
}

/// The pool, the rules and the optimum.
pub fn problem(subject: &Subject, problem: &Problem) -> Vec<Fact> {
    let name =
        subject.pool.sources().first().map_or("generated".into(), |file| file.path.display().to_string());
    let mut facts = vec![Fact::new("Pool", format!("{name}: {}", size(&subject.pool)))];
    for (title, parties) in [("Required", &subject.require), ("Excluded", &subject.exclude)] {
        if !parties.is_empty() {
            facts.push(Fact::new(title, parties.join(", ")));
        }
    }
    if let Some(file) = &subject.booking {
        facts.push(Fact::new(
            "Kept",
            format!("{} of {}", count(subject.kept.len(), "exchange"), file.path.display()),
        ));
    }
    if let Some(chance) = subject.pool.failure_rate() {
        facts.push(Fact::new(
            "Failure",
            format!("an arc with no chance of its own fails with chance {chance}"),
        ));
    }
    if subject.pool.has_waiting_list() {
        facts.push(Fact::new("Chains", "may end at a recipient with no donor"));
    }
    facts.push(Fact::new("Objective", problem.rules().to_string()));

    let values: Vec<String> = problem.best().values.iter().map(ToString::to_string).collect();
    let state = if problem.outcome().is_done() { "proved" } else { "the best found, not proved" };
    facts.push(Fact::new("Optimum", format!("{} ({state})", values.join(", then "))));
    if let Some(bound) = problem.bound() {
        let level = &problem.rules().objective[bound.level];
        let side = if level.sense() > 0 { "at most" } else { "at least" };
        let (value, gap) = (bound.value, 100.0 * bound.gap);
        facts.push(Fact::new(
            "Bound",
            format!("the optimum of {level} is {side} {value} (proved), a gap of {gap:.2}%"),
        ));
    }
    facts
}

/// The target, its size and how the run went.
pub fn sample(target: Target, sample: &Sample) -> Vec<Fact> {
    let described = match target {
        Target::Beta(beta) => format!("all plans, in proportion to exp({beta} x value)"),
        Target::Optimal => format!("uniform over {}", plans_within(0.0)),
        Target::Slack(slack) => format!("uniform over {}", plans_within(slack)),
    };
    let mut facts = vec![Fact::new("Target", described)];
    let is_exact = sample.method == Some(SampleMethod::Exact);
    if let Some(Estimate { value, stderr }) = sample.log_z {
        let digits = value / std::f64::consts::LN_10;
        let number = match digits {
            ..WHOLE_DIGITS => format!("{:.0}", value.exp()),
            _ => format!("{:.2}e{:.0}", 10_f64.powf(digits.fract()), digits.floor()),
        };
        facts.push(match target {
            Target::Beta(_) if is_exact => Fact::new("log Z", format!("{value:.3} (exact)")),
            _ if is_exact => Fact::new("Plans", format!("{number} (counted; log Z = {value:.3})")),
            Target::Beta(_) => Fact::new("log Z", format!("{value:.3} +/- {stderr:.3}")),
            _ => Fact::new("Plans", format!("about {number} (log Z = {value:.3} +/- {stderr:.3})")),
        });
    }
    let run = &sample.diagnostics;
    let state = state(sample.outcome, "converged");
    let means = match sample.method {
        Some(SampleMethod::Flow) => format!(" on {}", run.adapter),
        Some(SampleMethod::Tempering) => ", by tempering on the processor".into(),
        Some(_) => ", by an exact count".into(),
        None => String::new(),
    };
    facts.push(Fact::new("Run", format!("{state} in {:.1} s{means}", run.seconds)));
    facts
}

/// The rule, the chances that it gives and how the run went.
pub fn lottery(settings: &LotterySettings, lottery: &Lottery) -> Vec<Fact> {
    let Lottery { plans, least_chance, expected_value, seconds, .. } = lottery;
    let adapter =
        lottery.adapter.as_ref().map(|adapter| format!(", with plans from {adapter}")).unwrap_or_default();
    let over =
        if lottery.bound.is_some() { "the best plan found".into() } else { plans_within(settings.slack) };
    vec![
        Fact::new("Lottery", format!("{} over {over}: {}", settings.rule, count(plans.len(), "plan"))),
        Fact::new(
            "Chances",
            format!(
                "at least {least_chance:.4} for all who can be matched; the expected value is {expected_value:.2}"
            ),
        ),
        Fact::new("Run", format!("{} in {seconds:.1} s{adapter}", state(lottery.outcome, "proved"))),
    ]
}

/// Each step of a draw from the lottery in the file of this `name`.
pub fn draw(name: &str, lottery: &SavedLottery, seed: &str, drawn: &Drawn) -> Vec<Fact> {
    vec![
        Fact::new("Lottery", format!("{name}, SHA-256 {}", lottery.sha256)),
        Fact::new("Seed", format!("{seed:?}, SHA-256 {}", drawn.seed_sha256)),
        Fact::new("Ticket", format!("0x{} mod {} = {}", drawn.digits(), drawn.tickets, drawn.ticket)),
    ]
}

/// How many of a plan's transplants are expected to go ahead, if that is known.
pub fn expectation(plan: &Plan) -> Option<String> {
    let planned = count(plan.recipients().count(), "transplant");
    Some(format!("{:.2} of {planned} are expected to go ahead", plan.expected_transplants?.to_f64()))
}

/// A line for each group.
pub fn groups(groups: &[Group]) -> Vec<Fact> {
    let line = |Group { name, recipients, transplants, .. }: &Group| {
        let decimals = if transplants.fract() == 0.0 { 0 } else { 2 };
        Fact::new(
            "Group",
            format!("{name}: {transplants:.decimals$} of {} matched", count(*recipients, "recipient")),
        )
    };
    groups.iter().map(line).collect()
}

/// The recipients who are never matched for one reason and, if they could be, at one cost.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cause<'a> {
    /// The reason and the cost, in words.
    pub text: String,
    /// Their ids.
    pub recipients: Vec<&'a str>,
}

/// Those who are never matched, by their reason and then from the least cost up.
pub fn causes<'a>(rules: &Rules, explanation: &'a Explanation) -> Vec<Cause<'a>> {
    let mut rows: Vec<_> = explanation.recipients.iter().filter(|row| row.status == Status::Never).collect();
    rows.sort_by_key(|row| (row.reason.is_none(), row.reason, &row.cost));
    let mut causes = Vec::new();
    for alike in rows.chunk_by(|a, b| a.reason == b.reason && a.cost == b.cost) {
        let mut changes = Vec::new();
        for (level, &cost) in rules.objective.iter().zip(alike[0].cost.iter().flatten()) {
            if cost != Value(0) {
                let verb = if cost > Value(0) { "loses" } else { "gains" };
                changes.push(format!("{verb} {} in {level}", Value(cost.0.abs())));
            }
        }
        let mut text = String::from(alike[0].reason.map_or("The reason was not found", Reason::in_words));
        if !changes.is_empty() {
            text += &format!(": the best {}", changes.join(", "));
        } else if alike[0].reason == Some(Reason::Costs) {
            text += "; by how much was not found";
        }
        causes.push(Cause { text, recipients: alike.iter().map(|row| &row.recipient[..]).collect() });
    }
    causes
}

/// Whether every plan on target is proved to match the same recipients, so that nothing is left to chance.
pub fn is_one_set(chances: &[Chance]) -> bool {
    let has = |status: Status| chances.iter().any(|chance| chance.status == status);
    has(Status::Always) && !has(Status::Sometimes) && !has(Status::Unknown)
}

fn plans_within(slack: f64) -> String {
    if slack > 0.0 { format!("the plans within {slack} of the optimum") } else { "the optimal plans".into() }
}

/// The word for a job that is done or, with the reason, its opposite.
pub(super) fn state(outcome: Outcome, done: &str) -> String {
    if outcome.is_done() { done.into() } else { format!("NOT {} ({outcome})", done.to_uppercase()) }
}
