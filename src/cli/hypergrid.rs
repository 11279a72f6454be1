//! `kepflow hypergrid`.

use kepflow::Result;
use kepflow::envs::{GridReward, Hypergrid};
use kepflow::gflownet::Settings;
use kepflow::report::plot;
use serde::Serialize;
use serde_json::json;

use super::fit::{FitArgs, FitReport};
use super::output::{print, print_json, wrapped};

#[derive(clap::Args)]
pub struct GridArgs {
    /// The number of coordinates
    #[arg(long, value_name = "D", default_value_t = 2)]
    dims: usize,
    /// The values that each can take
    #[arg(long, value_name = "H", default_value_t = 8)]
    side: usize,
    /// The reward of every cell
    #[arg(long, value_name = "R", default_value_t = 0.001)]
    r0: f64,
    /// More reward, in the outer region
    #[arg(long, value_name = "R", default_value_t = 0.5)]
    r1: f64,
    /// More again, in the band
    #[arg(long, value_name = "R", default_value_t = 2.0)]
    r2: f64,
    /// Where the regions lie
    #[arg(long, value_enum, default_value_t)]
    reward: GridReward,
}

impl GridArgs {
    pub fn grid(&self) -> Result<Hypergrid> {
        Hypergrid::new(self.dims, self.side, [self.r0, self.r1, self.r2], self.reward)
    }
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    grid: GridArgs,
    /// Also draw this many cells from the policy
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=10_000_000))]
    samples: Option<u32>,
    #[command(flatten)]
    fit: FitArgs,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    fit: &'a FitReport,
    corners: Option<usize>,
    corners_found: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    samples: Option<&'a [&'a [u32]]>,
}

pub fn run(args: Args) -> Result<()> {
    let GridArgs { dims, side, r0, r1, r2, reward } = args.grid;
    let grid = args.grid.grid()?;
    let mut fitted = args.fit.fit(&grid, grid.can_be_evaluated())?;
    let Settings { reward_temperature, seed, .. } = *fitted.model.settings();
    fitted.report.true_log_z = Some(grid.log_z(reward_temperature));
    let corners = fitted.evaluation.as_ref().map(|evaluation| grid.corners_found(evaluation));
    let samples = fitted.model.sample(args.samples.unwrap_or(0) as usize, seed)?;
    let samples: Vec<&[u32]> = samples.iter().map(|object| grid.cell(&object.state)).collect();
    fitted.finish(|evaluation, curve| plot::hypergrid(&grid, evaluation, curve))?;

    if args.fit.training.json {
        let environment = json!({"dims": dims, "side": side, "r0": r0, "r1": r1, "r2": r2, "reward": reward});
        let (corners_found, corners) = corners.unzip();
        let report = Report {
            fit: &fitted.report,
            corners,
            corners_found,
            samples: args.samples.map(|_| &samples[..]),
        };
        print_json(&fitted.document(report).with_settings(environment))?;
    } else {
        print(|out| {
            writeln!(out, "Grid             {dims}-D, side {side}; rewards {r0}, {r1}, {r2}")?;
            fitted.summary(out)?;
            if let Some((found, corners)) = corners {
                writeln!(out, "Corners found    {found} of {corners}")?;
            }
            if args.samples.is_some() {
                writeln!(out, "\nSamples")?;
                wrapped(out, samples.iter().map(|cell| format!("{cell:?}")), " ")?;
            }
            Ok(())
        })?;
    }
    fitted.ending()
}
