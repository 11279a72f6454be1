//! Probing the LP (Savelsbergh, 1994): forcing each item in turn, and dropping those that take the bound below the target.
//!
//! Where the bound is fractional, one set of duals leaves many exchanges that no plan on target uses, and many
//! recipients that it cannot show to be needed.

use super::model::Model;
use super::{Aim, Presolved};
use crate::Result;
use crate::control::{Deadline, in_parallel};
use crate::kidney::ids::ItemId;
use crate::lp::Verdict;

/// A gap below this is round-off: the bound is whole, and the duals have fixed all that they can.
const LEAST_GAP: f64 = 1e-3;
/// A larger problem has too little to drop for the work.
const MOST_COLUMNS: usize = 60_000;
/// The most work for one LP.
const LP_WORK: u64 = 1_000_000_000;
/// A round has so many probes, which run side by side. The number does not depend on the cores, so no result does.
const ROUND: usize = 32;
/// Probing goes on while its work is within an allowance, and so much more for each column that it has dropped. Two cores
/// do about a billion of work in a second.
const ALLOWANCE: u64 = 400_000_000;
const WORK_PER_DROP: u64 = 20_000_000;
const MOST_WORK: u64 = 60_000_000_000;
/// A column that an LP within the gap takes this much of is not worth probing in the same pass.
const WHOLE: f64 = 0.999;
/// A new pass starts if the last one dropped this share of its columns.
const FRUITFUL: f64 = 0.03;

#[derive(Default)]
struct Account {
    spent: u64,
    dropped: u64,
}

impl Account {
    fn pays(&self) -> bool {
        self.spent < (ALLOWANCE + WORK_PER_DROP * self.dropped).min(MOST_WORK)
    }
}

/// The columns of one item, or the one that leaves a person unmatched. An arc has one for each position or chain.
type Choice = Vec<usize>;

struct Probe {
    choice: Choice,
    verdict: Verdict,
    /// The columns that its LP takes whole.
    whole: Vec<usize>,
    work: u64,
}

impl Presolved {
    /// Drops exchanges, and requires vertices, for as long as probing pays and for at most half of the time left. It
    /// applies only to the optimal plans, since a slack leaves little to drop.
    pub fn probed(mut self, deadline: &Deadline) -> Result<Self> {
        let half = deadline.halved();
        let mut account = Account::default();
        while self.slack() == Some(0)
            && self.duals[self.floors.len() - 1].gap(&self.floors) >= LEAST_GAP
            && self.items.len() <= MOST_COLUMNS
        {
            let query = self.on_target();
            let aim = Aim::last_floor(&query);
            let model = Model::new(&query, &aim, false, 0);
            if model.columns() > MOST_COLUMNS {
                break;
            }
            let choices = choices(&model, self.items.len());
            let allowed = pass(&model, choices, model.limit(aim.least), &mut account, &half);
            let dropped = allowed.iter().filter(|&&is_allowed| !is_allowed).count();
            if dropped == 0 {
                break;
            }
            let mut kept: Vec<ItemId> = Vec::new();
            for (column, is_allowed) in allowed.into_iter().enumerate() {
                if is_allowed {
                    kept.extend(model.items(column));
                } else if let Some(person) = model.unmatched(column) {
                    self.required[person] = true;
                }
            }
            kept.sort_unstable();
            kept.dedup();
            let (before, had_arcs) = (self.items.len(), self.items.split().is_some());
            self = self.narrowed(&kept, deadline)?.fixed();
            log::info!("{} of {before} exchanges are left after probing", self.items.len());
            self.join_chains(self.most_chains);
            log::debug!("probing has dropped {} columns for {} of work", account.dropped, account.spent);
            let is_joined = had_arcs && self.items.split().is_none();
            if !is_joined && (dropped as f64) < FRUITFUL * model.columns() as f64 {
                break;
            }
        }
        Ok(self)
    }
}

/// What can be probed, with the most promising last. A person who must be matched tightens the most. After those, the
/// dearest items are the likeliest to fail.
fn choices(model: &Model, items: usize) -> Vec<Choice> {
    let mut choices = vec![Vec::new(); items];
    let mut unmatched = Vec::new();
    for column in 0..model.columns() {
        match model.unmatched(column) {
            Some(_) => unmatched.push(vec![column]),
            None => model.items(column).iter().for_each(|&item| choices[item].push(column)),
        }
    }
    choices.retain(|choice| !choice.is_empty());
    let cost =
        |choice: &Choice| choice.iter().map(|&column| model.cost(column)).fold(f64::INFINITY, f64::min);
    for list in [&mut choices, &mut unmatched] {
        list.sort_by_cached_key(|choice| cost(choice).to_bits());
    }
    [choices, unmatched].concat()
}

/// Probes each choice at most once. Returns, for each column, whether a plan on target may still use it.
fn pass(
    model: &Model,
    mut waiting: Vec<Choice>,
    limit: f64,
    account: &mut Account,
    deadline: &Deadline,
) -> Vec<bool> {
    let mut is_settled = vec![false; model.columns()];
    let mut allowed = vec![true; model.columns()];
    let mut root = model.root();
    while account.pays() && !deadline.passed() && !waiting.is_empty() {
        root.forbid(|column| !allowed[column]);
        if root.solve(limit, usize::MAX, LP_WORK) != Verdict::Within {
            break;
        }
        root.work = 0;
        let is_open = |choice: &Choice| {
            choice.iter().any(|&column| allowed[column]) && !choice.iter().any(|&column| is_settled[column])
        };
        let open = std::iter::from_fn(|| waiting.pop()).filter(is_open);
        let mut probes: Vec<_> = open
            .take(ROUND)
            .map(|choice| Probe { choice, verdict: Verdict::Unknown, whole: Vec::new(), work: 0 })
            .collect();
        in_parallel(&mut probes, |probe| {
            if deadline.passed() {
                return;
            }
            let mut forced = root.clone();
            model.force(&mut forced, &probe.choice);
            probe.verdict = forced.solve(limit, usize::MAX, LP_WORK);
            probe
                .whole
                .extend(forced.solution().filter(|&(_, share)| share > WHOLE).map(|(column, _)| column));
            probe.work = forced.work;
        });
        for Probe { choice, verdict, whole, work } in probes {
            account.spent += work;
            if verdict == Verdict::Refuted {
                for column in choice {
                    account.dropped += u64::from(std::mem::take(&mut allowed[column]));
                }
            } else if verdict == Verdict::Within {
                for column in whole {
                    is_settled[column] = true;
                }
            }
        }
    }
    allowed
}
