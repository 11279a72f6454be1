//! A query as an integer program: a set partitioning in which each person is in one column, or unmatched.
//!
//! The costs are reduced costs under the query's duals, so the simplex method starts near its optimum, and a plan gains
//! enough just when its costs are within a limit.

mod builder;

use std::sync::Arc;

use self::builder::Builder;
use super::Query;
use crate::kidney::ids::{ItemId, Vertex};
use crate::kidney::problem::Selection;
use crate::lp::{Program, Simplex};

/// The work of making a model, for each of its columns and rows.
const WORK_PER_COLUMN: u64 = 400;

/// What to make large among a query's plans.
pub(crate) struct Aim {
    /// For each item.
    gains: Vec<i64>,
    /// The least total that will do.
    pub(super) least: Option<i64>,
    /// The level whose values these are, if they are one's.
    level: Option<usize>,
}

impl Aim {
    /// The value at one level.
    pub fn level(query: &Query, level: usize) -> Self {
        let gains = query.items.ids().map(|item| query.items.values(item)[level]).collect();
        Self { gains, least: query.floors.get(level).copied(), level: Some(level) }
    }

    /// That at the last level with a floor, whose duals guide a search best.
    pub fn last_floor(query: &Query) -> Self {
        Self::level(query, query.floors.len().saturating_sub(1))
    }

    pub fn gains(gains: Vec<i64>, least: Option<i64>) -> Self {
        Self { gains, least, level: None }
    }

    pub fn total(&self, plan: &[ItemId]) -> i64 {
        plan.iter().map(|&item| self.gains[item]).sum()
    }
}

/// How chains that are not listed are stated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Chains {
    /// A column for each that is within the gap.
    Whole,
    /// One for each arc and position in a chain, which may be used only if the giver received at the position before
    /// (Dickerson, Manlove, Plaut, Sandholm and Trimble, 2016).
    PositionIndexed,
    /// One for each arc. The program is small, but its solutions may hold subtours, or chains that are too long.
    Arcs,
}

/// That a person comes after a given one in an exchange, or is unmatched. Each person has one link in a plan, and the
/// links decide the plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Link {
    /// The person's row.
    pub row: u32,
    after: After,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum After {
    Nobody,
    /// In the column of a whole exchange, where the first person comes after the last.
    Member(Vertex),
    /// In the column of an arc.
    Giver(Vertex),
}

pub(super) struct Model {
    pub chains: Chains,
    program: Arc<Program>,
    /// The person of each of the first rows.
    people: Vec<Vertex>,
    /// For each column.
    items: Lists<ItemId>,
    links: Lists<Link>,
    /// A plan's gain is at most `ceiling`, less `unit` times its costs.
    ceiling: f64,
    unit: f64,
    /// No plan gains less.
    lowest: i64,
}

impl Model {
    /// With `is_relaxed`, chains that are too many to give whole are given as arcs, whatever their limit. The `seed`
    /// decides which of equally good plans is found.
    pub fn new(query: &Query, aim: &Aim, is_relaxed: bool, seed: u64) -> Self {
        Builder::build(query, aim, is_relaxed, seed)
    }

    pub fn root(&self) -> Simplex {
        Simplex::new(self.program.clone())
    }

    /// About what making it took.
    pub fn work(&self) -> u64 {
        WORK_PER_COLUMN * (self.columns() + self.rows()) as u64
    }

    pub fn rows(&self) -> usize {
        self.program.rows()
    }

    pub fn columns(&self) -> usize {
        self.program.columns()
    }

    pub fn cost(&self, column: usize) -> f64 {
        self.program.costs[column]
    }

    /// The most that the columns of a plan with at least this gain can cost.
    pub fn limit(&self, least: Option<i64>) -> f64 {
        (self.ceiling - least.unwrap_or(self.lowest).max(self.lowest) as f64) / self.unit
    }

    pub fn items(&self, column: usize) -> &[ItemId] {
        self.items.get(column)
    }

    pub fn links(&self, column: usize) -> &[Link] {
        self.links.get(column)
    }

    /// The person whom a column leaves unmatched, if that is what it does.
    pub fn unmatched(&self, column: usize) -> Option<Vertex> {
        let &Link { row, after: After::Nobody } = self.links(column).first()? else { return None };
        Some(self.people[row as usize])
    }

    /// The rows of the people whom a column takes up.
    pub fn person_rows(&self, column: usize) -> impl Iterator<Item = u32> {
        let rows = self.program.column(column).iter().map(|&(row, _)| row);
        rows.take_while(|&row| (row as usize) < self.people.len())
    }

    /// Whether a plan with this link cannot have the column.
    pub fn excludes(&self, link: Link, column: usize) -> bool {
        self.person_rows(column).any(|row| row == link.row) && !self.links(column).contains(&link)
    }

    /// Leaves only plans with one of these columns, which are in rising order, by forbidding the others that take up
    /// someone who is in all of them.
    pub fn force(&self, lp: &mut Simplex, columns: &[usize]) {
        let mut counts = vec![0; self.people.len()];
        for row in columns.iter().flat_map(|&column| self.person_rows(column)) {
            counts[row as usize] += 1;
        }
        let is_taken = |row: u32| counts[row as usize] == columns.len();
        lp.forbid(|other| self.person_rows(other).any(is_taken) && columns.binary_search(&other).is_err());
    }

    /// The items of these columns, if they take up each person once.
    pub fn selection(&self, columns: &[usize]) -> Option<Selection> {
        let mut rows: Vec<u32> = columns.iter().flat_map(|&column| self.person_rows(column)).collect();
        rows.sort_unstable();
        let items = columns.iter().flat_map(|&column| self.items(column)).copied();
        rows.into_iter().eq(0..self.people.len() as u32).then(|| items.collect())
    }
}

/// Many short lists, end to end.
struct Lists<T> {
    starts: Vec<u32>,
    elements: Vec<T>,
}

impl<T> Lists<T> {
    fn new() -> Self {
        Self { starts: vec![0], elements: Vec::new() }
    }

    fn push(&mut self, list: impl IntoIterator<Item = T>) {
        self.elements.extend(list);
        self.starts.push(self.elements.len() as u32);
    }

    fn get(&self, index: usize) -> &[T] {
        &self.elements[self.starts[index] as usize..self.starts[index + 1] as usize]
    }
}
