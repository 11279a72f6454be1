//! Flags that several commands share.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use kepflow::kidney::{
    Booking, Demography, Format, Generator, Group, Objective, Pool, Problem, ReadOptions, Rules, Uk,
};
use kepflow::report::Subject;
use kepflow::{Control, Destination, Error, Gpu, Result};

use super::output::{Spinner, tell};
use super::{caller, opened};

/// The size of the pool that `sample` makes when it is given none: large enough to have many plans, and quick.
const EXAMPLE_PAIRS: usize = 150;
const EXAMPLE_ALTRUISTS: usize = 7;

/// The programme's rules, and the limits of one run.
#[derive(clap::Args)]
pub struct RuleArgs {
    /// The most recipients in a cycle; 0 for no cycles [default: 3]
    #[arg(long, value_name = "K")]
    max_cycle: Option<usize>,
    /// The most recipients in a chain: a number (0 for no chains), or `unlimited` [default: 2]
    #[arg(long, value_name = "L", value_parser = chain_limit)]
    max_chain: Option<usize>,
    /// Levels in order of rank: transplants, weight, expected, expected-weight, identical-groups, sensitised:P, exchanges,
    /// sum:NAME, least:NAME, effective-two-way, three-way (fewest), back-arcs, uk-score; or uk [default: transplants]
    #[arg(long, value_name = "NAME[,NAME]", value_parser = levels)]
    objective: Option<std::vec::Vec<Objective>>,
    /// Give up after this long, print what is known, and exit with code 3
    #[arg(long, value_name = "SECONDS", default_value = "3600", value_parser = seconds)]
    pub time_limit: Duration,
    /// Fixes every random choice
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

impl RuleArgs {
    pub fn rules(&self) -> Rules {
        self.over(Rules::default())
    }

    fn over(&self, defaults: Rules) -> Rules {
        Rules {
            max_cycle: self.max_cycle.unwrap_or(defaults.max_cycle),
            max_chain: self.max_chain.unwrap_or(defaults.max_chain),
            objective: self.objective.clone().unwrap_or(defaults.objective),
        }
    }

    /// The token for all the work of a command that began at `start`. It ends at the time limit, or at Ctrl-C.
    pub fn control(&self, spinner: &Spinner, start: Instant) -> Control {
        spinner.control().within(self.time_limit.saturating_sub(start.elapsed()))
    }
}

/// Reads a list of levels, among which a caller may have put its own.
fn levels(names: &str) -> Result<Vec<Objective>> {
    let given = caller::with(|caller| caller.levels.clone()).unwrap_or_default();
    let mut levels = Vec::new();
    for name in names.split(',') {
        match given.iter().find(|(stand_in, _)| stand_in == name) {
            Some((_, level)) => levels.push(level.clone()),
            None => levels.extend(Objective::list(name)?),
        }
    }
    Ok(levels)
}

/// The library names no flags. These are its words for each.
const HINTS: [(&str, &str); 8] = [
    ("for want of typing", "--partial-typing keeps them"),
    ("needs a chance of failure", "--failure P"),
    ("without a donor are never matched", "unless with --waiting-list"),
    ("the index base", "--index-base"),
    ("the format is given", "--format NAME"),
    ("choose the sheet", "--sheet NAME"),
    ("choose the column", "--column ROLE=HEADER"),
    ("choose no column", "--column ROLE="),
];

#[derive(clap::Args)]
pub struct ReadArgs {
    /// The pool's format, whatever the file's name
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = formats())]
    format: Option<Format>,
    /// The column of a spreadsheet that has a role, as in donor="Donor no"; may be repeated
    #[arg(long, value_name = "ROLE=HEADER", value_parser = column)]
    column: Vec<(String, String)>,
    /// The sheet of a workbook that holds the pool [default: the only one that could]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The number of the first pair in a list of arcs [default: 0, but 1 for a Graph_* with no pair 0]
    #[arg(long, value_name = "0|1", value_parser = clap::value_parser!(u8).range(0..=1))]
    index_base: Option<u8>,
}

fn formats() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(Format::ALL.map(Format::name)).try_map(|name| name.parse::<Format>())
}

pub fn column(text: &str) -> Result<(String, String), &'static str> {
    let (role, header) = text.split_once('=').ok_or("expected ROLE=HEADER")?;
    Ok((role.trim().into(), header.trim().into()))
}

pub fn with_flags(text: &str) -> String {
    let flags = HINTS.iter().filter(|(words, _)| text.contains(words));
    flags.fold(text.into(), |text, (_, flag)| format!("{text} ({flag})"))
}

/// An error of reading, with the flags that it calls for.
pub fn hinted(error: Error) -> Error {
    match error {
        Error::File { path, cause } => Error::File { path, cause: with_flags(&cause) },
        other => other,
    }
}

impl ReadArgs {
    pub fn options(&self) -> ReadOptions {
        ReadOptions {
            index_base: self.index_base.map(Into::into),
            format: self.format,
            columns: self.column.clone(),
            sheet: self.sheet.clone(),
        }
    }

    /// Reads a pool, and tells the user what in it is ignored or implausible.
    pub fn pool(&self, path: &Path) -> Result<Pool> {
        self.pool_with(path, false)
    }

    fn pool_with(&self, path: &Path, waiting_list: bool) -> Result<Pool> {
        if let Some(pool) = self.given(path)? {
            return Ok(if waiting_list { pool.with_waiting_list() } else { pool });
        }
        let pool = Pool::read_with(path, self.options()).map_err(hinted)?;
        let pool = if waiting_list { pool.with_waiting_list() } else { pool };
        for note in pool.notes() {
            tell(format_args!("{}: {}", path.display(), with_flags(note)));
        }
        Ok(pool)
    }

    /// The pool that a caller has given under this name. It was told of the notes when it read the pool.
    fn given(&self, path: &Path) -> Result<Option<Pool>> {
        let found = caller::with(|caller| caller.pools.iter().find(|(name, _)| name == path).cloned());
        let Some((_, pool)) = found.flatten() else { return Ok(None) };
        refuse_idle([(
            self.options() != ReadOptions::default(),
            "--format, --column, --sheet and --index-base are for a file, and this pool has been read",
        )])?;
        Ok(Some(pool))
    }

    /// The pool of a file whose times and failures are read apart, and so are not said to be ignored.
    pub fn dynamic_pool(&self, path: &Path) -> Result<Pool> {
        refuse_idle([(self.given(path)?.is_some(), "--replay needs the pool's file, which has the times")])?;
        let pool = Pool::read_with(path, self.options())?;
        let is_of_times = |note: &str| note.contains("arrival") || note.contains("failing_transplants");
        for note in pool.notes().iter().filter(|note| !is_of_times(note)) {
            tell(format_args!("{}: {note}", path.display()));
        }
        Ok(pool)
    }

    pub fn pools(&self, paths: &[PathBuf]) -> Result<Vec<Pool>> {
        paths.iter().map(|path| self.pool(path)).collect()
    }
}

/// The files that these pools were read from.
pub fn sources(pools: &[Pool]) -> impl Iterator<Item = &Path> {
    pools.iter().flat_map(Pool::sources).map(|source| source.path.as_path())
}

/// One pool, and the question that is put to it.
#[derive(clap::Args)]
pub struct PoolArgs {
    /// The pool: .json, .yaml, .xml, .csv, .xlsx, .ods, .wmd, .input, .txt or Graph_*, perhaps with .xz; - is standard input
    #[arg(value_name = "POOL", required = true)]
    path: Option<PathBuf>,
    #[command(flatten)]
    pub run: RuleArgs,
    /// Only plans with this recipient:ID, donor:ID or arc:DONOR:RECIPIENT; may be repeated
    #[arg(long, value_name = "WHO")]
    require: Vec<String>,
    /// Only plans without them, as after a failed crossmatch; may be repeated
    #[arg(long, value_name = "WHO")]
    exclude: Vec<String>,
    /// Keep the exchanges in this JSON of `draw` or `solve`, but for those that an --exclude touches; its rules are the defaults
    #[arg(long, value_name = "PLAN.json")]
    keep: Option<PathBuf>,
    /// The chance that an arc fails, where it has no `failure` of its own
    #[arg(long, value_name = "P", value_parser = finite)]
    failure: Option<f64>,
    /// Let a recipient with no donor end a chain
    #[arg(long)]
    waiting_list: bool,
    /// Add figures for each value of this attribute, such as country or centre
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    #[arg(skip)]
    booking: OnceCell<Booking>,
    #[command(flatten)]
    reading: ReadArgs,
}

impl PoolArgs {
    /// The plan of `--keep`, which is read once.
    fn booking(&self) -> Result<Option<&Booking>> {
        if let (Some(path), None) = (&self.keep, self.booking.get()) {
            let booking = Booking::read(path)?;
            self.booking.get_or_init(|| booking);
        }
        Ok(self.booking.get())
    }

    /// What the flags say, and otherwise what the kept plan does.
    pub fn rules(&self) -> Result<Rules> {
        let Some(booking) = self.booking()? else { return Ok(self.run.rules()) };
        let mut terms = booking.terms.clone();
        // The file's levels may be a caller's own, which cannot be read back.
        if self.run.objective.is_some() {
            terms.objective = Some(Objective::Transplants.to_string());
        }
        Ok(self.run.over(terms.rules().map_err(|error| blame(self.keep.as_deref(), error))?))
    }

    pub fn read(&self) -> Result<Subject> {
        let terms = self.booking()?.map(|booking| booking.terms.clone()).unwrap_or_default();
        let mut pool = match &self.path {
            Some(path) => self.reading.pool_with(path, self.waiting_list || terms.waiting_list)?,
            None => {
                tell("no pool was given, so this is a generated one, of no real patients");
                let demography = Demography::Uk(Uk::default());
                Generator { demography, pairs: EXAMPLE_PAIRS, altruists: EXAMPLE_ALTRUISTS, poisson: false }
                    .pool(0, 0)?
            }
        };
        if let Some(chance) = self.failure.or(terms.failure) {
            pool = pool.with_failure(chance)?;
        }
        let mut subject = Subject::new(&pool);
        subject.require.clone_from(&self.require);
        // What had failed before the kept plan was made has still failed.
        subject.exclude = terms.exclude;
        subject.exclude.retain(|earlier| !self.exclude.contains(earlier));
        subject.exclude.extend_from_slice(&self.exclude);
        subject.reading = self.reading.options();
        subject.by.clone_from(&self.by);
        let subject = self.restrict(subject).map_err(|error| self.blame(error))?;
        caller::reply(|reply| reply.pools = vec![subject.pool.clone()]);
        Ok(subject)
    }

    fn restrict(&self, mut subject: Subject) -> Result<Subject> {
        let whole = subject.pool.clone();
        let parties =
            |texts: &[String]| texts.iter().map(|text| whole.party(text)).collect::<Result<Vec<_>>>();
        let excluded = parties(&subject.exclude)?;
        if let Some(booking) = self.booking()? {
            (subject.pool, subject.kept) = whole.keeping(&booking.plan, &excluded)?;
            subject.booking = Some(booking.source.clone());
        } else if !excluded.is_empty() {
            subject.pool = whole.excluding(&excluded)?;
        }
        subject.pool = subject.pool.requiring(&parties(&subject.require)?)?;
        if let Some(attribute) = &self.by {
            subject.groups = Group::by(&whole, attribute)?;
        }
        Ok(subject)
    }

    /// Finds the optimum, which all of a command's jobs share.
    pub fn problem(&self, subject: &Subject, control: &Control) -> Result<Problem> {
        Problem::new(&subject.pool, &self.rules()?, control).map_err(|error| self.blame(error))
    }

    pub fn blame(&self, error: Error) -> Error {
        blame(self.path.as_deref(), error)
    }
}

/// Names the file in an error that its content caused.
pub fn blame(path: Option<&Path>, error: Error) -> Error {
    match (error, path) {
        (Error::Input(cause), Some(path)) => Error::File { path: path.into(), cause: with_flags(&cause) },
        (other, _) => other,
    }
}

/// Checks that each output can be written, and is neither another output nor an input.
pub fn destinations<'a, const N: usize>(
    outputs: [&'a Option<PathBuf>; N],
    inputs: impl IntoIterator<Item = &'a Path>,
) -> Result<[Option<Destination>; N]> {
    let mut opened =
        Destination::apart(outputs.iter().filter_map(|path| path.as_deref()), inputs)?.into_iter();
    Ok(outputs.map(|path| path.as_ref().and_then(|_| opened.next())))
}

#[derive(clap::Args)]
pub struct DeviceArgs {
    /// The adapter to use: any words of its line in `kepflow devices`. For sample, lottery and simulate, `none` uses no adapter
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
}

impl DeviceArgs {
    pub fn open(&self) -> Result<Gpu> {
        match self.device.as_deref() {
            Some("none") => {
                Err(Error::NoAdapter("this job needs an adapter, so --device cannot be none".into()))
            }
            name => opened::device(name),
        }
    }

    /// For a command that can do without: `None` if there is no adapter, or if `none` is asked for.
    pub fn open_if_any(&self) -> Result<Option<Gpu>> {
        match self.device.as_deref() {
            Some("none") => Ok(None),
            Some(name) => opened::device(Some(name)).map(Some),
            None => match opened::device(None) {
                Err(Error::NoAdapter(_)) => Ok(None),
                device => device.map(Some),
            },
        }
    }
}

pub fn chain_limit(text: &str) -> Result<usize, &'static str> {
    if text == "unlimited" {
        Ok(Rules::UNLIMITED)
    } else {
        text.parse().or(Err("it must be a whole number, or unlimited"))
    }
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("expected a number of seconds, 0 or more")
}

/// Fails with the message of the first flag that was given and would do nothing.
pub fn refuse_idle<const N: usize>(flags: [(bool, &str); N]) -> Result<()> {
    match flags.into_iter().find(|&(is_idle, _)| is_idle) {
        Some((_, message)) => Err(Error::Setting(message.into())),
        None => Ok(()),
    }
}

pub fn finite(text: &str) -> Result<f64, &'static str> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite()).ok_or("expected a number")
}
