//! A plan as people read it: who gives to whom.

use serde::Serialize;

use super::{Pool, Rules, Value};

/// A set of disjoint exchanges.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// The value under the last objective.
    pub value: Value,
    /// The value under each objective.
    pub values: Vec<Value>,
    /// The cycles, then the chains.
    pub exchanges: Vec<Exchange>,
    /// The donors left for the waiting list: one at each chain's end, and the unused altruists.
    pub waiting_list_donors: Vec<String>,
}

/// A cycle or a chain.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct Exchange {
    /// Which of the two it is.
    pub kind: ExchangeKind,
    /// In giving order: each donor is paired with the recipient of the transplant before.
    pub transplants: Vec<Transplant>,
}

/// The shape of an exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ExchangeKind {
    /// The first donor is paired with the last recipient.
    Cycle,
    /// The first donor is an altruist.
    Chain,
}

/// One gift.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct Transplant {
    /// The donor's id: the best-scored, where a recipient has several who could give.
    pub donor: String,
    /// The recipient's id.
    pub recipient: String,
    /// The arc's score.
    pub score: Value,
}

impl Plan {
    /// Names the people in `exchanges`, each given as vertices in giving order.
    pub(crate) fn new<'a>(pool: &Pool, rules: &Rules, exchanges: impl Iterator<Item = &'a [u32]>) -> Self {
        let mut by_first = vec![None; pool.vertices()];
        exchanges.for_each(|members| by_first[members[0] as usize] = Some(members));

        let mut waiting_list_donors = Vec::new();
        for (altruist, chain) in by_first.iter().enumerate().skip(pool.recipients().len()) {
            let end = chain.map_or(altruist as u32, |chain| chain[chain.len() - 1]);
            waiting_list_donors.extend(pool.donors_of(end).map(|donor| &donor.id).min().cloned());
        }
        let exchanges: Vec<_> =
            by_first.iter().flatten().map(|members| Exchange::new(pool, members)).collect();
        let scores = || exchanges.iter().flat_map(|exchange| &exchange.transplants).map(|gift| gift.score);
        let values: Vec<Value> =
            rules.objective.iter().map(|level| scores().map(|s| level.of(s)).sum()).collect();
        Self { value: values[values.len() - 1], values, exchanges, waiting_list_donors }
    }

    /// The ids of the recipients who get a kidney.
    pub fn recipients(&self) -> impl Iterator<Item = &str> {
        self.exchanges.iter().flat_map(|exchange| &exchange.transplants).map(|gift| gift.recipient.as_str())
    }
}

impl Exchange {
    fn new(pool: &Pool, members: &[u32]) -> Self {
        let kind = if pool.is_altruist(members[0]) { ExchangeKind::Chain } else { ExchangeKind::Cycle };
        let closing = (kind == ExchangeKind::Cycle).then_some(&members[0]);
        let transplants = members.iter().zip(members[1..].iter().chain(closing)).map(|(&from, &to)| {
            let offer = pool.offer(from, to);
            Transplant {
                donor: pool.donors()[offer.donor].id.clone(),
                recipient: pool.recipients()[to as usize].id.clone(),
                score: offer.score,
            }
        });
        Self { kind, transplants: transplants.collect() }
    }
}

impl std::fmt::Display for Exchange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if self.kind == ExchangeKind::Cycle { "cycle" } else { "chain" })?;
        for (place, Transplant { donor, recipient, .. }) in self.transplants.iter().enumerate() {
            write!(f, "{} {donor} -> {recipient}", if place == 0 { "" } else { "," })?;
        }
        Ok(())
    }
}
