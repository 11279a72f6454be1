//! Column generation. A row is a recipient who may or may not be matched, and a column is the rows that a plan matches.

use indexmap::IndexMap;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::pricing::{Face, Pricer, largest};
use crate::Result;
use crate::control::{Deadline, Stage, in_parallel};
use crate::kidney::Status;
use crate::kidney::ids::Vertex;
use crate::kidney::problem::Selection;
use crate::kidney::search::{Answer, Attempt, Presolved};
use crate::random::Random;

/// A column helps if its reduced gain is above this, and above so many times the error that the duals are seen to have.
const TOLERANCE: f64 = 2e-7;
const NOISE_MARGIN: f64 = 4.0;
/// In a round: the most columns that come from the pool, and how many are sought under perturbed duals.
const FROM_POOL: usize = 48;
const BATCH: usize = 8;
/// The perturbation starts at this share of the largest dual, and is divided by this for each further column.
const PERTURBATION: f64 = 1.0;
const PERTURBATION_DIVISOR: f64 = 2.0;
/// A row's part of it falls by e to this power from having had no turn to having had all.
const CLAIM_DECAY: f64 = 4.0;
/// With so many exchanges for each vertex, swaps are tried first, in so many plans.
const DENSE: usize = 25;
const SWAPPED_PLANS: usize = 32;
/// Where an exchange has so many people, exact searches are slow, and annealing is tried first. A run has so many moves for
/// each recipient, and this is its largest bonus.
const LONG: usize = 5;
const MOVES_PER_RECIPIENT: u64 = 150;
const LARGEST_BONUS: f64 = 0.5;
/// The work for one pricing problem: enough for most proofs.
const FIRST_WORK_LIMIT: u64 = 500_000_000;

/// The fairest lottery over some columns.
pub(super) trait Master {
    /// Columns go by their place in the pool.
    fn has(&self, index: usize) -> bool;

    /// `column` lists the rows that it matches, in rising order.
    fn add(&mut self, index: usize, column: &[u32]);

    fn solve(&mut self) -> Result<MasterSolution>;
}

pub(super) struct MasterSolution {
    /// Of the columns that it uses.
    pub probabilities: Vec<(usize, f64)>,
    pub row_duals: Vec<f64>,
    pub convexity_dual: f64,
}

impl MasterSolution {
    /// Minus a column's reduced cost: above 0 if it would improve the master problem.
    pub fn reduced_gain(&self, column: &[u32]) -> f64 {
        column.iter().map(|&row| self.row_duals[row as usize]).sum::<f64>() - self.convexity_dual
    }
}

pub(super) struct ColumnGeneration<'a> {
    pub problem: &'a Presolved,
    pub deadline: &'a Deadline,
    /// Each row's vertex.
    pub rows: Vec<Vertex>,
    pub face: Face,
    recipients: usize,
    has_long_chains: bool,
    /// Every column known, with the best plan known for it.
    pool: IndexMap<Vec<u32>, Selection>,
    /// For each row: how many of the plans that were sought for their fairness match it.
    turns: Vec<f64>,
    all_turns: f64,
    /// Whether the pool is all that is needed.
    is_complete: bool,
    /// Whether the deadline came before a proof.
    pub is_stopped: bool,
    /// The work that one pricing problem may take, and whether any has reached that limit.
    pub work_limit: u64,
    pub gave_up: bool,
    random: Random,
}

impl<'a> ColumnGeneration<'a> {
    pub fn new(
        problem: &'a Presolved,
        statuses: &[Status],
        plans: &[Selection],
        is_complete: bool,
        seed: u64,
        deadline: &'a Deadline,
    ) -> Self {
        let items = &problem.items;
        let covered = items.matched(&plans.concat());
        let is_row = |&vertex: &Vertex| covered[vertex] && statuses[vertex] != Status::Always;
        let rows: Vec<Vertex> = Vertex::below(statuses.len()).filter(is_row).collect();
        let mut generation = Self {
            problem,
            deadline,
            face: Face::whole(problem),
            recipients: statuses.len(),
            has_long_chains: items.split().is_some()
                || items.ids().any(|item| items.members(item).len() >= LONG),
            turns: vec![0.0; rows.len()],
            all_turns: 0.0,
            rows,
            pool: IndexMap::new(),
            is_complete,
            is_stopped: false,
            work_limit: FIRST_WORK_LIMIT,
            gave_up: false,
            random: Random::seed_from_u64(seed),
        };
        for plan in plans {
            generation.add(plan.clone());
        }
        generation
    }

    /// Puts a plan in the pool, and returns its column's place there.
    fn add(&mut self, plan: Selection) -> usize {
        let items = &self.problem.items;
        let matched = items.matched(&plan);
        let column = (0..self.rows.len() as u32).filter(|&row| matched[self.rows[row as usize]]).collect();
        let entry = self.pool.entry(column);
        let index = entry.index();
        let known = entry.or_insert_with(|| plan.clone());
        if items.total(&plan) > items.total(known) {
            *known = plan;
        }
        index
    }

    pub fn column(&self, index: usize) -> &[u32] {
        let (column, _) = self.pool.get_index(index).expect("the pool only grows");
        column
    }

    pub fn plan(&self, index: usize) -> &Selection {
        &self.pool[index]
    }

    /// Starts on a lottery. Its master problem gets the first column, and enough others to give everyone a chance.
    pub fn start(&mut self, master: &mut dyn Master) {
        self.face = Face::whole(self.problem);
        let mut is_covered = vec![false; self.rows.len()];
        for (index, column) in self.pool.keys().enumerate() {
            if index == 0 || column.iter().any(|&row| !is_covered[row as usize]) {
                master.add(index, column);
                for &row in column {
                    is_covered[row as usize] = true;
                }
            }
        }
    }

    /// Solves the master problem over all plans: columns are added until it is proved that no other would help. After the
    /// deadline, none is.
    pub fn solve(&mut self, master: &mut dyn Master) -> Result<MasterSolution> {
        loop {
            self.deadline.enter(Stage::Balancing);
            let solution = master.solve()?;
            self.is_stopped |= self.deadline.passed();
            let new = if self.is_stopped { Vec::new() } else { self.price(&solution, master)? };
            log::debug!("master problem: {} columns to add, of {}", new.len(), self.pool.len());
            if new.is_empty() {
                self.is_stopped |= self.gave_up && self.deadline.passed();
                return Ok(solution);
            }
            for index in new {
                master.add(index, self.column(index));
            }
        }
    }

    /// Columns to add, or none if none would help: from the pool or, if that has none, from a search of all plans.
    fn price(&mut self, solution: &MasterSolution, master: &dyn Master) -> Result<Vec<usize>> {
        let gains: Vec<f64> = self.pool.keys().map(|column| solution.reduced_gain(column)).collect();
        let (held, mut new): (Vec<usize>, Vec<usize>) =
            (0..gains.len()).partition(|&index| master.has(index));
        // No column of the master problem truly has a gain, so those that seem to show how exact its duals are.
        let least_gain =
            TOLERANCE + NOISE_MARGIN * held.iter().map(|&index| gains[index]).fold(0.0, f64::max);
        new.retain(|&index| gains[index] > least_gain);
        new.sort_by(|&a, &b| gains[b].total_cmp(&gains[a]));
        new.truncate(FROM_POOL);
        if self.is_complete || !new.is_empty() {
            return Ok(new);
        }

        new = match self.has_long_chains {
            true => self.by_annealing(solution),
            false => self.by_swaps(solution),
        };
        new.retain(|&index| solution.reduced_gain(self.column(index)) > least_gain);
        if !new.is_empty() {
            return Ok(new);
        }

        let pricer = Pricer::new(self, solution, least_gain)?;
        let best = match pricer.improving_plan(self.work_limit, self.deadline)? {
            Answer::Found(plan) => self.add(plan),
            answer => {
                self.gave_up |= matches!(answer, Answer::Stopped(_));
                self.face = pricer.narrowed();
                return Ok(Vec::new());
            }
        };
        new.push(best);
        if self.problem.items.split().is_some() {
            return Ok(new);
        }
        let weights: Vec<_> = (0..BATCH).map(|attempt| self.perturbed(solution, attempt)).collect();
        for plan in pricer.plans_for(&weights, &self.pool[best], &mut self.random, self.deadline)? {
            new.push(self.add_turn(plan));
        }
        Ok(new)
    }

    /// Columns from swaps in some of the plans that the solution uses. None are sought in a sparse pool.
    fn by_swaps(&mut self, solution: &MasterSolution) -> Vec<usize> {
        let items = &self.problem.items;
        if self.face.len() < DENSE * items.vertices() {
            return Vec::new();
        }
        let mut trials: Vec<_> =
            (0..SWAPPED_PLANS).map(|attempt| self.trial(solution, attempt % BATCH)).collect();
        let swaps = self.face.swaps(items);
        in_parallel(&mut trials, |(plan, weights)| *plan = swaps.improve(items, plan, weights));
        trials.into_iter().map(|(plan, _)| self.add_turn(plan)).collect()
    }

    /// Columns from annealing some of the plans that the solution uses.
    fn by_annealing(&mut self, solution: &MasterSolution) -> Vec<usize> {
        let mut trials: Vec<_> =
            (0..BATCH).map(|attempt| (self.trial(solution, attempt), self.random.random(), None)).collect();
        let (query, annealing) = self.face.annealing(self.problem, self.recipients);
        let moves = MOVES_PER_RECIPIENT * self.recipients as u64;
        in_parallel(&mut trials, |((start, weights), seed, plan)| {
            let scale = LARGEST_BONUS / largest(weights);
            let bonuses: Vec<f64> = weights.iter().map(|weight| scale * weight).collect();
            *plan = annealing.run(
                &query,
                Attempt { start, bonuses: &bonuses, moves, seed: *seed },
                self.deadline,
            );
        });
        trials.into_iter().filter_map(|(.., plan)| Some(self.add_turn(plan?))).collect()
    }

    /// One of the plans that the solution uses, and [perturbed](Self::perturbed) duals for each vertex.
    fn trial(&mut self, solution: &MasterSolution, attempt: usize) -> (Selection, Vec<f64>) {
        let &(parent, _) = solution.probabilities.choose(&mut self.random).expect("a lottery has a plan");
        let mut weights = vec![0.0; self.problem.items.vertices()];
        for (weight, &vertex) in self.perturbed(solution, attempt).into_iter().zip(&self.rows) {
            weights[vertex] = weight;
        }
        (self.pool[parent].clone(), weights)
    }

    /// Adds a plan that was sought under [perturbed](Self::perturbed) duals.
    fn add_turn(&mut self, plan: Selection) -> usize {
        let index = self.add(plan);
        for row in self.column(index).to_vec() {
            self.turns[row as usize] += 1.0;
        }
        self.all_turns += 1.0;
        index
    }

    /// The duals, with more weight on the rows that have had fewer turns. Plans that take turns as a fair lottery does are
    /// of use in later rounds too.
    fn perturbed(&mut self, solution: &MasterSolution, attempt: usize) -> Vec<f64> {
        let unit = largest(&solution.row_duals);
        let size = PERTURBATION / PERTURBATION_DIVISOR.powi(attempt as i32);
        let weight = |(dual, turns): (&f64, &f64)| {
            let share =
                (turns + BATCH as f64 * self.random.random::<f64>()) / (self.all_turns + BATCH as f64);
            dual / unit + size * (-CLAIM_DECAY * share).exp()
        };
        solution.row_duals.iter().zip(&self.turns).map(weight).collect()
    }
}
