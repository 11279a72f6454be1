//! Parsing and printing, one file per command.

mod args;
mod bench;
mod chances;
mod changes;
mod compare;
mod convert;
mod demography;
mod devices;
mod draw;
mod fit;
mod generate;
mod hypergrid;
mod lottery;
mod mis;
mod output;
mod plot;
mod report;
mod sample;
mod simulate;
mod smiley;
mod solve;
mod train;
mod training;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use kepflow::Error;

/// Draws optimal kidney exchange plans with a GFlowNet on the GPU, and gives each patient's chance.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 done; 1 could not; 2 wrong usage; 3 out of time, or stopped by Ctrl-C."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Draw plans from all the optimal ones, and give each recipient's chance
    Sample(sample::Args),
    /// Find one proved optimal plan, or list them
    Solve(solve::Args),
    /// Build a fair lottery over the optimal plans
    Lottery(lottery::Args),
    /// Pick one plan of a saved lottery, the same on any machine
    Draw(draw::Args),
    /// Follow a programme over many match runs, under several policies
    Simulate(simulate::Args),
    /// Write a pool in another format
    Convert(convert::Args),
    /// Set the paper's methods side by side
    Compare(compare::Args),
    /// Train one model for many pools
    Train(train::Args),
    /// Make random pools
    Generate(generate::Args),
    /// Train a GFlowNet to draw smiley faces
    Smiley(fit::FitArgs),
    /// Train a GFlowNet on the hypergrid
    Hypergrid(hypergrid::Args),
    /// Look for a graph's largest independent sets
    Mis(mis::Args),
    /// List the adapters that can run the shaders, best first
    Devices(devices::Args),
    /// Measure the throughput of each stage on this adapter
    Bench(bench::Args),
    /// Print a script that completes kepflow's commands and flags in a shell
    Completions { shell: clap_complete::Shell },
}

/// How a command ended, when it has printed a result.
enum Ending {
    Done,
    /// What was not reached in time.
    OutOfTime(&'static str),
    /// The input is itself the result of a run that was not finished.
    Unproved(&'static str),
}

pub fn run() -> ExitCode {
    let command = Cli::parse().command;
    if !matches!(
        command,
        Command::Draw(_)
            | Command::Convert(_)
            | Command::Generate(_)
            | Command::Devices(_)
            | Command::Bench(_)
    ) {
        stop_gently();
    }
    let ending = match command {
        Command::Sample(args) => sample::run(args),
        Command::Solve(args) => solve::run(args),
        Command::Lottery(args) => lottery::run(args),
        Command::Draw(args) => draw::run(args),
        Command::Simulate(args) => simulate::run(args),
        Command::Convert(args) => convert::run(args),
        Command::Compare(args) => compare::run(args),
        Command::Train(args) => train::run(args),
        Command::Generate(args) => generate::run(args),
        Command::Smiley(args) => smiley::run(args),
        Command::Hypergrid(args) => hypergrid::run(args),
        Command::Mis(args) => mis::run(args),
        Command::Devices(args) => devices::run(args),
        Command::Bench(args) => bench::run(args),
        Command::Completions { shell } => completions(shell),
    };
    match ending {
        Ok(Ending::Done) => ExitCode::SUCCESS,
        Ok(Ending::OutOfTime(what)) | Err(Error::OutOfTime(what)) if kepflow::interrupted() => {
            output::tell(format_args!("stopped before {what}"));
            ExitCode::from(3)
        }
        Ok(Ending::OutOfTime(what)) | Err(Error::OutOfTime(what)) => {
            output::tell(format_args!("out of time before {what}; raise --time-limit"));
            ExitCode::from(3)
        }
        Ok(Ending::Unproved(message)) => {
            output::tell(message);
            ExitCode::from(3)
        }
        Err(error) => {
            output::tell(&error);
            ExitCode::from(if matches!(error, Error::Setting(_)) { 2 } else { 1 })
        }
    }
}

/// The first Ctrl-C, or request to end, brings the time limit forward. A second ends the process at once.
fn stop_gently() {
    // Without a handler, Ctrl-C still ends the process and damages no file.
    let _ = ctrlc::set_handler(|| {
        if kepflow::interrupted() {
            std::process::exit(130);
        }
        kepflow::interrupt();
        output::tell("stopping, to give what is known; Ctrl-C again gives nothing");
    });
}

fn completions(shell: clap_complete::Shell) -> kepflow::Result<Ending> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "kepflow", &mut script);
    output::print(|out| out.write_all(&script)).map(|()| Ending::Done)
}
