//! The main job through the library: `cargo run --release --example sample_pool [POOL]`.

use kepflow::Gpu;
use kepflow::kidney::{Pool, SampleSettings, Status, sample};

fn main() -> kepflow::Result<()> {
    let path = std::env::args().nth(1).unwrap_or_else(|| "examples/pools/uk250.json".into());
    let pool = Pool::read(path)?;
    let settings = SampleSettings { plans: 1, ..SampleSettings::default() };
    let found = sample(&Gpu::new()?, &pool, &settings)?;

    println!("optimum {}, converged: {}", found.optimum, found.converged);
    if let Some(log_z) = found.log_z {
        println!("about {:.2e} optimal plans", log_z.value.exp());
    }
    for row in found.chances.iter().filter(|row| row.status == Status::Sometimes) {
        println!("{}: {:.3} +/- {:.3}", row.recipient, row.chance, row.stderr);
    }
    for exchange in found.plans.iter().flat_map(|plan| &plan.exchanges) {
        println!("{exchange}");
    }
    Ok(())
}
