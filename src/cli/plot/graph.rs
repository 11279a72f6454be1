//! An independent set on its graph.

use std::fmt::Write;

use glam::DVec2;
use kepflow::envs::Graph;

use super::{Figure, LEARNED, SIDE, TARGET};

/// Of more edges than this, an even share is drawn.
const MOST_EDGES: usize = 20_000;

impl Figure {
    /// The graph, and beside it the set with the edges that leave it.
    pub fn graph(&mut self, graph: &Graph, set: &[usize]) {
        let (places, n) = (layout(graph), graph.vertices());
        let chosen = |vertex: usize| set.binary_search(&vertex).is_ok();
        let radius = (45.0 / (n as f64).sqrt()).clamp(1.2, 9.0);
        let titles = [
            format!("The graph: {n} vertices"),
            format!("An independent set of {}, and its edges", set.len()),
        ];
        for (title, shows_set) in titles.iter().zip([false, true]) {
            let mut panel = self.panel(title);
            let edges: Vec<_> =
                graph.edges().filter(|&(a, b)| !shows_set || chosen(a) || chosen(b)).collect();
            let mut outline = String::new();
            for &(a, b) in edges.iter().step_by(edges.len().div_ceil(MOST_EDGES).max(1)) {
                let (a, b) = (places[a - 1], places[b - 1]);
                let _ = write!(outline, "M{:.0} {:.0}L{:.0} {:.0}", a.x, a.y, b.x, b.y);
            }
            panel.path(&outline, "#b8c2cc", (12.0 / (edges.len() as f64).sqrt()).clamp(0.05, 1.2));
            places.iter().for_each(|place| panel.disc(place.to_array(), radius, TARGET));
            for vertex in set.iter().filter(|_| shows_set) {
                panel.disc(places[vertex - 1].to_array(), 1.5 * radius, LEARNED);
            }
        }
    }
}

/// From a ring, edges pull and all pairs push, in steps that shrink. A weak pull to the middle keeps loose parts near.
fn layout(graph: &Graph) -> Vec<DVec2> {
    let n = graph.vertices();
    let mut places: Vec<DVec2> =
        (0..n).map(|v| DVec2::from_angle(std::f64::consts::TAU * v as f64 / n as f64)).collect();
    let (pull, rounds) =
        (n as f64 / graph.edges().len().max(1) as f64, (200_000_000 / (n * n)).clamp(12, 200));
    for round in 0..rounds {
        let push = |a: DVec2| {
            places.iter().map(|&b| (a - b) / a.distance_squared(b).max(1e-6)).sum::<DVec2>() / n as f64
        };
        let mut forces: Vec<DVec2> = places.iter().map(|&place| push(place) - 0.5 * place).collect();
        for (a, b) in graph.edges() {
            let tension = pull * (places[b - 1] - places[a - 1]);
            forces[a - 1] += tension;
            forces[b - 1] -= tension;
        }
        let reach = 0.1 * (1.0 - round as f64 / rounds as f64);
        places
            .iter_mut()
            .zip(forces)
            .for_each(|(place, force)| *place += (0.2 * force).clamp_length_max(reach));
    }
    let (low, high) =
        places.iter().fold((DVec2::MAX, DVec2::MIN), |(low, high), &place| (low.min(place), high.max(place)));
    let scale = SIDE / (high - low).max_element().max(1e-6);
    places.iter().map(|&place| (place - (low + high) / 2.0) * scale + SIDE / 2.0).collect()
}
