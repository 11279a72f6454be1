//! Programmes over time, against cases that can be worked out by hand.

mod common;

use common::{Toy, assert_close};
use kepflow::kidney::{
    Arrivals, Interval, MatchPolicy, Outcomes, Pool, SimulateSettings, Timeline, simulate,
};

fn study(toy: &Toy, settings: SimulateSettings) -> Vec<Outcomes> {
    let settings = SimulateSettings { arrivals: Arrivals::Given(toy.pool()), replicates: 2000, ..settings };
    simulate(None, &settings).unwrap().outcomes().unwrap()
}

/// Within twice the interval's half-width, which is about four standard errors.
#[track_caller]
fn assert_near(found: Option<Interval>, expected: f64) {
    let found = found.unwrap();
    assert_close(found.mean, expected, 2.0 * (found.high.unwrap() - found.mean) + 1e-12, found);
}

#[test]
fn two_pairs_wait_for_each_other_unless_one_leaves() {
    let (swap, stays) = (Toy::from_arcs(2, 0, &[(0, 1), (1, 0)]), 0.7_f64);
    let gaps = (0..16).map(|rounds: i32| (rounds / 4 - rounds % 4).abs());
    let [met, waited] = gaps.fold([0.0; 2], |sums, gap| {
        [sums[0] + stays.powi(gap), sums[1] + stays.powi(gap) * f64::from(gap) / 2.0]
    });
    let rows =
        study(&swap, SimulateSettings { rounds: 4, departure: 0.3, failure: 0.0, ..Default::default() });
    for row in &rows {
        assert_near(row.transplanted, met / 16.0);
        assert_near(row.waiting_time, waited / met);
        // All the policies meet the same arrivals, and here they all do the same.
        assert_eq!(row.gain.map(|gain| (gain.mean, gain.high)), Some((0.0, Some(0.0))));
    }
    // The interval of a share of 2000 independent trials.
    let Interval { mean, high, .. } = rows[0].transplanted.unwrap();
    assert_close(high.unwrap() - mean, 1.9612 * (mean * (1.0 - mean) / 1999.0).sqrt(), 1e-5, "half-width");
}

#[test]
fn recourse_saves_the_two_way_exchange_inside_a_three_way_one() {
    let toy = Toy::from_arcs(3, 0, &[(0, 1), (1, 2), (2, 0), (1, 0)]);
    let (whole, inner) = (3.0 * 0.7_f64.powi(3), 2.0 * 0.49 * (1.0 - 0.49));
    for (recourse, expected) in [(false, whole), (true, whole + inner)] {
        let rows = study(&toy, SimulateSettings { rounds: 1, failure: 0.3, recourse, ..Default::default() });
        rows.iter().for_each(|row| assert_near(row.transplants, expected));
    }
}

#[test]
fn a_failed_arc_is_not_planned_again() {
    // Recipient 0 can swap with 1 or with 2. With many rounds left after all have come, both are tried.
    let toy = Toy::from_arcs(3, 0, &[(0, 1), (1, 0), (0, 2), (2, 0)]);
    let policies = vec![MatchPolicy::Solver];
    let rows = study(
        &toy,
        SimulateSettings { rounds: 60, departure: 0.0, failure: 0.3, policies, ..Default::default() },
    );
    assert_near(rows[0].transplants, 2.0 * (1.0 - 0.51 * 0.51));
}

#[test]
fn each_policy_gives_its_own_chances() {
    // Recipients x and y make a 3-cycle with a in either direction, or with b, of group B, in one.
    let arcs = ["ax", "xy", "ya", "ay", "yx", "xa", "bx", "yb"].map(|arc| {
        let (from, to) = arc.split_at(1);
        format!("{from},{from},{to},{}\n", if from == "b" { "B" } else { "" })
    });
    let pool =
        Pool::from_csv(&format!("donor,paired,recipient,paired_blood_group\n{}", arcs.concat())).unwrap();
    let settings = SimulateSettings {
        arrivals: Arrivals::Given(pool),
        replicates: 2000,
        rounds: 1,
        failure: 0.0,
        ..Default::default()
    };
    let outcomes = simulate(None, &settings).unwrap().outcomes().unwrap();
    assert_eq!(outcomes.len(), 8);
    for row in outcomes.iter().filter(|row| row.group == "blood group B") {
        match row.policy {
            MatchPolicy::Solver => assert!([0.0, 1.0].contains(&row.transplanted.unwrap().mean)),
            MatchPolicy::Leximin => assert_near(row.transplanted, 0.5),
            _ => assert_near(row.transplanted, 1.0 / 3.0),
        }
    }
}

/// The altruist n suits 1, whose donor suits 2, and so on to 4. If `fails`, the gift to 3 does, and the file is YAML.
fn replay(fails: bool, settings: SimulateSettings) -> Vec<[u64; 4]> {
    let donor = |pair: usize| {
        format!(
            r#""d{pair}": {{"sources": [{pair}], "matches": [{{"recipient": {}, "score": 1}}]}}"#,
            pair + 1
        )
    };
    let stay = |arrival, departure, away| {
        format!(r#""arrival": {arrival}, "departure": {departure}, "temporary_departures": {away}"#)
    };
    let text = format!(
        r#"{{"data": {{"n": {{"matches": [{{"recipient": 1, "score": 1}}], {}}}, {}, {}, {}, "d4": {{"sources": [4]}}}},
            "recipients": {{"1": {{{}}}, "2": {{{}}}, "3": {{{}}}, "4": {{{}}}}}, "failing_transplants": [{}]}}"#,
        stay(0, 9, "[]"),
        donor(1),
        donor(2),
        donor(3),
        stay(0, 9, "[]"),
        stay(0, 9, "[]"),
        stay(0, 9, "[1]"),
        stay(1, 3, "[]"),
        if fails { r#"{"donor": "d2", "recipient": 3}"# } else { "" },
    );
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("dynamic.json");
    std::fs::write(&path, &text).unwrap();
    let path = if fails {
        // Without its outer braces, and with a line for each key, the same text is YAML.
        let lines = text[1..text.len() - 1].replace("\"data\"", "donors").replace(",\n            ", "\n");
        let yaml = path.with_extension("yaml");
        std::fs::write(&yaml, lines.replace(", \"failing", "\n\"failing")).unwrap();
        yaml
    } else {
        path
    };
    let settings = SimulateSettings {
        arrivals: Arrivals::Given(Pool::read(&path).unwrap()),
        timeline: Some(Timeline::read(&path).unwrap()),
        rounds: 4,
        replicates: 1,
        by_round: true,
        policies: vec![MatchPolicy::Solver],
        ..settings
    };
    let study = simulate(None, &settings).unwrap();
    assert_eq!(kepflow::report::study_csv(&study).unwrap().lines().count(), 1 + 4 * 8);
    let everyone = study.replicates[0].rounds[0].iter().map(|groups| groups[0]);
    everyone.map(|tally| [tally.arrivals, tally.transplants, tally.departures, tally.waiting]).collect()
}

#[test]
fn a_bridge_donor_starts_a_chain_in_a_later_round() {
    let without = replay(false, SimulateSettings::default());
    assert_eq!(without, [[3, 2, 0, 1], [1, 0, 0, 2], [0, 0, 1, 1], [0, 0, 0, 1]]);
    let with = replay(false, SimulateSettings { bridge_donors: true, ..Default::default() });
    assert_eq!(with, [[3, 2, 0, 1], [1, 0, 0, 2], [0, 2, 0, 0], [0, 0, 0, 0]]);
}

#[test]
fn a_chain_can_run_to_its_first_failure() {
    let rules = kepflow::kidney::Rules { max_chain: 3, ..Default::default() };
    let transplants = |to_first_failure| {
        let settings = SimulateSettings {
            rules: rules.clone(),
            recourse: false,
            to_first_failure,
            ..Default::default()
        };
        replay(true, settings).iter().map(|round| round[1]).collect::<Vec<_>>()
    };
    assert_eq!([transplants(true), transplants(false)], [[2, 0, 0, 0], [0, 2, 0, 0]]);
}
