//! Finding a plan by LP diving (Berthold, 2006): fix the exchanges with the largest shares, solve the LP of what is
//! left, and repeat until branch and bound can finish.

use rand::{RngExt, SeedableRng};

use super::{Aim, Query};
use crate::Result;
use crate::control::Deadline;
use crate::kidney::ids::ItemId;
use crate::kidney::problem::{Duals, Relaxation, Selection, Share};
use crate::random::Random;

/// The share of what is left that one step fixes, beyond what the LP takes whole.
const STRIDE: f64 = 0.08;
/// A column with this share or more counts as taken whole.
const WHOLE: f64 = 0.99;
/// Branch and bound takes over at so many columns, for so much work.
pub(super) const FEW_COLUMNS: usize = 4000;
const TREE_WORK: u64 = 200_000_000;
/// Each try shakes the shares by this much more than the last, so that it goes another way.
const NOISE_GROWTH: f64 = 0.15;

/// What is left of a query once some items are fixed.
#[derive(Clone)]
struct Node {
    fixed: Selection,
    /// The floors, less the values of those.
    floors: Vec<i64>,
    allowed: Vec<bool>,
    duals: [Duals; 1],
    shares: Vec<Share>,
}

pub(super) struct Dive<'a> {
    query: &'a Query<'a>,
    root: Node,
    noise: f64,
    random: Random,
}

impl<'a> Dive<'a> {
    /// `None` if the LP shows that the query has no plan.
    pub fn new(query: &'a Query<'a>, deadline: &Deadline) -> Result<Option<Self>> {
        let root = relax(query, Vec::new(), query.allowed.clone(), &[], deadline)?;
        Ok(root.map(|root| Self { query, root, noise: 0.0, random: Random::seed_from_u64(0) }))
    }

    /// One try.
    pub fn run(&mut self, deadline: &Deadline) -> Result<Option<Selection>> {
        let items = self.query.items;
        let mut next = Some(self.root.clone());
        self.noise = (self.noise + NOISE_GROWTH).min(1.0);
        while let Some(Node { mut fixed, floors, duals, allowed, shares }) = next
            && !deadline.passed()
        {
            let taken = items.matched(&fixed);
            let required = self.query.required.iter().zip(&taken).map(|(required, taken)| required & !taken);
            let mut rest = Query {
                items,
                floors: &floors,
                duals: &duals,
                near: &[],
                allowed,
                required: required.collect(),
            };
            if !rest.tighten() {
                break;
            }
            if rest.columns(FEW_COLUMNS).is_some_and(|columns| columns.len() <= FEW_COLUMNS) {
                let found = rest.lean(Aim::last_floor(&rest), &mut { TREE_WORK }, deadline)?.plan();
                return Ok(found.map(|plan| [fixed, plan].concat()));
            }
            let before = fixed.len();
            self.fix_largest(shares.clone(), &mut fixed);
            if fixed.len() == before {
                break;
            }
            next = relax(self.query, fixed, rest.allowed, &shares, deadline)?;
        }
        Ok(None)
    }

    /// Adds to `fixed` the columns with the largest shares, after some noise, as far as they fit together.
    fn fix_largest(&mut self, mut shares: Vec<Share>, fixed: &mut Selection) {
        let items = self.query.items;
        let mut room =
            STRIDE * shares.iter().map(|column| column.share * column.items.len() as f64).sum::<f64>();
        for column in &mut shares {
            if column.share < WHOLE {
                column.share *= 1.0 - self.noise * self.random.random::<f64>();
            }
        }
        shares.sort_by(|a, b| b.share.total_cmp(&a.share));
        let packed = items.pack(shares.iter().map(|column| &column.items[..]));
        for column in &shares {
            let is_new = |item| packed.contains(item) && !fixed.contains(item);
            if room > 0.0 && column.items.iter().all(is_new) && items.makes_chains(&column.items) {
                fixed.extend(&column.items);
                if column.share < WHOLE {
                    room -= column.items.len() as f64;
                }
            }
        }
    }
}

/// Solves the LP of what `fixed` leaves, from the columns of an `earlier` one. `None` if that falls short of the floors.
fn relax(
    query: &Query,
    fixed: Selection,
    mut allowed: Vec<bool>,
    earlier: &[Share],
    deadline: &Deadline,
) -> Result<Option<Node>> {
    let items = query.items;
    let taken = items.matched(&fixed);
    for item in items.ids() {
        allowed[item] &= items.members(item).iter().all(|&vertex| !taken[vertex]);
    }
    let open: Selection = items.ids().filter(|&item| allowed[item]).collect();
    let floors: Vec<i64> =
        query.floors.iter().zip(items.total(&fixed)).map(|(floor, value)| floor - value).collect();
    let is_open = |column: &&Share| column.items.iter().all(|&item| allowed[item]);
    let first = earlier.iter().filter(is_open).map(|column| ItemId::among(&column.items, &open)).collect();
    let Relaxation { duals, mut shares } =
        Relaxation::solve_from(&items.select(&open), &floors[..floors.len() - 1], first, deadline)?;
    for item in shares.iter_mut().flat_map(|column| &mut column.items) {
        *item = open[*item];
    }
    Ok((duals.gap(&floors) >= 0.0).then_some(Node { fixed, floors, duals: [duals], allowed, shares }))
}
