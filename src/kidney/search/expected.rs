//! The optimum of levels that need whole chains, such as expected values, where the chains are too many to list.

use super::optimum::optimise_items;
use super::{Bound, Incumbent, Listing, Optimisation, optimise};
use crate::Result;
use crate::control::Deadline;
use crate::kidney::plan::Decoder;
use crate::kidney::problem::{Shortlist, Valuer};
use crate::kidney::{Pool, Rules, Value};

/// The first gap that is tried, as a share of a gift's largest worth, and how it grows.
const FIRST_GAP: f64 = 0.002;
const GAP_GROWTH: f64 = 2.0;

/// Solving the sums over gifts apart repeats their work, so it is done only for chains that are longer and more than this.
const SHORT_CHAIN: usize = 2;
const MANY_CHAINS: usize = 1_000_000;
/// The most chains that are listed once the sums over gifts have ruled out the others.
const MOST_CHAINS_LEFT: usize = 500_000;

/// [`optimise`], but the items may hold only the plans that are within `slack` of the optimum at the last level.
pub(crate) fn optimise_shortlisted(
    pool: &Pool,
    rules: &Rules,
    slack: Value,
    deadline: &Deadline,
) -> Result<Optimisation> {
    if Shortlist::suits(pool, rules) {
        let slack = if rules.objective.len() == 1 { slack } else { Value(0) };
        return by_short_lists(pool, rules, slack.0 as f64, deadline);
    }
    match after_sums(pool, rules, deadline)? {
        Some(found) => Ok(found),
        None => optimise(pool, rules, Listing::Auto, deadline),
    }
}

/// Where sums over gifts come first, they are solved by arcs, and only the chains that their duals leave are listed. `None`
/// if that does not apply, or leaves too many.
fn after_sums(pool: &Pool, rules: &Rules, deadline: &Deadline) -> Result<Option<Optimisation>> {
    let sums = rules.objective.iter().take_while(|level| level.is_sum_over_gifts()).count();
    if sums == 0
        || sums == rules.objective.len()
        || rules.has_custom_level()
        || rules.max_chain <= SHORT_CHAIN
        || !Shortlist::may_have_more_chains(pool, rules, MANY_CHAINS)
    {
        return Ok(None);
    }
    let mut valuer = Valuer::new(pool, rules)?;
    let first = Rules { objective: rules.objective[..sums].into(), ..rules.clone() };
    let solved = match optimise(pool, &first, Listing::Auto, deadline)? {
        Optimisation::Proved(solved) => solved.with_slack(Some(Value(0))),
        Optimisation::Stopped(_) => {
            return Ok(Some(Optimisation::Stopped(Incumbent::new(pool, rules, None, deadline)?)));
        }
    };
    let Some(mut columns) = solved.on_target().columns(MOST_CHAINS_LEFT) else { return Ok(None) };
    columns.retain(|column| !solved.items.is_slack(column[0]));
    let items = valuer.value_all(&solved.items.join(&columns))?.into();
    optimise_items(pool, rules, items, usize::MAX, deadline).map(Some)
}

/// Tries ever longer short lists, until one holds every plan within `slack`, in millionths, of its best at the first level.
fn by_short_lists(pool: &Pool, rules: &Rules, slack: f64, deadline: &Deadline) -> Result<Optimisation> {
    let Some(shortlist) = Shortlist::new(pool, rules, deadline)? else {
        return Ok(Optimisation::Stopped(Incumbent::new(pool, rules, None, deadline)?));
    };
    let bound = shortlist.bound();
    let mut gap = FIRST_GAP * shortlist.largest_worth();
    let mut latest = None;
    let mut incumbent = loop {
        let Some(items) = shortlist.within(gap, deadline)? else {
            break Incumbent::new(pool, rules, None, deadline)?;
        };
        // A short list's own bound is not the problem's, so it is kept out of the progress.
        match optimise_items(pool, rules, items, usize::MAX, &deadline.unwatched()) {
            Ok(Optimisation::Proved(problem)) => {
                let level = Valuer::first_level(pool);
                let shortfall = bound - (problem.optima()[level] * problem.items.unit(level).0) as f64;
                if shortfall + slack <= gap {
                    return Ok(Optimisation::Proved(problem));
                }
                gap = if shortfall <= gap { shortfall + slack } else { shortfall.min(GAP_GROWTH * gap) };
                latest = Some(problem);
            }
            Ok(Optimisation::Stopped(incumbent)) => break incumbent,
            Err(error) if pool.is_unmet(&error) && bound - gap > shortlist.least_value() => gap *= GAP_GROWTH,
            Err(error) => return Err(error),
        }
    };
    if let Some(problem) = latest {
        let plan = problem.decode(&mut Decoder::new(pool, rules), &problem.best)?;
        if plan.values[0] > incumbent.plan.values[0] {
            incumbent.plan = plan;
        }
    }
    // What was proved of a short list does not hold for all the chains.
    incumbent.bound = Some(Bound::new(Value(bound.ceil() as i64), 0, &incumbent.plan));
    Ok(Optimisation::Stopped(incumbent))
}
