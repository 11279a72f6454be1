//! Times jobs through the library, for `compare_python.py`: `library POOL`. It reads a job's name from each line of standard
//! input, and answers with the seconds that the job took and the optimum.

use std::time::Instant;

use kepflow::kidney::{self, ExplainSettings, LotterySettings, Pool, SampleSettings, SolveSettings};
use kepflow::{Error, Gpu};

const MANY_PLANS: usize = 100_000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let pool = Pool::read(std::env::args().nth(1).ok_or("name a pool")?)?;
    let gpu = Gpu::new()?;
    for job in std::io::stdin().lines() {
        let (job, start) = (job?, Instant::now());
        let optima = match job.as_str() {
            "solve" => kidney::solve(&pool, &SolveSettings::default())?.optima,
            "sample" => kidney::sample(&gpu, &pool, &SampleSettings::default())?.optima,
            "plans" => {
                kidney::sample(
                    &gpu,
                    &pool,
                    &SampleSettings { plans: MANY_PLANS, ..SampleSettings::default() },
                )?
                .optima
            }
            "lottery" => kidney::lottery(Some(&gpu), &pool, &LotterySettings::default())?.optima,
            "explain" => kidney::explain(&pool, &ExplainSettings::default())?.optima,
            _ => return Err(Error::Setting(format!("there is no job {job}")).into()),
        };
        println!("{} {}", start.elapsed().as_secs_f64(), optima[0]);
    }
    Ok(())
}
