//! Standard output, messages and progress. Users' text goes through `printable` on its way to either stream.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::ops::ControlFlow;
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use kepflow::kidney::Plan;
use kepflow::report::summary::{Fact, count, expectation};
use kepflow::report::{Document, printable, printable_id};
use kepflow::{Control, Error, Progress, Result};
use serde::Serialize;

use super::caller;

/// The columns that a list may fill.
const LINE_WIDTH: usize = 104;
const SPINNER_TICK: Duration = Duration::from_millis(120);
const BUFFER_BYTES: usize = 1 << 16;

/// Writes to standard output. A reader that has left is no error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(source) if source.kind() != ErrorKind::BrokenPipe => {
            Err(Error::Io { path: "standard output".into(), source })
        }
        _ => Ok(()),
    }
}

pub fn print_json(document: &Document<impl Serialize>) -> Result<()> {
    if caller::is_present() {
        caller::reply(|reply| reply.document = document.text());
        return Ok(());
    }
    print(|out| document.write(out))
}

/// Gives a note to the caller, or else writes it to standard error.
pub fn tell(message: impl Display) {
    if caller::with(|caller| caller.reply.notes.push(message.to_string())).is_none() {
        to_standard_error(message);
    }
}

/// Writes one line, if that can be done.
pub fn to_standard_error(message: impl Display) {
    let _ = writeln!(io::stderr(), "kepflow: {}", printable(&message.to_string()));
}

/// A line of progress on standard error, shown only on a terminal and cleared when dropped.
pub struct Spinner(ProgressBar);

impl Spinner {
    pub fn new() -> Self {
        // Under --verbose, the log takes its place. A caller shows the progress itself.
        if log::log_enabled!(log::Level::Info) || caller::is_present() {
            return Self(ProgressBar::hidden());
        }
        let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {prefix}{wide_msg}")
            .expect("the template is valid");
        let spinner = ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
        spinner.enable_steady_tick(SPINNER_TICK);
        Self(spinner)
    }

    /// Says what the stages that follow are a part of.
    pub fn set_title(&self, title: &str) {
        self.0.set_prefix(format!("{}: ", printable(title)));
    }

    /// The caller's token, or else the one that Ctrl-C cancels, whose progress is shown here.
    pub fn control(&self) -> Control {
        if let Some(control) = caller::with(|caller| caller.control.clone()) {
            return control;
        }
        let spinner = self.0.downgrade();
        super::signals::control().watched(move |progress| {
            if let Some(spinner) = spinner.upgrade() {
                spinner.set_message(describe(progress));
            }
            ControlFlow::Continue(())
        })
    }

    pub fn clear(&self) {
        self.0.finish_and_clear();
    }
}

/// A job's progress, as one line for a person.
pub fn describe(progress: &Progress) -> String {
    let mut parts = vec![progress.stage.to_string()];
    parts.extend(progress.share.map(|share| format!("{:.0}%", 100.0 * share)));
    if progress.trajectories > 0 {
        parts.push(format!("{} trajectories", HumanCount(progress.trajectories)));
    }
    parts.extend(progress.loss.map(|loss| format!("loss {loss:.4}")));
    if let (Some(best), Some(bound), Some(gap)) = (progress.best, progress.bound, progress.gap()) {
        parts.push(format!("best {}, bound {}, gap {:.2}%", best as f32, bound as f32, 100.0 * gap));
    }
    parts.join(", ")
}

pub fn facts(out: &mut dyn Write, facts: &[Fact]) -> io::Result<()> {
    for Fact { title, text } in facts {
        writeln!(out, "{title:11}{}", printable(text))?;
    }
    Ok(())
}

/// Writes `items` with a separator between, in lines that fit a terminal.
pub fn wrapped(
    out: &mut dyn Write,
    items: impl IntoIterator<Item = impl Display>,
    separator: &str,
) -> io::Result<()> {
    let mut line = String::new();
    for item in items.into_iter().map(|item| item.to_string()) {
        if !line.is_empty() && line.len() + item.len() > LINE_WIDTH {
            writeln!(out, "  {}{}", std::mem::take(&mut line), separator.trim_end())?;
        }
        line = if line.is_empty() { item } else { line + separator + &item };
    }
    writeln!(out, "  {}", if line.is_empty() { "none" } else { &line })
}

/// Writes a plan as a work list, one exchange to a line.
pub fn plan(out: &mut dyn Write, title: &dyn Display, plan: &Plan) -> io::Result<()> {
    let exchanges = count(plan.exchanges.len(), "exchange");
    writeln!(out, "\nPlan {title}: value {}, {exchanges} (donor -> recipient)", plan.value)?;
    if let Some(expectation) = expectation(plan) {
        writeln!(out, "  {expectation}")?;
    }
    for exchange in &plan.exchanges {
        writeln!(out, "  {exchange}")?;
    }
    if !plan.waiting_list_donors.is_empty() {
        let donors: Vec<_> = plan.waiting_list_donors.iter().map(|donor| printable_id(donor)).collect();
        writeln!(out, "  left for the waiting list: {}", donors.join(", "))?;
    }
    Ok(())
}

/// Writes plans with their numbers.
pub fn plans(out: &mut dyn Write, plans: &[Plan]) -> io::Result<()> {
    for (one, number) in plans.iter().zip(1..) {
        plan(out, &number, one)?;
    }
    Ok(())
}
