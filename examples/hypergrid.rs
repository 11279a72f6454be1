//! The hypergrid, evaluated exactly as it trains: `cargo run --release --example hypergrid`.

use kepflow::Gpu;
use kepflow::envs::{GridReward, Hypergrid};
use kepflow::gflownet::{Environment, GFlowNet};

fn main() -> kepflow::Result<()> {
    let grid = Hypergrid::new(2, 16, [0.001, 0.5, 2.0], GridReward::Standard)?;
    let mut model = GFlowNet::new(&Gpu::new()?, &grid, grid.settings())?;
    while model.trajectories() < model.settings().schedule {
        model.train(250)?;
        let exact = model.evaluate()?;
        let (found, corners) = grid.corners_found(&exact);
        println!(
            "{:6} trajectories: total variation {:.4}, {found} of {corners} corners",
            model.trajectories(),
            exact.total_variation
        );
    }
    println!("log Z = {:.3}, and should be {:.3}", model.log_z(), grid.log_z(1.0));
    let log_probability = model.log_probabilities(&[Hypergrid::object(&[2, 13])])?[0];
    println!("the cell (2, 13) has probability {:.4}", log_probability.exp());
    Ok(())
}
