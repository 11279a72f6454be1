//! A plan in the report: each exchange as a drawing and a work list, with what can be saved if a crossmatch fails.

use std::f64::consts::TAU;

use html_escape::encode_safe as escape;
use kepflow::Result;
use kepflow::kidney::{Exchange, ExchangeKind, Plan, Pool, Rules, Transplant};

use super::id;
use crate::cli::output::count;

const RADIUS: f64 = 19.0;

pub(super) fn section(pool: &Pool, rules: &Rules, plan: &Plan, about: &str) -> Result<String> {
    let mut rows = String::new();
    for (exchange, number) in plan.exchanges.iter().zip(1..) {
        let without = |failed: &Transplant| {
            exchange
                .recourse(pool, rules, |donor, to| (&donor.id, &to.id) != (&failed.donor, &failed.recipient))
        };
        let fallbacks = exchange.transplants.iter().map(without).collect::<Result<Vec<_>>>()?;
        let (span, kind) =
            (fallbacks.len(), if exchange.kind == ExchangeKind::Cycle { "Cycle" } else { "Chain" });
        let mut first = format!(
            "<th rowspan=\"{span}\">{number}. {kind}</th><td rowspan=\"{span}\">{}</td>",
            drawing(exchange, &fallbacks)
        );
        rows += "<tbody>";
        for (gift, fallback) in exchange.transplants.iter().zip(&fallbacks) {
            let arrow = |gift: &Transplant| format!("{} → {}", id(&gift.donor), id(&gift.recipient));
            let saved: Vec<String> =
                fallback.exchanges.iter().flat_map(|saved| &saved.transplants).map(arrow).collect();
            let saved =
                if saved.is_empty() { "<span class=\"no\">none</span>".into() } else { saved.join(", ") };
            let (first, donor, recipient) =
                (std::mem::take(&mut first), id(&gift.donor), id(&gift.recipient));
            rows += &format!(
                "<tr>{first}<td>{donor}</td><td>{recipient}</td><td class=\"number\">{}</td><td>{saved}</td></tr>",
                gift.score
            );
        }
        rows += "</tbody>\n";
    }
    let waiting: Vec<String> = plan.waiting_list_donors.iter().map(|donor| id(donor)).collect();
    Ok(format!(
        "<h2>A plan</h2><p>This plan is {about}. It has {} in {}, and the value {}. A circle is a recipient with their \
         donor, and a square is an altruist. Dashed arrows are gifts that only a fallback uses.</p>\
         <svg width=\"0\" height=\"0\" aria-hidden=\"true\"><marker id=\"tip\" viewBox=\"0 0 8 8\" refX=\"7\" refY=\"4\" markerWidth=\"5\" \
         markerHeight=\"5\" orient=\"auto\"><path d=\"M0 0L8 4L0 8z\" fill=\"context-stroke\"/></marker></svg>\
         <div class=\"wide\"><table id=\"plan\"><thead><tr><th>Exchange</th><th></th><th>Donor</th><th>Recipient</th><th class=\"number\">Score</th>\
         <th>Fallback if this crossmatch fails</th></tr></thead>{rows}</table></div><p>Donors left for the waiting list: {}</p>",
        count(plan.recipients().count(), "transplant"),
        count(plan.exchanges.len(), "exchange"),
        plan.value,
        if waiting.is_empty() { "none".into() } else { waiting.join(" ") },
    ))
}

/// A cycle's members stand in a ring, and a chain's in a row.
fn drawing(exchange: &Exchange, fallbacks: &[Plan]) -> String {
    let is_chain = exchange.kind == ExchangeKind::Chain;
    let altruist = is_chain.then_some(&exchange.transplants[0].donor);
    let names: Vec<&String> =
        altruist.into_iter().chain(exchange.transplants.iter().map(|gift| &gift.recipient)).collect();
    let size = names.len() as f64;
    let place = |member: usize| match member as f64 {
        member if is_chain || size < 3.0 => [76.0 * member, 0.0],
        member => [(TAU * member / size).sin(), -(TAU * member / size).cos()].map(|x| 14.0 * size * x),
    };
    // An exchange's gifts, each from one member to another.
    let arcs = |exchange: &Exchange| -> Vec<[usize; 2]> {
        let member = |gift: &Transplant| {
            names.iter().rposition(|name| **name == gift.recipient).expect("a fallback stays within")
        };
        let ends: Vec<usize> = exchange.transplants.iter().map(member).collect();
        let first = if exchange.kind == ExchangeKind::Chain { 0 } else { ends[ends.len() - 1] };
        [first].into_iter().chain(ends.iter().copied()).zip(&ends).map(|(from, &to)| [from, to]).collect()
    };
    let planned = arcs(exchange);
    let spare = fallbacks
        .iter()
        .flat_map(|plan| &plan.exchanges)
        .flat_map(|own| arcs(own))
        .filter(|arc| !planned.contains(arc));

    let mut shapes = String::new();
    for (arc, class) in std::collections::BTreeSet::from_iter(spare)
        .into_iter()
        .map(|arc| (arc, "spare"))
        .chain(planned.iter().map(|&arc| (arc, "gift")))
    {
        let ([x0, y0], [x1, y1]) = (place(arc[0]), place(arc[1]));
        // Arrows bow to their left, so that two between the same members stay apart.
        let bow = if (x1 - x0).abs() > 100.0 { 0.4 } else { 0.2 };
        let middle = [(x0 + x1) / 2.0 + bow * (y1 - y0), (y0 + y1) / 2.0 - bow * (x1 - x0)];
        let edge = |x: f64, y: f64| {
            let step = (RADIUS + 2.0) / (middle[0] - x).hypot(middle[1] - y);
            format!("{:.1} {:.1}", x + step * (middle[0] - x), y + step * (middle[1] - y))
        };
        let outline = match arc[0] == arc[1] {
            true => format!("M{} {}a11 11 0 1 1 16 0", x0 - 8.0, y0 - RADIUS),
            false => format!("M{}Q{:.1} {:.1} {}", edge(x0, y0), middle[0], middle[1], edge(x1, y1)),
        };
        shapes += &format!("<path class=\"{class}\" d=\"{outline}\"/>");
    }
    for (member, name) in names.iter().enumerate() {
        let ([x, y], corner) = (place(member), if is_chain && member == 0 { 4.0 } else { RADIUS });
        let letters: Vec<char> = name.chars().collect();
        let short = if letters.len() > 6 {
            format!("…{}", String::from_iter(&letters[letters.len() - 5..]))
        } else {
            name.to_string()
        };
        let (side, name, short) = (2.0 * RADIUS, escape(name), escape(&short));
        shapes += &format!(
            "<g transform=\"translate({x:.1} {y:.1})\"><title>{name}</title>\
             <rect x=\"-{RADIUS}\" y=\"-{RADIUS}\" width=\"{side}\" height=\"{side}\" rx=\"{corner}\"/><text y=\"4\">{short}</text></g>"
        );
    }
    let span = |axis: usize, room: f64| {
        let (low, high) = (0..names.len())
            .map(|member| place(member)[axis])
            .fold((0.0, 0.0), |(low, high), x| (x.min(low), x.max(high)));
        (low - room, high - low + 2.0 * room)
    };
    let ((left, width), (top, height)) =
        (span(0, 24.0), span(1, if is_chain || size < 2.0 { 40.0 } else { 24.0 }));
    format!(
        "<svg class=\"exchange\" width=\"{width:.0}\" viewBox=\"{left:.1} {top:.1} {width:.1} {height:.1}\" role=\"img\">{shapes}</svg>"
    )
}
