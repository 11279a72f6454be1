//! One policy for every preference between two qualities: `cargo run --release --example conditional`.

use kepflow::Gpu;
use kepflow::gflownet::{Conditions, Definition, Environment, GFlowNet, Settings, check};

const QUALITIES: [[f32; 2]; 6] = [[3.0, 0.0], [2.0, 1.0], [1.0, 1.0], [0.0, 2.0], [-1.0, 4.0], [2.0, -1.0]];

struct Basket;

impl Environment for Basket {
    fn definition(&self) -> Definition {
        let items = QUALITIES.len();
        Definition {
            actions: items,
            steps: 3,
            features: items,
            slots: items,
            data: QUALITIES.as_flattened().iter().map(|quality| quality.to_bits()).collect(),
            conditions: Some(Conditions::new(1, |uniform| vec![uniform() as f32])),
            ..Definition::new("basket.wgsl", include_str!("basket.wgsl"))
        }
    }
}

fn main() -> kepflow::Result<()> {
    let gpu = Gpu::new()?;
    check(&gpu, &Basket)?;
    let mut model = GFlowNet::new(&gpu, &Basket, Settings::default())?;
    model.train(1000)?;
    for weight in [0.0, 0.25, 0.5, 0.75, 1.0] {
        model.set_condition(&[weight])?;
        let (exact, log_z) = (model.evaluate()?, model.predicted_log_z()?);
        println!(
            "weight {weight:.2}: total variation {:.3}, log Z {log_z:.2} (true: {:.2})",
            exact.total_variation, exact.log_z
        );
    }
    Ok(())
}
