//! The whole of `sample` through the library, over three seeds: `cargo bench --bench sample [-- POOL...]`.

use kepflow::Gpu;
use kepflow::kidney::{Pool, SampleSettings, sample};

fn main() -> kepflow::Result<()> {
    let mut paths: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with("--")).collect();
    if paths.is_empty() {
        paths = vec!["examples/pools/uk250.json".into(), "examples/pools/uk250-trap.json".into()];
    }
    let gpu = Gpu::new()?;
    println!(
        "{}\n{:>5} {:>8} {:>10} {:>13} {:>8}  pool",
        gpu.adapter(),
        "seed",
        "seconds",
        "exchanges",
        "trajectories",
        "log Z"
    );
    for path in paths {
        let pool = Pool::read(&path)?;
        for seed in 0..3 {
            let found = sample(&gpu, &pool, &SampleSettings { seed, ..SampleSettings::default() })?;
            let (run, log_z) = (&found.diagnostics, found.log_z.map_or(f64::NAN, |log_z| log_z.value));
            println!(
                "{seed:5} {:8.2} {:10} {:13} {log_z:8.3}  {path}",
                run.seconds, run.presolved_exchanges, run.trajectories
            );
        }
    }
    Ok(())
}
