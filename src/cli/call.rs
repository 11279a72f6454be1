//! Running a command for another program, with keywords in place of flags.

use std::any::TypeId;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::{ArgAction, ArgMatches, FromArgMatches};
use kepflow::kidney::{Objective, Plan, Pool};
use kepflow::{Control, Error, Result};

use super::caller::Caller;
use super::keywords::{self, Task};
use super::{advice, verbose};

/// The value of a keyword, or what stands in the place of a file.
#[derive(Clone, Debug)]
pub enum Argument {
    /// Whether a flag that takes no value is given.
    Switch(bool),
    /// A value, as it would be typed.
    Text(OsString),
    /// A pool, in place of its file.
    Pool(Pool),
    /// The content of a file that is not on any disk.
    File {
        /// What messages call it.
        name: String,
        /// Its bytes.
        content: Vec<u8>,
    },
    /// A level of the objective, such as a [custom](Objective::custom) one.
    Level(Objective),
    /// The values of a flag that is repeated, or that takes a list.
    List(Vec<Argument>),
}

/// What a command gives its caller. It prints nothing, but writes the files that it was asked for.
#[derive(Clone, Default)]
pub struct Reply {
    /// What `--json` prints. The plans of `sample`, and all but the first of `solve`, are left out, since they may be millions.
    /// So may a lottery's fallbacks be: see [`saved`](Self::saved).
    pub document: String,
    /// The plans, in the document's order.
    pub plans: Vec<Plan>,
    /// The pool that the plans are of, or those that were read or made.
    pub pools: Vec<Pool>,
    /// What the command would say on standard error.
    pub notes: Vec<String>,
    /// Why the result is not final, if it is not.
    pub unfinished: Option<String>,
    pub(super) completion: Option<Arc<Completion>>,
}

/// The work that is left to make a whole document.
type Completion = dyn Fn(&Control) -> Result<String> + Send + Sync;

impl Reply {
    /// The document as a file for another command, such as `draw`. For a lottery, this finds the fallbacks.
    ///
    /// # Errors
    /// As for [`Problem::fallbacks`](kepflow::kidney::Problem::fallbacks).
    pub fn saved(&self, control: &Control) -> Result<String> {
        self.completion.as_ref().map_or_else(|| Ok(self.document.clone()), |complete| complete(control))
    }
}

/// One run of a command. The flags' names, defaults and checks are the command's own.
///
/// ```
/// use kepflow::Control;
/// use kepflow::cli::{Argument, Call};
///
/// let mut call = Call::new("solve")?;
/// call.input(Argument::Text("examples/pools/uk250.json".into()));
/// call.keyword("max_chain", Argument::Text("2".into()))?;
/// let reply = call.run(&Control::new())?;
/// assert_eq!(reply.plans[0].recipients().count(), 101);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Call {
    command: &'static clap::Command,
    flags: Vec<OsString>,
    inputs: Vec<OsString>,
    files: Vec<(PathBuf, Vec<u8>)>,
    caller: Caller,
}

impl Call {
    /// A call of a command, or of `read`, which only reads a pool. Calls of [`gflownet`](Self::gflownet) and
    /// [`grid`](Self::hypergrid) end in methods of their own.
    ///
    /// # Errors
    /// If there is no such command.
    pub fn new(command: &str) -> Result<Self> {
        let command = keywords::command(command)?;
        Ok(Self {
            command,
            flags: Vec::new(),
            inputs: Vec::new(),
            files: Vec::new(),
            caller: Caller::default(),
        })
    }

    /// Adds an argument that has no flag, such as the pool.
    pub fn input(&mut self, input: Argument) {
        let texts = self.texts(input);
        self.inputs.extend(texts);
    }

    /// Adds a flag. The keyword is its name, with underscores for hyphens.
    ///
    /// # Errors
    /// A message, if there is no such keyword or it takes another kind of argument.
    pub fn keyword(&mut self, keyword: &str, argument: Argument) -> Result<(), String> {
        let Some((flag, long)) = keywords::flag(self.command, keyword) else {
            return Err(format!("unexpected keyword argument '{keyword}'"));
        };
        let name = OsString::from(format!("--{long}"));
        let with_value = |value: &OsStr| OsString::from_iter([&name, OsStr::new("="), value]);
        let arity = flag.get_num_args().map_or(0, |range| range.min_values());
        match (argument, flag.get_action()) {
            (Argument::Switch(is_given), _) if arity == 0 => self.flags.extend(is_given.then_some(name)),
            (Argument::Switch(_), _) if flag.get_value_parser().type_id() != TypeId::of::<bool>() => {
                return Err(format!("`{keyword}` takes a value, not true or false"));
            }
            (Argument::Text(times), ArgAction::Count) => {
                let times = times.to_str().and_then(|times| times.parse::<u8>().ok());
                let times = times.ok_or_else(|| format!("`{keyword}` takes a small whole number"))?;
                self.flags.extend(vec![name; times.into()]);
            }
            _ if arity == 0 => return Err(format!("`{keyword}` is true or false")),
            (argument, ArgAction::Append) => {
                for values in self.texts(argument).chunks(arity) {
                    match values {
                        // In this form, a value may start with a hyphen.
                        [value] => self.flags.push(with_value(value)),
                        _ => self.flags.extend([&name].into_iter().chain(values).cloned()),
                    }
                }
            }
            (argument, _) => {
                let list = self.texts(argument).join(OsStr::new(","));
                self.flags.push(with_value(&list));
            }
        }
        Ok(())
    }

    /// Runs the command on this thread, under `control`.
    ///
    /// # Errors
    /// Where the command would exit with code 1 or 2, or with 3 and nothing to print. [`in_keywords`] gives the message.
    pub fn run(self, control: &Control) -> Result<Reply> {
        let (ending, mut reply) = self
            .with_matches(control, |matches| Task::from_arg_matches(matches).map_err(keywords::usage)?.run());
        match ending {
            Err(error @ Error::Unfinished { .. }) if !reply.document.is_empty() => {
                reply.unfinished = Some(in_keywords(&error));
            }
            ending => ending?,
        }
        Ok(reply)
    }

    /// Parses the arguments, and does the `work` for the caller.
    pub(super) fn with_matches<T>(
        self,
        control: &Control,
        work: impl FnOnce(&ArgMatches) -> Result<T>,
    ) -> (Result<T>, Reply) {
        let Self { command, flags, inputs, files, mut caller } = self;
        caller.control = control.within(Duration::MAX);
        let run = || {
            let matches = keywords::parse(command, flags, inputs)?;
            verbose::start(matches.get_count("verbose"));
            crate::input::with_files(files, || work(&matches))
        };
        let (ending, mut reply) = caller.during(run);
        for note in &mut reply.notes {
            *note = keywords::reworded(note);
        }
        (ending, reply)
    }

    /// The argument as it would be typed. What cannot be typed is kept, and a name stands for it.
    fn texts(&mut self, argument: Argument) -> Vec<OsString> {
        let text = match argument {
            Argument::List(items) => return items.into_iter().flat_map(|item| self.texts(item)).collect(),
            Argument::Switch(is_given) => is_given.to_string().into(),
            Argument::Text(text) => text,
            Argument::Pool(pool) => {
                let path = match pool.sources() {
                    [file, ..] if self.caller.pools.is_empty() => file.path.clone(),
                    _ => stand_in("pool", self.caller.pools.len()),
                };
                self.caller.pools.push((path.clone(), pool));
                path.into()
            }
            Argument::File { name, content } => {
                let is_taken = self.files.iter().any(|(path, _)| *path == stand_in(&name, 0));
                let path = stand_in(&name, if is_taken { self.files.len() } else { 0 });
                self.files.push((path.clone(), content));
                path.into()
            }
            Argument::Level(level) => {
                let name = format!("<level {}>", self.caller.levels.len() + 1);
                self.caller.levels.push((name.clone(), level));
                name.into()
            }
        };
        vec![text]
    }
}

/// A name that no file is likely to have, for something that comes after so many others of its kind.
fn stand_in(kind: &str, others: usize) -> PathBuf {
    if others == 0 { format!("<{kind}>") } else { format!("<{kind} {}>", others + 1) }.into()
}

/// The command's message for an error, with keywords in place of flags.
pub fn in_keywords(error: &Error) -> String {
    keywords::reworded(&format!("{error}{}", advice(error)))
}
