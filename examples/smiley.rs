//! Smiley faces by flow matching: `cargo run --release --example smiley`.

use kepflow::Gpu;
use kepflow::envs::Smiley;
use kepflow::gflownet::{Environment, GFlowNet, Loss, Settings};

fn main() -> kepflow::Result<()> {
    let mut model = GFlowNet::new(&Gpu::new()?, &Smiley, Settings { loss: Loss::Fm, ..Smiley.settings() })?;
    model.train(500)?;
    println!("Z = {:.2}, and should be 12", model.log_z().exp());
    let smiles = model.sample(30_000, 0)?.iter().filter(|face| Smiley::face(&face.state).smiles).count();
    println!("{smiles} of 30,000 faces smile, and two in three should");
    Ok(())
}
