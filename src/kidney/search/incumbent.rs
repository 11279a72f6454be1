//! What a search that was stopped can still give: a good plan, and a limit on how much better any plan can be.

use petgraph::Direction::{self, Incoming, Outgoing};
use serde::Serialize;

use super::Presolved;
use super::ruin_recreate::RuinRecreate;
use crate::control::{Deadline, relative_gap};
use crate::kidney::plan::Decoder;
use crate::kidney::problem::Valuer;
use crate::kidney::{Objective, Plan, Pool, Rules, Value};
use crate::{Outcome, Result};

/// A proved limit on the first level of the objective whose optimum is not proved. No plan that is optimal at the
/// earlier levels does better there.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Bound {
    /// The limit: an upper one or, for a level at which fewer is better, a lower one.
    #[serde(rename = "bound")]
    pub value: Value,
    /// The level's place in the objective, from 0.
    #[serde(rename = "bound_level")]
    pub level: usize,
    /// How far the best plan found is from the limit, as a share of the larger of the two in size.
    pub gap: f64,
}

impl Bound {
    pub(super) fn new(value: Value, level: usize, best: &Plan) -> Self {
        Self { value, level, gap: relative_gap(best.values[level].to_f64(), value.to_f64()) }
    }
}

#[derive(Debug)]
pub(crate) struct Incumbent {
    pub plan: Plan,
    /// Absent only for a custom level or an attribute's sum, if the exchanges had not been listed.
    pub bound: Option<Bound>,
    pub outcome: Outcome,
}

impl Incumbent {
    /// `progress` is the problem as the search left it, if it got that far, with the bound on its level in units.
    pub(super) fn new(
        pool: &Pool,
        rules: &Rules,
        progress: Option<(&Presolved, i64)>,
        deadline: &Deadline,
    ) -> Result<Self> {
        let outcome = deadline.unfinished();
        let mut search = RuinRecreate::new(pool, rules)?;
        let mut level = 0;
        let mut proved_limit = None;
        if let Some((problem, bound)) = progress {
            search.start_from(&problem.items.join(&problem.items.group(&problem.best)))?;
            if let Some(place) = problem.floors.len().checked_sub(Valuer::first_level(pool)) {
                level = place;
                proved_limit = bound.checked_mul(problem.items.unit(problem.floors.len()).0).map(Value);
            }
        }
        search.run()?;
        if Valuer::first_level(pool) > 0 && search.totals()[0] < pool.duties().len() as i64 {
            return Err(outcome.error("a plan with all that is required was found"));
        }

        let objective = &rules.objective[level];
        let limit = proved_limit.into_iter().chain(counting_limit(pool, objective)).min();
        let plan = Decoder::new(pool, rules).plan(search.exchanges())?;
        let bound = limit.map(|limit| Bound::new(Value(limit.0 * objective.sense()), level, &plan));
        Ok(Self { plan, bound, outcome })
    }
}

/// A limit that needs no LP, with the sign that makes more better: each vertex gives once, and receives once.
fn counting_limit(pool: &Pool, level: &Objective) -> Option<Value> {
    let over_arcs = |gain: &dyn Fn(Value) -> Value| {
        let best_at = |vertex: u32, direction: Direction| {
            let gains = pool.arcs(vertex, direction).map(|(_, offers)| gain(offers[0].score));
            gains.fold(Value(0), Value::max)
        };
        let total = |direction| (0..pool.vertices() as u32).map(|vertex| best_at(vertex, direction)).sum();
        Value::min(total(Incoming), total(Outgoing))
    };
    let count = |number: usize| Value(number as i64 * Value::ONE.0);
    Some(match level {
        Objective::Transplants => over_arcs(&|_| Value::ONE),
        Objective::Weight => over_arcs(&|score| score),
        Objective::UkScore => over_arcs(&|score| Value(score.0 + Objective::largest_age_terms().0)),
        Objective::EffectiveTwoWay => count(pool.vertices() / 2),
        Objective::BackArcs => count(pool.vertices()),
        Objective::ThreeWay => count(0),
        Objective::Expected
        | Objective::IdenticalGroups
        | Objective::Sensitised(_)
        | Objective::Exchanges => over_arcs(&|_| Value::ONE),
        Objective::ExpectedWeight => over_arcs(&|score| score),
        Objective::Sum(_) | Objective::Least(_) | Objective::Custom(_) => return None,
    })
}
