//! The distribution that a replica samples.
//!
//! A state's log weight is beta times its gain, less the *crowding* times its arcs, plus the worm's biases if it is open.
//! The biases change only how the chain moves. Among closed states they change nothing.

use super::graph::{Graph, Links};
use super::state::{Path, State, Totals};

/// The share of the time that the state should be closed. The rest is the worm's, to move in.
/// It needs more of that where chains are long, and little under crowding, where any move is easy.
const CLOSED_SHARE: f64 = 0.15;
const CLOSED_SHARE_WITH_ARCS: f64 = 0.1;
const CLOSED_SHARE_CROWDED: f64 = 0.35;
/// The worm should be of each length at least this share as often as of the one before. Where chains are long, the
/// share is higher, so that the worm can hold about half of one.
const LEAST_LENGTH_DECAY: f64 = 0.88;
/// At first the bias falls by 1 for each person in the worm, up to so many.
const STEEP_LENGTHS: usize = 4;
/// The head should be at a person in proportion to their moves, to this power. Left alone, it lingers at the few who are
/// hardest to match, as the holes of Jerrum, Sinclair and Vigoda (2004) do.
const HEAD_EXPONENT: f64 = 0.5;
/// The most that learning adds to a head's bias, since the worm cannot be made to visit everyone.
const MOST_HEAD_RISE: f64 = 0.5;

/// What tells the closed states of one replica from those of another.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Temperature {
    pub beta: f64,
    pub crowding: f64,
}

impl Temperature {
    pub fn log_weight(self, totals: Totals) -> f64 {
        self.beta * totals.gain - self.crowding * totals.arcs
    }
}

/// The bias for the head's being at one person. It rises steadily up to a bound, and falls whenever the head is there.
#[derive(Clone, Copy)]
struct HeadBias {
    /// What it would have been before any learning, had it only risen.
    start: f64,
    slope: f64,
    most: f64,
}

#[derive(Clone)]
pub(crate) struct Weights {
    pub temperature: Temperature,
    /// For each person: a further gain for not being free. Only annealing has any, and no [`Totals`] holds them.
    pub bonuses: Vec<f64>,
    /// The worm's learned biases: for being there at all, for its number of arcs, and for its head.
    open: f64,
    lengths: Vec<f64>,
    heads: Vec<HeadBias>,
    /// The sum of the rates at which those of the head have learned.
    learned: f64,
    /// The share of the time that the state should be closed without crowding, and that the worm should have each length.
    closed_share: f64,
    length_shares: Vec<f64>,
}

impl Weights {
    pub fn new(graph: &Graph, temperature: Temperature) -> Self {
        let decay = LEAST_LENGTH_DECAY.max(1.0 - 2.0 / graph.longest_worm as f64);
        let shares = (0..graph.longest_worm).map(|length| decay.powi(length as i32));
        let sum: f64 = shares.clone().sum();
        let options =
            graph.recipients.iter().map(|&person| graph.entering[person as usize].log_options.exp());
        let all_heads: f64 = options.clone().map(|options| options.powf(HEAD_EXPONENT)).sum();
        // A head starts with a bias for its number of moves, so that a move to one with many is not refused for that.
        let head = |&Links { log_options, .. }: &Links| HeadBias {
            start: log_options,
            slope: (HEAD_EXPONENT * log_options).exp() / all_heads,
            most: log_options + MOST_HEAD_RISE,
        };
        Self {
            temperature,
            bonuses: vec![0.0; graph.people()],
            open: -options.sum::<f64>().ln(),
            lengths: (0..graph.longest_worm).map(|length| -(length.min(STEEP_LENGTHS) as f64)).collect(),
            heads: graph.entering.iter().map(head).collect(),
            learned: 0.0,
            closed_share: if graph.has_arcs { CLOSED_SHARE_WITH_ARCS } else { CLOSED_SHARE },
            length_shares: shares.map(|share| share / sum).collect(),
        }
    }

    /// The mean of what several replicas of one temperature have learned, which is far less noisy than each one's own.
    pub fn mean(all: &[&Self]) -> Self {
        let average = |bias: &dyn Fn(&Self) -> f64| {
            all.iter().map(|weights| bias(weights)).sum::<f64>() / all.len() as f64
        };
        let mut mean = Self { open: average(&|weights| weights.open), learned: 0.0, ..all[0].clone() };
        for (length, bias) in mean.lengths.iter_mut().enumerate() {
            *bias = average(&|weights| weights.lengths[length]);
        }
        for (bias, head) in mean.heads.iter_mut().zip(0..) {
            bias.start = average(&|weights| weights.of_head(head));
        }
        mean
    }

    #[inline(always)]
    fn of_head(&self, head: u32) -> f64 {
        let HeadBias { start, slope, most } = self.heads[head as usize];
        most.min(start + slope * self.learned)
    }

    /// `None` for a worm that is too long.
    #[inline(always)]
    pub fn bias(&self, worm: Path) -> Option<f64> {
        Some(self.open + self.lengths.get(worm.stretch.arcs as usize)? + self.of_head(worm.head))
    }

    pub fn log_weight(&self, state: &State, totals: Totals) -> f64 {
        self.temperature.log_weight(totals) + state.worm().and_then(|worm| self.bias(worm)).unwrap_or(0.0)
    }

    /// Makes what the state shows less likely, and so moves the visits towards their shares (Wang and Landau, 2001).
    pub fn learn(&mut self, state: &State, rate: f64) {
        let worm = state.worm();
        let closed_share =
            if self.temperature.crowding > 0.0 { CLOSED_SHARE_CROWDED } else { self.closed_share };
        self.open += rate * (f64::from(worm.is_none()) - closed_share);
        let Some(worm) = worm else { return };
        self.lengths[worm.stretch.arcs as usize] -= rate;
        for (bias, share) in self.lengths.iter_mut().zip(&self.length_shares) {
            *bias += rate * share;
        }
        let lowered = self.of_head(worm.head) - rate;
        let head = &mut self.heads[worm.head as usize];
        head.start = lowered - head.slope * self.learned;
        self.learned += rate;
    }
}
