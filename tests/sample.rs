//! `sample` against brute force, through the library.

mod common;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use common::{Toy, assert_close, gpu, millionths, recipients};
use kepflow::kidney::Objective::{Transplants, Weight};
use kepflow::kidney::{
    Distinct, Model, ModelKind, Policy, Pool, Rules, Run, Sample, SampleMethod, SampleSettings, Stage,
    Status, Target, TrainSettings, Training, sample, sample_raw,
};
use kepflow::{Error, Gpu, Outcome, wgpu};

fn toy() -> Toy {
    Toy::random(5, 12, 2, 0.17, &[100_000, 200_000, 300_000])
}

fn quick() -> SampleSettings {
    SampleSettings { precision: 0.02, method: SampleMethod::Flow, ..Default::default() }
}

const METHODS: [SampleMethod; 3] = [SampleMethod::Exact, SampleMethod::Flow, SampleMethod::Tempering];

fn check(toy: &Toy, pool: &Pool, settings: &SampleSettings) -> [Sample; 3] {
    METHODS.map(|method| check_one(toy, pool, &SampleSettings { method, ..settings.clone() }))
}

/// Checks the optimum, log Z, every chance and status, and every plan.
fn check_one(toy: &Toy, pool: &Pool, settings: &SampleSettings) -> Sample {
    let (truth, found) =
        (toy.truth(&settings.rules, settings.target), sample(gpu(), pool, settings).unwrap());
    assert!(found.proved && found.converged, "{settings:?}");
    let is_exact = found.method == Some(SampleMethod::Exact);
    assert!(found.method == Some(settings.method) || (is_exact && truth.plans.len() == 1));
    assert_eq!(found.optima.iter().copied().map(millionths).collect::<Vec<_>>(), truth.optima);
    let log_z = found.log_z.unwrap();
    assert!(
        log_z.stderr
            <= if settings.method == SampleMethod::Tempering { 0.3 } else { 3.0 * settings.precision },
        "{log_z:?} {settings:?}"
    );
    assert_close(
        log_z.value,
        truth.log_z,
        4.5 * log_z.stderr + if is_exact { 1e-9 } else { 1e-4 },
        ("log Z", settings),
    );
    assert_eq!(found.chances.len(), toy.pairs);
    for found in &found.chances {
        let (chance, status) = match truth.chance(&found.recipient) {
            (_, 0) => (0.0, Status::Never),
            (_, count) if count == truth.plans.len() => (1.0, Status::Always),
            (chance, _) => (chance, Status::Sometimes),
        };
        assert!(found.status == status && found.stderr <= settings.precision, "{found:?} is {status:?}");
        assert_eq!(found.stderr > 0.0, status == Status::Sometimes && !is_exact);
        assert_close(found.chance, chance, 4.5 * found.stderr + 1e-12, (found, settings));
    }
    assert!(found.plans.iter().all(|plan| truth.plans.contains_key(&toy.check(plan, &settings.rules))));
    assert!(settings.distinct != Distinct::No || found.plans.len() == settings.plans);
    found
}

/// The shipped model, trained at a high beta, never draws most of this target until it has learned the pool.
#[test]
fn the_papers_policy_matches_enumeration() {
    let (toy, policy) =
        (Toy::random(5, 8, 1, 0.2, &[1_000_000]), Policy::Paper(Model::shipped(ModelKind::Paper)));
    check_one(&toy, &toy.pool(), &SampleSettings { target: Target::Beta(1.0), policy, ..quick() });
}

#[test]
fn a_model_can_start_the_flow_policy() {
    let settings = TrainSettings { generated: 0, pools: 1, ..TrainSettings::new(ModelKind::Flow) };
    let mut training =
        Training::new(gpu(), &[Toy::random(1, 14, 2, 0.2, &[1_000_000]).pool()], settings).unwrap();
    let models = [0, 1].map(|steps| training.train(steps).and_then(|_| training.model()).unwrap());
    let policies = models.map(|model| Policy::Flow(Some(model)));
    let settings = SampleSettings { target: Target::Slack(1.0), ..quick() };
    // The two models use the same random numbers, so only their weights can make the runs differ.
    let [first, second] = policies
        .map(|policy| check_one(&toy(), &toy().pool(), &SampleSettings { policy, ..settings.clone() }));
    assert_ne!(first.log_z, second.log_z);
}

#[test]
fn a_models_raw_draws_are_plans() {
    let (toy, rules) = (Toy::random(5, 14, 2, 0.3, &[1_000_000]), Rules::default());
    let settings = SampleSettings { plans: 150, ..SampleSettings::default() };
    let plans = sample_raw(gpu(), &toy.pool(), &Model::paper(), &settings).unwrap().plans;
    let late = SampleSettings { time_limit: std::time::Duration::ZERO, ..settings };
    let late = sample_raw(gpu(), &toy.pool(), &Model::paper(), &late).unwrap();
    assert!(late.outcome == Outcome::TimeLimit && late.plans.is_empty());
    let different: BTreeSet<_> = plans.iter().map(|plan| toy.check(plan, &rules)).collect();
    assert!(plans.len() == 150 && different.len() > 5);
}

#[test]
fn every_target_and_objective_matches_enumeration() {
    let targets = [
        Target::Optimal,
        Target::Slack(0.3),
        Target::Slack(2.0),
        Target::Slack(99.0),
        Target::Beta(0.0),
        Target::Beta(1.5),
        Target::Beta(200.0),
    ];
    let objectives = [vec![Transplants], vec![Weight], vec![Transplants, Weight]];
    for (case, (target, objective)) in
        targets.iter().flat_map(|&t| objectives.iter().map(move |o| (t, o.clone()))).enumerate()
    {
        let toy = Toy::random(case as u64, 11, 2, 0.2, &[100_000, 200_000, 300_000, 0, -100_000]);
        let rules = Rules { objective, ..Default::default() };
        check(
            &toy,
            &toy.pool(),
            &SampleSettings { rules, target, precision: 0.01, seed: case as u64, ..Default::default() },
        );
    }
}

/// The first level is held at its optimum by a weight far above the second's, which must freeze nothing.
#[test]
fn a_finely_divided_first_level_keeps_all_its_ties() {
    let rules = Rules { objective: vec![Weight, Transplants], ..Default::default() };
    for (seed, beta) in [0.0, 0.01, 2.0, 0.01, 2.0].into_iter().enumerate() {
        let toy = Toy::random(seed as u64, 9, 1, 0.3, &[1_000_000, 1_000_001, 2_000_000, 0]);
        // Tempering needs some fifty rungs to tell a millionth apart, and may end inconclusive.
        for method in [SampleMethod::Exact, SampleMethod::Flow] {
            let settings =
                SampleSettings { rules: rules.clone(), target: Target::Beta(beta), method, ..quick() };
            check_one(&toy, &toy.pool(), &settings);
        }
    }
}

#[test]
fn long_cycles_and_chains_match_enumeration() {
    let toy = Toy::random(3, 11, 2, 0.15, &[1_000_000]);
    let rules = Rules { max_cycle: 5, max_chain: 4, ..Default::default() };
    check(&toy, &toy.pool(), &SampleSettings { rules, target: Target::Slack(1.0), ..quick() });
}

#[test]
fn ties_are_decided_exactly_beyond_32_bits() {
    let toy = Toy::random(2, 10, 1, 0.3, &[9_000_000_000, 9_000_000_001, 9_000_000_002]);
    let rules = Rules { objective: vec![Weight], ..Default::default() };
    for target in [Target::Optimal, Target::Slack(2e-6)] {
        check(&toy, &toy.pool(), &SampleSettings { rules: rules.clone(), target, ..quick() });
    }
}

#[test]
fn odd_rings_whose_bound_is_fractional_match_enumeration() {
    // Three rings of five two-way swaps, joined in a row: each must leave someone out, or borrow a neighbour.
    let swaps = (0..15).map(|v| (v, v / 5 * 5 + (v + 1) % 5)).chain([(0, 5), (7, 10)]);
    let toy = Toy::from_arcs(15, 0, &swaps.flat_map(|(a, b)| [(a, b), (b, a)]).collect::<Vec<_>>());
    check(&toy, &toy.pool(), &SampleSettings::default());
}

#[test]
fn errors_over_seeds_are_as_large_as_stated() {
    check_errors(SampleMethod::Flow);
    check_errors(SampleMethod::Tempering);
}

fn check_errors(method: SampleMethod) {
    let (toy, target) = (toy(), Target::Slack(1.0));
    let truth = toy.truth(&Rules::default(), target);
    let (mut chances, mut log_zs) = (Vec::new(), Vec::new());
    for seed in 0..20 {
        let found = sample(gpu(), &toy.pool(), &SampleSettings { target, method, seed, ..quick() }).unwrap();
        let unsure = found.chances.iter().filter(|found| found.status == Status::Sometimes);
        chances.extend(unsure.map(|found| (found.chance - truth.chance(&found.recipient).0) / found.stderr));
        log_zs.extend(found.log_z.map(|log_z| (log_z.value - truth.log_z) / log_z.stderr));
    }
    let spread = |scores: &[f64]| (scores.iter().map(|z| z * z).sum::<f64>() / scores.len() as f64).sqrt();
    assert!(chances.len() >= 100);
    assert_close(spread(&chances), 1.0, 0.25, "chances' errors over their standard errors");
    assert_close(spread(&log_zs), 1.0, 0.5, "log Z's errors over its standard errors");
}

#[test]
fn plans_are_independent_draws_from_the_target() {
    let toy = Toy::random(4, 7, 1, 0.36, &[1_000_000]);
    let cases = [Target::Slack(3.0), Target::Beta(0.5)].map(|target| METHODS.map(|method| (target, method)));
    for (target, method) in cases.concat() {
        let settings = SampleSettings { target, method, plans: 20_000, ..quick() };
        let truth = toy.truth(&settings.rules, target);
        let plans = check_one(&toy, &toy.pool(), &settings).plans;
        let mut counts: BTreeMap<_, f64> = truth.plans.keys().map(|plan| (plan.clone(), 0.0)).collect();
        plans.iter().for_each(|plan| *counts.get_mut(&toy.check(plan, &settings.rules)).unwrap() += 1.0);
        let pearson = |(count, p): (&f64, &f64)| (count - 20_000.0 * p).powi(2) / (20_000.0 * p);
        let (statistic, freedom) =
            (counts.values().zip(truth.plans.values()).map(pearson).sum(), counts.len() as f64 - 1.0);
        assert!(freedom > 20.0);
        if method == SampleMethod::Tempering {
            // Its plans follow the target, but four of them are worth about one independent draw.
            assert!(statistic < 4.0 * (freedom + 4.5 * (2.0 * freedom).sqrt()), "{statistic} on {freedom}");
            continue;
        }
        assert_close(statistic, freedom, 4.5 * (2.0 * freedom).sqrt(), "Pearson's statistic");
        let repeats = plans.windows(2).filter(|pair| pair[0] == pair[1]).count() as f64;
        let expected = 20_000.0 * truth.plans.values().map(|p| p * p).sum::<f64>();
        assert_close(repeats, expected, 5.0 * expected.sqrt(), "neighbours that are equal");
    }
}

#[test]
fn distinct_plans_do_not_repeat_and_run_out() {
    let (toy, target) = (Toy::random(4, 7, 1, 0.36, &[1_000_000]), Target::Slack(1.0));
    let truth = toy.truth(&Rules::default(), target);
    let sets: BTreeSet<_> = truth.plans.keys().map(recipients).collect();
    assert!(sets.len() < truth.plans.len());
    for (distinct, plans, expected) in [
        (Distinct::Plans, 3, 3),
        (Distinct::Plans, 5000, truth.plans.len()),
        (Distinct::Recipients, 5000, sets.len()),
    ] {
        for found in check(&toy, &toy.pool(), &SampleSettings { target, distinct, plans, ..quick() }) {
            assert_eq!(found.exhausted, expected < plans);
            let found = found.plans;
            let different: BTreeSet<_> =
                found.iter().map(|plan| toy.check(plan, &Rules::default())).collect();
            assert_eq!((found.len(), different.len()), (expected, expected));
        }
    }
}

#[test]
fn the_order_of_the_pool_does_not_matter() {
    let path = Toy::from_arcs(3, 0, &[(0, 1), (1, 0), (1, 2), (2, 1)]);
    for toy in [path, toy()] {
        check(&toy, &toy.pool(), &SampleSettings::default());
        check(&toy, &toy.pool_in_order((0..toy.donors.len()).rev()), &SampleSettings::default());
    }
}

#[test]
fn a_pool_with_no_exchanges_or_one_plan_is_exact() {
    let toys = [
        Toy::from_arcs(0, 0, &[]),
        Toy::from_arcs(2, 1, &[(0, 1)]),
        Toy::from_arcs(4, 0, &[(0, 1), (1, 2), (2, 0), (2, 3), (3, 2)]),
    ];
    for toy in toys {
        for log_z in check(&toy, &toy.pool(), &SampleSettings::default()).map(|found| found.log_z.unwrap()) {
            assert_eq!((log_z.value, log_z.stderr), (0.0, 0.0));
        }
    }
}

#[test]
fn a_seed_fixes_the_result_however_the_steps_are_grouped() {
    let (pool, settings) = (toy().pool(), SampleSettings { target: Target::Slack(1.0), ..quick() });
    let stepped = |method, steps: usize, seed: u64| {
        let mut run = Run::new(gpu(), &pool, &SampleSettings { method, seed, ..settings.clone() }).unwrap();
        while run.advance(steps).unwrap().stage != Stage::Done {}
        let found = run.finish().unwrap();
        (found.log_z, found.chances, found.plans)
    };
    for method in METHODS {
        assert_eq!(stepped(method, 1, 0), stepped(method, 1000, 0));
        assert_ne!(stepped(method, 1000, 0), stepped(method, 1000, 1));
    }
}

#[test]
fn a_run_can_move_to_another_thread_and_be_cancelled_or_cut_short() {
    let (toy, settings) = (toy(), SampleSettings { target: Target::Slack(1.0), precision: 0.005, ..quick() });
    let run = Run::new(gpu(), &toy.pool(), &settings).unwrap();
    let cancel = |stage: Stage| {
        if stage == Stage::Training { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let result = std::thread::spawn(move || run.complete(|progress| cancel(progress.stage))).join().unwrap();
    assert!(matches!(result, Err(Error::Cancelled)));

    let mut run = Run::new(gpu(), &toy.pool(), &settings).unwrap();
    while run.advance(1).unwrap().trajectories == 0 {}
    let in_a_step = run.advance(0).unwrap().trajectories;
    assert_eq!(run.advance(3).unwrap().trajectories, 4 * in_a_step);
    let (found, truth) = (run.finish().unwrap(), toy.truth(&settings.rules, settings.target));
    assert!(found.proved && found.outcome == Outcome::Interrupted && !found.plans.is_empty());
    assert!(found.plans.iter().all(|plan| truth.plans.contains_key(&toy.check(plan, &settings.rules))));
    found
        .chances
        .iter()
        .for_each(|c| assert_close(c.chance, truth.chance(&c.recipient).0, 5.0 * c.stderr + 1e-9, c));
}

#[test]
fn a_lent_device_with_default_limits_works_and_keeps_its_error_handler() {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default())).unwrap();
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default())).unwrap();
    let errors = Arc::new(AtomicUsize::new(0));
    let counter = errors.clone();
    device.on_uncaptured_error(Arc::new(move |_| _ = counter.fetch_add(1, Ordering::Relaxed)));

    let path = Toy::from_arcs(3, 0, &[(0, 1), (1, 0), (1, 2), (2, 1)]).pool();
    let found = sample(&Gpu::from_device(device.clone(), queue), &path, &quick()).unwrap();
    assert_close(found.chances[0].chance, 0.5, 0.08, "chance");
    assert_eq!(errors.load(Ordering::Relaxed), 0);
    let usage = wgpu::BufferUsages::empty();
    let _invalid = device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: 4,
        usage,
        mapped_at_creation: false,
    });
    assert_eq!(errors.load(Ordering::Relaxed), 1);
}

#[test]
fn counts_match_enumeration_on_many_random_pools_with_no_adapter() {
    let targets =
        [Target::Optimal, Target::Slack(0.2), Target::Slack(1.5), Target::Beta(2.0), Target::Beta(5000.0)];
    let objectives = [vec![Transplants], vec![Weight], vec![Transplants, Weight], vec![Weight, Transplants]];
    for case in 0..200 {
        let toy =
            Toy::random(case as u64, 8 + case % 4, case % 3, 0.2, &[100_000, 200_000, 300_000, 0, -100_000]);
        let rules = Rules {
            max_cycle: 2 + case % 3,
            max_chain: case % 7,
            objective: objectives[case / 5 % 4].clone(),
        };
        let settings =
            SampleSettings { rules, target: targets[case % 5], method: SampleMethod::Exact, ..quick() };
        let found = check_one(&toy, &toy.pool(), &settings);
        let by_default =
            sample(None, &toy.pool(), &SampleSettings { method: SampleMethod::Auto, ..settings }).unwrap();
        assert_eq!((by_default.method, by_default.chances), (found.method, found.chances));
    }
}
