//! A plan as people read it: who gives to whom.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::kidney::objective::Appraiser;
use crate::kidney::{ExchangeKind, Pool, Rules, Value};
use crate::text::printable_id;
use crate::{Error, Result};

/// A set of disjoint exchanges.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Plan {
    /// The value under the last objective.
    pub value: Value,
    /// The value under each objective.
    pub values: Vec<Value>,
    /// How many of its transplants are expected to go ahead with no recourse, if the pool has a chance of failure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected_transplants: Option<Value>,
    /// The cycles, then the chains. The plans of one result share those that they have in common.
    pub exchanges: Vec<Arc<Exchange>>,
    /// The donors left for the waiting list: one at each chain's end, and the unused altruists.
    pub waiting_list_donors: Vec<String>,
}

/// A cycle or a chain.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Exchange {
    /// Which of the two it is.
    pub kind: ExchangeKind,
    /// In giving order: each donor is paired with the recipient of the transplant before.
    pub transplants: Vec<Transplant>,
}

/// One gift.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Transplant {
    /// The donor's id: of several who could give, the best for the objective.
    pub donor: String,
    /// The recipient's id.
    pub recipient: String,
    /// The arc's score.
    pub score: Value,
}

/// Turns plans of vertices into plans of people. Each exchange is decoded once, and shared by the plans that hold it.
pub(crate) struct Decoder<'a> {
    pool: &'a Pool,
    rules: &'a Rules,
    appraiser: Appraiser<'a>,
    known: HashMap<Vec<u32>, Decoded>,
}

struct Decoded {
    exchange: Arc<Exchange>,
    /// At each level, where more is better.
    values: Vec<i64>,
    expected_transplants: Value,
    waiting_list_donor: Option<String>,
}

impl<'a> Decoder<'a> {
    pub fn new(pool: &'a Pool, rules: &'a Rules) -> Self {
        Self { pool, rules, appraiser: Appraiser::new(pool, rules), known: HashMap::new() }
    }

    /// The plan of these exchanges, each given as vertices in giving order.
    pub fn plan<'b>(&mut self, exchanges: impl Iterator<Item = &'b [u32]>) -> Result<Plan> {
        let Self { pool, rules, .. } = *self;
        let mut by_first = vec![None; pool.vertices()];
        let mut count = 0;
        for members in exchanges {
            by_first[members[0] as usize] = Some(members);
            count += 1;
        }

        let mut values = vec![Value(0); rules.objective.len()];
        let mut exchanges = Vec::with_capacity(count);
        let mut waiting_list_donors = Vec::new();
        let mut expected = Value(0);
        for (members, first) in by_first.into_iter().zip(0..) {
            let Some(members) = members else {
                if pool.is_altruist(first) {
                    waiting_list_donors.extend(pool.donors_of(first).map(|donor| donor.id.clone()));
                }
                continue;
            };
            if !self.known.contains_key(members) {
                let decoded = self.decode(members)?;
                self.known.insert(members.into(), decoded);
            }
            let decoded = &self.known[members];
            for ((sum, value), level) in values.iter_mut().zip(&decoded.values).zip(&rules.objective) {
                sum.0 += value * level.sense();
            }
            expected.0 += decoded.expected_transplants.0;
            waiting_list_donors.extend(decoded.waiting_list_donor.clone());
            exchanges.push(decoded.exchange.clone());
        }
        waiting_list_donors.shrink_to_fit();
        let expected_transplants = pool.knows_failure().then_some(expected);
        Ok(Plan {
            value: values[values.len() - 1],
            values,
            expected_transplants,
            exchanges,
            waiting_list_donors,
        })
    }

    fn decode(&mut self, members: &[u32]) -> Result<Decoded> {
        let appraised = self.appraiser.appraise(members, self.pool.offers_along(members))?;
        let (exchange, values) = appraised.ok_or_else(|| {
            Error::Input("a function in the objective forbids an exchange that it allowed before; it must always give the same answer".into())
        })?;
        let transplants = exchange.transplants().map(|(donor, recipient, score)| Transplant {
            donor: donor.id.clone(),
            recipient: recipient.id.clone(),
            score,
        });
        Ok(Decoded {
            exchange: Arc::new(Exchange { kind: exchange.kind(), transplants: transplants.collect() }),
            values: values.into(),
            expected_transplants: exchange.expectation(|_| Value::ONE),
            waiting_list_donor: exchange.waiting_list_donor().map(|donor| donor.id.clone()),
        })
    }
}

impl Plan {
    /// The ids of the recipients who get a kidney.
    pub fn recipients(&self) -> impl Iterator<Item = &str> {
        self.exchanges.iter().flat_map(|exchange| &exchange.transplants).map(|gift| gift.recipient.as_str())
    }

    /// Says why the plan could not be carried out, as far as that can be told without its pool.
    pub(crate) fn check_feasible(&self) -> Result<(), String> {
        if let Some(empty) = self.exchanges.iter().position(|exchange| exchange.transplants.is_empty()) {
            return Err(format!("exchange {} has no transplant", empty + 1));
        }
        let gifts = self.exchanges.iter().flat_map(|exchange| &exchange.transplants);
        let donors = gifts.map(|gift| &gift.donor).chain(&self.waiting_list_donors).map(String::as_str);
        if let Some(recipient) = first_repeat(self.recipients()) {
            Err(format!("recipient {} receives twice", printable_id(recipient)))
        } else if let Some(donor) = first_repeat(donors) {
            Err(format!("donor {} gives twice", printable_id(donor)))
        } else {
            Ok(())
        }
    }
}

fn first_repeat<'a>(ids: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let mut sorted = Vec::from_iter(ids);
    sorted.sort_unstable();
    sorted.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0])
}

/// One line of a work list, which is safe to print whatever the ids hold.
impl std::fmt::Display for Exchange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if self.kind == ExchangeKind::Cycle { "cycle" } else { "chain" })?;
        for (place, Transplant { donor, recipient, .. }) in self.transplants.iter().enumerate() {
            let separator = if place == 0 { "" } else { "," };
            write!(f, "{separator} {} -> {}", printable_id(donor), printable_id(recipient))?;
        }
        Ok(())
    }
}
