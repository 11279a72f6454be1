//! The worm against exact counts, and what tempering says when it cannot know.

use rand::{RngExt, SeedableRng};

use super::Tempering;
use crate::control::{Deadline, Stage};
use crate::kidney::search::{Listing, Presolved, optimise};
use crate::kidney::source::{Findings, PlanSource, Prepared, Request};
use crate::kidney::{Objective, Policy, Pool, Rules, SampleMethod, Status, Target};
use crate::random::Random;
use crate::testing::{assert_close, ladder, pool};
use crate::{Estimate, Outcome};

fn request(method: SampleMethod, target: Target) -> Request {
    Request { target, precision: 0.01, method, policy: Policy::default(), seed: 0 }
}

fn presolve(pool: &Pool, rules: &Rules, listing: Listing, target: Target) -> Presolved {
    optimise(pool, rules, listing, &Deadline::never()).unwrap().proved().unwrap().with_slack(target.slack())
}

fn counted(pool: &Pool, rules: &Rules, target: Target) -> Findings {
    let (problem, never) = (presolve(pool, rules, Listing::ALWAYS, target), Deadline::never());
    let prepared =
        Prepared::new(problem, pool, false, &request(SampleMethod::Exact, target), &never).unwrap();
    prepared.unwrap().start(None, pool, &never).unwrap().unwrap().findings()
}

fn tempering(pool: &Pool, problem: Presolved, target: Target) -> Tempering {
    let request = request(SampleMethod::Tempering, target);
    Tempering::new(problem, pool.recipients().len(), &request, &Deadline::never()).unwrap().unwrap()
}

fn finish(source: &mut Tempering) -> Findings {
    while source.progress().stage != Stage::Done {
        source.step().unwrap();
    }
    source.findings()
}

#[track_caller]
fn assert_agree(found: &Findings, truth: &Findings) {
    assert_eq!(found.statuses, truth.statuses);
    let log_zs = found.log_z.iter().zip(&truth.log_z);
    for (Estimate { value, stderr }, truth) in found.chances.iter().zip(&truth.chances).chain(log_zs) {
        assert_close(*value, truth.value, 5.0 * stderr + 1e-9, (found.outcome, stderr));
    }
}

#[test]
fn chains_as_arcs_get_the_counted_chances_and_make_whole_plans() {
    let (transplants, weight) = (Objective::Transplants, Objective::Weight);
    let cases = [
        (4, vec![transplants.clone()], Target::Optimal),
        (Rules::UNLIMITED, vec![transplants.clone()], Target::Optimal),
        (3, vec![transplants.clone()], Target::Slack(2.0)),
        (5, vec![weight.clone()], Target::Beta(0.8)),
        (4, vec![transplants, weight], Target::Slack(2.0)),
    ];
    let mut varied = 0;
    for (max_chain, objective, target) in cases {
        let mut random = Random::seed_from_u64(4);
        let pool = pool(14, 3, |_, _| random.random_bool(0.18).then(|| f64::from(random.random_range(1..4))));
        let rules = Rules { max_chain, objective, ..Rules::default() };
        let problem = presolve(&pool, &rules, Listing::UpTo(0), target);
        assert!(problem.items.split().is_some());
        let mut source = tempering(&pool, problem, target);
        let (found, truth) = (finish(&mut source), counted(&pool, &rules, target));
        assert!(
            found.outcome.is_done() && found.log_z.unwrap().stderr < 0.5,
            "{target:?} {:?} {:?}",
            found.outcome,
            found.log_z
        );
        varied += usize::from(truth.log_z.unwrap().value > 1.5);
        assert_agree(&found, &truth);
        let (plans, problem) = (source.draw(50).unwrap(), source.problem());
        assert!(plans.len() == 50 && plans.iter().all(|plan| problem.items.reaches(plan, &problem.floors)));
    }
    assert!(varied >= 3, "only {varied} targets have several plans");
}

/// The runs settle among the many plans that are nearly the best, and the target is all on the few that are.
#[test]
fn runs_that_miss_the_best_plans_or_disagree_claim_nothing() {
    let (pool, target) = (ladder(10), Target::Beta(50.0));
    let rules = Rules { max_cycle: 2, objective: vec![Objective::Weight], ..Rules::default() };
    let mut source = tempering(&pool, presolve(&pool, &rules, Listing::Auto, target), target);
    for _ in 0..super::POOLINGS + 11 {
        source.step().unwrap();
    }
    source.deadline.cancel();
    assert_agree(&finish(&mut source), &counted(&pool, &rules, target));

    // Whatever the worm did there, this group now knows of no plan on target.
    for run in &mut source.runs[..super::GROUP] {
        *run = super::Run::new(&source.setting, &[], Random::seed_from_u64(0));
    }
    source.standing = source.stand();
    source.outcome = source.judge();
    let found = source.findings();
    assert!(found.outcome == Outcome::Interrupted && found.log_z.is_none() && !found.can_draw);
    let unproved =
        found.chances.iter().zip(&found.statuses).filter(|&(_, &status)| status == Status::Sometimes);
    assert!(unproved.clone().count() > 0 && unproved.clone().all(|(chance, _)| chance.stderr == 0.5));
}

#[test]
fn runs_that_are_too_slow_for_any_precision_are_inconclusive() {
    let pool = pool(5, 0, |from, to| (from.abs_diff(to) == 1).then_some(1.0));
    let mut source =
        tempering(&pool, presolve(&pool, &Rules::default(), Listing::Auto, Target::Optimal), Target::Optimal);
    let turns_for = |share: f64| {
        (share * super::MOST_MOVES) as usize / (2 * super::GROUP * source.setting.moves_per_turn())
    };
    let [early, late] = [0.9, 1.1].map(|times| turns_for(times * super::FIRST_JUDGEMENT));
    for (turns, outcome) in [(early, None), (late, Some(Outcome::Inconclusive))] {
        source.runs[0].turns = turns;
        assert_eq!(source.judge(), outcome);
    }
}
