//! Looking for plans on target that differ widely: a solution pool, whose plans are called *scouts*.
//!
//! They show the policies families of plans that annealing can miss: where the LP's bound is not reached, the shortfall
//! must fall somewhere, and each place is a family.

use indexmap::IndexSet;
use rand::SeedableRng;
use rand::seq::{IndexedRandom, SliceRandom};

use super::branch_and_bound::{Branching, Setting, Subtree};
use super::mender::Mender;
use super::model::Model;
use super::{Aim, Answer, Presolved, enumerate};
use crate::control::{Deadline, in_parallel};
use crate::kidney::ids::ItemId;
use crate::kidney::problem::Selection;
use crate::kidney::{Target, Value};
use crate::lp::Verdict;
use crate::random::Random;
use crate::{Outcome, Result};

/// A try passes over every item, so there are fewer where the items, times the tries, would be more than this.
const TRY_WORK: usize = 20_000_000;
/// All the tries together may take as many steps as so many that fail.
const FAILURES: u64 = 100;
/// With fewer scouts than this the plans may be few, and the MIP tries to find them all.
const FEW: usize = 24;
/// The work that one search of the LP's tree may take, and all of them together: about eight seconds on two cores.
const TREE_WORK: u64 = 150_000_000;
const ALL_TREES_WORK: u64 = 10_000_000_000;
/// So many trees are searched side by side, on at most so many items.
const TREES: usize = 8;
const TREE_COLUMNS: usize = 200_000;
/// What the MIP may spend once they are no longer few: about three seconds. Counting work in place of time lets a run
/// repeat exactly.
const MIP_WORK: u64 = 3_000_000_000;
/// The most items that the MIP is given.
const MIP_COLUMNS: usize = 15_000;
/// The MIP is quick on so few items. Where a proof is wanted though not needed, it gets this part of its usual work.
const QUICK_COLUMNS: usize = 2000;
const QUICK_WORK_DIVISOR: u64 = 16;
/// In the arc formulation, up to so many plans are simply listed.
const SHORT_LIST: usize = 512;
/// Under a beta, scouts are also sought among the plans whose log reward is within this much of the optimum's: those
/// that weigh at least 2% as much.
const NEAR_OPTIMAL: f64 = 4.0;

/// How much of the target the scouts are known to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Coverage {
    /// It is proved that they use every item that a plan on target can.
    Complete,
    /// They are many, so a missing family would probably show.
    Wide,
    /// They are few and that is not proved, so nothing could show a family to be missing. The outcome says why.
    Unexplored(Outcome),
}

pub(crate) struct Scouts {
    pub plans: Vec<Selection>,
    pub coverage: Coverage,
}

impl Scouts {
    /// Finds the scouts for a target, whose problem this is. Up to so many `tries` each force one item into a plan.
    ///
    /// If it is proved that no plan uses any other item than theirs, the problem loses those items. That is usual with
    /// scores, where the duals fix little.
    pub fn find(problem: &mut Presolved, target: Target, tries: usize, deadline: &Deadline) -> Result<Self> {
        let mut scouts = Self::search(problem, false, tries, deadline)?;
        if scouts.coverage == Coverage::Complete && problem.items.split().is_none() {
            let mut used = scouts.plans.concat();
            used.sort_unstable();
            used.dedup();
            *problem = problem.narrowed(&used, deadline)?;
            for plan in &mut scouts.plans {
                *plan = ItemId::among(plan, &used);
            }
        }
        if let Target::Beta(beta) = target
            && beta > 0.0
        {
            scouts.add_near_optimal(problem, beta, tries, deadline)?;
        }
        log::info!("{} scouts, with coverage {:?}", scouts.plans.len(), scouts.coverage);
        Ok(scouts)
    }

    /// Under a beta every plan is on target, but the best ones may hold nearly all the weight, and be as hard to reach
    /// as ever. So the optimal plans get scouts of their own, and so do those near them.
    ///
    /// No cut then leads the populations to those plans, so they may well be unable to vouch for the scouts. A proof that
    /// the scouts are complete makes that unnecessary, and is tried for if it is cheap.
    fn add_near_optimal(
        &mut self,
        problem: &Presolved,
        beta: f64,
        tries: usize,
        deadline: &Deadline,
    ) -> Result<()> {
        let near = Target::Slack((NEAR_OPTIMAL / beta).min(Target::MAX_SLACK)).slack();
        let unit = problem.items.unit(problem.items.levels() - 1);
        // What is proved of the whole target holds for each part, and so does a failure to explore any part.
        let mut settled = (self.coverage != Coverage::Wide).then_some(self.coverage);
        for slack in [Value(0)].into_iter().chain(near.filter(|&near| near >= unit)) {
            let (band, origins) = problem.with_floor(slack);
            let mut found = Self::search(&band, true, tries, deadline)?;
            found.plans.extend(random_walk(&band, tries, deadline));
            self.plans
                .extend(found.plans.iter().map(|plan| plan.iter().map(|&item| origins[item]).collect()));
            if matches!(found.coverage, Coverage::Unexplored(_)) {
                settled = settled.or(Some(found.coverage));
            }
            self.coverage = settled.unwrap_or(found.coverage);
        }
        Ok(())
    }

    /// Looks for plans that use items which no earlier one did. The MIP's part takes at most half of the time left.
    fn search(problem: &Presolved, wants_proof: bool, tries: usize, deadline: &Deadline) -> Result<Self> {
        // With no floor, sweeps lead from any plan to any other.
        if problem.floors.is_empty() {
            return Ok(Self { plans: vec![problem.best.clone()], coverage: Coverage::Wide });
        }
        let mut search = Search { problem, unseen: vec![true; problem.items.len()], plans: Vec::new() };
        search.add(problem.best.clone());
        let failures = search.by_mending(tries, deadline);

        // Where a local search cannot move, neither can sweeps, and only exact searches find the plans that stand alone.
        let fits_mip = problem.items.len() <= MIP_COLUMNS;
        let found = search.plans.len();
        let is_rigid = found < FEW && (fits_mip || failures > found || deadline.passed());
        let half = deadline.halved();
        if !is_rigid {
            let is_quick = problem.items.len() <= QUICK_COLUMNS && problem.items.split().is_none();
            let is_complete =
                wants_proof && is_quick && search.by_mip(MIP_WORK / QUICK_WORK_DIVISOR, &half)?;
            return Ok(Self {
                plans: search.plans,
                coverage: if is_complete { Coverage::Complete } else { Coverage::Wide },
            });
        }
        if problem.items.split().is_some() {
            // The MIP is slow on arcs, and the list may be short.
            let list = enumerate::list(problem, None, SHORT_LIST, &half)?;
            if list.complete {
                return Ok(Self { plans: list.plans, coverage: Coverage::Complete });
            }
        }
        let is_complete = search.by_trees(tries, &half)?
            || (fits_mip && search.plans.len() < FEW && search.by_mip(MIP_WORK, &half)?);
        let coverage = if is_complete {
            Coverage::Complete
        } else if search.plans.len() < FEW || half.passed() {
            Coverage::Unexplored(half.unfinished())
        } else {
            Coverage::Wide
        };
        Ok(Self { plans: search.plans, coverage })
    }
}

/// The different plans of a walk that forces one random item after another. Plans that were sought for their new items
/// are alike in all the rest, and a policy that is taught only those learns a corner of their family.
fn random_walk(problem: &Presolved, tries: usize, deadline: &Deadline) -> IndexSet<Selection> {
    let target = problem.on_target();
    let items: Vec<ItemId> = target.items.ids().collect();
    let mut random = Random::seed_from_u64(0);
    let mut plans = IndexSet::new();
    let mut last = problem.best.clone();
    let mender = Mender::new(&target);
    let mut steps_left = FAILURES * mender.most_steps();
    for _ in 0..affordable(problem, tries) {
        let Some(&item) = items.choose(&mut random).filter(|_| steps_left > 0 && !deadline.passed()) else {
            break;
        };
        let (found, steps) = mender.mend(&last, item, deadline);
        steps_left = steps_left.saturating_sub(steps);
        if let Some(plan) = found {
            plans.insert(plan.clone());
            last = plan;
        }
    }
    plans
}

fn affordable(problem: &Presolved, tries: usize) -> usize {
    (TRY_WORK / (problem.items.len() + 1)).clamp(FEW, tries)
}

struct Search<'a> {
    problem: &'a Presolved,
    /// For each item: whether no scout has it.
    unseen: Vec<bool>,
    plans: Vec<Selection>,
}

impl Search<'_> {
    fn add(&mut self, plan: Selection) {
        for &item in &plan {
            self.unseen[item] = false;
        }
        self.plans.push(plan);
    }

    /// Forces unseen items into the last plan, one at a time. Returns how many tries failed.
    fn by_mending(&mut self, tries: usize, deadline: &Deadline) -> usize {
        let target = self.problem.on_target();
        let mut order: Vec<ItemId> = target.items.ids().collect();
        order.shuffle(&mut Random::seed_from_u64(0));
        let mut tries_left = affordable(self.problem, tries);
        let mender = Mender::new(&target);
        let mut steps_left = FAILURES * mender.most_steps();
        let mut failures = 0;
        for item in order {
            if tries_left == 0 || steps_left == 0 || deadline.passed() {
                break;
            } else if !self.unseen[item] {
                continue;
            }
            let (found, steps) = mender.mend(&self.plans[self.plans.len() - 1], item, deadline);
            tries_left -= 1;
            steps_left = steps_left.saturating_sub(steps);
            match found {
                Some(plan) => self.add(plan),
                None => failures += 1,
            }
        }
        failures
    }

    /// Forces unseen items into the LP, and branches from there, until there are so many scouts. Long chains suit this
    /// better than tabu search. True if it proves that there are no more.
    fn by_trees(&mut self, most: usize, deadline: &Deadline) -> Result<bool> {
        let query = self.problem.on_target();
        if query.items.split().is_some() || query.items.len() > TREE_COLUMNS {
            return Ok(false);
        }
        let aim = Aim::last_floor(&query);
        let model = Model::new(&query, &aim, false, 0);
        let setting = Setting { query: &query, aim: &aim, model: &model, branching: Branching::Diving };
        let mut root = model.root();
        // The first columns are the items.
        let mut waiting: Vec<ItemId> = query.items.ids().collect();
        waiting.shuffle(&mut Random::seed_from_u64(0));
        let mut is_refuted = vec![false; model.columns()];
        let mut work = 0;
        while work < ALL_TREES_WORK && self.plans.len() < most && !deadline.passed() {
            root.forbid(|column| is_refuted[column]);
            let unseen = std::iter::from_fn(|| waiting.pop()).filter(|&item| self.unseen[item]);
            let mut trees: Vec<_> =
                unseen.take(TREES).map(|item| (item, Ok(Answer::Stopped(None)), 0)).collect();
            if trees.is_empty() || root.solve(model.limit(aim.least), usize::MAX, MIP_WORK) != Verdict::Within
            {
                break;
            }
            work += std::mem::take(&mut root.work);
            in_parallel(&mut trees, |(item, answer, work)| {
                let mut forced = root.clone();
                model.force(&mut forced, item.index());
                let mut subtree = Subtree::new(forced);
                *answer = subtree.search(setting, TREE_WORK);
                *work = subtree.work;
            });
            for (item, answer, of_tree) in trees {
                work += of_tree;
                match answer? {
                    Answer::Found(plan) if self.unseen[item] => self.add(plan),
                    Answer::Impossible => is_refuted[item] = true,
                    _ => {}
                }
            }
        }
        Ok(self.unseen.iter().zip(is_refuted).all(|(&is_unseen, is_refuted)| !is_unseen || is_refuted))
    }

    /// Asks the MIP for plans with unseen items. True if it proves that there are no more.
    fn by_mip(&mut self, mut budget: u64, deadline: &Deadline) -> Result<bool> {
        let target = self.problem.on_target();
        while budget > 0 || self.plans.len() < FEW {
            let allowed = if self.plans.len() < FEW { u64::MAX } else { budget };
            let mut work_left = allowed;
            let aim = Aim::gains(self.unseen.iter().map(|&is_unseen| is_unseen.into()).collect(), Some(1));
            match target.lean(aim, &mut work_left, deadline)? {
                Answer::Found(plan) => self.add(plan),
                Answer::Impossible => return Ok(true),
                Answer::Stopped(_) => break,
            }
            budget = budget.saturating_sub(allowed - work_left);
        }
        Ok(false)
    }
}
