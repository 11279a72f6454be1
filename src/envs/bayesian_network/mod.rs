//! Bayesian structure learning (Deleu and others, 2022).

mod bge;

use nalgebra::DMatrix;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::error::require;
use crate::gflownet::{Definition, Environment, Evaluation, Settings};
use crate::random::Random;
use crate::{Error, Result};

/// A node's parents take half a word, and its table has a score for each set of them.
const MOST_NODES: usize = 16;
/// The variance of each simulated variable around what its parents predict.
const NOISE_VARIANCE: f64 = 0.1;

/// The posterior over the structures of a Bayesian network. A directed acyclic graph grows edge by edge until it stops,
/// and its log reward is the sum of each node's score for its parents.
#[derive(Clone, Debug, PartialEq)]
pub struct BayesianNetwork {
    nodes: usize,
    scores: Vec<f64>,
}

impl BayesianNetwork {
    /// The posterior given some rows of continuous data, by the BGe score and a uniform prior over graphs.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`] unless there are 2 to 16 columns, and [`Error::Input`], naming the row, if one has another
    /// length or a number that is not finite.
    pub fn from_data(rows: &[Vec<f64>]) -> Result<Self> {
        let nodes = rows.first().map_or(0, Vec::len);
        check_nodes(nodes)?;
        if let Some(row) =
            rows.iter().position(|row| row.len() != nodes || !row.iter().all(|x| x.is_finite()))
        {
            return Err(Error::Input(format!("row {} of the data is not {nodes} finite numbers", row + 1)));
        }
        let data = DMatrix::from_fn(rows.len(), nodes, |row, node| rows[row][node]);
        Ok(Self { nodes, scores: bge::local_scores(&data)? })
    }

    /// The posterior under a score of your own. `score(node, parents)` is a node's part of the log reward, where bit i of
    /// `parents` is set if node i is one.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`] unless there are 2 to 16 nodes.
    pub fn from_scores(nodes: usize, score: impl Fn(usize, usize) -> f64) -> Result<Self> {
        check_nodes(nodes)?;
        let entry = |place: usize| (place >> nodes, place % (1 << nodes));
        let scores =
            (0..nodes << nodes).map(entry).map(|(node, parents)| score(node, parents & !(1 << node)));
        Ok(Self { nodes, scores: scores.collect() })
    }

    /// Rows of data from a random linear Gaussian network, with about as many edges as nodes and standard normal weights.
    pub fn simulate(nodes: usize, rows: usize, seed: u64) -> Vec<Vec<f64>> {
        let mut random = Random::seed_from_u64(seed);
        let mut order: Vec<usize> = (0..nodes).collect();
        order.shuffle(&mut random);
        let density = 2.0 / (nodes.max(3) - 1) as f64;
        let mut data = vec![vec![0.0; nodes]; rows];
        for (place, &node) in order.iter().enumerate() {
            for &parent in &order[..place] {
                if random.random_bool(density) {
                    let weight: f64 = random.sample(StandardNormal);
                    for row in &mut data {
                        row[node] += weight * row[parent];
                    }
                }
            }
            for row in &mut data {
                row[node] += NOISE_VARIANCE.sqrt() * random.sample::<f64, _>(StandardNormal);
            }
        }
        data
    }

    /// How many variables there are.
    pub fn nodes(&self) -> usize {
        self.nodes
    }

    /// A node's part of the log reward. Bit i of `parents` is set if node i is one.
    pub fn score(&self, node: usize, parents: usize) -> f64 {
        self.scores[node << self.nodes | parents]
    }

    /// The edges of a state's graph, each from a parent to a child.
    pub fn edges(&self, state: &[u32]) -> Vec<(usize, usize)> {
        let pairs = (0..self.nodes).flat_map(|parent| (0..self.nodes).map(move |child| (parent, child)));
        pairs.filter(|&(parent, child)| state[child] >> parent & 1 == 1).collect()
    }

    /// The probability of an edge under the target, and under the policy.
    pub fn edge_probability(&self, evaluation: &Evaluation, parent: usize, child: usize) -> (f64, f64) {
        let graphs = || evaluation.objects.iter().filter(|graph| graph.state[child] >> parent & 1 == 1);
        (graphs().map(|graph| graph.target).sum(), graphs().map(|graph| graph.learned).sum())
    }
}

fn check_nodes(nodes: usize) -> Result<()> {
    require((2..=MOST_NODES).contains(&nodes), "a Bayesian network must have 2 to 16 variables")
}

impl Environment for BayesianNetwork {
    fn definition(&self) -> Definition {
        let nodes = self.nodes;
        let rules = include_str!("../../../shaders/envs/bayesian_network.wgsl");
        Definition {
            words: nodes + 1,
            actions: nodes * nodes + 1,
            steps: nodes * (nodes - 1) / 2 + 1,
            features: nodes * nodes,
            slots: nodes * nodes,
            constants: vec![("NODES".into(), nodes)],
            data: self.scores.iter().map(|&score| (score as f32).to_bits()).collect(),
            move_loops: (nodes + 3) * (nodes + 1),
            test_loops: 0,
            ..Definition::new("bayesian_network.wgsl", rules)
        }
    }

    fn settings(&self) -> Settings {
        Settings { schedule: 160_000, ..Settings::default() }
    }
}
