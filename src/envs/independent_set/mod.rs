//! Maximum independent set.

mod generate;
mod graph;
mod search;

pub use graph::{Graph, GraphFormat};
pub use search::{Method, Search, SearchGoal};

use crate::gflownet::{BackwardPolicy, Definition, Environment, LogZ, Settings};

/// The classes into which the features put a count of vertices.
const COUNTS: usize = 36;

/// Labels a graph's vertices 1 or 0, in order of degree. The log reward is the size of the set.
#[derive(Clone, Debug)]
pub struct IndependentSet {
    /// The graph's number for each vertex, in the order of labelling.
    order: Vec<usize>,
    /// The adjacency matrix in that order, in rows of `set_words`.
    matrix: Vec<u32>,
    set_words: usize,
    /// No independent set is larger.
    bound: usize,
}

impl IndependentSet {
    /// The environment for a graph.
    pub fn new(graph: &Graph) -> Self {
        let neighbours = graph.neighbours();
        let n = graph.vertices();
        let mut order: Vec<usize> = (0..n).collect();
        order.sort_by_key(|&vertex| neighbours[vertex].len());
        let mut places = vec![0; n];
        for (place, &vertex) in order.iter().enumerate() {
            places[vertex] = place;
        }
        let set_words = n.div_ceil(32);
        let mut matrix = vec![0_u32; n * set_words];
        for (a, b) in (0..n).flat_map(|vertex| neighbours[vertex].iter().map(move |&other| (vertex, other))) {
            matrix[places[a] * set_words + places[b] / 32] |= 1 << (places[b] % 32);
        }

        // A greedy clique cover. An independent set has at most one vertex of each clique.
        let mut cliques: Vec<Vec<usize>> = Vec::new();
        for (vertex, adjacent) in neighbours.iter().enumerate() {
            let joins =
                |clique: &&mut Vec<usize>| clique.iter().all(|other| adjacent.binary_search(other).is_ok());
            match cliques.iter_mut().find(joins) {
                Some(clique) => clique.push(vertex),
                None => cliques.push(vec![vertex]),
            }
        }
        Self { order, matrix, set_words, bound: cliques.len() }
    }

    /// The vertices in a state's set, numbered from 1 as in a DIMACS file, in rising order.
    pub fn set(&self, state: &[u32]) -> Vec<usize> {
        let chosen =
            self.order.iter().enumerate().filter(|(place, _)| state[place / 32] >> (place % 32) & 1 == 1);
        let mut set: Vec<usize> = chosen.map(|(_, vertex)| vertex + 1).collect();
        set.sort_unstable();
        set
    }

    fn is_independent(&self, set: &[u32]) -> bool {
        let rows = || self.matrix.chunks(self.set_words);
        let holds = |place: usize| set[place / 32] >> (place % 32) & 1 == 1;
        set.len() == self.set_words
            && !(self.order.len()..32 * self.set_words).any(holds)
            && rows()
                .enumerate()
                .all(|(place, row)| !holds(place) || row.iter().zip(set).all(|(a, b)| a & b == 0))
    }
}

impl Environment for IndependentSet {
    fn definition(&self) -> Definition {
        let n = self.order.len();
        let set = self.set_words;
        Definition {
            words: 2 * set + 1,
            actions: 2,
            steps: n,
            features: n + 2 * COUNTS,
            slots: 3,
            constants: vec![("VERTICES".into(), n), ("SET".into(), set), ("COUNTS".into(), COUNTS)],
            data: self.matrix.clone(),
            move_loops: (2 * self.bound + 6) * (set + 2),
            test_loops: set + 1,
            ..Definition::new(
                "independent_set.wgsl",
                include_str!("../../../shaders/envs/independent_set/environment.wgsl"),
            )
        }
    }

    fn settings(&self) -> Settings {
        Settings {
            backward: BackwardPolicy::Uniform,
            log_z: LogZ::Batch,
            layers: 1,
            width: 16,
            batch: 64,
            schedule: 32_000,
            learning_rate: 0.02,
            reward_temperature: 1.0 / 6.0,
            heat: 3.0,
            auto_heat: false,
            clip: 0.0,
            ..Settings::default()
        }
    }
}
