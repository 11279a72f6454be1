//! The `kepflow` command, with one file for each of its commands.
//!
//! [`main`] runs it in a terminal. A [`Call`] runs it for another program, such as the Python package, which so has the same
//! flags, defaults, checks, files and documents.

mod args;
mod bench;
mod call;
mod caller;
mod chances;
mod compare;
mod convert;
mod crossmatch;
mod demography;
mod devices;
mod draw;
mod explain;
mod fit;
mod generate;
mod hypergrid;
mod keywords;
mod lottery;
mod mis;
mod model_flags;
mod models;
mod opened;
mod output;
mod process;
mod sample;
mod signals;
mod simulate;
mod smiley;
mod solve;
mod theatre;
mod train;
mod training_flags;
mod verbose;

use std::borrow::Cow;
use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use kepflow::report::printable;
use kepflow::{Error, Limit, Outcome};

pub use self::call::{Argument, Call, Reply, in_keywords};
pub use self::keywords::{Keyword, keywords};
pub use self::opened::{close_devices, device};
pub use self::output::describe;
pub use self::process::{driver_variables, hide_lost_device_panics};

/// The headings of `--help`, each with its commands.
const GROUPS: [(&str, &[&str]); 4] = [
    ("For a match run", &["crossmatch", "sample", "solve", "explain", "lottery", "draw", "convert"]),
    ("For research on kidney exchange", &["simulate", "generate", "train", "compare"]),
    ("For research on GFlowNets", &["smiley", "hypergrid", "mis"]),
    ("For this machine", &["devices", "bench", "completions"]),
];

/// Draws optimal kidney exchange plans with a GFlowNet on the GPU, and gives each patient's chance.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 done; 1 could not; 2 wrong usage; 3 not final: out of time, stopped by Ctrl-C, or inconclusive."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Say on standard error why the run does what it does; twice, in more detail
    #[arg(long, short, global = true, action = clap::ArgAction::Count, display_order = 900)]
    verbose: u8,
}

#[derive(Subcommand)]
enum Command {
    /// Build a pool from a laboratory's tables of donors and recipients
    Crossmatch(crossmatch::Args),
    /// Draw plans from all the optimal ones, and give each recipient's chance
    Sample(sample::Args),
    /// Find one proved optimal plan, or list them
    Solve(solve::Args),
    /// Say why a recipient is never matched, and what matching them would cost
    Explain(explain::Args),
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

/// Runs the command, and returns its exit code. The first argument is the program's name.
///
/// It takes over the process's signals, and may end the process. Set the [`driver_variables`] first.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    hide_lost_device_panics();
    let parsed = with_grouped_help(Cli::command()).try_get_matches_from(arguments);
    let matches = parsed.unwrap_or_else(|error| as_text(error).exit());
    let Cli { command, verbose } = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    verbose::start(verbose);
    let can_stop_early = !matches!(
        command,
        Command::Draw(_)
            | Command::Crossmatch(_)
            | Command::Convert(_)
            | Command::Generate(_)
            | Command::Devices(_)
            | Command::Bench(bench::Args { survey: false, .. })
    );
    signals::listen(can_stop_early);
    let ending = command.run();
    close_devices();
    let Err(error) = ending else { return 0 };
    let has_advice = can_stop_early || !matches!(error, Error::Unfinished { .. });
    output::tell(format_args!("{error}{}", if has_advice { advice(&error) } else { "" }));
    match error {
        Error::Device(kepflow::DeviceFault::Lost) => signals::end_at_once(1),
        Error::Setting(_) => 2,
        Error::Unfinished { .. } => 3,
        _ => 1,
    }
}

impl Command {
    fn run(self) -> kepflow::Result<()> {
        match self {
            Command::Crossmatch(args) => crossmatch::run(args),
            Command::Sample(args) => sample::run(args),
            Command::Solve(args) => solve::run(args),
            Command::Explain(args) => explain::run(args),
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
        }
    }
}

/// What the user can do about an error.
fn advice(error: &Error) -> &'static str {
    match error {
        Error::Unfinished { outcome: Outcome::TimeLimit, .. } => "; raise --time-limit",
        Error::Limit(Limit::ExchangesToCount { .. }) => "; leave out --method",
        Error::Limit(Limit::ChainLength { .. } | Limit::ChainsToList { .. }) => "; lower --max-chain",
        Error::Limit(Limit::ExchangesToList { .. } | Limit::DonorChoices { .. }) => {
            "; lower --max-cycle or --max-chain"
        }
        Error::Limit(Limit::ExchangesToSample { .. }) => {
            "; lower --max-cycle or --max-chain, or narrow the target"
        }
        _ => "",
    }
}

/// A usage error repeats the wrong argument, which may be any file's name.
fn as_text(mut error: clap::Error) -> clap::Error {
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand] {
        let Some(ContextValue::String(given)) = error.get(kind) else { continue };
        if let Cow::Owned(shown) = printable(given) {
            error.insert(kind, ContextValue::String(shown));
            // The tips repeat it too.
            error.remove(ContextKind::Suggested);
        }
    }
    error
}

/// clap lists all commands under one heading, so the list is written here.
fn with_grouped_help(cli: clap::Command) -> clap::Command {
    let styles = cli.get_styles();
    let (header, literal) = (styles.get_header(), styles.get_literal());
    let mut list = String::new();
    for (heading, names) in GROUPS {
        list += &format!("{header}{heading}:{header:#}\n");
        for name in names {
            let about =
                cli.find_subcommand(name).and_then(clap::Command::get_about).expect("each has its text");
            list += &format!("  {literal}{name:11}{literal:#}  {about}\n");
        }
        list += "\n";
    }
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{header}Options:{header:#}\n{{options}}{{after-help}}"
    );
    cli.help_template(template)
}

fn completions(shell: clap_complete::Shell) -> kepflow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "kepflow", &mut script);
    output::print(|out| out.write_all(&script))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn help_lists_every_command_once() {
        let cli = Cli::command();
        let mut commands: Vec<_> = cli.get_subcommands().map(clap::Command::get_name).collect();
        let mut listed: Vec<_> = GROUPS.iter().flat_map(|(_, names)| names.iter().copied()).collect();
        commands.sort_unstable();
        listed.sort_unstable();
        assert_eq!(listed, commands);
    }
}
