//! Looking for plans on target that differ widely.
//!
//! These scouts show the policies families of plans that annealing can miss: where the LP's bound is not reached, the
//! shortfall must fall somewhere, and each place is a family.

use rand::SeedableRng;
use rand::seq::SliceRandom;

use super::mip::{Answer, Goal};
use super::presolve::Presolved;
use crate::Result;
use crate::deadline::Deadline;
use crate::train::Random;

/// How many exchanges are forced into a plan, one at a time.
const TRIES: usize = 400;
/// All the tries together may take as many steps as so many that fail.
const FAILURES: u64 = 100;
/// With fewer scouts than this the plans may be few, and the MIP tries to find them all.
const FEW: usize = 24;
/// What the MIP may spend, in simplex steps times columns: about three seconds. Counting steps in place of time lets a run
/// repeat exactly.
const MIP_WORK: u64 = 160_000_000;
const MIP_COLUMNS: usize = 15_000;

impl Presolved {
    /// Looks for plans that use exchanges which no earlier one did, within a fixed amount of work.
    ///
    /// If it is proved that there are no more, the exchanges that no scout uses go. That is usual with scores, where
    /// prices cut little.
    pub fn scout(&mut self, deadline: &Deadline) -> Result<()> {
        if self.floors.is_empty() {
            return Ok(());
        }
        let mut unseen = vec![true; self.exchanges.len()];
        self.best.iter().for_each(|&c| unseen[c] = false);
        let mut scouts = vec![self.best.clone()];

        let mut order: Vec<usize> = (0..unseen.len()).collect();
        order.shuffle(&mut Random::seed_from_u64(0));
        let (target, mut tries) = (self.on_target(), TRIES.min(20_000_000 / (unseen.len() + 1)));
        let mut steps = FAILURES * target.mending_steps();
        for c in order {
            if unseen[c] && tries > 0 && steps > 0 && !deadline.passed() {
                let (found, taken) = target.mend(&scouts[scouts.len() - 1], c, deadline);
                (tries, steps) = (tries - 1, steps.saturating_sub(taken));
                found.iter().flatten().for_each(|&c| unseen[c] = false);
                scouts.extend(found);
            }
        }

        let (mut patience, mut complete) = (0, false);
        if scouts.len() < FEW && self.exchanges.pieces.is_none() && unseen.len() <= MIP_COLUMNS {
            patience = MIP_WORK / (unseen.len() as u64 + 500);
        }
        while patience > 50 {
            patience -= 50;
            match target.ask(Goal::Novel { marked: &unseen, patience: &mut patience }, deadline)? {
                Answer::Found(novel) => scouts.push_mut(novel).iter().for_each(|&c| unseen[c] = false),
                answer => (patience, complete) = (0, matches!(answer, Answer::Impossible)),
            }
        }
        (self.scouts, self.scouted) = (scouts, complete);
        if complete {
            self.narrow(&unseen.iter().map(|unseen| !unseen).collect::<Vec<_>>(), deadline)
        } else {
            Ok(())
        }
    }
}
