//! The arc formulation against the cycle formulation, and each way of finding a plan by itself.

use std::collections::HashSet;

use rand::{RngExt, SeedableRng};

use super::dive::Dive;
use super::model::{Chains, Model};
use super::neighbourhoods::Neighbourhoods;
use super::status::{self, Seen};
use super::{Aim, Annealing, Attempt, Listing, Presolved, Query, enumerate, optimise};
use crate::control::Deadline;
use crate::kidney::Objective::{BackArcs, EffectiveTwoWay, ThreeWay, Transplants, Weight};
use crate::kidney::ids::{ItemId, Vertex};
use crate::kidney::plan::Decoder;
use crate::kidney::problem::Selection;
use crate::kidney::{Party, Pool, Rules, Value};
use crate::random::Random;
use crate::testing::pool;

const BOTH: [Listing; 2] = [Listing::UpTo(0), Listing::ALWAYS];

/// `None` if no plan has all that is required.
fn presolve(pool: &Pool, rules: &Rules, listing: Listing, slack: Option<Value>) -> Option<Presolved> {
    Some(optimise(pool, rules, listing, &Deadline::never()).ok()?.proved().unwrap().with_slack(slack))
}

fn cases() -> impl Iterator<Item = (Pool, Rules, Option<Value>)> {
    (0..240_usize).map(|case| {
        let mut random = Random::seed_from_u64(case as u64);
        let score = |_, _| random.random_bool(0.25).then(|| [1.0, 1.0, 2.5, -1.0][random.random_range(0..4)]);
        let required = [Party::Recipient("1".into()), Party::Donor("2".into())];
        let pool = pool(6 + case % 4, 1 + case % 2, score)
            .requiring(&required[..(case % 7).saturating_sub(4)])
            .unwrap();
        let objective = [vec![Transplants], vec![Weight], vec![Transplants, Weight]][case % 3].clone();
        (
            pool,
            Rules { max_cycle: case / 3 % 4, max_chain: 3 + case % 5, objective },
            Some(Value(case as i64 / 12 % 2 * Value::ONE.0)),
        )
    })
}

#[test]
fn arcs_make_the_same_plans_and_proofs_as_listed_chains() {
    let never = Deadline::never();
    let mut with_arcs = 0;
    for (case, (pool, rules, slack)) in cases().enumerate() {
        let [arcs, listed] = BOTH.map(|listing| {
            let problem = presolve(&pool, &rules, listing, slack)?;
            with_arcs += usize::from(problem.items.split().is_some());
            let plans = enumerate::list(&problem, None, usize::MAX, &never).unwrap().plans;
            let decoded: HashSet<_> = plans
                .iter()
                .map(|plan| problem.decode(&mut Decoder::new(&pool, &rules), plan).unwrap())
                .collect();
            let seen = vec![Seen::default(); pool.recipients().len()];
            Some((plans.len(), decoded, status::prove(&problem, seen, &never).unwrap().statuses))
        });
        assert_eq!(arcs, listed, "case {case}");
    }
    assert!(with_arcs > 150, "{with_arcs}");
}

#[test]
fn the_mip_over_arcs_finds_the_best_plan_for_any_gains() {
    let mut random = Random::seed_from_u64(0);
    for (pool, rules, _) in
        cases().filter(|(pool, rules, _)| rules.objective.len() == 1 && pool.duties().is_empty())
    {
        let gains: Vec<i64> = (0..pool.recipients().len()).map(|_| random.random_range(-30..100)).collect();
        let [arcs, listed] = BOTH.map(|listing| {
            let problem = presolve(&pool, &rules, listing, None).unwrap();
            let gain = |item: ItemId| {
                problem.items.members(item).iter().filter_map(|vertex| gains.get(vertex.index())).sum()
            };
            let items = problem.items.with_level(&Vec::from_iter(problem.items.ids().map(gain)));
            let query = Query { items: &items, ..problem.on_target() };
            let plan =
                query.optimise(Aim::level(&query, 1), u64::MAX, &Deadline::never()).unwrap().plan().unwrap();
            assert!(items.makes_chains(&plan));
            items.total(&plan)[1]
        });
        assert_eq!(arcs, listed);
    }
}

#[test]
fn branch_and_bound_finds_a_plan_just_where_the_list_has_one() {
    let never = Deadline::never();
    let mut answers = [0, 0];
    for (case, (pool, rules, slack)) in cases().enumerate() {
        let Some(problem) = presolve(&pool, &rules, BOTH[case / 24 % 2], slack) else { continue };
        let plans = enumerate::list(&problem, None, usize::MAX, &never).unwrap().plans;
        for [first, second] in [[0, 1], [2, 3], [4, 5], [3, 0], [5, 2]].map(|pair| pair.map(Vertex)) {
            let suits = |plan: &Selection| {
                let matched = problem.items.matched(plan);
                matched[first] && !matched[second] && problem.items.reaches(plan, &problem.floors)
            };
            let query = problem.on_target().with_vertex(first, true).with_vertex(second, false);
            let found = query.lean(Aim::last_floor(&query), &mut { u64::MAX }, &never).unwrap().plan();
            assert_eq!(found.as_ref().map(suits), plans.iter().any(suits).then_some(true), "case {case}");
            answers[usize::from(found.is_some())] += 1;
        }
    }
    assert!(answers.iter().all(|&count| count > 200), "{answers:?}");
}

#[test]
fn annealing_and_the_dive_each_find_a_planted_plan() {
    let never = Deadline::never();
    let mut random = Random::seed_from_u64(0);
    // Four chains of ten, and 3-cycles for the rest.
    let next = |from: usize| match from {
        ..40 => from + 1,
        40..70 => 40 + (from - 40) / 3 * 3 + from % 3,
        _ => 10 * (from - 70),
    };
    let pool =
        pool(70, 4, |from, to| (from != to && (to == next(from) || random.random_bool(0.15))).then_some(1.0));
    let problem =
        presolve(&pool, &Rules { max_chain: 10, ..Rules::default() }, Listing::Auto, Some(Value(0))).unwrap();
    assert!(problem.items.split().is_some() && problem.floors == [70]);
    let query = Query { near: &[], ..problem.on_target() };
    let mut dive = Dive::new(&query, &never).unwrap().unwrap();
    for plan in [
        Annealing::new(&query, 70).run(
            &query,
            Attempt { start: &[], bonuses: &[], moves: 1 << 24, seed: 0 },
            &never,
        ),
        (0..20).find_map(|_| dive.run(&never).unwrap()),
    ] {
        let plan = plan.unwrap();
        assert!(problem.items.reaches(&plan, &[70]) && problem.items.pack(plan.chunks(1)) == plan);
    }
    assert!(Dive::new(&Query { floors: &[71], ..query.clone() }, &never).unwrap().is_none());
}

#[test]
fn annealing_finds_the_listed_plan_with_the_most_bonuses_and_no_other_kind() {
    let never = Deadline::never();
    let (mut feasible, mut best_found) = (0, 0);
    for (case, (pool, rules, slack)) in cases().enumerate() {
        let Some(problem) = presolve(&pool, &rules, BOTH[case / 24 % 2], slack) else { continue };
        let (recipients, mut random) = (pool.recipients().len(), Random::seed_from_u64(case as u64));
        let bonuses: Vec<f64> = (0..recipients).map(|_| random.random_range(0.0..0.3)).collect();
        let worth = |plan: &Selection| -> f64 {
            bonuses
                .iter()
                .zip(problem.items.matched(plan))
                .map(|(bonus, is_held)| bonus * f64::from(is_held))
                .sum()
        };
        let mut plans = enumerate::list(&problem, None, usize::MAX, &never).unwrap().plans;
        plans.retain(|plan| !plan.is_empty() && !problem.items.matched(plan)[0]);
        let query = problem.on_target().with_vertex(Vertex(0), false);
        let attempt = Attempt { start: &problem.best, bonuses: &bonuses, moves: 20_000, seed: 0 };
        let found =
            Annealing::new(&query, recipients).run(&query, attempt, &never).filter(|plan| !plan.is_empty());
        feasible += usize::from(!plans.is_empty());
        if let Some(found) = found {
            let is_same = |plan: &Selection| HashSet::<_>::from_iter(plan) == HashSet::from_iter(&found);
            assert!(plans.iter().any(is_same), "case {case}");
            best_found += usize::from(plans.iter().all(|plan| worth(plan) <= worth(&found)));
        }
    }
    assert!(feasible > 50 && 10 * best_found > 7 * feasible, "{best_found} of {feasible}");
}

/// Swaps alone make many odd cycles, and so fractional bounds.
#[test]
fn probing_keeps_every_optimal_plan_and_drops_other_exchanges() {
    let never = Deadline::never();
    let (mut dropped, mut required) = (0, 0);
    for case in 0..300 {
        let mut random = Random::seed_from_u64(case);
        let edges: Vec<bool> = (0..17 * 17).map(|_| random.random_bool(0.2)).collect();
        let score = |from: usize, to: usize| {
            edges[17 * from.min(to) + from.max(to)].then(|| [1.0, 1.0, 1.5][random.random_range(0..3)])
        };
        let pool = pool(15, case as usize % 3, score);
        let objective =
            [vec![Transplants], vec![Weight], vec![Transplants, Weight]][case as usize / 3 % 3].clone();
        let rules = Rules { max_cycle: 2 + case as usize / 9 % 2, objective, ..Rules::default() };
        let whole = presolve(&pool, &rules, Listing::Auto, Some(Value(0))).unwrap();
        let probed = whole.clone().probed(&never).unwrap();
        let [before, after] = [&whole, &probed].map(|problem| {
            let plans = enumerate::list(problem, None, usize::MAX, &never).unwrap().plans;
            HashSet::<_>::from_iter(
                plans.iter().map(|plan| problem.decode(&mut Decoder::new(&pool, &rules), plan).unwrap()),
            )
        });
        assert_eq!(before, after, "case {case}");
        dropped += whole.items.len() - probed.items.len();
        required +=
            whole.required.iter().zip(&probed.required).filter(|(before, after)| before < after).count();
    }
    assert!(dropped > 50 && required > 0, "{dropped} {required}");
}

#[test]
fn probing_arcs_keeps_every_optimal_plan_and_drops_other_arcs() {
    let never = Deadline::never();
    let mut dropped = 0;
    for case in 0..200 {
        let mut random = Random::seed_from_u64(case);
        let pool = pool(14, 2, |from, to| (from != to && random.random_bool(0.17)).then_some(1.0));
        let rules = Rules { max_chain: 3 + case as usize % 3, ..Rules::default() };
        let whole = presolve(&pool, &rules, Listing::UpTo(0), Some(Value(0))).unwrap();
        let probed = whole.clone().probed(&never).unwrap();
        let [before, after] = [&whole, &probed].map(|problem| {
            let plans = enumerate::list(problem, None, usize::MAX, &never).unwrap().plans;
            let decoded =
                plans.iter().map(|plan| problem.decode(&mut Decoder::new(&pool, &rules), plan).unwrap());
            let seen = vec![Seen::default(); 14];
            (HashSet::<_>::from_iter(decoded), status::prove(problem, seen, &never).unwrap().statuses)
        });
        assert_eq!(before, after, "case {case}");
        dropped += whole.items.len().saturating_sub(probed.items.len());
    }
    assert!(dropped > 50, "{dropped}");
}

/// These pools have too many chains to give whole, so the solver is given positions or, with no limit, bare arcs.
#[test]
fn each_model_of_long_chains_gives_the_best_plan() {
    let never = Deadline::never();
    let mut models = Vec::new();
    for case in 0..24 {
        let mut random = Random::seed_from_u64(case);
        let pool = pool(11, 1, |from, to| {
            (from != to && random.random_bool(0.45)).then(|| random.random_range(-2..9).into())
        });
        let rules = Rules { max_cycle: 2, max_chain: [7, 11][case as usize % 2], objective: vec![Weight] };
        let optimum = presolve(&pool, &rules, Listing::ALWAYS, None).unwrap().optima();
        let problem = presolve(&pool, &rules, Listing::UpTo(0), None).unwrap();
        let query = problem.on_target();
        models.push(Model::new(&query, &Aim::level(&query, 0), false, 0).chains);
        let plan = query.optimise(Aim::level(&query, 0), u64::MAX, &never).unwrap().plan().unwrap();
        assert!(problem.items.makes_chains(&plan));
        assert_eq!([problem.items.total(&plan), problem.optima()], [optimum.clone(), optimum], "case {case}");
    }
    assert!(models.contains(&Chains::PositionIndexed) && models.contains(&Chains::Arcs), "{models:?}");
}

#[test]
fn neighbourhood_search_climbs_from_the_empty_plan_to_the_optimum() {
    for (case, listing) in (0..6).zip(BOTH.into_iter().cycle()) {
        let mut random = Random::seed_from_u64(case);
        let pool = pool(70, 4, |from, to| {
            (from != to && random.random_bool(0.06)).then(|| random.random_range(1..50).into())
        });
        let rules = Rules { max_cycle: 3, max_chain: 3, objective: vec![Weight] };
        let mut problem = presolve(&pool, &rules, listing, None).unwrap();
        let optimum = problem.optima();
        problem.best = problem.items.with_slacks(Vec::new());
        let mut search = Neighbourhoods::new(&problem);
        let plan =
            search.improve(&problem, problem.best.clone(), optimum[0], 1 << 30, &Deadline::never()).unwrap();
        assert!(problem.items.makes_chains(&plan) && problem.items.pack(plan.chunks(1)) == plan);
        assert_eq!(problem.items.total(&plan), optimum, "case {case}");
    }
}

#[test]
fn the_uk_levels_lose_no_optimal_plan_by_leaving_out_long_chains() {
    let never = Deadline::never();
    let mut dropped = 0;
    for case in 0..150 {
        let mut random = Random::seed_from_u64(case);
        let pool = pool(9, 3, |from, to| (from != to && random.random_bool(0.2)).then_some(1.0));
        let objective = vec![EffectiveTwoWay, Transplants, ThreeWay, BackArcs];
        let rules = Rules { max_cycle: 3, max_chain: 6, objective };
        let [(few, cut), (all, whole)] = [Listing::Auto, Listing::ALWAYS].map(|listing| {
            let problem = presolve(&pool, &rules, listing, Some(Value(0))).unwrap();
            let plans = enumerate::list(&problem, None, usize::MAX, &never).unwrap().plans;
            let decoded =
                plans.iter().map(|plan| problem.decode(&mut Decoder::new(&pool, &rules), plan).unwrap());
            (problem.listed, HashSet::<_>::from_iter(decoded))
        });
        assert_eq!(cut, whole, "case {case}");
        dropped += all - few;
    }
    assert!(dropped > 1000, "{dropped}");
}
