//! Looking for 60 modes among strings of 120 bits: `cargo run --release --example bit_sequence [BITS IN A TOKEN]`.

use std::ops::ControlFlow;

use kepflow::Gpu;
use kepflow::envs::BitSequence;
use kepflow::gflownet::{Environment, GFlowNet, ModesSeen, Object, TopK, check};

/// A mode counts as seen once a string comes within this many bits of it.
const NEAR: usize = 30;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let token_bits = std::env::args().nth(1).map_or(Ok(4), |text| text.parse())?;
    let (gpu, strings) = (Gpu::new()?, BitSequence::new(120, token_bits, 60, 2.0, 0)?);
    println!("{} states keep the rules", check(&gpu, &strings)?.states);

    let mut model = GFlowNet::new(&gpu, &strings, strings.settings())?;
    let mut seen = ModesSeen::new(|object: &Object| strings.modes_near(&object.state, NEAR));
    let mut best = TopK::new(100);
    let steps = model.settings().schedule as usize / model.settings().batch;
    model.train_watched(steps, |batch| {
        seen.add(&batch.objects);
        best.add(&batch.objects);
        if batch.metrics.step.is_multiple_of(100) {
            println!("{:6} trajectories: {} modes seen", batch.metrics.trajectories, seen.modes().len());
        }
        ControlFlow::Continue(())
    })?;

    let diversity = best.diversity(|first, second| strings.distance(first, second) as f64);
    if let (Some(log_reward), Some(diversity)) = (best.mean_log_reward(), diversity) {
        println!("the best 100 have a mean log reward of {log_reward:.1}, and lie {diversity:.1} bits apart");
    }
    let correlation = model.correlation(&strings.test_set(0), 10, 0)?;
    println!(
        "on the test set, Pearson's is {:.2} and Spearman's {:.2}",
        correlation.pearson, correlation.spearman
    );
    Ok(())
}
