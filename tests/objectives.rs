//! Ranked objectives, closures, and what is required or excluded.

mod common;

use std::collections::BTreeSet;
use std::sync::Mutex;

use common::{Identity, Toy, assert_close, gpu};
use kepflow::kidney::{
    Candidate, Objective, Party, Pool, Rules, SampleSettings, Solution, SolveSettings, Target, sample, solve,
};

fn all(pool: &Pool, objective: &[Objective]) -> kepflow::Result<Solution> {
    let rules = Rules { objective: objective.into(), ..Default::default() };
    solve(pool, &SolveSettings { rules, list: Some(usize::MAX), ..Default::default() })
}

fn optima(found: &Solution) -> Vec<f64> {
    found.optima.iter().map(|value| value.to_f64()).collect()
}

/// A 3-cycle with one back-arc, and a chain of two whose last recipient has two donors.
const UK: &str = "donor,paired,recipient,score,donor_age\n\
    d1,r1,r2,10,30\nd2,r2,r3,20,55\nd2,r2,r1,1,55\nd3,r3,r1,30,50\n\
    n,,r4,5,40\nd4,r4,r5,7,61\nyoung,r4,r5,6,45\nd5,r5,,,20\nold,r5,,,47\n";

#[test]
fn the_uk_levels_add_up_by_hand() {
    let found = all(&Pool::from_csv(UK).unwrap(), &Objective::UK).unwrap();
    // The cycle's age gaps are 25, 5 and 20. The chain's are 5 and 2, through the donors `young` and `old`.
    let ties: f64 = [25.0, 5.0, 20.0, 5.0, 2.0].map(|gap: f64| 1e-5 * (70.0 - gap).powi(2)).iter().sum();
    assert_eq!(optima(&found)[..4], [2.0, 5.0, 2.0, 2.0]);
    assert_close(optima(&found)[4], 60.0 + 11.0 + 4.0 * 3.0 + ties, 1e-9, "score");
    assert_eq!(found.plans[0].exchanges[1].to_string(), "chain n -> r4, young -> r5");
    assert_eq!(found.plans[0].waiting_list_donors, ["old"]);

    let message =
        all(&Pool::from_csv(&UK.replace(",47", ",")).unwrap(), &Objective::UK).unwrap_err().to_string();
    assert!(
        message.contains("level 5 of the objective, uk-score") && message.contains("donor old"),
        "{message}"
    );
}

#[test]
fn a_level_to_minimise_takes_its_slack_and_beta_upward() {
    // A 3-cycle with a 1-cycle beside it, or two 2-cycles.
    let pool = Toy::from_arcs(4, 0, &[(0, 1), (1, 2), (2, 0), (3, 3), (1, 0), (2, 3), (3, 2)]).pool();
    let rules = Rules { objective: vec![Objective::Transplants, Objective::ThreeWay], ..Default::default() };
    for (target, z) in
        [(Target::Optimal, 1.0), (Target::Slack(1.0), 2.0), (Target::Beta(1.0), 1.0 + (-1_f64).exp())]
    {
        let found = sample(
            gpu(),
            &pool,
            &SampleSettings { rules: rules.clone(), target, precision: 0.02, ..Default::default() },
        )
        .unwrap();
        assert_close(found.log_z.unwrap().value, z.ln(), 0.03, target);
        assert_eq!(found.optimum.to_f64(), 0.0);
    }
}

#[test]
fn a_closure_values_and_forbids_exchanges_and_chooses_donors() {
    let pool = Pool::from_csv(UK).unwrap();
    let youth = Objective::custom("youth", |exchange: &Candidate| {
        let allowed = exchange.transplants().all(|(donor, ..)| donor.id != "d3");
        allowed.then(|| exchange.transplants().map(|(donor, ..)| -donor.age.unwrap()).sum())
    });
    let found = all(&pool, &[Objective::Transplants, youth]).unwrap();
    assert_eq!(optima(&found), [4.0, -(30.0 + 55.0 + 40.0 + 45.0)]);
    let broken = Objective::custom("broken", |_: &Candidate| Some(f64::NAN));
    assert!(all(&pool, &[broken]).unwrap_err().to_string().contains("`broken`"));

    let asked = Mutex::new(BTreeSet::new());
    let fickle = Objective::custom("fickle", move |exchange: &Candidate| {
        let gifts =
            exchange.transplants().map(|(donor, recipient, _)| (donor.id.clone(), recipient.id.clone()));
        asked.lock().unwrap().insert(Vec::from_iter(gifts)).then_some(1.0)
    });
    assert!(all(&pool, &[fickle]).unwrap_err().to_string().contains("must always give the same answer"));
}

#[test]
fn requirements_and_exclusions_match_brute_force() {
    let (rules, mut met) = (Rules::default(), [0; 2]);
    for case in 0..400_usize {
        let mut toy = Toy::random(case as u64, 4 + case % 5, case % 3, 0.25, &[1_000_000]);
        let arcs: Vec<(usize, usize)> = toy.scores.keys().copied().collect();
        let (Some(&cut), Some(&(donor, to))) = (arcs.get(case % 7), arcs.get(7 + case % 5)) else { continue };
        let party = |kind: usize, (donor, to): (usize, usize)| {
            let (donor, to) = (format!("d{donor}"), format!("r{to}"));
            [Party::Recipient(to.clone()), Party::Donor(donor.clone()), Party::Arc(donor, to)][kind].clone()
        };
        let [out, needed] = [case % 3, case / 3 % 3];
        let pool = toy.pool().excluding(&[party(out, cut)]).unwrap();
        let found =
            pool.requiring(&[party(needed, (donor, to))]).and_then(|pool| all(&pool, &rules.objective));

        let giver = toy.donors[donor];
        toy.scores
            .retain(|&(d, r), _| ![r == cut.1 || toy.donors[d] == cut.1, d == cut.0, (d, r) == cut][out]);
        // A recipient whose only donor is out cannot be matched either.
        let lone = (out == 1
            && toy.donors.iter().filter(|&&vertex| vertex == toy.donors[cut.0]).count() == 1)
            .then_some(toy.donors[cut.0]);
        toy.scores.retain(|&(_, r), _| Some(r) != lone);
        let has = |plan: &Identity| {
            let by_donor = |arc: &(usize, usize)| arc.0 == giver && toy.scores.contains_key(&(donor, arc.1));
            plan.iter().any(|arc| [arc.1 == to, by_donor(arc), by_donor(arc) && arc.1 == to][needed])
        };
        let plans: Vec<Identity> =
            toy.truth(&rules, Target::Beta(0.0)).plans.into_keys().filter(has).collect();
        let best = plans.iter().map(BTreeSet::len).max();
        met[usize::from(best.is_some())] += 1;
        assert_eq!(found.is_ok(), best.is_some(), "{case}: {found:?}");
        let number = |id: &str| id[1..].parse::<usize>().unwrap();
        let mut listed = BTreeSet::new();
        for plan in found.iter().flat_map(|found| &found.plans) {
            let gifts: Vec<_> = plan
                .exchanges
                .iter()
                .flat_map(|exchange| &exchange.transplants)
                .map(|gift| (number(&gift.donor), number(&gift.recipient)))
                .collect();
            assert!(
                gifts.iter().all(|gift| toy.scores.contains_key(gift))
                    && (needed == 0 || gifts.iter().any(|gift| gift.0 == donor))
            );
            listed.insert(gifts.iter().map(|gift| (toy.donors[gift.0], gift.1)).collect::<Identity>());
        }
        assert_eq!(listed, plans.into_iter().filter(|plan| Some(plan.len()) == best).collect(), "{case}");
    }
    assert!(met[0] > 20 && met[1] > 100, "{met:?}");
}

#[test]
fn chances_are_conditional_on_what_is_required() {
    let (toy, rules) = (Toy::random(5, 12, 2, 0.17, &[1_000_000]), Rules::default());
    let truth = toy.truth(&rules, Target::Beta(1.0));
    let pool = toy.pool().requiring(&[Party::Recipient("r3".into())]).unwrap();
    let found = sample(
        gpu(),
        &pool,
        &SampleSettings { target: Target::Beta(1.0), precision: 0.01, ..Default::default() },
    )
    .unwrap();
    let share = |all: &[usize]| {
        truth
            .plans
            .iter()
            .filter(|plan| all.iter().all(|r| common::recipients(plan.0).contains(r)))
            .map(|plan| plan.1)
            .sum::<f64>()
    };
    assert!((0.1..0.9).contains(&share(&[3])));
    assert_close(found.log_z.unwrap().value, truth.log_z + share(&[3]).ln(), 0.05, "log Z");
    for (recipient, row) in found.chances.iter().enumerate() {
        assert_close(row.chance, share(&[3, recipient]) / share(&[3]), 4.5 * row.stderr + 1e-9, row);
    }
}
