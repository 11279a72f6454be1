//! The strongest rival for chances: parallel tempering in native code, with a ladder of its own on each core.
//!
//! `tempering SECONDS TOP_BETA SEED` reads a presolved problem: a line with the number of vertices and the optimum, then
//! one for each exchange, with its value and its two or three vertices. It prints the time and each vertex's chance so
//! far, at times that grow by a quarter. `compare_chances.py` drives it.

use std::time::Instant;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const FREE: u32 = u32::MAX;

struct Problem {
    optimum: usize,
    /// Padded with a spare vertex, which is always free.
    members: Vec<[u16; 3]>,
    values: Vec<u8>,
    /// For each vertex: the two partners of each of its exchanges, and the exchange.
    options: Vec<Vec<([u16; 2], u32)>>,
}

#[derive(Clone)]
struct Replica {
    holders: Vec<u32>,
    value: usize,
}

struct Ladder {
    betas: Vec<f64>,
    replicas: Vec<Replica>,
    rounds: usize,
    open: Vec<u32>,
    random: Xoshiro256PlusPlus,
}

impl Problem {
    fn read() -> Self {
        let numbers = |line: String| {
            line.split(' ').map(|word| word.parse().expect("a number")).collect::<Vec<usize>>()
        };
        let mut lines = std::io::stdin().lines().map_while(Result::ok).map(numbers);
        let head = lines.next().expect("a first line");
        let mut problem =
            Self { optimum: head[1], members: vec![], values: vec![], options: vec![vec![]; head[0]] };
        for (line, exchange) in lines.zip(0..) {
            let members = [1, 2, 3].map(|place| *line.get(place).unwrap_or(&head[0]) as u16);
            for (place, &vertex) in line[1..].iter().enumerate() {
                problem.options[vertex].push(([1, 2].map(|step| members[(place + step) % 3]), exchange));
            }
            problem.members.push(members);
            problem.values.push(line[0] as u8);
        }
        problem
    }

    fn assign(&self, replica: &mut Replica, exchange: u32, holder: u32) -> usize {
        self.members[exchange as usize].iter().for_each(|&vertex| replica.holders[vertex as usize] = holder);
        replica.holders[self.options.len()] = FREE;
        self.values[exchange as usize].into()
    }
}

impl Ladder {
    fn new(problem: &Problem, top: f64, seed: u64) -> Self {
        let vertices = problem.options.len();
        let rungs = 4 + vertices.isqrt() / 2;
        Self {
            betas: (0..rungs).map(|rung| top / 4_f64.powf(rung as f64 / (rungs - 1) as f64)).collect(),
            replicas: vec![Replica { holders: vec![FREE; vertices + 1], value: 0 }; rungs],
            rounds: 0,
            open: vec![0; problem.members.len() + 1],
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
        }
    }

    /// A heat-bath sweep of each replica, then swaps between neighbours. The spare vertex counts the optimal plans seen.
    fn round(&mut self, problem: &Problem, counts: &mut [u64]) {
        let Self { betas, replicas, rounds, open, random } = self;
        for (beta, replica) in betas.iter().zip(replicas.iter_mut()) {
            let weights = [0.0, 1.0, 2.0, 3.0].map(|value| (beta * value).exp());
            let weight = |exchange: u32| weights[usize::from(problem.values[exchange as usize] & 3)];
            for (vertex, options) in problem.options.iter().enumerate().filter(|own| !own.1.is_empty()) {
                if replica.holders[vertex] != FREE {
                    replica.value -= problem.assign(replica, replica.holders[vertex], FREE);
                }
                let mut count = 0;
                for &([first, second], exchange) in options {
                    open[count] = exchange;
                    count += usize::from(
                        replica.holders[first as usize] & replica.holders[second as usize] == FREE,
                    );
                }
                let mut dart =
                    random.random::<f64>() * (1.0 + open[..count].iter().map(|&c| weight(c)).sum::<f64>());
                let is_hit = |&&exchange: &&u32| {
                    dart -= weight(exchange);
                    dart < 0.0
                };
                if let Some(&exchange) = open[..count].iter().find(is_hit) {
                    replica.value += problem.assign(replica, exchange, exchange);
                }
            }
            if replica.value == problem.optimum {
                counts
                    .iter_mut()
                    .zip(&replica.holders)
                    .for_each(|(count, &holder)| *count += u64::from(holder != FREE));
                counts[problem.options.len()] += 1;
            }
        }
        *rounds += 1;
        for rung in (*rounds % 2..betas.len() - 1).step_by(2) {
            let lead = replicas[rung + 1].value as f64 - replicas[rung].value as f64;
            if random.random::<f64>() < ((betas[rung] - betas[rung + 1]) * lead).exp() {
                replicas.swap(rung, rung + 1);
            }
        }
    }
}

fn main() {
    let arguments: Vec<f64> = std::env::args().skip(1).map(|word| word.parse().expect("a number")).collect();
    let [seconds, top, seed] = arguments[..] else { panic!("usage: tempering SECONDS TOP_BETA SEED") };
    let (problem, start) = (Problem::read(), Instant::now());
    let (cores, spare) =
        (std::thread::available_parallelism().map_or(1, usize::from) as u64, problem.options.len());
    let mut ladders: Vec<_> =
        (0..cores).map(|core| Ladder::new(&problem, top, seed as u64 * cores + core)).collect();
    let (mut stretches, mut until) = (Vec::<(f64, Vec<u64>)>::new(), 0.04);
    while until < seconds {
        until = seconds.min(1.25 * until);
        let mut counts = vec![vec![0; spare + 1]; ladders.len()];
        std::thread::scope(|scope| {
            for (ladder, counts) in ladders.iter_mut().zip(&mut counts) {
                let problem = &problem;
                scope.spawn(move || {
                    while start.elapsed().as_secs_f64() < until {
                        ladder.round(problem, counts);
                    }
                });
            }
        });
        stretches.extend(counts.into_iter().map(|counts| (until, counts)));
        // The first fifth of the time is left out.
        stretches.retain(|stretch| stretch.0 > until / 5.0);
        let sum = |vertex: usize| stretches.iter().map(|stretch| stretch.1[vertex]).sum::<u64>() as f64;
        let chances: Vec<f64> = (0..spare).map(|vertex| sum(vertex) / sum(spare).max(1.0)).collect();
        let rounds: usize = ladders.iter().map(|ladder| ladder.rounds).sum();
        println!("{{\"seconds\": {until}, \"rounds\": {rounds}, \"chances\": {chances:.4?}}}");
    }
}
