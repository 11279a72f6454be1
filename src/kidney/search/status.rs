//! Proving who is matched always, never or sometimes.

use serde::Serialize;

use super::{Answer, Presolved};
use crate::control::Deadline;
use crate::kidney::ids::{ItemId, Vertex};
use crate::kidney::problem::{Formulation, Selection};
use crate::{Estimate, Result};

/// A search that takes more than this work is put off until the others have had theirs, and then gets so many times as much.
const FIRST_WORK: u64 = 300_000_000;
const WORK_GROWTH: u64 = 16;
/// The work for the statuses of a sample that has not converged: under a minute on two cores.
pub(crate) const BOUNDED_WORK: u64 = 40_000_000_000;

/// Which of the plans on target match a recipient. All but `Unknown` are proved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Every one.
    Always,
    /// None.
    Never,
    /// Some, but not all.
    Sometimes,
    /// The job ended before the proof.
    Unknown,
}

impl Status {
    /// The chance that it proves, if any.
    pub(crate) fn chance(self) -> Option<Estimate> {
        match self {
            Self::Always => Some(Estimate { value: 1.0, stderr: 0.0 }),
            Self::Never => Some(Estimate { value: 0.0, stderr: 0.0 }),
            Self::Sometimes | Self::Unknown => None,
        }
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// What the known plans on target do with one recipient.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Seen {
    pub matched: bool,
    pub unmatched: bool,
}

impl Seen {
    /// Notes what a plan does with each of the first vertices.
    pub fn add_plan(seen: &mut [Self], items: &Formulation, plan: &[ItemId]) {
        for (seen, matched) in seen.iter_mut().zip(items.matched(plan)) {
            seen.matched |= matched;
            seen.unmatched |= !matched;
        }
    }

    /// The status, if no other plan treats the recipient in another way.
    pub fn status(self) -> Status {
        match (self.matched, self.unmatched) {
            (true, true) => Status::Sometimes,
            (true, false) => Status::Always,
            (false, _) => Status::Never,
        }
    }
}

/// Each recipient's status, and the plans that were found to prove some of them.
pub(crate) struct Proof {
    pub statuses: Vec<Status>,
    pub certificates: Vec<Selection>,
}

/// Proves the status of each recipient in `seen`. Two plans prove `Sometimes`. If one of them is missing, a search finds
/// it or shows that there is none.
pub(crate) fn prove(problem: &Presolved, seen: Vec<Seen>, deadline: &Deadline) -> Result<Proof> {
    prove_within(problem, seen, u64::MAX, deadline)
}

/// The same, but the statuses that are left after about so much work stay `Unknown`.
pub(crate) fn prove_within(
    problem: &Presolved,
    mut seen: Vec<Seen>,
    mut work_left: u64,
    deadline: &Deadline,
) -> Result<Proof> {
    let items = &problem.items;
    let is_in_an_item = items.matched(&Vec::from_iter(items.ids()));
    Seen::add_plan(&mut seen, items, &problem.best);
    let mut query = problem.on_target();
    let mut proof = Proof { statuses: vec![Status::Unknown; seen.len()], certificates: Vec::new() };
    // Those whom no known plan matches come first, since a lottery that is stopped needs a plan for each.
    let mut waiting: Vec<Vertex> = Vertex::below(seen.len()).collect();
    waiting.sort_by_key(|&recipient| seen[recipient].matched);
    let mut most_work = FIRST_WORK;
    loop {
        for &recipient in &waiting {
            let known = seen[recipient];
            proof.statuses[recipient] = if !is_in_an_item[recipient] {
                Status::Never
            } else if problem.required[recipient] {
                Status::Always
            } else if known.status() == Status::Sometimes || problem.floors.is_empty() {
                Status::Sometimes
            } else if work_left == 0 || deadline.passed() {
                Status::Unknown
            } else {
                let allowed = most_work.min(work_left);
                let mut unused = allowed;
                let answer = query
                    .clone()
                    .with_vertex(recipient, !known.matched)
                    .find_within(&mut unused, deadline)?;
                work_left -= allowed - unused;
                match answer {
                    Answer::Found(plan) | Answer::Stopped(Some(plan)) => {
                        Seen::add_plan(&mut seen, items, &plan);
                        proof.certificates.push(plan);
                        Status::Sometimes
                    }
                    Answer::Impossible => {
                        query = query.with_vertex(recipient, known.matched);
                        known.status()
                    }
                    Answer::Stopped(None) => Status::Unknown,
                }
            };
        }
        waiting.retain(|&recipient| proof.statuses[recipient] == Status::Unknown);
        log::debug!(
            "{} plans were found for the statuses, and {} are unknown",
            proof.certificates.len(),
            waiting.len()
        );
        if waiting.is_empty() || work_left == 0 || deadline.passed() {
            return Ok(proof);
        }
        most_work = most_work.saturating_mul(WORK_GROWTH);
    }
}
