//! The commands' flags, as the keywords of a [`Call`](super::Call).

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, PoisonError};

use clap::builder::Resettable;
use clap::{Arg, ArgAction, ArgMatches, Subcommand};
use kepflow::report::printable;
use kepflow::{Error, Result};

use super::args::ReadArgs;
use super::hypergrid::GridArgs;
use super::model_flags::Changes;
use super::training_flags::TrainingArgs;
use super::{Command, caller};

/// A caller always gets the JSON, and has its own help.
const NOT_KEYWORDS: [&str; 2] = ["json", "help"];
/// A caller that makes a model says these things later, when it trains.
const OF_A_RUN: [&str; 4] = ["trajectories", "plot", "curve", "out"];

/// What can be called: each command, and some things that are of no use in a terminal.
#[derive(Subcommand)]
pub enum Task {
    #[command(flatten)]
    Command(Box<Command>),
    Read {
        path: PathBuf,
        #[command(flatten)]
        reading: ReadArgs,
    },
    Gflownet(Box<TrainingArgs<Changes>>),
    Grid(GridArgs),
}

impl Task {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Command(command) => command.run(),
            Self::Read { path, reading } => {
                let pool = reading.pool(&path)?;
                caller::reply(|reply| reply.pools = vec![pool]);
                Ok(())
            }
            Self::Gflownet(_) | Self::Grid(_) => {
                Err(Error::Setting("this call has a method of its own".into()))
            }
        }
    }
}

static GRAMMAR: LazyLock<clap::Command> = LazyLock::new(|| {
    let verbose = Arg::new("verbose")
        .long("verbose")
        .help("Say on standard error why the run does what it does; 2 says more")
        .global(true)
        .action(ArgAction::Count);
    // A caller gets the pools themselves, so it need not name a file for them.
    let optional = |out: Arg| out.required(false).required_unless_present(Resettable::Reset);
    let mut grammar = Task::augment_subcommands(clap::Command::new("kepflow").arg(verbose))
        .no_binary_name(true)
        .mut_subcommand("gflownet", |command| {
            command.mut_args(|flag| {
                let is_of_a_run = OF_A_RUN.contains(&flag.get_id().as_str());
                flag.hide(is_of_a_run)
            })
        })
        .mut_subcommand("generate", |command| command.mut_arg("out", optional))
        .mut_subcommand("crossmatch", |command| command.mut_arg("out", optional));
    grammar.build();
    grammar
});

/// Parsing needs a grammar that it may change, and a copy costs as much as a small job.
static PARSER: LazyLock<Mutex<clap::Command>> = LazyLock::new(|| Mutex::new(GRAMMAR.clone()));

/// A keyword of a command.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Keyword {
    /// Its name.
    pub name: String,
    /// What it means, with its choices and its default.
    pub help: String,
}

/// The keywords that a [`Call`](super::Call) of this command takes.
///
/// # Errors
/// If there is no such command.
pub fn keywords(command: &str) -> Result<Vec<Keyword>> {
    let mut keywords = Vec::new();
    for (flag, long) in flags(self::command(command)?) {
        let mut help = flag.get_help().map(ToString::to_string).unwrap_or_default();
        if flag.get_num_args().is_some_and(|range| range.takes_values()) {
            let choices: Vec<_> =
                flag.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
            if !choices.is_empty() {
                help += &format!(" [one of: {}]", choices.join(", "));
            }
            if let [default] = flag.get_default_values() {
                help += &format!(" [default: {}]", default.display());
            }
        }
        keywords.push(Keyword { name: long.replace('-', "_"), help: reworded(&help) });
    }
    Ok(keywords)
}

pub(super) fn command(name: &str) -> Result<&'static clap::Command> {
    GRAMMAR.find_subcommand(name).ok_or_else(|| Error::Setting(format!("there is no command {name}")))
}

/// Each flag that is a keyword, with its long name.
fn flags(command: &clap::Command) -> impl Iterator<Item = (&Arg, &str)> {
    let named = command.get_arguments().filter_map(|flag| Some((flag, flag.get_long()?)));
    named.filter(|(flag, long)| !flag.is_hide_set() && !NOT_KEYWORDS.contains(long))
}

/// The flag of a keyword. One that a language reserves, such as `lambda`, may have an underscore at its end.
pub(super) fn flag<'a>(command: &'a clap::Command, keyword: &str) -> Option<(&'a Arg, &'a str)> {
    let name = keyword.strip_suffix('_').unwrap_or(keyword).replace('_', "-");
    flags(command).find(|(_, long)| *long == name)
}

pub(super) fn parse(
    command: &clap::Command,
    flags: Vec<OsString>,
    inputs: Vec<OsString>,
) -> Result<ArgMatches> {
    let json = command.get_arguments().any(|flag| flag.get_id() == "json").then_some("--json");
    let start = [command.get_name()].into_iter().chain(json).map(OsString::from);
    let arguments = start.chain(flags).chain(["--".into()]).chain(inputs);
    PARSER.lock().unwrap_or_else(PoisonError::into_inner).try_get_matches_from_mut(arguments).map_err(usage)
}

/// clap's message on one line, without its usage and tips.
pub(super) fn usage(error: clap::Error) -> Error {
    let message = error.to_string();
    let cause = message.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    Error::Setting(cause.lines().map(str::trim).collect::<Vec<_>>().join(" "))
}

/// The text, safe to print, with each flag as its keyword: `--max-chain` and `'--max-chain <L>'` become `` `max_chain` ``.
pub(super) fn reworded(text: &str) -> String {
    let text = printable(text);
    let mut pieces = text.split("--");
    let mut reworded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '-';
        let (name, mut rest) =
            piece.split_at(piece.find(|letter| !is_in_name(letter)).unwrap_or(piece.len()));
        let starts_word = reworded.is_empty() || reworded.ends_with([' ', '(', '\'']);
        if !starts_word || !GRAMMAR.get_subcommands().flat_map(flags).any(|(_, long)| long == name) {
            reworded += &format!("--{piece}");
            continue;
        }
        if let Some((_, after)) = rest.split_once('\'').filter(|_| reworded.ends_with('\'')) {
            reworded.pop();
            rest = after;
        }
        reworded += &format!("`{}`{rest}", name.replace('-', "_"));
    }
    reworded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_flags_are_reworded() {
        assert_eq!(reworded("lower --max-cycle or --max-chain"), "lower `max_cycle` or `max_chain`");
        assert_eq!(reworded("invalid value 'x' for '--seed <N>': no"), "invalid value 'x' for `seed`: no");
        assert_eq!(
            reworded("run--seed.csv: donor --7 (--sheet NAME)"),
            "run--seed.csv: donor --7 (`sheet` NAME)"
        );
    }
}
