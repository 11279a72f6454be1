//! GFlowNets through the library: the environments, training, checkpoints, and checks of a user's rules.

mod common;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use common::{assert_close, gpu};
use kepflow::envs::{GridReward, Hypergrid, Smiley};
use kepflow::gflownet::{
    BackwardPolicy, Checkpoint, Definition, Environment, FitGoal, GFlowNet, LogZ, Loss, Settings, check,
};
use kepflow::train::Session;
use kepflow::{Control, Destination, Error, Outcome};

type Change = fn(&mut Settings);

const LOSSES: [Loss; 4] = [Loss::Fm, Loss::Db, Loss::Tb, Loss::Subtb];

fn grid(dims: usize, side: usize, variant: GridReward) -> Hypergrid {
    Hypergrid::new(dims, side, [0.001, 0.5, 2.0], variant).unwrap()
}

fn scratch(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name)
}

/// Trains for the whole schedule, and checks the exact total variation and log Z.
fn check_fit(environment: &impl Environment, settings: Settings, z: f64) {
    let mut model = GFlowNet::new(gpu(), environment, settings.clone()).unwrap();
    model.train(settings.schedule as usize / settings.batch).unwrap();
    let exact = model.evaluate().unwrap();
    assert_close(exact.log_z, z.ln(), 1e-5, "true log Z");
    assert_close(exact.total_variation, 0.0, 0.01, &settings);
    assert_close(model.log_z(), z.ln(), 0.05, &settings);
    assert_eq!((exact.modes, exact.modes_found), (4, 4));
}

#[test]
fn every_loss_learns_smiley_faces_with_and_without_replay_and_exploration() {
    for loss in LOSSES {
        check_fit(&Smiley, Settings { loss, ..Smiley.settings() }, 12.0);
        for (replay, epsilon, temperature) in [(0, 0.0, 1.0), (200, 0.0, 1.0), (200, 0.5, 2.0)] {
            check_fit(
                &Smiley,
                Settings { loss, replay, epsilon, temperature, schedule: 6_400, ..Smiley.settings() },
                12.0,
            );
        }
    }
}

#[test]
fn every_loss_learns_the_small_grid() {
    let grid = grid(2, 8, GridReward::Standard);
    for loss in LOSSES {
        check_fit(&grid, Settings { loss, ..grid.settings() }, 16.064);
    }
}

#[test]
fn the_grids_rewards_add_up_to_the_known_sums() {
    let sums = [
        (2, 8, 20.564, 16.064),
        (2, 64, 1052.596, 804.096),
        (4, 8, 348.596, 164.096),
        (4, 20, 7512.5, 5672.0),
    ];
    for (dims, side, slides, standard) in sums {
        assert_close(grid(dims, side, GridReward::Slides).log_z(1.0).exp(), slides, 1e-8, (dims, side));
        assert_close(grid(dims, side, GridReward::Standard).log_z(1.0).exp(), standard, 1e-8, (dims, side));
    }
    let slides = grid(2, 8, GridReward::Slides);
    let settings = Settings { reward_temperature: 0.5, ..Settings::default() };
    let exact = GFlowNet::new(gpu(), &slides, settings).unwrap().evaluate().unwrap();
    let squares = 39.0 * 0.001_f64.powi(2) + 21.0 * 0.501_f64.powi(2) + 4.0 * 2.501_f64.powi(2);
    assert_close(exact.log_z, squares.ln(), 1e-5, "the shader's rewards");
    assert_close(slides.log_z(0.5), squares.ln(), 1e-12, "the closed form");
}

#[test]
fn every_setting_changes_the_run() {
    let run = |settings: Settings| GFlowNet::new(gpu(), &Smiley, settings).unwrap().train(4).unwrap()[3].loss;
    let changes: [(Loss, Change); 18] = [
        (Loss::Db, |s| s.plain = true),
        (Loss::Db, |s| s.forward_looking = true),
        (Loss::Subtb, |s| s.lambda = 0.5),
        (Loss::Fm, |s| s.flow_epsilon = 0.1),
        (Loss::Tb, |s| s.log_z = LogZ::Batch),
        (Loss::Tb, |s| s.backward = BackwardPolicy::Uniform),
        (Loss::Tb, |s| (s.layers, s.width) = (1, 16)),
        (Loss::Tb, |s| s.batch = 5),
        (Loss::Tb, |s| s.schedule = 64),
        (Loss::Tb, |s| s.learning_rate = 0.1),
        (Loss::Tb, |s| s.log_z_rate = 0.5),
        (Loss::Tb, |s| s.temperature = 0.01),
        (Loss::Tb, |s| s.reward_temperature = 2.0),
        (Loss::Tb, |s| s.heat = 2.0),
        (Loss::Tb, |s| s.replay = 50),
        (Loss::Tb, |s| s.seed = 1),
        (Loss::Db, |s| s.centre = false),
        (Loss::Tb, |s| s.clip = 1e-6),
    ];
    for (loss, change) in changes {
        let mut settings = Settings { loss, ..Settings::default() };
        let before = run(settings.clone());
        change(&mut settings);
        assert_ne!(run(settings.clone()), before, "{settings:?}");
    }
}

#[test]
fn settings_that_make_no_sense_are_refused_by_name() {
    let cases: [(&str, Change); 6] = [
        ("plain", |s| s.plain = true),
        ("forward-looking", |s| s.forward_looking = true),
        ("log-z", |s| (s.loss, s.log_z) = (Loss::Db, LogZ::Batch)),
        ("width", |s| s.width = 100),
        ("batch", |s| s.batch = 0),
        ("epsilon", |s| s.epsilon = f64::NAN),
    ];
    for (name, change) in cases {
        let mut settings = Settings::default();
        change(&mut settings);
        let result = GFlowNet::new(gpu(), &Smiley, settings);
        assert!(matches!(result, Err(Error::Setting(message)) if message.starts_with(name)), "{name}");
    }
}

#[test]
fn a_resumed_run_gives_the_same_bytes_as_an_unbroken_one() {
    let settings = Settings { replay: 100, heat: 2.0, schedule: 1000, ..Settings::default() };
    let save = |model: &mut GFlowNet, name: &str| {
        model.checkpoint().unwrap().write(&Destination::new(scratch(name)).unwrap()).unwrap();
        std::fs::read(scratch(name)).unwrap()
    };
    let mut unbroken = GFlowNet::new(gpu(), &Smiley, settings.clone()).unwrap();
    let metrics = unbroken.train(30).unwrap();

    let mut first = GFlowNet::new(gpu(), &Smiley, settings).unwrap();
    first.train(11).unwrap();
    first.sample(10, 0).unwrap();
    let bytes = save(&mut first, "half.safetensors");
    let checkpoint = Checkpoint::read(scratch("half.safetensors")).unwrap();
    let mut second = GFlowNet::resume(gpu(), &Smiley, &checkpoint).unwrap();
    assert_eq!(second.train(19).unwrap(), metrics[11..]);
    assert!(save(&mut second, "resumed.safetensors") == save(&mut unbroken, "unbroken.safetensors"));

    let other = GFlowNet::resume(gpu(), &grid(2, 8, GridReward::Standard), &checkpoint).err().unwrap();
    assert!(other.to_string().contains("half.safetensors: it was trained on another environment"), "{other}");
    let mut newer = bytes.clone();
    newer[bytes.windows(11).position(|window| window == br#"version":"1"#).unwrap() + 10] = b'9';
    for (content, cause) in
        [(&bytes[..bytes.len() - 1], "not a whole safetensors file"), (&newer, "version 9 needs a newer")]
    {
        std::fs::write(scratch("damaged.safetensors"), content).unwrap();
        let error = Checkpoint::read(scratch("damaged.safetensors")).err().unwrap();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_tensor_of_the_wrong_type_is_refused_by_name() {
    let path = scratch("retyped.safetensors");
    let mut model = GFlowNet::new(gpu(), &Smiley, Settings { replay: 16, ..Settings::default() }).unwrap();
    model.checkpoint().unwrap().write(&Destination::new(&path).unwrap()).unwrap();
    let bytes = std::fs::read(&path).unwrap();
    for (tensor, dtype, cause) in [
        ("log_z", "I32", "has the type I32, not F32 or U32"),
        ("layer0.weight", "U32", "has the type U32, not F32"),
        ("adam.first.log_z", "U32", "has the type U32, not F32"),
        ("replay.words", "F32", "has the type F32, not U32"),
        ("run", "I8", "has the type I8, not U8"),
    ] {
        let entry = format!(r#""{tensor}":{{"dtype":""#);
        let start =
            bytes.windows(entry.len()).position(|window| window == entry.as_bytes()).unwrap() + entry.len();
        let mut retyped = bytes.clone();
        retyped[start..start + dtype.len()].copy_from_slice(dtype.as_bytes());
        std::fs::write(&path, retyped).unwrap();
        let error =
            Checkpoint::read(&path).and_then(|file| GFlowNet::resume(gpu(), &Smiley, &file)).err().unwrap();
        assert!(
            error.to_string().ends_with(&format!("retyped.safetensors: the tensor `{tensor}` {cause}")),
            "{error}"
        );
    }
}

/// A control that is cancelled once a run has reported this many trajectories.
fn cancelled_at(trajectories: u64) -> Control {
    Control::new().watched(move |progress| {
        assert_eq!(progress.share, Some(progress.trajectories as f64 / 640.0));
        assert!(progress.loss.is_some());
        if progress.trajectories < trajectories { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })
}

#[test]
fn a_fit_that_is_stopped_is_saved_and_one_that_reaches_its_end_is_done() {
    let goal = FitGoal { trajectories: Some(640), ..FitGoal::default() };
    let path = scratch("stopped.safetensors");
    let mut first = GFlowNet::new(gpu(), &Smiley, Settings::default()).unwrap();
    let mut session = Session::new(Control::new().within(Duration::ZERO));
    assert_eq!(first.fit(&mut session, &goal).unwrap().outcome, Outcome::TimeLimit);
    let mut session = Session::new(cancelled_at(1)).saving_to(Destination::new(&path).unwrap());
    assert_eq!(first.fit(&mut session, &goal).unwrap().outcome, Outcome::Interrupted);
    assert_eq!(first.steps(), 1);

    let mut second = GFlowNet::resume(gpu(), &Smiley, &Checkpoint::read(&path).unwrap()).unwrap();
    let control = cancelled_at(640);
    let mut session = Session::new(control.clone()).keeping_curve();
    assert_eq!(second.fit(&mut session, &goal).unwrap().outcome, Outcome::Done);
    assert_eq!(control.stopped(), Some(Outcome::Interrupted));
    assert_eq!(Vec::from_iter(session.curve().iter().map(|point| point.metrics)), first.train(19).unwrap());
}

#[test]
fn a_fit_ends_at_the_first_evaluation_that_is_good_enough() {
    let goal = FitGoal { evaluate: true, evaluate_every: Some(160), until: Some(0.03), ..FitGoal::default() };
    let mut model = GFlowNet::new(gpu(), &Smiley, Smiley.settings()).unwrap();
    let mut session = Session::new(Control::new()).keeping_curve();
    let fit = model.fit(&mut session, &goal).unwrap();
    let mut distances: Vec<f64> = session.curve().iter().filter_map(|point| point.total_variation).collect();
    assert_eq!((fit.outcome, distances.len() as u64 * 160), (Outcome::Done, model.trajectories()));
    let last = distances.pop().unwrap();
    assert!(last <= 0.03 && last == fit.evaluation.unwrap().total_variation);
    assert!(!distances.is_empty() && distances.iter().all(|&distance| distance > 0.03));
    let blind = model.fit(&mut session, &FitGoal { evaluate: false, ..goal });
    assert!(matches!(blind, Err(Error::Setting(_))));
}

#[cfg(feature = "cli")]
#[test]
fn every_flag_reaches_its_setting() {
    use common::command::assert_flags_are_settings;

    assert_flags_are_settings(
        "smiley --trajectories 0",
        "loss=subtb forward-looking lambda=0.5 backward=uniform layers=1 width=16 batch=6 schedule=70 \
         learning-rate=0.25 log-z-rate=0.125 epsilon=0.75 temperature=1.5 reward-temperature=2.5 heat=3.5 replay=9 seed=8",
    );
    assert_flags_are_settings("smiley --trajectories 0", "loss=fm plain flow-epsilon=0.5");
    assert_flags_are_settings("smiley --trajectories 0", "log-z=batch");
}

#[test]
fn given_objects_alone_can_teach_the_target() {
    let mut model =
        GFlowNet::new(gpu(), &Smiley, Settings { schedule: 6_400, ..Settings::default() }).unwrap();
    let faces: Vec<_> = model.evaluate().unwrap().objects.into_iter().map(|object| object.state).collect();
    model.train_on(&faces, 1.0, 200).unwrap();
    assert_close(model.evaluate().unwrap().total_variation, 0.0, 0.01, "total variation");
    // Not finished; of the wrong size; and final, but with two mouths.
    for (object, cause) in [(vec![1], "not a final state"), (vec![21, 0], "1 words"), (vec![7], "parents")] {
        let error = model.train_on(&[object], 1.0, 1).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

struct Custom(Definition);

impl Environment for Custom {
    fn definition(&self) -> Definition {
        self.0.clone()
    }
}

/// An environment with one piece of its WGSL changed.
fn edited(environment: &impl Environment, from: &str, to: &str) -> Custom {
    let definition = environment.definition();
    assert!(definition.wgsl.contains(from), "{from}");
    Custom(Definition { wgsl: definition.wgsl.replacen(from, to, 1), ..definition })
}

#[test]
fn a_reward_can_be_a_rust_closure() {
    let mut faces = edited(&Smiley, "fn log_reward", "fn unused");
    faces.0.reward = Some(Arc::new(|states| {
        states.iter().map(|s| if Smiley::face(s).brows_up[0] { 4_f64.ln() } else { 0.0 }).collect()
    }));
    check_fit(&faces, Settings { schedule: 6_400, ..Settings::default() }, 20.0);

    faces.0.reward = Some(Arc::new(|states| vec![f64::NEG_INFINITY; states.len()]));
    let error = GFlowNet::new(gpu(), &faces, Settings::default()).unwrap().train(1).unwrap_err();
    assert!(matches!(error, Error::Rule { rule: "rewards", .. }), "{error}");
    assert!(matches!(check(gpu(), &faces), Err(Error::Rule { rule: "rewards", .. })));
}

#[test]
fn check_passes_sound_rules_and_names_the_broken_one() {
    let small = grid(2, 8, GridReward::Standard);
    let large = grid(6, 12, GridReward::Slides);
    let checked = check(gpu(), &Smiley).unwrap();
    assert_eq!((checked.states, checked.exhaustive), (27, true));
    assert!(check(gpu(), &small).unwrap().exhaustive && !check(gpu(), &large).unwrap().exhaustive);

    let cases = [
        ("masks", edited(&Smiley, "== 3u", "== 4u")),
        ("parents", edited(&Smiley, "!= 0u", "!= 0u && action != 3u")),
        ("parents", edited(&Smiley, "& ~(1u << action)", "& ~part_of(action ^ 2u)")),
        ("parents", edited(&large, " && (action == DIMS || !is_final(state))", "")),
        (
            "parents",
            edited(
                &small,
                "state[action] + 1u < SIDE",
                "(state[action] + 1u < SIDE && (action == 0u || state[0] > 0u))",
            ),
        ),
        ("termination", Custom(Definition { steps: 2, ..Smiley.definition() })),
        (
            "termination",
            edited(
                &small,
                "next[word] += u32(word == action);",
                "next[word] = (next[word] + u32(word == action)) % 4u;",
            ),
        ),
        ("features", Custom(Definition { features: 5, ..Smiley.definition() })),
    ];
    for (expected, environment) in cases {
        let error = check(gpu(), &environment).unwrap_err();
        assert!(matches!(error, Error::Rule { rule, .. } if rule == expected), "{expected}: {error}");
    }
}

#[test]
fn training_on_broken_rules_is_an_error() {
    let error = GFlowNet::new(gpu(), &edited(&Smiley, "== 3u", "== 4u"), Settings::default())
        .unwrap()
        .train(1)
        .unwrap_err();
    assert!(matches!(error, Error::Rule { rule: "masks", .. }), "{error}");
}

#[test]
fn a_mistake_in_the_wgsl_is_shown_at_the_users_own_line() {
    for (from, to, cause) in [("== 3u", "== three", "three"), ("return State(0u);", "return 1.5f;", "")] {
        let environment = edited(&Smiley, from, to);
        let line = environment.0.wgsl.lines().position(|line| line.contains(to)).unwrap() + 1;
        let error = GFlowNet::new(gpu(), &environment, Settings::default()).err().unwrap().to_string();
        assert!(error.starts_with(&format!("smiley.wgsl:{line}: ")) && error.contains(cause), "{error}");
    }
    let error = check(gpu(), &edited(&Smiley, "fn can_undo", "fn can_und0")).unwrap_err().to_string();
    assert!(error.contains("can_undo"), "{error}");
}
