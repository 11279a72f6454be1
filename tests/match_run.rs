//! A programme's own priorities, failure, explanations and booked plans, against brute force.

mod common;

use std::collections::{BTreeMap, HashSet};

use common::*;
use kepflow::kidney::{
    Attribute, BloodGroup, Demography, Details, Donor, ExplainSettings, Generator, LotterySettings,
    Objective, Party, Plan, Pool, PoolBuilder, Problem, Reason, Recipient, Rules, SampleSettings,
    SolveSettings, Status, Target, Uk, explain, sample, solve,
};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const PAIRS: usize = 6;
/// The recipients with no donor come after the pairs.
const RECIPIENTS: usize = PAIRS + 1;
const PEOPLE: usize = RECIPIENTS + 2;
const FAILURE: f64 = 0.3;

struct Gift {
    from: usize,
    to: usize,
    score: f64,
    success: f64,
    is_identical: bool,
    points: f64,
    is_sensitised: bool,
}

/// A random pool with every kind of attribute. Two of its recipients have two donors.
struct Case {
    pool: Pool,
    gifts: Vec<Gift>,
    /// Each person's own limits on cycles and on chains.
    limits: Vec<[usize; 2]>,
}

impl Case {
    fn random(seed: u64) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut pool = PoolBuilder::new();
        let mut limits = vec![[usize::MAX; 2]; PEOPLE];
        let mut recipients = Vec::new();
        for (person, limits) in limits.iter_mut().enumerate().take(RECIPIENTS) {
            let id = format!("r{person}");
            let (group, pra) =
                (BloodGroup::ALL[random.random_range(0..2)], [0.1, 0.57][random.random_range(0..2)]);
            let points = f64::from(random.random_range(0..4));
            pool.recipient(Recipient { id: id.clone(), blood_group: Some(group), pra: Some(pra) }).unwrap();
            pool.attribute(&Party::Recipient(id.clone()), "Points", Attribute::Number(points)).unwrap();
            for (limit, name) in limits.iter_mut().zip(["max_cycle", "max_chain"]) {
                if random.random_bool(0.15) {
                    *limit = random.random_range(0..3);
                    pool.attribute(&Party::Recipient(id.clone()), name, Attribute::Number(*limit as f64))
                        .unwrap();
                }
            }
            recipients.push((id, group, pra, points));
        }
        let mut gifts = Vec::new();
        for (number, from) in (0..PAIRS).chain(0..2).chain(RECIPIENTS..PEOPLE).enumerate() {
            let (id, group) = (format!("d{number}"), BloodGroup::ALL[random.random_range(0..2)]);
            let recipient = (from < PAIRS).then(|| format!("r{from}"));
            pool.donor(Donor { id: id.clone(), recipient, blood_group: Some(group), age: None }).unwrap();
            for (to, (recipient, other_group, pra, points)) in recipients.iter().enumerate() {
                if to == from || !random.random_bool(0.27) {
                    continue;
                }
                let score = f64::from(random.random_range(1..4));
                let (is_identical, is_sensitised) = (group == *other_group, *pra > 0.5);
                let mut gift = Gift {
                    from,
                    to,
                    score,
                    success: 1.0 - FAILURE,
                    is_identical,
                    points: *points,
                    is_sensitised,
                };
                pool.arc(&id, recipient, score).unwrap();
                if random.random_bool(0.3) {
                    (gift.success, gift.points) = (0.5, 5.0);
                    let arc = Party::Arc(id.clone(), recipient.clone());
                    pool.attribute(&arc, "failure", Attribute::Number(0.5)).unwrap();
                    pool.attribute(&arc, "Points", Attribute::Number(5.0)).unwrap();
                }
                gifts.push(gift);
            }
        }
        Self { pool: pool.build().unwrap().with_waiting_list().with_failure(FAILURE).unwrap(), gifts, limits }
    }

    /// The best values, in millionths and with more better, of the plans that use just each set of people.
    fn best_by_people(&self, rules: &Rules) -> BTreeMap<u32, Vec<i64>> {
        let mut best = BTreeMap::from([(0, vec![0; rules.objective.len()])]);
        let mut paths: Vec<Vec<&Gift>> = self.gifts.iter().map(|gift| vec![gift]).collect();
        while let Some(path) = paths.pop() {
            let (first, last) = (path[0].from, path[path.len() - 1].to);
            let is_chain = first >= RECIPIENTS;
            let own = path.iter().map(|gift| self.limits[gift.to][usize::from(is_chain)]).min().unwrap();
            if path.len() > own.min(if is_chain { rules.max_chain } else { rules.max_cycle }) {
                continue;
            }
            if is_chain || first == last {
                let people = path.iter().fold(0, |people, gift| people | 1 << gift.from | 1 << gift.to);
                let values: Vec<i64> =
                    rules.objective.iter().map(|level| value(level, &path, is_chain)).collect();
                for (others, sum) in best.clone().into_iter().filter(|(others, _)| others & people == 0) {
                    let sum: Vec<i64> = sum.iter().zip(&values).map(|(a, b)| a + b).collect();
                    let known = best.entry(others | people).or_insert(sum.clone());
                    *known = sum.max(known.clone());
                }
            }
            for next in self.gifts.iter().filter(|next| next.from == last && first != last) {
                if path.iter().all(|gift| gift.to != next.to) {
                    paths.push([&path[..], &[next]].concat());
                }
            }
        }
        best
    }
}

fn value(level: &Objective, path: &[&Gift], is_chain: bool) -> i64 {
    let term = |(place, gift): (usize, &&Gift)| {
        let needed = if is_chain { &path[..=place] } else { path };
        let chance: f64 = needed.iter().map(|gift| gift.success).product();
        let term = match level {
            Objective::Transplants => 1.0,
            Objective::Expected => chance,
            Objective::ExpectedWeight => chance * gift.score,
            Objective::IdenticalGroups => gift.is_identical.into(),
            Objective::Sensitised(_) => gift.is_sensitised.into(),
            Objective::Exchanges => (place == 0).into(),
            Objective::Sum(_) => gift.points,
            Objective::Least(_) => -gift.points,
            _ => gift.score,
        };
        (term * 1e6).round() as i64
    };
    path.iter().enumerate().map(term).sum()
}

fn rules(seed: u64) -> Rules {
    let names = [
        "transplants,identical-groups,sensitised:57,exchanges",
        "expected,sum:Points",
        "expected-weight",
        "transplants,least:Points,weight",
        "sum:Points,exchanges",
    ];
    let objective = Objective::list(names[seed as usize % names.len()]).unwrap();
    Rules { max_cycle: 3, max_chain: [2, 4, Rules::UNLIMITED][seed as usize % 3], objective }
}

fn best(pool: &Pool, rules: &Rules) -> kepflow::Result<Plan> {
    Ok(solve(pool, &SolveSettings { rules: rules.clone(), ..SolveSettings::default() })?.plans.remove(0))
}

#[test]
fn optima_reasons_and_costs_are_those_of_brute_force() {
    let mut seen = Vec::new();
    for seed in 0..150 {
        let (case, rules) = (Case::random(seed), rules(seed));
        let truth = case.best_by_people(&rules);
        let optima = truth.values().max().unwrap();
        let found =
            explain(&case.pool, &ExplainSettings { rules: rules.clone(), ..ExplainSettings::default() })
                .unwrap();
        let signed =
            |(level, &value)| millionths(value) * if matches!(level, &Objective::Least(_)) { -1 } else { 1 };
        assert_eq!(
            &rules.objective.iter().zip(&found.optima).map(signed).collect::<Vec<_>>(),
            optima,
            "{seed}"
        );
        assert!(found.outcome.is_done());
        for (person, row) in found.recipients.iter().enumerate() {
            let best = |matched| {
                truth
                    .iter()
                    .filter(|(people, _)| (*people >> person & 1 == 1) == matched)
                    .map(|(_, values)| values)
                    .max()
            };
            let (status, reason) = match (best(true), best(false)) {
                (with, without) if with == without => (Status::Sometimes, None),
                (with, without) if with > without => (Status::Always, None),
                (Some(_), _) => (Status::Never, Some(Reason::Costs)),
                _ if case.gifts.iter().any(|gift| gift.to == person) => {
                    (Status::Never, Some(Reason::NoExchange))
                }
                _ => (Status::Never, Some(Reason::NoDonor)),
            };
            let loss = |with: &Vec<i64>| optima.iter().zip(with).map(|(a, b)| a - b).collect::<Vec<_>>();
            let cost = row.cost.as_ref().map(|cost| cost.iter().copied().map(millionths).collect());
            let expected = (status, reason, best(true).filter(|_| reason.is_some()).map(loss));
            assert_eq!((row.status, row.reason, cost), expected, "{seed} {person}");
            seen.push(reason);
        }
    }
    assert!(
        [Reason::Costs, Reason::NoExchange, Reason::NoDonor]
            .iter()
            .all(|reason| seen.contains(&Some(*reason)))
    );
}

#[test]
fn booked_exchanges_stay_just_as_they_are() {
    for seed in 0..60 {
        let (case, rules) = (Case::random(seed), rules(seed));
        // Under the shortest limits, the booked exchanges could often be bettered.
        let booked = best(&case.pool, &Rules { max_cycle: 2, max_chain: 1, ..rules.clone() }).unwrap();
        let Some((failed, rest)) = booked.exchanges.split_first() else { continue };
        let gift = &failed.transplants[0];
        let (pool, kept) =
            case.pool.keeping(&booked, &[Party::Arc(gift.donor.clone(), gift.recipient.clone())]).unwrap();
        let again = best(&pool, &rules).unwrap();
        assert!(kept == rest && rest.iter().all(|exchange| again.exchanges.contains(exchange)), "{seed}");
        assert!(again.exchanges.iter().all(|exchange| !exchange.transplants.contains(gift)));
    }
}

const RIVALS: &str =
    "donor,paired_recipient,recipient\nd1,r1,r2\nd2,r2,r1\nd2,r2,r3\nd3,r3,r2\nd4,r4,r5\nd5,r5,r4\nd6,r6,r5";

#[test]
fn requirements_that_cannot_be_met_name_a_smallest_culprit() {
    let pool = Pool::from_csv(RIVALS).unwrap();
    let refusal = |ids: &[&str]| {
        let parties: Vec<_> = ids.iter().map(|&id| Party::Recipient(id.into())).collect();
        best(&pool.requiring(&parties).unwrap(), &Rules::default()).unwrap_err().to_string()
    };
    assert!(refusal(&["r4", "r1", "r2", "r3"]).ends_with("required: recipient:r1, recipient:r3"));
    assert!(refusal(&["r1", "r3", "r4", "r6"]).ends_with("required: recipient:r6"));
}

#[test]
fn those_whom_an_exclusion_or_a_requirement_shuts_out_are_told_so() {
    let pool = Pool::from_csv(RIVALS).unwrap().excluding(&[Party::Donor("d4".into())]).unwrap();
    let pool = pool.requiring(&[Party::Recipient("r1".into())]).unwrap();
    let found = explain(&pool, &ExplainSettings::default()).unwrap();
    let reasons: Vec<_> = found.recipients.iter().filter_map(|row| row.reason).collect();
    assert_eq!(reasons, [Reason::Excluded, Reason::Excluded, Reason::NoExchange, Reason::NoDonor]);
}

#[test]
fn a_level_is_refused_where_the_pool_lacks_what_it_needs() {
    let pool = Pool::from_csv("donor,paired_recipient,recipient\nd1,r1,r2\nd2,r2,r1").unwrap();
    for name in ["expected", "identical-groups", "sensitised:85", "sum:wait", "least:wait"] {
        let rules = Rules { objective: Objective::list(name).unwrap(), ..Rules::default() };
        assert!(best(&pool, &rules).unwrap_err().to_string().contains(&format!("{name}, needs")));
    }
    assert!(Objective::list("sensitised:0.85").is_err() && pool.with_failure(1.5).is_err());
}

/// With so many chains, sums over gifts are solved by arcs, and a later level has only the chains that they leave. A custom
/// level has them all listed.
#[test]
fn long_chains_give_the_same_optima_by_arcs_as_when_listed() {
    let pool = generated(50, 3);
    assert!(best(&pool, &Rules { objective: Objective::UK.into(), ..Rules::default() }).is_ok());
    let same_as_listed = |pool: &Pool, names: &str, max_chain| {
        let mut rules = Rules { max_cycle: 3, max_chain, objective: Objective::list(names).unwrap() };
        let values = best(pool, &rules).unwrap().values;
        rules.objective.push(Objective::custom("nothing", |_| Some(0.0)));
        assert_eq!(values, best(pool, &rules).unwrap().values[..values.len()]);
    };
    same_as_listed(&pool, "transplants,identical-groups,sensitised:85,exchanges,least:pra", 7);
    for (seed, names) in (0..).zip(["transplants,expected", "weight,three-way,expected"]) {
        // These have millions of walks, and yet few chains.
        let toy = Toy::random(seed, 16, 2, 0.22, &[1_000_000, 2_500_000]);
        same_as_listed(&toy.pool().with_failure(FAILURE).unwrap(), names, Rules::UNLIMITED);
    }
}

fn generated(pairs: usize, altruists: usize) -> Pool {
    let generator = Generator { demography: Demography::Uk(Uk::default()), pairs, altruists, poisson: false };
    generator.pool_with(1, 0, Details { ages: true, scores: true }).unwrap()
}

#[test]
fn a_cost_is_what_requiring_the_recipient_loses() {
    let pool = generated(60, 3);
    let gift = best(&pool, &Rules::default()).unwrap().exchanges[0].transplants[0].clone();
    let booked = pool.requiring(&[Party::Arc(gift.donor, gift.recipient)]).unwrap();
    // Everyone suits everyone, so that reduced costs rule little out, but a gift to r0 loses.
    let mut table = String::from("donor,paired_recipient,recipient,score");
    for (from, to) in
        (0..14).flat_map(|from| (0..14).map(move |to| (from, to))).filter(|(from, to)| from != to)
    {
        let score = if to == 0 { -5000 - from } else { 1000 };
        table += &format!("\nd{from},r{from},r{to},{score}");
    }
    let dense = Pool::from_csv(&table).unwrap();
    for (pool, names, max_chain) in [
        (&pool, "uk", 4),
        (&pool, "transplants,weight", Rules::UNLIMITED),
        (&booked, "transplants,weight", 2),
        (&dense, "weight,exchanges", 2),
    ] {
        let rules = Rules { max_cycle: 3, max_chain, objective: Objective::list(names).unwrap() };
        let found =
            explain(pool, &ExplainSettings { rules: rules.clone(), ..ExplainSettings::default() }).unwrap();
        assert!(found.outcome.is_done() && found.recipients.iter().any(|row| row.cost.is_some()));
        for row in &found.recipients {
            let Some(cost) = &row.cost else { continue };
            let plan =
                best(&pool.requiring(&[Party::Recipient(row.recipient.clone())]).unwrap(), &rules).unwrap();
            for (place, level) in rules.objective.iter().enumerate() {
                let fall = millionths(found.optima[place]) - millionths(plan.values[place]);
                let loss = if *level == Objective::ThreeWay { -fall } else { fall };
                assert_eq!(millionths(cost[place]), loss, "{names} {} {level}", row.recipient);
            }
        }
    }
}

/// The pool's chains are far too many to list.
#[test]
fn long_chains_do_not_stop_a_booked_plan_or_a_later_level() {
    let pool = generated(120, 6).with_failure(FAILURE).unwrap();
    let rules = |names| Rules {
        max_cycle: 3,
        max_chain: Rules::UNLIMITED,
        objective: Objective::list(names).unwrap(),
    };
    let booked = best(&pool, &rules("uk")).unwrap();
    let settings = SolveSettings {
        rules: rules("uk"),
        time_limit: std::time::Duration::from_secs(60),
        ..Default::default()
    };
    let again = solve(&pool.keeping(&booked, &[]).unwrap().0, &settings).unwrap();
    assert!(again.proved && again.optima == booked.values);

    let [alone, ranked] = ["weight", "weight,expected"].map(|names| best(&pool, &rules(names)).unwrap());
    assert!(ranked.values[0] == alone.value && ranked.expected_transplants >= alone.expected_transplants);
}

/// An arc with a chance of its own has every chain listed, even if that chance is the pool's.
#[test]
fn expected_values_of_long_chains_are_the_same_from_a_short_list() {
    for (seed, names) in (0..4).zip(["expected", "expected-weight", "expected,weight", "expected"]) {
        // So few people have well over 100,000 walks, which is what counts, and yet few chains.
        let toy = Toy::random(seed, 12, 2, 0.22, &[1_000_000, 2_500_000, -500_000]);
        let text = toy.pool().to_json();
        let pools = [text.clone(), text.replacen("\"score\"", "\"failure\": 0.3, \"score\"", 1)];
        let rules =
            Rules { max_cycle: 3, max_chain: Rules::UNLIMITED, objective: Objective::list(names).unwrap() };
        let [short, whole] = pools.map(|text| {
            let pool = Pool::from_json(&text).unwrap().with_failure(FAILURE).unwrap();
            let required = Vec::from_iter((seed == 3).then(|| Party::Recipient("r4".into())));
            let pool = pool.requiring(&required).unwrap();
            let all = solve(
                &pool,
                &SolveSettings { rules: rules.clone(), list: Some(10_000), ..SolveSettings::default() },
            );
            let near = SampleSettings {
                rules: rules.clone(),
                target: Target::Slack(0.3),
                ..SampleSettings::default()
            };
            let reasons =
                explain(&pool, &ExplainSettings { rules: rules.clone(), ..ExplainSettings::default() });
            let count = sample(None, &pool, &near).unwrap().log_z.unwrap().value.exp().round();
            let fairest = LotterySettings { rules: rules.clone(), slack: 0.3, ..LotterySettings::default() };
            let problem = Problem::new(&pool, &rules, &fairest.control).unwrap();
            let chances = problem.lottery(None, &fairest).unwrap().chances;
            let percents: Vec<f64> = chances.iter().map(|row| (100.0 * row.chance + 0.01).floor()).collect();
            (HashSet::<Plan>::from_iter(all.unwrap().plans), count, percents, reasons.unwrap())
        });
        assert_eq!(short, whole, "{seed}");
    }
}

/// The values are those that HiGHS proves.
#[test]
fn the_example_pool_expects_what_another_solver_finds() {
    let pool = Pool::read("examples/pools/uk250.json").unwrap().with_failure(FAILURE).unwrap();
    for (max_chain, optimum) in [(2, 41.3770), (4, 47.4481), (12, 49.5209)] {
        let plan =
            best(&pool, &Rules { max_cycle: 3, max_chain, objective: vec![Objective::Expected] }).unwrap();
        assert_close(plan.value.to_f64(), optimum, 1e-4, max_chain);
        assert_eq!(plan.expected_transplants, Some(plan.value));
    }
}
