//! Proving the optimum, level by level, with reduced-cost fixing between the levels (Delorme and others, 2024).

use super::gap::close_gap;
use super::{Incumbent, Presolved};
use crate::Result;
use crate::control::{Deadline, Progress, Stage};
use crate::kidney::problem::{Formulation, Relaxation, Selection, Share, Valuer, Walks};
use crate::kidney::{Pool, Rules, Value};

/// Chains are listed, at first or after a cut, if their number times the square of their limit is at most this. That is
/// about what a sweep of them costs; and the higher the limit, the less it binds, and the better arcs alone will do.
const CHAIN_WORK: usize = 800_000;
/// A higher limit than this counts as this, so that a few thousand chains are always listed.
const LONGEST_COUNTED: usize = 20;

/// When chains are listed whole.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Listing {
    /// If that is less work than arcs.
    Auto,
    /// If there are at most so many.
    UpTo(usize),
}

impl Listing {
    pub const ALWAYS: Self = Self::UpTo(usize::MAX);
}

/// How the search for the optimum ended.
#[derive(Debug)]
pub(crate) enum Optimisation {
    /// Each level but the last is held at its optimum. [`Presolved::with_slack`] gives the last a floor.
    Proved(Presolved),
    Stopped(Incumbent),
}

impl Optimisation {
    /// For work that cannot use a plan which may not be optimal.
    pub fn proved(self) -> Result<Presolved> {
        match self {
            Self::Proved(problem) => Ok(problem),
            Self::Stopped(incumbent) => Err(incumbent.outcome.error("the optimum was proved")),
        }
    }
}

pub(crate) fn optimise(
    pool: &Pool,
    rules: &Rules,
    listing: Listing,
    deadline: &Deadline,
) -> Result<Optimisation> {
    let most_chains = match listing {
        Listing::Auto => CHAIN_WORK / rules.max_chain.clamp(1, LONGEST_COUNTED).pow(2),
        Listing::UpTo(most) => most,
    };
    let useful = if listing == Listing::ALWAYS { rules.clone() } else { rules.without_futile_chains(pool) };
    let Some(items) = Formulation::new(pool, &useful, most_chains, deadline)? else {
        return Ok(Optimisation::Stopped(Incumbent::new(pool, rules, None, deadline)?));
    };
    optimise_items(pool, rules, items, most_chains, deadline)
}

/// The best plan that can be made of these items.
pub(super) fn optimise_items(
    pool: &Pool,
    rules: &Rules,
    items: Formulation,
    most_chains: usize,
    deadline: &Deadline,
) -> Result<Optimisation> {
    let best = items.with_slacks(Vec::new());
    let mut problem = Presolved {
        listed: items.len() - best.len(),
        required: items.in_nodes(),
        items,
        best,
        floors: Vec::new(),
        duals: Vec::new(),
        most_chains,
    };
    let chains = if problem.items.split().is_some() { "as arcs" } else { "listed" };
    log::info!("{} exchanges, with chains {chains}", problem.listed);

    for level in 0..problem.items.levels() {
        if level > 0 {
            problem = problem.with_slack(Some(Value(0)));
        }
        let relaxation = Relaxation::solve(&problem.items, &problem.floors, &problem.best, deadline)?;
        log::debug!("level {level}: the LP's bound is {:.6}", relaxation.duals.gap(&problem.floors));
        problem.duals.push(relaxation.duals);
        let rounded = round(&problem, relaxation.shares);
        if problem.items.total(&rounded) > problem.optima() {
            problem.best = rounded;
        }
        let watch = |best: i64, bound: i64| {
            if let Some(place) = level.checked_sub(Valuer::first_level(pool)) {
                let unit = problem.items.unit(level).to_f64() * rules.objective[place].sense() as f64;
                let (best, bound) = (Some(best as f64 * unit), Some(bound as f64 * unit));
                deadline.report(Progress { best, bound, ..Progress::at(Stage::Solving) });
            }
        };
        let (best, bound) = close_gap(&problem, &watch, deadline)?;
        problem.best = best;
        if problem.optima()[level] < bound {
            return Ok(Optimisation::Stopped(Incumbent::new(
                pool,
                rules,
                Some((&problem, bound)),
                deadline,
            )?));
        }
        let optimum = problem.optima()[level] * problem.items.unit(level).0;
        if level < Valuer::first_level(pool) && optimum < pool.duties().len() as i64 {
            return Err(pool.unmet());
        }
    }
    Ok(Optimisation::Proved(problem))
}

/// Packs exchanges in order of their share in the LP's optimum. A walk seldom fits, so in the arc formulation each chain
/// is then made as long as it can be.
fn round(problem: &Presolved, mut shares: Vec<Share>) -> Selection {
    let items = &problem.items;
    shares.sort_by(|a, b| b.share.total_cmp(&a.share));
    let packed = items.pack(shares.iter().map(|column| &column.items[..]));
    let duals = &problem.duals[problem.floors.len()];
    let Some((walks, split)) = Walks::new(items, duals).zip(items.split()) else { return packed };

    let (mut chains, cycles): (Vec<_>, Vec<_>) =
        items.group(&packed).into_iter().partition(|group| items.arc(group[0]).is_some());
    for chain in &mut chains {
        chain.truncate(split.limit);
    }
    let mut plan = cycles.concat();
    let mut held = items.matched(&[&plan[..], &chains.concat()].concat());
    let mut ends = Vec::new();
    for chain in chains {
        ends.push((items.people(&chain).last().expect("a chain has people"), chain));
    }
    ends.extend(split.altruists().filter(|&altruist| !held[altruist]).map(|altruist| (altruist, Vec::new())));
    for (last, mut chain) in ends {
        walks.extend(&mut chain, last, &mut held);
        plan.extend(chain);
    }
    items.with_slacks(plan)
}
