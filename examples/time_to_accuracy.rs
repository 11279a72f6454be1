//! kepflow's side of `benches/peers/compare_tasks.py`, for the environments that have no command.
//!
//!     time_to_accuracy dag|bits [--until X --evaluate-every N --SETTING VALUE ...]
//!
//! With no flags it prints the problem, so that the other tool can be given the same one.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use kepflow::Gpu;
use kepflow::envs::{BayesianNetwork, BitSequence};
use kepflow::gflownet::{Environment, GFlowNet, ModesSeen, Object, Settings};
use serde_json::{Value, json};

const NEAR: usize = 30;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let rows = BayesianNetwork::simulate(5, 100, 0);
    let (graphs, strings) = (BayesianNetwork::from_data(&rows)?, BitSequence::new(120, 4, 60, 2.0, 0)?);
    let is_dag = words.first().ok_or("name a task: dag or bits")? == "dag";
    if words.len() == 1 {
        let modes = Vec::from_iter(strings.modes().iter().map(|mode| strings.bits(mode)));
        println!("{}", if is_dag { json!(rows) } else { json!(modes) });
        return Ok(());
    }

    let environment: &dyn Environment = if is_dag { &graphs } else { &strings };
    let mut flags = json!(environment.settings());
    for [name, value] in words[1..].as_chunks().0 {
        let name = name.trim_start_matches('-').replace('-', "_");
        let name = if name == "lr" { "learning_rate" } else { &name };
        flags[name] = value.parse().unwrap_or_else(|_| Value::from(value.as_str()));
    }
    let until = flags["until"].as_f64().ok_or("--until is needed")?;
    let every = flags["evaluate_every"].as_u64().ok_or("--evaluate-every is needed")? as usize;
    let settings: Settings = serde_json::from_value(flags)?;
    let mut model = GFlowNet::new(&Gpu::new()?, environment, settings.clone())?;

    // The error is the total variation for graphs, and the share of the modes that are still unseen for strings.
    let mut seen = ModesSeen::new(|object: &Object| strings.modes_near(&object.state, NEAR));
    let (mut error, mut time) = (1.0, Duration::ZERO);
    while error > until && model.trajectories() < settings.schedule {
        let start = Instant::now();
        if is_dag {
            model.train(every / settings.batch)?;
        } else {
            model.train_watched(every / settings.batch, |batch| {
                seen.add(&batch.objects);
                ControlFlow::Continue(())
            })?;
        }
        time += start.elapsed();
        error =
            if is_dag { model.evaluate()?.total_variation } else { 1.0 - seen.modes().len() as f64 / 60.0 };
    }
    let result =
        json!({"error": error, "trajectories": model.trajectories(), "training_seconds": time.as_secs_f64()});
    println!("{result}");
    Ok(())
}
