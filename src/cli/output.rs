//! Standard output, messages and progress.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use kepflow::kidney::{Plan, Pool};
use kepflow::{Error, Result};
use serde::Serialize;
use serde_json::{Map, Value, json};

/// Writes to standard output. A reader that has left is no error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(source) if source.kind() != ErrorKind::BrokenPipe => {
            Err(Error::Io { path: "standard output".into(), source })
        }
        _ => Ok(()),
    }
}

/// Writes one message to standard error, if that can be done.
pub fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "kepflow: {message}");
}

/// The one JSON document of a command.
#[derive(Serialize)]
pub struct Document<'a, T> {
    version: &'static str,
    settings: Value,
    sha256: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pool: Option<Value>,
    /// The SHA-256 of each file that was read with the pool's own.
    #[serde(skip_serializing_if = "Map::is_empty")]
    companions: Map<String, Value>,
    #[serde(flatten)]
    result: T,
}

impl<'a, T: Serialize> Document<'a, T> {
    pub fn new(settings: Value, result: T) -> Self {
        Self {
            version: env!("CARGO_PKG_VERSION"),
            settings,
            sha256: None,
            pool: None,
            companions: Map::new(),
            result,
        }
    }

    pub fn of_file(self, sha256: Option<&'a str>) -> Self {
        Self { sha256, ..self }
    }

    pub fn about(self, pool: &'a Pool) -> Self {
        let size = json!({"recipients": pool.recipients().len(), "altruists": pool.altruists().count()});
        let companions =
            pool.sources().iter().skip(1).map(|file| (file.path.display().to_string(), json!(file.sha256)));
        Self { pool: Some(size), companions: companions.collect(), ..self.of_file(pool.sha256()) }
    }

    pub fn text(&self) -> String {
        serde_json::to_string(self).expect("results are plain data") + "\n"
    }

    pub fn print(&self) -> Result<()> {
        print(|out| {
            serde_json::to_writer(&mut *out, self).map_err(io::Error::from).and_then(|()| writeln!(out))
        })
    }
}

/// One JSON object with the fields of two.
pub fn merged(mut first: Value, second: Value) -> Value {
    second.as_object().into_iter().flatten().for_each(|(key, value)| first[key] = value.clone());
    first
}

/// A line of progress on standard error, shown only on a terminal and cleared when dropped.
pub fn spinner() -> ProgressBar {
    let style =
        ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}").expect("the template is valid");
    let spinner = ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(120));
    spinner
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn size(pool: &Pool) -> String {
    format!(
        "{}, {}",
        count(pool.recipients().len(), "recipient"),
        count(pool.altruists().count(), "altruist")
    )
}

/// The lines of a summary, each with its title.
pub type Facts = Vec<(&'static str, String)>;

pub fn facts(out: &mut dyn Write, facts: &Facts) -> io::Result<()> {
    facts.iter().try_for_each(|(title, text)| writeln!(out, "{title:11}{text}"))
}

/// Writes `items` with a separator between, in lines that fit a terminal.
pub fn wrapped(
    out: &mut dyn Write,
    items: impl IntoIterator<Item = impl Display>,
    separator: &str,
) -> io::Result<()> {
    let mut line = String::new();
    for item in items.into_iter().map(|item| item.to_string()) {
        if !line.is_empty() && line.len() + item.len() > 104 {
            writeln!(out, "  {}{}", std::mem::take(&mut line), separator.trim_end())?;
        }
        line = if line.is_empty() { item } else { line + separator + &item };
    }
    writeln!(out, "  {}", if line.is_empty() { "none" } else { &line })
}

/// Writes a plan as a work list, one exchange to a line.
pub fn plan(out: &mut dyn Write, number: &dyn Display, plan: &Plan) -> io::Result<()> {
    writeln!(
        out,
        "\nPlan {number}: value {}, {} (donor -> recipient)",
        plan.value,
        count(plan.exchanges.len(), "exchange")
    )?;
    plan.exchanges.iter().try_for_each(|exchange| writeln!(out, "  {exchange}"))?;
    if !plan.waiting_list_donors.is_empty() {
        writeln!(out, "  left for the waiting list: {}", plan.waiting_list_donors.join(", "))?;
    }
    Ok(())
}
