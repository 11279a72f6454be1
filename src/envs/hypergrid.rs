//! The hypergrid (Bengio and others, 2021).

use std::collections::BTreeMap;

use serde::Serialize;

use crate::Result;
use crate::error::require;
use crate::gflownet::{Definition, Environment, Evaluation, Settings};

/// The flags of the two regions that add to a cell's reward.
const OUTER: u32 = 1;
const BAND: u32 = 2;
/// An evaluation visits two states for each cell. The limit takes in the grids of 32^4 and 1,024^2 cells.
const MOST_EVALUATED_CELLS: f64 = 1.1e6;

/// Where a hypergrid's rewards lie. With u = |x / m - 1/2| for each coordinate x, a cell's reward is
/// R0 + R1 \[every u > t\] + R2 \[every 0.3 < u < 0.4\].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum GridReward {
    /// m is the side, and t = 0.2
    Slides,
    /// m is the side less 1, and t = 0.25, as in torchgfn and gfnx
    #[default]
    Standard,
}

/// A walk starts at the origin of a grid, and at each step adds 1 to a coordinate or stops.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hypergrid {
    pub(crate) dims: usize,
    pub(crate) side: usize,
    rewards: [f64; 3],
    variant: GridReward,
}

impl Hypergrid {
    /// A grid of `side`^`dims` cells, with the rewards R0, R1 and R2.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`](crate::Error::Setting), naming the size or the reward that is out of its range.
    pub fn new(dims: usize, side: usize, rewards: [f64; 3], variant: GridReward) -> Result<Self> {
        require((1..=256).contains(&dims), "dims must be from 1 to 256")?;
        require(
            side >= 2 && side - 1 <= 9_999 / dims,
            "side must be at least 2, and dims x (side - 1) below 10,000",
        )?;
        require((1e-30..=1e30).contains(&rewards[0]), "r0 must be from 1e-30 to 1e30")?;
        require(
            rewards.iter().all(|reward| (0.0..=1e30).contains(reward)),
            "r1 and r2 must be from 0 to 1e30",
        )?;
        Ok(Self { dims, side, rewards, variant })
    }

    /// The coordinates of a state's cell.
    pub fn cell<'a>(&self, state: &'a [u32]) -> &'a [u32] {
        &state[..self.dims]
    }

    /// The final state of a cell.
    pub fn object(cell: &[u32]) -> Vec<u32> {
        [cell, &[1]].concat()
    }

    /// How many cells there are.
    pub fn cells(&self) -> f64 {
        (self.side as f64).powi(self.dims as i32)
    }

    /// Whether the grid is small enough to be [evaluated](crate::gflownet::GFlowNet::evaluate) as it trains: up to 1.1
    /// million cells.
    pub fn can_be_evaluated(&self) -> bool {
        self.cells() <= MOST_EVALUATED_CELLS
    }

    /// The log of the sum of all rewards, each to the power of one over `temperature`, in closed form.
    pub fn log_z(&self, temperature: f64) -> f64 {
        // The share of the cells whose every coordinate has these flags, relative to all of them.
        let share = |flags: u32| {
            let values = (0..self.side).filter(|&x| self.flags(x) & flags == flags).count();
            (values as f64 / self.side as f64).powi(self.dims as i32)
        };
        let both = share(OUTER | BAND);
        // The share of the cells with exactly the flags 0, 1, 2 and 3.
        let kinds = [1.0 - share(OUTER) - share(BAND) + both, share(OUTER) - both, share(BAND) - both, both];
        let terms = kinds
            .iter()
            .zip(0..)
            .map(|(share, kind)| share.max(0.0).ln() + self.log_reward(kind) / temperature);
        crate::eval::log_sum_exp(terms) + self.dims as f64 * (self.side as f64).ln()
    }

    /// How many corners the policy gives at least half their due, and how many there are. A corner is the cells of
    /// the outer region on the same side of the middle in every coordinate.
    pub fn corners_found(&self, evaluation: &Evaluation) -> (usize, usize) {
        #[derive(Default)]
        struct Mass {
            target: f64,
            learned: f64,
        }
        let mut corners = BTreeMap::<Vec<bool>, Mass>::new();
        for object in &evaluation.objects {
            let cell = self.cell(&object.state);
            if cell.iter().all(|&x| self.flags(x as usize) & OUTER != 0) {
                let mass =
                    corners.entry(cell.iter().map(|&x| 2 * x as usize >= self.side).collect()).or_default();
                mass.target += object.target;
                mass.learned += object.learned;
            }
        }
        (corners.values().filter(|mass| 2.0 * mass.learned >= mass.target).count(), corners.len())
    }

    /// The regions that a coordinate's value is in. They are decided in integers, since floats would misjudge the ties.
    fn flags(&self, x: usize) -> u32 {
        let m = self.side - usize::from(self.variant == GridReward::Standard);
        let w = (2 * x).abs_diff(m);
        let outer = if self.variant == GridReward::Standard { 2 * w > m } else { 5 * w > 2 * m };
        u32::from(outer) * OUTER + u32::from(3 * m < 5 * w && 5 * w < 4 * m) * BAND
    }

    fn log_reward(&self, flags: u32) -> f64 {
        let [base, outer, band] = self.rewards;
        (base + f64::from(flags & OUTER != 0) * outer + f64::from(flags & BAND != 0) * band).ln()
    }
}

impl Environment for Hypergrid {
    fn definition(&self) -> Definition {
        let Self { dims, side, .. } = *self;
        let rewards = (0..4).map(|kind| (self.log_reward(kind) as f32).to_bits());
        Definition {
            words: dims + 1,
            actions: dims + 1,
            steps: dims * (side - 1) + 1,
            features: dims * side,
            slots: dims,
            constants: vec![("DIMS".into(), dims), ("SIDE".into(), side)],
            data: rewards.chain((0..side).map(|x| self.flags(x))).collect(),
            move_loops: dims + 2,
            test_loops: 0,
            ..Definition::new("hypergrid.wgsl", include_str!("../../shaders/envs/hypergrid.wgsl"))
        }
    }

    fn settings(&self) -> Settings {
        // There are 2^dims corners to learn, and a hot start finds them all.
        let dims = self.dims.clamp(2, 6);
        let thousands = ((4 * dims) << dims) as f64 * (self.side as f64 / 8.0).cbrt();
        let schedule = 1000 * thousands as u64;
        Settings { schedule, heat: 3.0, auto_heat: false, clip: 0.0, ..Settings::default() }
    }
}
