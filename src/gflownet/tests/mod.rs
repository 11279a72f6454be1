//! The kernels against an f64 model, finite differences and exact flows.

mod reference;

use rand::{RngExt, SeedableRng};

use self::reference::{ACTIONS, CHILDREN, Explicit, NODES, Reference, children, parents};
use super::off_policy::Dataset;
use super::{BackwardPolicy, Environment, GFlowNet, LogZ, Loss, Settings};
use crate::Tuning;
use crate::envs::{GridReward, Hypergrid};
use crate::gpu::{shader_struct, source};
use crate::random::Random;
use crate::testing::{assert_close, device, gpu};

/// Every loss in every form.
fn forms(layers: usize) -> Vec<Settings> {
    let base = Settings {
        layers,
        width: 16,
        batch: 24,
        learning_rate: 1e-9,
        log_z_rate: 0.0,
        epsilon: 0.3,
        auto_heat: false,
        clip: 0.0,
        ..Settings::default()
    };
    let with = |loss: Loss| Settings { loss, ..base.clone() };
    vec![
        with(Loss::Tb),
        Settings { log_z: LogZ::Batch, backward: BackwardPolicy::Uniform, ..with(Loss::Tb) },
        with(Loss::Db),
        Settings { plain: true, ..with(Loss::Db) },
        Settings { forward_looking: true, ..with(Loss::Db) },
        Settings { lambda: 0.7, ..with(Loss::Subtb) },
        with(Loss::Fm),
        Settings { flow_epsilon: 0.5, ..with(Loss::Fm) },
        Settings { plain: true, ..with(Loss::Fm) },
    ]
}

/// Sets the parameters, as if after a step, so that log Z is not started afresh.
fn set(model: &mut GFlowNet, values: &[f64]) {
    model.trainer.adam.steps = 1;
    model
        .stream
        .write(&model.network.parameters.values, &values.iter().map(|&v| v as f32).collect::<Vec<_>>())
        .unwrap();
}

fn randomise(model: &mut GFlowNet) -> Vec<f64> {
    let mut random = Random::seed_from_u64(3);
    let values: Vec<f64> = (0..model.network.parameters.values.len())
        .map(|_| random.random_range(-0.5_f32..0.5).into())
        .collect();
    set(model, &values);
    values
}

/// The actions of the last batch on the explicit graph.
fn actions(model: &mut GFlowNet) -> Vec<Vec<usize>> {
    let size = model.space.batch.size;
    let rows = model.stream.read(&model.space.rows, model.space.rows.len()).unwrap();
    let trajectories = model.stream.read(&model.space.batch.trajectories, size).unwrap();
    let path = |i: usize| {
        (0..trajectories[i].length as usize).map(|step| rows[(step * size + i) * 5 + 1] as usize).collect()
    };
    (0..size).map(path).collect()
}

/// Half the batch is drawn, with exploration, and half retraced from the ends. The loss must be the mean of the
/// reference's single losses, and every parameter's gradient that loss's finite difference.
fn check_gradients(settings: &Settings, tuning: Tuning) {
    let mut model = GFlowNet::new(&gpu().with_tuning(tuning), &Explicit::new(), settings.clone()).unwrap();
    let values = randomise(&mut model);
    let found = model.train_on(&[vec![4], vec![5]], 0.5, 1).unwrap()[0].loss;
    let actions = actions(&mut model);
    let layout = &model.network.parameters;
    assert!(actions.iter().any(|path| path.len() == 1) && actions.iter().any(|path| path.len() > 2));
    let gradients = model.stream.read(&layout.gradients, values.len()).unwrap();

    let mut reference = Reference { settings, layout, values };
    assert_close(found, reference.loss(&actions), 1e-4 * found, settings);
    let largest = f64::from(gradients.iter().fold(0.0, |largest: f32, gradient| largest.max(gradient.abs())));
    for block in &layout.blocks {
        let used = block.name != "log_z" || (settings.loss, settings.log_z) == (Loss::Tb, LogZ::Learned);
        assert_eq!(
            gradients[block.range.clone()].iter().any(|gradient| gradient.abs() > 1e-4),
            used,
            "{}",
            block.name
        );
        for index in block.range.clone() {
            let [up, down, _] = [1e-7, -2e-7, 1e-7].map(|by| {
                reference.values[index] += by;
                reference.loss(&actions)
            });
            assert_close(
                gradients[index],
                (up - down) / 2e-7,
                2e-4 * largest,
                (&block.name, index, settings),
            );
        }
    }
}

#[test]
fn every_loss_and_its_gradients_match_the_reference() {
    for settings in forms(2) {
        check_gradients(&settings, Tuning::Software);
    }
}

#[test]
fn so_they_do_with_a_workgroup_to_each_row_as_on_a_gpu() {
    let forms = forms(2);
    check_gradients(&Settings { width: 48, ..forms[0].clone() }, Tuning::Gpu);
    check_gradients(&forms[6], Tuning::Gpu);
}

/// A table of logits that holds the exact flows for a uniform backward policy.
fn exact_flows(model: &GFlowNet, rewards: [f64; NODES]) -> Vec<f64> {
    let mut flows = rewards.map(f64::exp);
    let mut values = vec![0.0; model.network.parameters.values.len()];
    for node in (0..NODES).rev().filter(|&node| children(node).next().is_some()) {
        let along = |child: usize| flows[child] / parents(child).count() as f64;
        for (action, child) in children(node) {
            values[16 * node + action] = along(child).ln();
        }
        flows[node] = children(node).map(|(_, child)| along(child)).sum();
        values[16 * node + 2 * ACTIONS] =
            flows[node].ln() - if model.settings.forward_looking { rewards[node] } else { 0.0 };
    }
    values[model.network.parameters.block("log_z").start] = flows[0].ln();
    values
}

#[test]
fn every_loss_is_zero_at_the_exact_flow() {
    for settings in forms(0) {
        let mut model = GFlowNet::new(gpu(), &Explicit::new(), settings.clone()).unwrap();
        let values = exact_flows(&model, Explicit::new().0);
        set(&mut model, &values);
        let metrics = model.train_on(&[vec![5], vec![4]], 0.5, 1).unwrap()[0];
        assert_close(metrics.loss, 0.0, 1e-10, &settings);
        assert_close(metrics.log_z, 3_f64.ln(), 1e-5, &settings);
    }
}

#[test]
fn ends_with_rewards_two_and_one_are_drawn_two_to_one() {
    let settings = Settings { width: 16, schedule: 9_600, ..Settings::default() };
    let mut model = GFlowNet::new(gpu(), &Explicit::new(), settings).unwrap();
    model.train(300).unwrap();
    let objects = model.sample(30_000, 0).unwrap();
    let richer: Vec<_> = objects.iter().filter(|object| object.state == [4]).collect();
    assert_close(richer.len() as f64 / 30_000.0, 2.0 / 3.0, 0.012, "share");
    assert_close(richer[0].log_reward, 2_f64.ln(), 1e-6, "log reward");
}

/// The sampler, the dynamic program and the backward walks must all agree with the reference. The last holds only if
/// the backward probabilities of an object's paths add up to 1.
#[test]
fn all_the_ways_to_an_objects_probability_agree() {
    let settings = forms(2).remove(0);
    let mut model = GFlowNet::new(gpu(), &Explicit::new(), settings.clone()).unwrap();
    let values = randomise(&mut model);
    let expected = Reference { settings: &settings, layout: &model.network.parameters, values }.reach();
    let evaluation = model.evaluate().unwrap();
    let objects = model.sample(40_000, 1).unwrap();
    assert_close(evaluation.total_variation, (expected[4] - 2.0 / 3.0).abs(), 1e-5, "total variation");
    assert_close(evaluation.objects.iter().map(|object| object.learned).sum::<f64>(), 1.0, 1e-5, "total");
    for end in [4, 5] {
        let state = vec![end as u32];
        assert_close(
            model.log_probabilities(std::slice::from_ref(&state)).unwrap()[0],
            expected[end].ln(),
            1e-5,
            "exact",
        );
        let estimate = model.estimate_log_probability(&state, 20_000, 0).unwrap();
        assert!(estimate.stderr < 0.02);
        assert_close(estimate.value, expected[end].ln(), 4.5 * estimate.stderr, "estimate");
        assert_close(
            objects.iter().filter(|object| object.state == state).count() as f64 / 40_000.0,
            expected[end],
            0.012,
            "share",
        );
    }
}

#[test]
fn exploration_draws_as_it_says() {
    for (epsilon, temperature) in [(1.0, 1.0), (0.0, 0.25), (0.4, 2.0)] {
        let settings =
            Settings { epsilon, temperature, batch: 6000, schedule: u64::MAX, ..forms(0).remove(0) };
        let mut model = GFlowNet::new(gpu(), &Explicit::new(), settings).unwrap();
        let mut values = vec![0.0; model.network.parameters.values.len()];
        // In node 2, the huge logit is that of the illegal action.
        (values[0], values[1], values[2 * 16 + 2]) = (0.5, -0.25, 1e4);
        set(&mut model, &values);
        model.train(1).unwrap();
        let weights = [0.5, -0.25, 0.0].map(|logit: f64| (logit / temperature).exp());
        let expected =
            weights.map(|weight| epsilon / 3.0 + (1.0 - epsilon) * weight / weights.iter().sum::<f64>());
        let actions = actions(&mut model);
        let scores = model.stream.read(&model.space.batch.scores, 6000).unwrap();
        let count = |action: usize| actions.iter().filter(|path| path[0] == action).count() as f64;
        let pearson: f64 =
            (0..3).map(|a| (count(a) - 6000.0 * expected[a]).powi(2) / (6000.0 * expected[a])).sum();
        assert!(pearson < 20.0, "{pearson} at {epsilon}, {temperature}");
        for (path, score) in actions.iter().zip(scores) {
            assert_close(score.log_drawn, expected[path[0]].ln(), 1e-4, "log-probability when drawn");
            path.iter().fold(0, |node, &action| {
                Some(CHILDREN[node][action]).filter(|&child| child > 0).expect("a legal action")
            });
        }
    }
}

shader_struct! {
    struct Extremes { low: f32, high: f32, kept_low: u32, kept_high: u32 }
}

/// A masked action is never shown to the softmax, so the only risks are to keep nothing, or a hopeless action.
#[test]
fn the_most_extreme_random_numbers_still_pick_a_likely_action() {
    let text = "struct Extremes { low: f32, high: f32, kept_low: u32, kept_high: u32 }
        @group(0) @binding(0) var<storage, read_write> found: Extremes;
        fn keep(variate: f32) -> u32 {
            var logits = array(-1e4, 1e4, 1e4 - 1.0, 1e4 - 200.0);
            var softmax = Softmax();
            var kept = 9u;
            for (var i = 0u; i < 4u; i++) { if softmax_add(&softmax, logits[i], variate) { kept = i; } }
            return kept;
        }
        @compute @workgroup_size(1) fn extremes() {
            let low = to_unit(found.kept_low);
            let high = to_unit(found.kept_high);
            found = Extremes(low, high, keep(low), keep(high));
        }";
    let files =
        [&source!["shared/random", "shared/softmax"][..], &[crate::gpu::Source { name: "test", text }]]
            .concat();
    let found = gpu().upload("found", &[Extremes { kept_high: u32::MAX, ..Extremes::default() }]).unwrap();
    let mut stream = crate::gpu::Stream::new(gpu()).unwrap();
    stream.run(&gpu().kernel(&files, &[], "extremes").unwrap(), &[("found", &found)], 0_u32, [1, 1]).unwrap();
    let found = stream.read(&found, 1).unwrap()[0];
    assert!(found.low > 0.0 && found.high <= 1.0 && (found.kept_low, found.kept_high) == (2, 1), "{found:?}");
}

#[test]
fn huge_rewards_stay_finite_or_give_a_clear_error() {
    let environment = Explicit([0.0, 0.0, 0.0, 0.0, 1e4, -1e4]);
    for settings in forms(2) {
        let mut model =
            GFlowNet::new(gpu(), &environment, Settings { learning_rate: 0.01, ..settings.clone() }).unwrap();
        match model.train(30) {
            Ok(metrics) => {
                assert!(metrics[29].loss.is_finite() && model.evaluate().unwrap().total_variation.is_finite())
            }
            Err(error) => {
                assert!(settings.plain && matches!(error, crate::Error::Diverged { .. }), "{error}")
            }
        }
    }
}

/// 3,000 steps of a 2 x 32 network are far past the loop limit of Mesa 22.
#[test]
fn a_long_trajectory_with_huge_logits_is_walked_whole() {
    let grid = Hypergrid::new(1, 3000, [0.001, 0.5, 2.0], GridReward::Standard).unwrap();
    let mut model = GFlowNet::new(gpu(), &grid, Settings { batch: 8, heat: 1.0, ..grid.settings() }).unwrap();
    let mut values = vec![0.0; model.network.parameters.values.len()];
    values[model.network.parameters.block("layer2.bias").start] = 1e4;
    set(&mut model, &values);
    let metrics = model.train(1).unwrap()[0];
    assert_eq!(metrics.length, 3000.0);
    assert_close(metrics.loss, 0.501_f64.ln().powi(2), 1e-4, "loss");
}

/// The gradients after one step from random parameters, with half of the batch retraced.
fn gradients_on(gpu: &crate::Gpu, settings: &Settings) -> (GFlowNet, f64, Vec<f32>) {
    let mut model = GFlowNet::new(gpu, &Explicit::new(), settings.clone()).unwrap();
    let count = randomise(&mut model).len();
    let mut ends = Dataset { objects: &[vec![4], vec![5]], picks: settings.batch / 2 };
    let loss = model.train_with(1, &mut ends).unwrap()[0].loss;
    let gradients = model.stream.read(&model.network.parameters.gradients, count).unwrap();
    (model, loss, gradients)
}

#[test]
fn a_batch_in_parts_has_the_gradients_of_the_whole() {
    let (_, small) = device(wgpu::Limits { max_storage_buffer_binding_size: 1 << 18, ..Default::default() });
    let small = small.with_tuning(gpu().tuning());
    for loss in [Loss::Tb, Loss::Fm] {
        let settings = Settings { loss, batch: 701, ..forms(2).remove(0) };
        let (whole, expected_loss, expected) = gradients_on(gpu(), &settings);
        let (parts, found_loss, found) = gradients_on(&small, &settings);
        assert!(parts.space.parts().count() > 2 && !whole.space.is_split());
        assert_close(found_loss, expected_loss, 1e-5, "loss");
        for (found, expected) in found.into_iter().zip(expected) {
            assert_close(found, expected.into(), 1e-4, loss);
        }
    }
}

#[test]
fn a_clipped_gradient_keeps_its_direction() {
    let settings = forms(2).remove(0);
    let (_, _, free) = gradients_on(gpu(), &settings);
    let norm = free.iter().map(|&gradient| f64::from(gradient).powi(2)).sum::<f64>().sqrt();
    for (clip, factor) in [(norm / 4.0, 0.25), (2.0 * norm, 1.0)] {
        let (_, _, clipped) = gradients_on(gpu(), &Settings { clip, ..settings.clone() });
        for (&clipped, &free) in clipped.iter().zip(&free) {
            assert_close(clipped, factor * f64::from(free), 1e-6 * norm, clip);
        }
    }
}
