//! A loss of your own, checked and then trained with: `cargo run --release --example custom_loss`.

use kepflow::Gpu;
use kepflow::envs::{GridReward, Hypergrid};
use kepflow::gflownet::{CustomLoss, Environment, GFlowNet, Settings};

fn main() -> kepflow::Result<()> {
    let gpu = Gpu::new()?;
    let loss = CustomLoss::new("linex.wgsl", include_str!("linex.wgsl")).with_parameter(0.5);
    loss.check(&gpu)?;

    let grid = Hypergrid::new(2, 16, [0.001, 0.5, 2.0], GridReward::Standard)?;
    // The loss grows exponentially on one side, so the gradient is clipped.
    let mut model = GFlowNet::with_loss(&gpu, &grid, Settings { clip: 10.0, ..grid.settings() }, &loss)?;
    while model.trajectories() < model.settings().schedule {
        model.train(250)?;
        let distance = model.evaluate()?.total_variation;
        println!("{:6} trajectories: total variation {distance:.4}", model.trajectories());
    }
    Ok(())
}
