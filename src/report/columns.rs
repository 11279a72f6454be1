//! Many plans as columns of numbers, for a data frame.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::kidney::{ExchangeKind, Plan, Pool};

/// The [theatre lists](super::plan_csv) of many plans, with an entry in each column for each transplant.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct PlanColumns {
    /// The plan's number, from 1.
    pub plan: Vec<u32>,
    /// The exchange's number in its plan, from 1.
    pub exchange: Vec<u32>,
    /// 1 in a chain, and 0 in a cycle.
    pub is_chain: Vec<u8>,
    /// The transplant's number in its exchange, from 1.
    pub step: Vec<u32>,
    /// A place in `donors`.
    pub donor: Vec<u32>,
    /// A place in `recipients`.
    pub recipient: Vec<u32>,
    /// The arc's score.
    pub score: Vec<f64>,
    /// The ids of the pool's donors, in its order, and then of any others.
    pub donors: Vec<String>,
    /// The same for the recipients.
    pub recipients: Vec<String>,
}

impl PlanColumns {
    /// The columns of these plans.
    pub fn new(plans: &[Plan], pool: Option<&Pool>) -> Self {
        let mut donors = IndexSet::<&str, FxBuildHasher>::default();
        let mut recipients = IndexSet::<&str, FxBuildHasher>::default();
        if let Some(pool) = pool {
            donors.extend(pool.donors().iter().map(|donor| donor.id.as_str()));
            recipients.extend(pool.recipients().iter().map(|recipient| recipient.id.as_str()));
        }
        let mut columns = Self::default();
        for (plan, plan_number) in plans.iter().zip(1..) {
            for (exchange, exchange_number) in plan.exchanges.iter().zip(1..) {
                for (gift, step) in exchange.transplants.iter().zip(1..) {
                    columns.plan.push(plan_number);
                    columns.exchange.push(exchange_number);
                    columns.is_chain.push((exchange.kind == ExchangeKind::Chain).into());
                    columns.step.push(step);
                    columns.donor.push(donors.insert_full(&gift.donor).0 as u32);
                    columns.recipient.push(recipients.insert_full(&gift.recipient).0 as u32);
                    columns.score.push(gift.score.to_f64());
                }
            }
        }
        columns.donors = donors.into_iter().map(Into::into).collect();
        columns.recipients = recipients.into_iter().map(Into::into).collect();
        columns
    }
}
