//! The theatre list: the page of the one plan that is to be carried out.

use askama::Template;

use super::plan::{self, Origin, PlanSection};
use super::{Entry, levels, record};
use crate::kidney::{Drawn, Fallbacks, Group, Plan, Problem, SavedLottery};
use crate::report::Subject;
use crate::report::summary::{self, Fact};

#[derive(Template)]
#[template(path = "theatre.html")]
struct Page<'a> {
    date: &'a str,
    warning: Option<&'static str>,
    facts: Vec<Fact>,
    levels: Vec<Entry>,
    plan: PlanSection<'a>,
    record: Vec<Entry>,
}

/// The theatre list of the solver's plan, with its [fallbacks](Problem::fallbacks) and today's `date`.
pub fn solved_page(subject: &Subject, problem: &Problem, fallbacks: &[Fallbacks], date: &str) -> String {
    let best = problem.best();
    let groups = summary::groups(&Group::with_plan(&subject.groups, &subject.pool, best));
    let mut plan = section(Origin::Solver, best, fallbacks);
    for (rows, exchange) in plan.exchanges.iter_mut().zip(&best.exchanges) {
        rows.is_booked = subject.kept.contains(exchange);
    }
    let page = Page {
        date,
        warning: (!problem.outcome().is_done())
            .then_some("This plan is not proved optimal: the run ended first."),
        facts: [summary::problem(subject, problem), groups].concat(),
        levels: levels(problem.rules(), &best.values),
        plan,
        record: record(subject, &[], &serde_json::Map::new()),
    };
    page.render().expect("writing to a string cannot fail")
}

/// The theatre list of a plan that was drawn from the lottery in the file of this `name`, with today's `date`.
pub fn drawn_page(name: &str, lottery: &SavedLottery, seed: &str, drawn: &Drawn, date: &str) -> String {
    let won = &drawn.plan.plan;
    let rules = lottery.terms.rules().ok();
    let mut facts = summary::draw(name, lottery, seed, drawn);
    facts.push(Fact::new("Plan", format!("{} of {}", drawn.number, lottery.plans.len())));
    facts.extend(rules.as_ref().map(|rules| Fact::new("Objective", rules.to_string())));
    if !lottery.terms.exclude.is_empty() {
        facts.push(Fact::new("Excluded", lottery.terms.exclude.join(", ")));
    }
    let mut record = vec![Entry::new("kepflow", env!("CARGO_PKG_VERSION"))];
    record.extend(lottery.pool_sha256.as_ref().map(|sha256| Entry::new("Pool", format!("SHA-256 {sha256}"))));
    let page = Page {
        date,
        warning: (!lottery.outcome.is_done())
            .then_some("This lottery is not proved fairest: the run that built it ended first."),
        facts,
        levels: rules.map(|rules| levels(&rules, &won.values)).unwrap_or_default(),
        plan: section(Origin::Won(drawn.plan.probability), won, &lottery.fallbacks),
        record,
    };
    page.render().expect("writing to a string cannot fail")
}

fn section<'a>(origin: Origin, plan: &'a Plan, known: &'a [Fallbacks]) -> PlanSection<'a> {
    let fallbacks = plan.exchanges.iter().map(|exchange| {
        known.iter().find(|known| known.exchange == *exchange).map_or(&[][..], |known| &known.plans)
    });
    PlanSection::of(origin, plan, fallbacks)
}
