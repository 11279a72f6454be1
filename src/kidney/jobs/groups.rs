//! Figures by country, centre or any other attribute.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use crate::kidney::{Chance, Plan, Pool};
use crate::{Error, Result};

/// The name of the group of those who lack the attribute.
const NOT_GIVEN: &str = "(not given)";

/// The recipients who have one value of an attribute.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Group {
    /// The value.
    pub name: String,
    /// How many they are.
    pub recipients: usize,
    /// How many of them are matched: in a plan, or on average over the draws.
    pub transplants: f64,
    /// Their places among the pool's recipients.
    #[serde(skip)]
    pub members: Vec<usize>,
}

impl Group {
    /// The groups by an attribute of the recipients, or else of their donors, or by `blood_group`. Nobody is matched yet.
    ///
    /// # Errors
    /// If no recipient has the attribute.
    pub fn by(pool: &Pool, attribute: &str) -> Result<Vec<Self>> {
        let mut members: BTreeMap<Option<String>, Vec<usize>> = BTreeMap::new();
        for (place, recipient) in pool.recipients().iter().enumerate() {
            let value = pool.attributes_at(place as u32, attribute).next().map(ToString::to_string);
            let blood_group = recipient.blood_group.filter(|_| attribute == "blood_group");
            members.entry(value.or(blood_group.map(|group| group.to_string()))).or_default().push(place);
        }
        let without = members.remove_entry(&None);
        if members.is_empty() {
            return Err(Error::Input(format!(
                "no recipient or paired donor has an attribute `{attribute}`{}",
                pool.known_attributes()
            )));
        }
        let group = |(name, members): (Option<String>, Vec<usize>)| Self {
            name: name.unwrap_or_else(|| NOT_GIVEN.into()),
            recipients: members.len(),
            transplants: 0.0,
            members,
        };
        Ok(members.into_iter().chain(without).map(group).collect())
    }

    /// These groups, with the transplants that each recipient's chance gives them.
    pub fn with_chances(groups: &[Self], chances: &[Chance]) -> Vec<Self> {
        Self::counting(groups, |place| chances[place].chance)
    }

    /// These groups, with their transplants in one plan.
    pub fn with_plan(groups: &[Self], pool: &Pool, plan: &Plan) -> Vec<Self> {
        let matched: HashSet<&str> = plan.recipients().collect();
        Self::counting(groups, |place| matched.contains(&pool.recipients()[place].id[..]).into())
    }

    fn counting(groups: &[Self], chance: impl Fn(usize) -> f64) -> Vec<Self> {
        let count = |group: &Self| Self {
            transplants: group.members.iter().map(|&place| chance(place)).sum(),
            ..group.clone()
        };
        groups.iter().map(count).collect()
    }
}
