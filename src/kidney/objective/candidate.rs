//! Valuing one exchange, and choosing its donors.

use serde::{Deserialize, Serialize};

use super::needs;
use crate::kidney::pool::{MAX_CHAIN, MAX_CYCLE, Offer};
use crate::kidney::{Donor, Pool, Recipient, Rules, Value};
use crate::{Error, Limit, Result};

/// The most ways to choose an exchange's donors that are tried.
const MOST_CHOICES: usize = 100_000;
/// Stands for the last offer of a chain that ends at a recipient with no donor.
const NO_OFFER: Offer = Offer { donor: usize::MAX, score: Value(0) };

/// The shape of an exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ExchangeKind {
    /// The first donor is paired with the last recipient.
    Cycle,
    /// The first donor is an altruist.
    Chain,
}

/// An exchange with its donors chosen, as an [`Objective`](super::Objective) sees it.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pool: &'a Pool,
    rules: &'a Rules,
    members: &'a [u32],
    /// Each member's donor and score. That of a chain's last member is for the waiting list.
    offers: &'a [Offer],
}

impl<'a> Candidate<'a> {
    /// Whether it is a cycle or a chain.
    pub fn kind(&self) -> ExchangeKind {
        if self.pool.is_altruist(self.members[0]) { ExchangeKind::Chain } else { ExchangeKind::Cycle }
    }

    /// Each donor, recipient and score, in giving order.
    pub fn transplants(&self) -> impl ExactSizeIterator<Item = (&'a Donor, &'a Recipient, Value)> + use<'a> {
        let Self { pool, members, offers, .. } = *self;
        let count = match self.kind() {
            ExchangeKind::Cycle => self.ways(),
            ExchangeKind::Chain => self.ways() - 1,
        };
        (0..count).map(move |place| {
            let to = members[(place + 1) % members.len()] as usize;
            (&pool.donors()[offers[place].donor], &pool.recipients()[to], offers[place].score)
        })
    }

    /// The pool, which has the people's and the arcs' attributes.
    pub fn pool(&self) -> &'a Pool {
        self.pool
    }

    /// The sum over the transplants of a function of the score, each times the chance that it goes ahead.
    pub(crate) fn expectation(&self, worth: impl Fn(Value) -> Value) -> Value {
        let success =
            |(donor, recipient, _): (&Donor, &Recipient, Value)| self.pool.success(&donor.id, &recipient.id);
        let is_cycle = self.kind() == ExchangeKind::Cycle;
        let mut chance = if is_cycle { self.transplants().map(success).product() } else { 1.0 };
        let mut sum = 0;
        for gift @ (_, _, score) in self.transplants() {
            if !is_cycle {
                chance *= success(gift);
            }
            // Each term is rounded, so that plans with the same terms tie exactly.
            sum += (chance * worth(score).0 as f64).round() as i64;
        }
        Value(sum)
    }

    /// The donor at a chain's end, if its last recipient has one.
    pub fn waiting_list_donor(&self) -> Option<&'a Donor> {
        (self.kind() == ExchangeKind::Chain).then(|| self.donor_at(self.ways() - 1)).flatten()
    }

    fn donor_at(&self, place: usize) -> Option<&'a Donor> {
        self.pool.donors().get(self.offers[place].donor)
    }

    /// Its recipients, and its altruist if it has one.
    pub fn ways(&self) -> usize {
        self.members.len()
    }

    /// For a three-way exchange: how many two-way exchanges the rules allow among its members.
    pub fn back_arcs(&self) -> usize {
        let &[first, second, third] = self.members else { return 0 };
        let cycles = self.rules.max_cycle >= 2;
        let has = |from, to| !self.pool.offers(from, to).is_empty();
        let held = match self.kind() {
            ExchangeKind::Cycle => [has(second, first), has(third, second), has(first, third)],
            ExchangeKind::Chain => [
                true,
                cycles && has(third, second),
                has(first, third) || self.rules.max_cycle > 0 && has(third, third),
            ],
        };
        held.into_iter().filter(|&held| held).count()
    }

    /// For each transplant: how far the donor's age is from that of the recipient's paired donor.
    pub(super) fn age_gaps(&self) -> impl Iterator<Item = f64> {
        let age = |place: usize| self.donor_at(place % self.ways())?.age;
        (0..self.transplants().len()).filter_map(move |place| Some((age(place)? - age(place + 1)?).abs()))
    }
}

/// A choice of donors for an exchange.
#[derive(Default)]
struct DonorChoice {
    offers: Vec<Offer>,
    /// Its value at each level, where more is better.
    values: Vec<i64>,
}

/// Values exchanges one after another.
pub(crate) struct Appraiser<'a> {
    pool: &'a Pool,
    rules: &'a Rules,
    sees_donors: bool,
    /// Each vertex's own limits. A list is empty if nobody has one.
    own_max_cycle: Vec<usize>,
    own_max_chain: Vec<usize>,
    /// Each member's possible offers, and where each member's list ends.
    options: Vec<Offer>,
    ends: Vec<usize>,
    tried: DonorChoice,
    best: DonorChoice,
}

impl<'a> Appraiser<'a> {
    pub fn new(pool: &'a Pool, rules: &'a Rules) -> Self {
        // `check` refuses a limit that cannot be read.
        let limits = |name: &str| {
            let vertices = if pool.has_attribute(name) { pool.vertices() as u32 } else { 0 };
            (0..vertices).map(|vertex| pool.own_limit(vertex, name).unwrap_or(usize::MAX)).collect()
        };
        Self {
            pool,
            rules,
            own_max_cycle: limits(MAX_CYCLE),
            own_max_chain: limits(MAX_CHAIN),
            sees_donors: rules.objective.iter().any(|level| level.sees_donors(pool)),
            options: Vec::new(),
            ends: Vec::new(),
            tried: DonorChoice::default(),
            best: DonorChoice::default(),
        }
    }

    /// Fails if the pool lacks what a level needs.
    pub fn check(&self) -> Result<()> {
        for (level, number) in self.rules.objective.iter().zip(1..) {
            if let Some(lack) = needs::lack(level, self.pool) {
                return Err(Error::Input(format!("level {number} of the objective, {level}, needs {lack}")));
            }
        }
        for name in [MAX_CYCLE, MAX_CHAIN].into_iter().filter(|name| self.pool.has_attribute(name)) {
            for vertex in 0..self.pool.vertices() as u32 {
                self.pool.own_limit(vertex, name)?;
            }
        }
        Ok(())
    }

    /// The least of anyone's own limits on chains.
    pub fn shortest_own_chain(&self) -> usize {
        self.own_max_chain.iter().copied().min().unwrap_or(usize::MAX)
    }

    fn is_within_own_limits(&self, members: &[u32]) -> bool {
        let (limits, length) = if self.pool.is_altruist(members[0]) {
            (&self.own_max_chain, members.len() - 1)
        } else {
            (&self.own_max_cycle, members.len())
        };
        limits.is_empty() || members.iter().all(|&vertex| length <= limits[vertex as usize])
    }

    /// An exchange with its best donors, and its value at each level; `None` if it is forbidden, or breaks a required
    /// match. `arcs` are the offers of its transplants. Among equals, the higher score wins, then the first id.
    pub fn appraise<'b>(
        &'b mut self,
        members: &'b [u32],
        arcs: impl Iterator<Item = &'a [Offer]>,
    ) -> Result<Option<(Candidate<'b>, &'b [i64])>> {
        if !self.is_within_own_limits(members) {
            return Ok(None);
        }
        let Self { pool, rules, options, ends, tried, best, .. } = self;
        let most = if self.sees_donors { usize::MAX } else { 1 };
        let mut arcs = arcs.fuse();
        options.clear();
        ends.clear();
        for (place, vertex) in members.iter().enumerate() {
            let duty = pool.duties().get(vertex).copied().unwrap_or_default();
            match arcs.next() {
                Some(offers) => {
                    options.extend(duty.allowed(members[(place + 1) % members.len()], offers).take(most))
                }
                None if pool.donor_numbers(*vertex).is_empty() => options.push(NO_OFFER),
                None if duty.donor.is_none() => {
                    options.extend(
                        pool.donor_numbers(*vertex)
                            .iter()
                            .take(most)
                            .map(|&donor| Offer { donor, score: Value(0) }),
                    );
                }
                None => return Ok(None),
            }
            ends.push(options.len());
        }
        let options_of =
            |place: usize| &options[place.checked_sub(1).map_or(0, |before| ends[before])..ends[place]];
        let choices = (0..members.len())
            .fold(1_usize, |product, place| product.saturating_mul(options_of(place).len()));
        if choices > MOST_CHOICES {
            return Err(Error::Limit(Limit::DonorChoices { most: MOST_CHOICES }));
        }

        best.offers.clear();
        'choices: for mut choice in 0..choices {
            tried.offers.clear();
            tried.values.clear();
            for offers in (0..members.len()).map(options_of) {
                tried.offers.push(offers[choice % offers.len()]);
                choice /= offers.len();
            }
            for level in &rules.objective {
                let Some(value) = level.of(&Candidate { pool, rules, members, offers: &tried.offers })?
                else {
                    continue 'choices;
                };
                tried.values.push(level.sense() * value.0);
            }
            if best.offers.is_empty() || tried.values > best.values {
                std::mem::swap(best, tried);
            }
        }
        Ok((!best.offers.is_empty())
            .then(|| (Candidate { pool, rules, members, offers: &best.offers }, &best.values[..])))
    }
}
