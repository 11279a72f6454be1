//! The benchmarks, and what a user's own environment, reward, loss and conditions can do.

mod common;

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use common::{assert_close, gpu};
use kepflow::envs::{BayesianNetwork, BitSequence, Smiley};
use kepflow::gflownet::{
    BackwardPolicy, Checkpoint, Conditions, CustomLoss, Definition, Environment, FitGoal, GFlowNet, Loss,
    ModesSeen, NotLearned, Object, Settings, State, TopK, check, check_within,
};
use kepflow::train::Session;
use kepflow::{Control, Destination, Error};

const LINEX: &str = include_str!("../examples/custom_loss/linex.wgsl");

struct Custom(Definition);

impl Environment for Custom {
    fn definition(&self) -> Definition {
        self.0.clone()
    }
}

fn faces_with(from: &str, to: &str) -> Custom {
    let definition = Smiley.definition();
    assert!(definition.wgsl.contains(from), "{from}");
    Custom(Definition { wgsl: definition.wgsl.replacen(from, to, 1), ..definition })
}

fn posterior(nodes: usize, rows: usize, seed: u64) -> BayesianNetwork {
    BayesianNetwork::from_data(&BayesianNetwork::simulate(nodes, rows, seed)).unwrap()
}

/// Trains for the whole schedule.
fn trained(environment: &impl Environment, settings: Settings) -> GFlowNet {
    let mut model = GFlowNet::new(gpu(), environment, settings.clone()).unwrap();
    model.train(settings.schedule as usize / settings.batch).unwrap();
    model
}

/// Sequences as a user wrote them, with a reward in Rust that counts the even tokens.
fn sequences(positions: usize, tokens: usize) -> Custom {
    let evens = |state: &State| state.iter().filter(|&&word| word % 2 == 1).count() as f64;
    Custom(Definition {
        words: positions,
        actions: positions * tokens,
        steps: positions,
        features: positions * (tokens + 1),
        slots: positions,
        constants: vec![("VOCAB".into(), tokens)],
        reward: Some(Arc::new(move |states| states.iter().map(evens).collect())),
        ..Definition::new("bits.wgsl", include_str!("data/bits.wgsl"))
    })
}

/// A Gaussian's marginal likelihood is a product of Student densities, each of a row given those before.
#[test]
fn the_bge_score_is_a_marginal_likelihood_and_is_equal_for_equivalent_graphs() {
    let rows = BayesianNetwork::simulate(3, 12, 1);
    let scores = BayesianNetwork::from_data(&rows).unwrap();
    let (mut mean, mut weight, mut freedom, mut spread, mut expected) = (0.0, 1.0, 3.0_f64, 0.5, 0.0);
    for x in rows.iter().map(|row| row[1]) {
        let scale = (spread * (weight + 1.0) / (weight * freedom)).sqrt();
        let student = statrs::distribution::StudentsT::new(mean, scale, freedom).unwrap();
        expected += statrs::distribution::Continuous::ln_pdf(&student, x);
        spread += weight / (weight + 1.0) * (x - mean) * (x - mean);
        mean += (x - mean) / (weight + 1.0);
        (weight, freedom) = (weight + 1.0, freedom + 1.0);
    }
    assert_close(scores.score(1, 0), expected, 1e-9, "a node with no parents");
    let total = |parents: [usize; 3]| (0..3).map(|node| scores.score(node, parents[node])).sum::<f64>();
    assert_close(total([0, 1, 2]), total([2, 4, 0]), 1e-9, "a chain and its reverse");
    assert!((total([0, 1, 2]) - total([0, 5, 0])).abs() > 1e-3, "a chain and a collider");

    let error = BayesianNetwork::from_data(&[vec![0.0, 1.0], vec![f64::NAN, 1.0]]).unwrap_err();
    assert!(error.to_string().contains("row 2"), "{error}");
}

#[test]
fn default_settings_learn_a_sharp_posterior_and_log_z_follows_the_heat() {
    let posterior = posterior(4, 100, 0);
    assert_eq!(check(gpu(), &posterior).unwrap().states, 2 * 543);
    let mut model = GFlowNet::new(gpu(), &posterior, Settings::default()).unwrap();
    let metrics = model.train(1000).unwrap();
    let exact = model.evaluate().unwrap();
    assert!(model.heat() > 5.0 && exact.total_variation < 0.1, "{}", exact.total_variation);
    assert_close(model.log_z(), exact.log_z, 0.2, "log Z");
    assert_eq!(model.diagnose().unwrap(), None);

    // A quarter of the way through the schedule, the temperature is the root of the heat.
    let tempered = exact.objects.iter().map(|graph| graph.target.powf(model.heat().powf(-0.5)));
    let log_z = tempered.sum::<f64>().ln() + exact.log_z / model.heat().sqrt();
    assert_close(metrics[250].log_z, log_z, 1.0, "log Z on the way");

    // Graphs that differ only in the directions of their edges tie, but for rounding.
    let score =
        |graph: &State| (0..4).map(|node| posterior.score(node, graph[node] as usize & 15)).sum::<f64>();
    let scores = Vec::from_iter(exact.objects.iter().map(|graph| score(&graph.state)));
    let best = scores.iter().copied().fold(f64::MIN, f64::max);
    assert_eq!(exact.modes, scores.iter().filter(|&&score| score > best - 1e-9).count());
    assert!(exact.modes > 1);
}

/// The rules here were written apart from the library's.
#[test]
#[ignore = "takes minutes on a software driver"]
fn default_settings_learn_graphs_of_five_nodes() {
    for (rows, seed, offset) in [(100, 0, 0.0), (100, 6, 2000.0), (20, 7, -2000.0), (1000, 0, 0.0)] {
        let scores = posterior(5, rows, seed);
        let data =
            (0..5 << 5).map(|at| ((scores.score(at >> 5, at & 31) + offset) as f32).to_bits()).collect();
        let rules = Definition::new("dag.wgsl", include_str!("data/dag.wgsl"));
        let constants = vec![("N".into(), 5)];
        let graphs = Definition {
            words: 6,
            actions: 26,
            steps: 11,
            features: 25,
            slots: 25,
            constants,
            data,
            ..rules
        };
        let mut model = trained(&Custom(graphs), Settings { schedule: 160_000, ..Settings::default() });
        assert_close(model.evaluate().unwrap().total_variation, 0.0, 0.1, (rows, seed));
    }
}

#[test]
fn an_offset_of_the_log_reward_changes_only_log_z() {
    for loss in [Loss::Tb, Loss::Db, Loss::Subtb, Loss::Fm] {
        let [plain, shifted] = [0.0, -1e9].map(|offset| {
            let mut faces = faces_with("fn log_reward", "fn unused");
            let log_reward = move |state: &State| offset + 8.0 * f64::from(Smiley::face(state).smiles);
            faces.0.reward = Some(Arc::new(move |states| states.iter().map(log_reward).collect()));
            let mut model =
                GFlowNet::new(gpu(), &faces, Settings { loss, schedule: 2000, ..Settings::default() })
                    .unwrap();
            let last = model.train(40).unwrap()[39];
            (last.loss, last.log_z - offset, last.log_reward - offset, model.evaluate().unwrap().modes)
        });
        assert_close(shifted.0, plain.0, 0.02 * plain.0, loss);
        assert_close(shifted.1, plain.1, 0.01, loss);
        assert_close(shifted.2, plain.2, 1e-3, loss);
        assert_eq!((plain.3, shifted.3), (4, 4));
    }
}

#[test]
fn a_run_that_has_not_learned_says_so() {
    let settings = Settings { auto_heat: false, schedule: 6400, ..Settings::default() };
    let mut model = GFlowNet::new(gpu(), &posterior(4, 1000, 0), settings).unwrap();
    let mut fit = |evaluate| {
        let goal = FitGoal { evaluate, ..FitGoal::default() };
        model.fit(&mut Session::new(Control::new()), &goal).unwrap().not_learned
    };
    assert!(matches!(fit(true), Some(NotLearned::FarFromTarget(distance)) if distance > 0.5));
    assert!(fit(false).unwrap().to_string().starts_with("the policy has not learned"));
}

#[test]
fn a_run_that_is_annealed_by_itself_resumes_exactly_and_names_what_differs() {
    let (graphs, settings) = (posterior(4, 100, 0), Settings { schedule: 3200, ..Settings::default() });
    let unbroken = GFlowNet::new(gpu(), &graphs, settings.clone()).unwrap().train(70).unwrap();
    let mut first = GFlowNet::new(gpu(), &graphs, settings).unwrap();
    first.train(21).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("graphs.safetensors");
    first.checkpoint().unwrap().write(&Destination::new(&path).unwrap()).unwrap();
    let checkpoint = Checkpoint::read(&path).unwrap();
    assert_eq!(GFlowNet::resume(gpu(), &graphs, &checkpoint).unwrap().train(49).unwrap(), unbroken[21..]);

    for (other, cause) in
        [(posterior(3, 100, 0), "WORDS was 5, and is now 4"), (posterior(4, 100, 1), "`data` has changed")]
    {
        let error = GFlowNet::resume(gpu(), &other, &checkpoint).err().unwrap();
        assert!(error.to_string().ends_with(cause), "{error}");
    }
}

/// Strings of four tokens, with fewer backward actions than forward ones.
#[test]
fn the_metrics_agree_with_the_exact_distribution_of_short_strings() {
    let strings = BitSequence::new(8, 2, 2, 0.5, 1).unwrap();
    assert_eq!(check(gpu(), &strings).unwrap().states, 625);
    let settings = Settings { backward: BackwardPolicy::Learned, schedule: 6400, ..Settings::default() };
    let mut model = GFlowNet::new(gpu(), &strings, settings).unwrap();
    let (mut best, mut all) = (TopK::new(5), Vec::new());
    let mut seen = ModesSeen::new(|object: &Object| strings.modes_near(&object.state, 0));
    let watcher = |batch: &kepflow::gflownet::TrainingBatch| {
        assert_close(batch.losses.iter().sum::<f64>() / 32.0, batch.metrics.loss, 1e-4, "the mean loss");
        best.add(&batch.objects);
        seen.add(&batch.objects);
        all.extend(batch.objects.iter().map(|object| (-object.log_reward, object.state.clone())));
        if batch.metrics.step < 150 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    assert_eq!(model.train_watched(200, watcher).unwrap().len(), 150);
    all.sort_by(|a, b| a.partial_cmp(b).unwrap());
    all.dedup();
    assert!(best.objects().iter().map(|object| &object.state).eq(all[..5].iter().map(|(_, state)| state)));
    assert_eq!(seen.modes().len(), 2);

    let exact = model.evaluate().unwrap();
    let objects = Vec::from_iter(exact.objects.iter().map(|object| object.state.clone()));
    let estimates = model.estimate_log_probabilities(&objects, 100, 0).unwrap();
    let (mut divergence, mut from_target) = (0.0, Vec::new());
    for (object, estimate) in exact.objects.iter().zip(estimates) {
        let (p, q) = (object.target, object.learned);
        let nearest = strings.modes().iter().map(|mode| strings.distance(mode, &object.state)).min().unwrap();
        assert_close(p.ln() + exact.log_z, -0.5 * nearest as f64, 1e-6, "the reward");
        assert_eq!(strings.object(&strings.bits(&object.state)).unwrap(), object.state);
        assert_close(estimate.value, q.ln(), 6.0 * estimate.stderr, "the estimate");
        divergence += (p * p.ln() + q * q.ln() - (p + q) * ((p + q) / 2.0).ln()) / 2.0;
        from_target.extend(vec![object.state.clone(); (p * 20_000.0).round() as usize]);
    }
    assert_close(exact.jensen_shannon, divergence, 1e-9, "Jensen-Shannon");
    let found = model.estimate_log_z(20_000, 0).unwrap();
    let upper = model.log_z_upper_bound(&from_target, 0).unwrap();
    assert_close(found.importance.value, exact.log_z, 4.5 * found.importance.stderr, "log Z");
    assert!(found.lower_bound.value < exact.log_z && exact.log_z < upper.value, "{found:?} {upper:?}");
    assert!(upper.value - found.lower_bound.value < 0.3, "{found:?} {upper:?}");
    assert!(model.correlation(&objects, 10, 0).unwrap().pearson > 0.9);

    let mut flows = trained(&strings, Settings { loss: Loss::Fm, schedule: 16_000, ..Settings::default() });
    assert_close(flows.evaluate().unwrap().total_variation, 0.0, 0.15, "flow matching");
}

#[test]
#[ignore = "takes minutes on a software driver"]
fn training_comes_near_many_modes_of_120_bits() {
    let strings = BitSequence::new(120, 4, 60, 2.0, 0).unwrap();
    let mut model = GFlowNet::new(gpu(), &strings, strings.settings()).unwrap();
    let mut seen = ModesSeen::new(|object: &Object| strings.modes_near(&object.state, 30));
    let steps = model.settings().schedule as usize / model.settings().batch;
    let watched = model.train_watched(steps, |batch| {
        seen.add(&batch.objects);
        if seen.modes().len() < 25 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    assert!(watched.unwrap().len() < steps, "{} modes", seen.modes().len());
}

/// The walk's draws, its retraced steps and the dynamic program must agree, though the layers run apart from the walk.
#[test]
fn the_most_actions_train_and_are_evaluated() {
    let tokens = sequences(1, 16_384);
    let settings = Settings { layers: 1, width: 16, batch: 32, replay: 32, ..Settings::default() };
    let mut model = GFlowNet::new(gpu(), &tokens, settings).unwrap();
    model.train(2).unwrap();
    let exact = model.evaluate().unwrap();
    assert_close(exact.log_z, (8192.0 * (1.0 + 1_f64.exp())).ln(), 1e-9, "log Z");
    assert_close(exact.objects.iter().map(|object| object.learned).sum(), 1.0, 1e-3, "the total");
    let last = &exact.objects[16_383];
    let estimate = model.estimate_log_probabilities(std::slice::from_ref(&last.state), 40, 0).unwrap()[0];
    assert_close(estimate.value, last.learned.ln(), 1e-4, "the estimate");
}

#[test]
#[ignore = "takes minutes on a software driver"]
fn tokens_of_a_byte_reach_the_documented_limits() {
    let bytes = sequences(15, 256);
    assert!(!check(gpu(), &bytes).unwrap().exhaustive);
    for settings in [
        Settings { loss: Loss::Fm, ..Settings::default() },
        Settings { width: 256, batch: 256, ..Settings::default() },
    ] {
        assert_eq!(GFlowNet::new(gpu(), &bytes, settings).unwrap().train(1).unwrap()[0].length, 15.0);
    }
    let exact = GFlowNet::new(gpu(), &sequences(2, 512), Settings::default()).unwrap().evaluate().unwrap();
    assert_eq!(exact.objects.len(), 512 * 512);
}

#[test]
fn a_check_of_many_actions_finds_one_broken_action_and_keeps_to_its_budget() {
    let mut words = sequences(30, 16);
    words.0.wgsl = words.0.wgsl.replace("VOCAB + 1u; }", "VOCAB + 1u && action != 77u; }");
    let error = check_within(gpu(), &words, Duration::MAX).unwrap_err();
    assert!(matches!(error, Error::Rule { rule: "parents", .. }), "{error}");
    assert!(!check_within(gpu(), &Smiley, Duration::ZERO).unwrap().exhaustive);
}

#[test]
fn a_reward_is_asked_once_about_each_object_and_may_fail() {
    let (asked, fails) = (Arc::new(Mutex::new(Vec::new())), Arc::new(AtomicBool::new(false)));
    let mut faces = faces_with("fn log_reward", "fn unused");
    let (log, switch) = (asked.clone(), fails.clone());
    faces.0.fallible_reward = Some(Arc::new(move |states| {
        if switch.load(Ordering::Relaxed) {
            return Err("the oracle is away".into());
        }
        log.lock().unwrap().extend_from_slice(states);
        Ok(states.iter().map(|state| f64::from(state[0] % 3)).collect())
    }));
    let settings = Settings { replay: 64, ..Settings::default() };
    let expected = GFlowNet::new(gpu(), &faces, settings.clone()).unwrap().train(5).unwrap();
    asked.lock().unwrap().clear();

    let mut model = GFlowNet::new(gpu(), &faces, settings).unwrap();
    model.estimate_log_probability(&vec![21], 10, 0).unwrap();
    model.log_probabilities(&[vec![21]]).unwrap();
    model.sample(1, 0).unwrap();
    assert_eq!(asked.lock().unwrap().len(), 1);
    fails.store(true, Ordering::Relaxed);
    assert_eq!(model.train(5).unwrap_err().to_string(), "the reward failed: the oracle is away");
    fails.store(false, Ordering::Relaxed);
    assert_eq!(model.train(5).unwrap(), expected);
    model.evaluate().unwrap();
    let asked = asked.lock().unwrap();
    assert_eq!((asked.len(), HashSet::<_>::from_iter(asked.iter()).len()), (8, 8));
}

#[test]
fn a_users_loss_is_checked_and_learns() {
    let loss = CustomLoss::new("linex.wgsl", LINEX).with_parameter(0.5);
    loss.check(gpu()).unwrap();
    let mut model =
        GFlowNet::with_loss(gpu(), &Smiley, Settings { schedule: 6400, ..Settings::default() }, &loss)
            .unwrap();
    model.train(200).unwrap();
    assert_close(model.evaluate().unwrap().total_variation, 0.0, 0.01, "total variation");
    assert_close(model.log_z(), 12_f64.ln(), 0.05, "log Z");
    let checkpoint = model.checkpoint().unwrap();
    let resumed = GFlowNet::resume_with_loss(gpu(), &Smiley, &checkpoint, &loss).unwrap().train(2).unwrap();
    assert_eq!(resumed, model.train(2).unwrap());
    assert!(GFlowNet::resume(gpu(), &Smiley, &checkpoint).err().unwrap().to_string().contains("linex.wgsl"));

    for (from, to, cause) in [
        ("-slope, slope,", "-slope, -slope,", "linex.wgsl: the gradient of `log_back` at step 0"),
        ("step == 0u", "true", "linex.wgsl: the gradient of `log_flow` at step 1"),
        ("args.parameter", "args.a", "linex.wgsl:6: "),
    ] {
        let error = CustomLoss::new("linex.wgsl", &LINEX.replace(from, to))
            .with_parameter(0.5)
            .check(gpu())
            .unwrap_err();
        assert!(error.to_string().starts_with(cause), "{error}");
    }
}

#[test]
fn one_policy_learns_the_target_and_log_z_of_every_condition() {
    // Two of three items, whose log rewards are 4w, 2(1 - w) and 0.
    let basket = Custom(Definition {
        actions: 3,
        steps: 2,
        features: 3,
        slots: 3,
        data: [4.0, 0.0, 0.0, 2.0, 0.0, 0.0].map(f32::to_bits).to_vec(),
        conditions: Some(Conditions::new(1, |uniform| vec![uniform() as f32])),
        ..Definition::new("basket.wgsl", include_str!("../examples/conditional/basket.wgsl"))
    });
    check(gpu(), &basket).unwrap();
    let mut model = trained(&basket, Settings { replay: 64, schedule: 12_800, ..Settings::default() });
    assert!(matches!(model.sample(1, 0), Err(Error::Setting(_))));
    assert!(matches!(model.set_condition(&[0.5, 0.5]), Err(Error::Input(_))));
    for weight in [0.1, 0.9] {
        model.set_condition(&[weight]).unwrap();
        let [first, second] = [4.0 * weight, 2.0 - 2.0 * weight].map(|log| f64::from(log).exp());
        let log_z = (first * second + first + second).ln();
        let exact = model.evaluate().unwrap();
        assert_close(exact.log_z, log_z, 1e-5, "true log Z");
        assert_close(exact.total_variation, 0.0, 0.03, weight);
        assert_close(model.predicted_log_z().unwrap(), log_z, 0.05, weight);
        assert_eq!(Conditions::of(&model.sample(1, 0).unwrap()[0].state, 1), [weight]);
    }
}

#[test]
fn mistakes_are_laid_at_the_users_file_and_their_names_are_their_own() {
    for (faces, cause) in [
        (faces_with("fn log_reward", "fn reward"), "smiley.wgsl: there is no function `log_reward`"),
        (faces_with("fn initial()", "fn initial(seed: u32)"), "smiley.wgsl: check each function's arguments"),
        (faces_with("fn initial", "const data = 1u; fn initial"), "smiley.wgsl:"),
    ] {
        for error in [check(gpu(), &faces).err(), GFlowNet::new(gpu(), &faces, Settings::default()).err()] {
            assert!(error.as_ref().unwrap().to_string().starts_with(cause), "{error:?}");
        }
    }

    // These are names in kepflow's shaders too.
    let mut faces = Custom(Smiley.definition());
    faces.0.wgsl = faces.0.wgsl.replace("part_of", "output").replace("== 3u", "== DEPTH /* fn LEAK */");
    faces.0.wgsl += "struct Row { rows: u32 } var<private> args: Row;";
    faces.0.constants.push(("DEPTH".into(), 3));
    assert_eq!(check(gpu(), &faces).unwrap().states, 27);
    let [renamed, original] = [&faces as &dyn Environment, &Smiley]
        .map(|rules| GFlowNet::new(gpu(), rules, Settings::default()).unwrap().train(2).unwrap());
    assert_eq!(renamed, original);

    let narrow = Custom(Definition { features: 5, ..Smiley.definition() });
    let error = GFlowNet::new(gpu(), &narrow, Settings::default()).unwrap().train(1).unwrap_err();
    assert!(matches!(error, Error::Rule { rule: "features", .. }), "{error}");
}

/// The file was written by an earlier version, which had none of these settings.
#[test]
fn an_old_checkpoint_goes_on_as_it_was_trained() {
    let checkpoint = Checkpoint::read("tests/data/checkpoint-1.safetensors").unwrap();
    let Settings { auto_heat, centre, clip, .. } = *checkpoint.settings();
    assert_eq!((auto_heat, centre, clip), (false, false, 0.0));
}
