//! A plan in the report: each exchange as a drawing and a work list, with what can be saved if a crossmatch fails.

use std::collections::BTreeSet;
use std::f64::consts::TAU;

use glam::DVec2;

use crate::kidney::{Briefing, Exchange, ExchangeKind, MainJob, Plan, Transplant};

/// The drawing's measures, in pixels: a member's radius, the spacing in a row, and a ring's radius for each member.
pub(super) const RADIUS: f64 = 19.0;
const SPACING: f64 = 76.0;
const RING_PER_MEMBER: f64 = 14.0;
/// The room around the members' centres, and above and below a row, whose arrows bow further.
const MARGIN: f64 = 24.0;
const ROW_MARGIN: f64 = 40.0;
/// The gap at each end of an arrow.
const CLEARANCE: f64 = 2.0;
/// Arrows bow to their left by this share of their length, so that two between the same members stay apart. One that
/// passes another member bows twice as far.
const BOW: f64 = 0.2;
const LONG_ARROW: f64 = 100.0;
/// The most letters of an id that fit in its circle.
const LABEL_LETTERS: usize = 6;

pub(super) struct PlanSection<'a> {
    pub origin: Origin,
    pub plan: &'a Plan,
    pub exchanges: Vec<ExchangeRows<'a>>,
}

/// Why this is the plan that is shown.
pub(super) enum Origin {
    Likeliest(f64),
    FirstDrawn,
    /// It won the lottery's draw, with this probability.
    Won(f64),
    Solver,
}

pub(super) struct ExchangeRows<'a> {
    pub is_chain: bool,
    /// Whether it is kept from a booked plan.
    pub is_booked: bool,
    pub drawing: Drawing<'a>,
    pub rows: Vec<GiftRow<'a>>,
}

pub(super) struct GiftRow<'a> {
    pub gift: &'a Transplant,
    pub fallback: Option<Vec<&'a Transplant>>,
}

/// A cycle's members stand in a ring, and a chain's in a row.
pub(super) struct Drawing<'a> {
    pub corner: DVec2,
    pub size: DVec2,
    pub arrows: Vec<Arrow>,
    pub members: Vec<Member<'a>>,
}

pub(super) struct Arrow {
    pub is_planned: bool,
    /// SVG path data.
    pub outline: String,
}

pub(super) struct Member<'a> {
    pub id: &'a str,
    pub label: String,
    pub centre: DVec2,
    pub is_altruist: bool,
}

impl<'a> PlanSection<'a> {
    pub fn new(briefing: &'a Briefing) -> Self {
        let origin = match briefing.main {
            MainJob::Lottery(_, lottery) => Origin::Likeliest(lottery.plans[0].probability),
            MainJob::Sample(_, sample) if sample.drawn && !sample.plans.is_empty() => Origin::FirstDrawn,
            MainJob::Sample(..) => Origin::Solver,
        };
        Self::of(origin, briefing.plan, briefing.fallbacks.iter().map(|plans| &plans[..]))
    }

    /// An exchange whose fallbacks are not known has an empty list of them.
    pub fn of(origin: Origin, plan: &'a Plan, fallbacks: impl Iterator<Item = &'a [Plan]>) -> Self {
        let mut exchanges = Vec::new();
        for (exchange, fallbacks) in plan.exchanges.iter().zip(fallbacks) {
            let saved = |plan: &'a Plan| plan.exchanges.iter().flat_map(|saved| &saved.transplants).collect();
            let row = |(place, gift)| GiftRow { gift, fallback: fallbacks.get(place).map(saved) };
            exchanges.push(ExchangeRows {
                is_chain: exchange.kind == ExchangeKind::Chain,
                is_booked: false,
                drawing: Drawing::new(exchange, fallbacks),
                rows: exchange.transplants.iter().enumerate().map(row).collect(),
            });
        }
        Self { origin, plan, exchanges }
    }

    /// The plan's value at each level.
    pub fn values(&self) -> String {
        let values: Vec<String> = self.plan.values.iter().map(ToString::to_string).collect();
        match values.len() {
            ..=1 => format!("the value {}", self.plan.value),
            _ => format!("the values {}", values.join(", then ")),
        }
    }
}

impl<'a> Drawing<'a> {
    fn new(exchange: &'a Exchange, fallbacks: &[Plan]) -> Self {
        let is_chain = exchange.kind == ExchangeKind::Chain;
        let altruist = is_chain.then_some(&exchange.transplants[0].donor);
        let ids: Vec<&String> =
            altruist.into_iter().chain(exchange.transplants.iter().map(|gift| &gift.recipient)).collect();
        let count = ids.len() as f64;
        let mut members = Vec::new();
        for (place, id) in ids.iter().enumerate() {
            let angle = TAU * place as f64 / count;
            let centre = match is_chain || ids.len() < 3 {
                true => DVec2::new(SPACING * place as f64, 0.0),
                false => RING_PER_MEMBER * count * DVec2::new(angle.sin(), -angle.cos()),
            };
            members.push(Member { id, label: label(id), centre, is_altruist: is_chain && place == 0 });
        }

        let planned = gifts_between(&ids, exchange);
        let in_fallbacks =
            fallbacks.iter().flat_map(|plan| &plan.exchanges).flat_map(|saved| gifts_between(&ids, saved));
        let spare: BTreeSet<_> = in_fallbacks.filter(|gift| !planned.contains(gift)).collect();
        let arrow = |gift @ &[from, to]: &[usize; 2]| Arrow {
            is_planned: planned.contains(gift),
            outline: outline(members[from].centre, members[to].centre),
        };

        let centres = members.iter().map(|member| member.centre);
        let margin = DVec2::new(MARGIN, if is_chain || ids.len() < 2 { ROW_MARGIN } else { MARGIN });
        let corner = centres.clone().fold(DVec2::ZERO, DVec2::min) - margin;
        let size = centres.fold(DVec2::ZERO, DVec2::max) + margin - corner;
        Self { corner, size, arrows: spare.iter().chain(&planned).map(arrow).collect(), members }
    }
}

/// An exchange's gifts, each from one place in `ids` to another. An altruist is in the first place.
fn gifts_between(ids: &[&String], exchange: &Exchange) -> Vec<[usize; 2]> {
    let place = |gift: &Transplant| {
        ids.iter().rposition(|id| **id == gift.recipient).expect("a fallback stays within")
    };
    let ends: Vec<usize> = exchange.transplants.iter().map(place).collect();
    let first = if exchange.kind == ExchangeKind::Chain { 0 } else { ends[ends.len() - 1] };
    [first].into_iter().chain(ends.iter().copied()).zip(&ends).map(|(from, &to)| [from, to]).collect()
}

fn outline(from: DVec2, to: DVec2) -> String {
    if from == to {
        return format!("M{} {}a11 11 0 1 1 16 0", from.x - 8.0, from.y - RADIUS);
    }
    let bow = if (to.x - from.x).abs() > LONG_ARROW { 2.0 * BOW } else { BOW };
    let middle = from.midpoint(to) - bow * (to - from).perp();
    let [start, end] = [from, to].map(|centre| centre + (RADIUS + CLEARANCE) * (middle - centre).normalize());
    format!("M{:.1} {:.1}Q{:.1} {:.1} {:.1} {:.1}", start.x, start.y, middle.x, middle.y, end.x, end.y)
}

/// The id or, if that is long, its end, which is where ids usually differ.
fn label(id: &str) -> String {
    let letters: Vec<char> = id.chars().collect();
    if letters.len() <= LABEL_LETTERS {
        return id.into();
    }
    format!("…{}", String::from_iter(&letters[letters.len() + 1 - LABEL_LETTERS..]))
}
