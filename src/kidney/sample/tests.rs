//! The trap: a pool on which training on a policy's own draws loses a quarter of the optimal plans.

use std::time::Duration;

use super::run::presolve;
use super::sampler::Sampler;
use super::{SampleSettings, sample};
use crate::deadline::Deadline;
use crate::kidney::flow::{Packing, Recipe};
use crate::kidney::{Pool, Target};
use crate::testing::{assert_close, gpu};

fn trap() -> Pool {
    Pool::from_json(include_str!("../../../examples/pools/uk250-trap.json")).unwrap()
}

fn true_chance(recipient: &str) -> f64 {
    let truth: serde_json::Value =
        serde_json::from_str(include_str!("../../../tests/data/uk250-trap-chances.json")).unwrap();
    truth["chances"][recipient].as_f64().unwrap_or(0.0)
}

#[test]
fn the_trap_pool_gets_its_true_chances() {
    let found = sample(gpu(), &trap(), &SampleSettings::default()).unwrap();
    assert!(found.converged);
    for chance in &found.chances {
        assert_close(chance.chance, true_chance(&chance.recipient), 0.02, chance);
    }
}

/// Trains two policies from a cold start, where nothing but the population keeps the families of plans alive.
/// Returns the worst error of a chance, and the share of plans that the cross-check finds missed.
fn cold_start(population: usize, seed: u64) -> (f64, f64) {
    let pool = trap();
    let problem = presolve(&pool, &SampleSettings::default(), &Deadline::after(Duration::MAX)).unwrap();
    let recipe = Recipe { population, first_beta: 7.5, ..Recipe::default() };
    let mut sampler = Sampler::new(gpu(), Packing::new(&problem, Target::Optimal), recipe, seed).unwrap();
    while !sampler.is_trained() {
        sampler.train().unwrap();
    }
    (0..3).for_each(|_| sampler.estimate(2048).unwrap());
    let recipients =
        sampler.packing.vertex_origins.iter().map_while(|&vertex| pool.recipients().get(vertex as usize));
    let errors = recipients
        .enumerate()
        .map(|(v, recipient)| sampler.estimates.polished.mean(v).0 - true_chance(&recipient.id));
    let missed = sampler.estimates.missed();
    (errors.fold(0.0, |worst, error| error.abs().max(worst)), missed[0].max(missed[1]))
}

#[test]
fn without_the_population_the_trap_springs() {
    let (error, missed) = cold_start(Recipe::default().population, 0);
    assert!(error < 0.04 && missed < 0.01, "{error} {missed}");

    // Each policy falls in about every other time. If one does, the cross-check sees it; if both do, the chances
    // are wrong.
    let sprung = (0..12).any(|seed| {
        let (error, missed) = cold_start(0, seed);
        error > 0.15 || missed > 0.15
    });
    assert!(sprung);
}
