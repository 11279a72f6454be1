//! The kernels against an f64 model, finite differences and exact enumeration.

mod reference;

use std::collections::HashMap;
use std::time::Duration;

use rand::{RngExt, SeedableRng};

use self::reference::{Reference, loss};
use super::policy::FlowPolicy;
use super::{Moves, Packing, PlanPolicy, UNMATCHED};
use crate::deadline::Deadline;
use crate::gpu::{LOOP_BUDGET, Stream};
use crate::kidney::optimise::presolve::Presolved;
use crate::kidney::{PoolBuilder, Rules, Target};
use crate::testing::{assert_close, gpu};
use crate::train::{Criterion, Formula, Policy, Random, key};

const BATCH: usize = 128;
const BETA: f64 = 0.7;
const CLIP: f64 = 2.0;

/// All the exchanges of a pool of pairs, with an arc wherever `arc` says.
fn packing(pairs: usize, max_cycle: usize, mut arc: impl FnMut(usize, usize) -> bool) -> Packing {
    let mut pool = PoolBuilder::new();
    for from in 0..pairs {
        pool.pair(&from.to_string(), &from.to_string()).unwrap();
    }
    for (from, to) in (0..pairs * pairs).map(|i| (i / pairs, i % pairs)).filter(|&(from, to)| arc(from, to)) {
        pool.arc(&from.to_string(), &to.to_string(), 1.0).unwrap();
    }
    let rules = Rules { max_cycle, ..Rules::default() };
    let problem =
        Presolved::new(&pool.build().unwrap(), &rules, None, &Deadline::after(Duration::MAX)).unwrap();
    Packing::new(&problem, Target::Beta(BETA))
}

fn random_packing(pairs: usize, density: f64) -> Packing {
    let mut random = Random::seed_from_u64(pairs as u64);
    packing(pairs, 3, |_, _| random.random_bool(density))
}

/// A policy with every parameter random, and a batch that it has drawn.
struct Rig {
    stream: Stream,
    policy: FlowPolicy,
    moves: Moves,
    parameters: Vec<f64>,
    random: Random,
}

impl Rig {
    fn new(packing: &Packing, loop_budget: usize) -> Self {
        let (mut stream, mut random) = (Stream::new(gpu()).unwrap(), Random::seed_from_u64(1));
        let order: Vec<usize> = (0..packing.vertices()).collect();
        let policy = FlowPolicy::new(gpu(), packing, &order, BATCH, loop_budget, &mut random).unwrap();
        let values: Vec<f32> =
            (0..policy.parameters().values.len()).map(|_| random.random_range(-0.3..0.3)).collect();
        stream.write(&policy.parameters().values, &values).unwrap();
        policy.forward(&mut stream, BATCH, key(&mut random)).unwrap();
        let moves = Moves::new(gpu(), packing, BATCH, loop_budget).unwrap();
        Self { stream, policy, moves, parameters: values.into_iter().map(f64::from).collect(), random }
    }

    /// Sweeps half the batch, draws the other half afresh, and finds the gradients. Returns the log ratios.
    fn differentiate(&mut self) -> Vec<f64> {
        let Self { stream, policy, moves, random, .. } = self;
        moves.sweep(stream, policy.plans(), BATCH / 2..BATCH, BETA, 1, random).unwrap();
        policy.forward(stream, BATCH / 2, key(random)).unwrap();
        moves.appraise(stream, policy.plans(), BATCH).unwrap();
        policy.plans().reward(stream, policy.batch(), BETA).unwrap();
        Criterion::new(gpu(), Formula::TrajectoryBalance { learned: false, centred: true }, 1, CLIP as f32)
            .unwrap()
            .differentiate(stream, policy.batch())
            .unwrap();
        policy.backward(stream).unwrap();
        let trajectories = stream.read(&policy.batch().trajectories, BATCH).unwrap();
        trajectories.iter().map(|trajectory| trajectory.log_ratio.into()).collect()
    }

    fn plans(&mut self) -> Vec<Vec<u32>> {
        self.policy.plans().read(&mut self.stream, BATCH).unwrap()
    }

    fn gradients(&mut self) -> Vec<f32> {
        self.stream.read(&self.policy.parameters().gradients, self.parameters.len()).unwrap()
    }
}

/// Checks each log ratio against the f64 model, and the gradient of some parameters of every block against finite
/// differences of that model's loss.
fn check_against_reference(packing: &Packing, checked_per_block: usize) {
    let mut rig = Rig::new(packing, LOOP_BUDGET);
    let (found, plans, gradients) = (rig.differentiate(), rig.plans(), rig.gradients());
    let reference = Reference::new(packing, &rig.policy);
    let log_ratios = |parameters: &[f64]| -> Vec<f64> {
        plans.iter().map(|plan| -BETA * reference.energy(plan) - reference.log_q(parameters, plan)).collect()
    };
    for (found, expected) in found.into_iter().zip(log_ratios(&rig.parameters)) {
        assert_close(found, expected, 1e-4 + 1e-5 * expected.abs(), "log ratio");
    }

    for block in &rig.policy.parameters().blocks {
        let largest = gradients[block.range.clone()].iter().fold(0.0, |largest: f32, g| largest.max(g.abs()));
        assert!(largest > 1e-3, "{} has no gradient", block.name);
        for index in block.range.clone().step_by(block.range.len().div_ceil(checked_per_block) | 1) {
            let nudged = |by: f64| {
                let mut parameters = rig.parameters.clone();
                parameters[index] += by;
                loss(&log_ratios(&parameters), CLIP)
            };
            let expected = (nudged(1e-7) - nudged(-1e-7)) / 2e-7;
            assert_close(gradients[index], expected, 5e-4 * f64::from(largest), (&block.name, index));
        }
    }
}

#[test]
fn gradients_match_finite_differences_of_the_reference() {
    check_against_reference(&random_packing(11, 0.35), usize::MAX);
}

#[test]
fn gradients_are_right_when_lists_span_several_slices() {
    let packing = random_packing(48, 0.55);
    let rig = Rig::new(&packing, LOOP_BUDGET);
    assert!(rig.policy.lists.slices.iter().any(|slice| slice.last > slice.first + 1));
    check_against_reference(&packing, 8);
}

#[test]
fn gradients_are_right_for_exchanges_longer_than_one_mask() {
    let ring = packing(36, 36, |from, to| to == (from + 1) % 36 || (from % 7 == 0 && to == (from + 34) % 36));
    assert_eq!(ring.longest(), 36);
    check_against_reference(&ring, 40);
}

/// On Mesa 22 this fails if a dispatch is given more loop iterations than the driver will run.
#[test]
fn a_pool_past_the_drivers_loop_limit_is_walked_whole() {
    let packing = random_packing(110, 0.56);
    assert!(packing.exchanges.len() > 65_535);
    let mut rig = Rig::new(&packing, LOOP_BUDGET);
    let (found, plans) = (rig.differentiate(), rig.plans());
    let reference = Reference::new(&packing, &rig.policy);
    for (found, plan) in found.into_iter().zip(&plans).step_by(9) {
        assert_close(
            found,
            -BETA * reference.energy(plan) - reference.log_q(&rig.parameters, plan),
            2e-3,
            "log ratio",
        );
    }
}

#[test]
fn cutting_the_work_into_dispatches_changes_nothing() {
    let packing = random_packing(48, 0.55);
    let [whole, cut] = [LOOP_BUDGET, 1].map(|budget| {
        let mut rig = Rig::new(&packing, budget);
        (rig.differentiate(), rig.plans(), rig.gradients())
    });
    assert!(whole == cut);
}

/// Every plan of a small pool.
fn all_plans(packing: &Packing) -> Vec<Vec<u32>> {
    let mut plans = vec![vec![UNMATCHED; packing.vertices()]];
    for c in 0..packing.exchanges.len() {
        let members = packing.exchanges.members(c);
        let mut with: Vec<_> =
            plans.iter().filter(|p| members.iter().all(|&v| p[v as usize] == UNMATCHED)).cloned().collect();
        with.iter_mut().for_each(|plan| members.iter().for_each(|&v| plan[v as usize] = c as u32));
        plans.extend(with);
    }
    plans
}

/// Pearson's test, at about five standard deviations.
fn assert_drawn_from(draws: &[Vec<u32>], expected: &HashMap<Vec<u32>, f64>) {
    let mut counts: HashMap<&Vec<u32>, f64> = expected.keys().map(|plan| (plan, 0.0)).collect();
    draws.iter().for_each(|plan| *counts.get_mut(plan).expect("a drawn plan is a plan") += 1.0);
    let mean = |plan: &Vec<u32>| expected[plan] * draws.len() as f64;
    let statistic: f64 = counts.iter().map(|(plan, count)| (count - mean(plan)).powi(2) / mean(plan)).sum();
    let freedom = expected.len() as f64 - 1.0;
    assert!(freedom > 20.0 && statistic < freedom + 5.0 * (2.0 * freedom).sqrt(), "{statistic} on {freedom}");
}

#[test]
fn rollouts_follow_their_own_probabilities_which_add_up_to_one() {
    let packing = random_packing(7, 0.45);
    let mut rig = Rig::new(&packing, LOOP_BUDGET);
    let mut draws = Vec::new();
    for _ in 0..200 {
        rig.policy.forward(&mut rig.stream, BATCH, key(&mut rig.random)).unwrap();
        draws.extend(rig.plans());
    }
    let reference = Reference::new(&packing, &rig.policy);
    let probability = |plan: Vec<u32>| (plan.clone(), reference.log_q(&rig.parameters, &plan).exp());
    let expected: HashMap<_, _> = all_plans(&packing).into_iter().map(probability).collect();
    assert_close(expected.values().sum::<f64>(), 1.0, 1e-12, "total probability");
    assert_drawn_from(&draws, &expected);
}

#[test]
fn sweeps_settle_on_the_tempered_reward() {
    let packing = random_packing(7, 0.45);
    let mut rig = Rig::new(&packing, LOOP_BUDGET);
    let mut draws = Vec::new();
    for _ in 0..100 {
        rig.moves.sweep(&mut rig.stream, rig.policy.plans(), 0..BATCH, BETA, 6, &mut rig.random).unwrap();
        draws.extend(rig.plans());
    }
    let reference = Reference::new(&packing, &rig.policy);
    let reward = |plan: &Vec<u32>| (-BETA * reference.energy(plan)).exp();
    let z: f64 = all_plans(&packing).iter().map(reward).sum();
    assert_drawn_from(
        &draws,
        &all_plans(&packing).iter().map(|plan| (plan.clone(), reward(plan) / z)).collect(),
    );
}
