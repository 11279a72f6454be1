//! What each level needs of a pool.

use super::Objective;
use crate::kidney::{Donor, Pool, Recipient, Value};
use crate::{Error, Result};

/// No donor is older.
const OLDEST: f64 = 150.0;

/// An arc's term in a sum of an attribute: its own value, or else its recipient's. `pra` is in percent.
pub(super) fn term(pool: &Pool, donor: &Donor, recipient: &Recipient, name: &str) -> Result<Option<Value>> {
    let own = pool.attribute_of(Some(&donor.id), Some(&recipient.id), name);
    let Some(value) = own.or_else(|| pool.attribute_of(None, Some(&recipient.id), name)) else {
        return recipient.pra.filter(|_| name == "pra").map(|pra| Value::from_score(100.0 * pra)).transpose();
    };
    let wrong = || {
        let owner = if own.is_some() { format!("donor {} to ", donor.id) } else { String::new() };
        Error::Input(format!(
            "a number from -1e8 to 1e8 as `{name}`, and {owner}recipient {} has {value}",
            recipient.id
        ))
    };
    value.number().and_then(|number| Value::from_score(number).ok()).map(Some).ok_or_else(wrong)
}

/// What the level needs and the pool lacks, if anything.
pub(super) fn lack(level: &Objective, pool: &Pool) -> Option<String> {
    let nobody = |lacks: bool, what: &str| {
        (lacks && !pool.is_part()).then(|| format!("{what}, and the pool has none"))
    };
    let recipients = pool.recipients();
    match level {
        Objective::UkScore => {
            let has_age = |donor: &Donor| donor.age.is_some_and(|age| (0.0..OLDEST).contains(&age));
            let donor = pool.donors().iter().find(|donor| !has_age(donor))?;
            Some(format!(
                "each donor's age, and donor {} has none from 0 to {OLDEST}; add the ages, or put weight in that level's place",
                donor.id
            ))
        }
        Objective::Expected | Objective::ExpectedWeight => {
            nobody(!pool.knows_failure(), "a chance of failure")
        }
        Objective::IdenticalGroups => nobody(
            recipients.iter().all(|recipient| recipient.blood_group.is_none()),
            "recipients' blood groups",
        )
        .or(nobody(pool.donors().iter().all(|donor| donor.blood_group.is_none()), "donors' blood groups")),
        Objective::Sensitised(_) => {
            nobody(recipients.iter().all(|recipient| recipient.pra.is_none()), "recipients' PRA")
        }
        Objective::Sum(name) | Objective::Least(name) => {
            let mut is_known = recipients
                .iter()
                .any(|recipient| pool.attribute_of(None, Some(&recipient.id), name).is_some());
            for (donor, recipient, _) in pool.gifts() {
                match term(pool, donor, recipient, name) {
                    Ok(Some(_)) => is_known = true,
                    // As a 0, a blank would be the best value of all.
                    Ok(None) if level.sense() < 0 => {
                        return Some(format!(
                            "`{name}` for every arc or its recipient, and donor {} to recipient {} has none",
                            donor.id, recipient.id
                        ));
                    }
                    Ok(None) => {}
                    Err(error) => return Some(error.to_string()),
                }
            }
            nobody(!is_known, &format!("an attribute `{name}` of arcs or of recipients"))
                .map(|lack| lack + &pool.known_attributes())
        }
        _ => None,
    }
}
