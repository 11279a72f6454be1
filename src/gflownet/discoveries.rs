//! Keeping count of what training or sampling has found. Feed these from [`train_watched`](super::GFlowNet::train_watched).

use std::collections::BTreeSet;

use super::Object;

/// The distinct objects with the highest rewards so far.
#[derive(Clone, Debug)]
pub struct TopK {
    k: usize,
    best: Vec<Object>,
}

impl TopK {
    /// Keeps up to `k` objects.
    pub fn new(k: usize) -> Self {
        Self { k, best: Vec::new() }
    }

    /// Looks at some more objects. Of two with equal rewards, the one whose state sorts first is kept.
    pub fn add(&mut self, objects: &[Object]) {
        for object in objects {
            let order = |kept: &Object| {
                object.log_reward.total_cmp(&kept.log_reward).then_with(|| kept.state.cmp(&object.state))
            };
            if let Err(place) = self.best.binary_search_by(order)
                && place < self.k
            {
                self.best.insert(place, object.clone());
                self.best.truncate(self.k);
            }
        }
    }

    /// The objects, from the best down.
    pub fn objects(&self) -> &[Object] {
        &self.best
    }

    /// The mean of their rewards, if there are any.
    pub fn mean_reward(&self) -> Option<f64> {
        mean(self.best.iter().map(|object| object.log_reward.exp()))
    }

    /// The mean of their log rewards, if there are any.
    pub fn mean_log_reward(&self) -> Option<f64> {
        mean(self.best.iter().map(|object| object.log_reward))
    }

    /// The mean distance between two of them (Jain and others, 2022), if there are two.
    pub fn diversity(&self, distance: impl Fn(&[u32], &[u32]) -> f64) -> Option<f64> {
        let pairs = (0..self.best.len()).flat_map(|first| (0..first).map(move |second| (first, second)));
        mean(pairs.map(|(first, second)| distance(&self.best[first].state, &self.best[second].state)))
    }
}

fn mean(numbers: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = numbers.fold((0.0, 0_usize), |(sum, count), number| (sum + number, count + 1));
    (count > 0).then(|| sum / count as f64)
}

/// The modes that some object has come near so far (Malkin and others, 2022).
#[derive(Clone, Debug)]
pub struct ModesSeen<F> {
    modes_near: F,
    seen: BTreeSet<usize>,
}

impl<F: Fn(&Object) -> Vec<usize>> ModesSeen<F> {
    /// `modes_near` gives the numbers of the modes that an object counts for.
    pub fn new(modes_near: F) -> Self {
        Self { modes_near, seen: BTreeSet::new() }
    }

    /// Looks at some more objects.
    pub fn add(&mut self, objects: &[Object]) {
        self.seen.extend(objects.iter().flat_map(&self.modes_near));
    }

    /// The numbers of the modes.
    pub fn modes(&self) -> &BTreeSet<usize> {
        &self.seen
    }
}
