//! What a column can hold, and the names that it goes by.

use crate::kidney::pool::attributes::OTHER_FAILURE_NAMES;
use crate::kidney::pool::words::plain;

/// What a column can hold. Its names are written without letter case, spaces and punctuation.
pub(crate) struct Role {
    pub name: &'static str,
    /// These are as good as `name`.
    synonyms: &'static [&'static str],
    /// The rest count only where no column has one of those: these, and each of `owners` before each of `nouns`.
    others: &'static [&'static str],
    owners: &'static [&'static str],
    nouns: &'static [&'static str],
}

impl Role {
    const fn new(
        name: &'static str,
        synonyms: &'static [&'static str],
        others: &'static [&'static str],
    ) -> Self {
        Self { name, synonyms, others, owners: &[], nouns: &[] }
    }

    const fn or(self, owners: &'static [&'static str], nouns: &'static [&'static str]) -> Self {
        Self { owners, nouns, ..self }
    }

    pub fn is_usual(&self, header: &str) -> bool {
        header.bytes().eq(self.name.bytes().filter(|&byte| byte != b'_')) || self.synonyms.contains(&header)
    }

    pub fn is_other(&self, header: &str) -> bool {
        ENDINGS.iter().filter_map(|ending| header.strip_suffix(ending)).any(|stem| {
            let is_noun = |noun: &str| self.nouns.contains(&noun);
            (!stem.is_empty() && self.is_usual(stem))
                || self.others.contains(&stem)
                || self.owners.iter().any(|owner| stem.strip_prefix(owner).is_some_and(is_noun))
        })
    }
}

/// What may follow any name.
const ENDINGS: [&str; 10] = ["", "points", "id", "no", "number", "code", "name", "percent", "pct", "years"];
pub(super) const PATIENTS: &[&str] = &["recipient", "patient", "candidate"];
const GROUPS: &[&str] = &["bloodgroup", "bloodtype", "abo", "abogroup", "abotype", "blood", "bg"];
const PRAS: &[&str] = &["pra", "cpra", "vpra", "crf"];
pub(super) const OF_PAIRED: &[&str] = &[
    "pairedrecipient",
    "pairedpatient",
    "ownrecipient",
    "intendedrecipient",
    "intendedpatient",
    "paired",
    "pair",
];
pub(super) const OF_COMPATIBLE: &[&str] =
    &["compatiblerecipient", "matchedrecipient", "recipient", "patient", "candidate"];

pub(crate) const DONOR: Role = Role::new("donor", &["donorid"], &["livingdonor", "fromdonor"]);
pub(crate) const PAIRED: Role = Role::new(
    "paired_recipient",
    &[
        "pairedrecipientid",
        "pairedrecipients",
        "pairedpatient",
        "paired",
        "pairedwith",
        "ownrecipient",
        "ownrecipientid",
        "donorrecipient",
        "donorsrecipient",
        "donorsownrecipient",
        "intendedrecipient",
        "source",
        "sources",
    ],
    &["partner", "donorfor", "pairedto"],
)
.or(
    &["paired", "own", "intended", "original", "partner", "linked", "associated", "donors", "source"],
    PATIENTS,
);
pub(crate) const RECIPIENT: Role = Role::new(
    "recipient",
    &["recipientid", "compatiblerecipient", "compatiblerecipientid", "patient", "patientid", "match"],
    &[
        "candidate",
        "variable",
        "target",
        "to",
        "matches",
        "compatiblewith",
        "compatiblerecipients",
        "candonateto",
        "cangiveto",
    ],
)
.or(&["compatible", "matched", "matching", "match", "potential", "possible", "target", "to"], PATIENTS);
pub(super) const SCORE: Role = Role::new("score", &[], &["scores", "weight", "points", "utility", "value"])
    .or(&["match", "matching", "arc", "edge", "compatibility", "total"], &["score", "weight", "points"]);
pub(crate) const DONOR_GROUP: Role =
    Role::new("donor_blood_group", &["donorbloodtype", "donorabo"], &[]).or(&["donor", "donors"], GROUPS);
pub(crate) const DONOR_AGE: Role = Role::new("donor_age", &["dage"], &["donorsage", "ageofdonor"]);
pub(super) const PAIRED_GROUP: Role =
    Role::new("paired_blood_group", &["pairedbloodtype"], &[]).or(OF_PAIRED, GROUPS);
pub(super) const PAIRED_PRA: Role = Role::new("paired_pra", &["pairedcpra"], &[]).or(OF_PAIRED, PRAS);
pub(crate) const RECIPIENT_GROUP: Role =
    Role::new("recipient_blood_group", &["recipientbloodtype", "recipientabo"], &[])
        .or(OF_COMPATIBLE, GROUPS);
pub(crate) const RECIPIENT_PRA: Role =
    Role::new("recipient_pra", &["recipientcpra"], &[]).or(OF_COMPATIBLE, PRAS);
pub(super) const FAILURE: Role = Role::new("failure", &[], OTHER_FAILURE_NAMES);
pub(super) const ALTRUIST: Role = Role::new("altruist", &[], &[]).or(
    &["", "is"],
    &["altruist", "altruistic", "altruisticdonor", "ndd", "nondirected", "nondirecteddonor"],
);
pub(super) const COMPATIBLE: Role =
    Role::new("compatible", &[], &["compatibility", "compat", "ismatch", "candonate"])
        .or(&["", "is"], &["compatible", "suitable", "acceptable", "feasible"]);
pub(super) const INCOMPATIBLE: Role = Role::new("incompatible", &[], &["isincompatible"]);
pub(super) const CROSSMATCH: Role = Role::new("crossmatch", &[], &[]).or(
    &["", "virtual", "v", "flow", "fc", "cdc", "final"],
    &["crossmatch", "crossmatchresult", "xm", "xmresult"],
);
pub(super) const ROLES: [&Role; 15] = [
    &DONOR,
    &PAIRED,
    &RECIPIENT,
    &SCORE,
    &DONOR_GROUP,
    &DONOR_AGE,
    &PAIRED_GROUP,
    &PAIRED_PRA,
    &RECIPIENT_GROUP,
    &RECIPIENT_PRA,
    &FAILURE,
    &ALTRUIST,
    &COMPATIBLE,
    &INCOMPATIBLE,
    &CROSSMATCH,
];
/// In a table with a row for each person, a header need not say whom it describes.
pub(crate) const ID: Role = Role::new("id", &[], &[]);
pub(crate) const GROUP: Role = Role::new("blood_group", &[], GROUPS);
pub(crate) const AGE: Role = Role::new("age", &[], &[]);
pub(crate) const PRA: Role = Role::new("pra", &[], PRAS);
/// The ends of an arc, in a list of arcs between pairs.
pub(super) const SOURCE: Role =
    Role::new("source", &[], &["from", "src", "frompair", "sourcepair", "donorpair"]);
pub(super) const TARGET: Role = Role::new(
    "target",
    &[],
    &["to", "dst", "dest", "destination", "topair", "targetpair", "recipientpair", "patientpair"],
);
/// What may be in the corner of a matrix of pairs, besides a name for the donors.
pub(super) const CORNERS: [&str; 6] = ["", "id", "pair", "pairid", "donorrecipient", "donorpatient"];

/// Where no column names the paired recipient outright, a bare "patient" may, if another names the compatible one.
pub(super) const BARE_PATIENT: Role = Role::new("", &[], PATIENTS);

/// Whether a column with this header would have a role, even in a table that has all the usual ones.
pub(super) fn has_role(header: &str) -> bool {
    let name = plain(header);
    ROLES.iter().any(|role| role.is_usual(&name))
}
