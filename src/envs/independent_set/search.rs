//! Looking for large independent sets, with a policy, with local moves, or with both.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;
use std::time::{Duration, Instant};

use glam::UVec2;
use serde::Serialize;

use super::{Graph, IndependentSet};
use crate::error::require;
use crate::gflownet::{
    Checkpoint, Environment, GFlowNet, Metrics, OffPolicySource, RewardScale, Settings, Workspace,
};
use crate::gpu::{Buffer, Gpu, Kernel, LOOP_BUDGET, Load, Resource, Stream, shader_struct, source};
use crate::random::{Random, key};
use crate::train::{Objects, Population, Session, Trainable};
use crate::{Destination, Outcome, Result};

/// The batches in one pass through the population. With few, each member is moved often and follows beta closely.
const BATCHES_IN_A_PASS: usize = 4;
/// The most sets that are remembered, which bounds the size of a checkpoint.
const MOST_SETS: usize = 10_000;
/// The sweeps that a member gets each time it joins a batch. A move costs far less than a step of the policy.
const MIXING_SWEEPS: usize = 200;
/// A quench: at this beta no vertex leaves, and after so many sweeps every vertex has almost surely been offered a place.
const QUENCH: Sweeps = Sweeps { beta: 80.0, count: 10 };
/// Drivers unroll a loop of up to this many passes, which then does not count against their limit on loops.
const UNROLLED_PASSES: usize = 32;

/// Local moves at one inverse temperature. A sweep is as many moves as there are vertices.
#[derive(Clone, Copy)]
struct Sweeps {
    beta: f64,
    count: usize,
}

shader_struct! {
    struct Args { key: UVec2, first: u32, count: u32, capacity: u32, moves: u32, leave: f32, unused: u32 }
}

/// What looks for the sets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// A population takes local moves and the policy's draws, and the policy learns from it
    #[default]
    Both,
    /// The policy alone, learning from its own draws
    Policy,
    /// The population alone
    Moves,
}

/// When [`Search::run`] ends. Each of these is its usual end, with the outcome `Done`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SearchGoal {
    /// The trajectories to have drawn in all, those before a resume included.
    pub trajectories: Option<u64>,
    /// How long to search.
    pub time_limit: Option<Duration>,
    /// Without `trajectories`, the search also ends once it has this many sets that are [proved](Search::proved) largest.
    pub sets: usize,
}

/// A search for a graph's largest independent sets.
pub struct Search {
    model: GFlowNet,
    finder: Finder,
}

/// The population, its moves, and the sets found.
struct Finder {
    environment: IndependentSet,
    settings: Settings,
    method: Method,
    population: Population,
    steps: u64,
    found: BTreeSet<FoundSet>,
    data: Buffer<u32>,
    records: Buffer<u32>,
    move_sets: Kernel,
    finish_sets: Kernel,
}

/// Sorts with the largest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FoundSet {
    size: Reverse<u32>,
    words: Vec<u32>,
}

impl Search {
    /// A new search. Start `settings` from those of [`IndependentSet`].
    ///
    /// # Errors
    ///
    /// [`Error::Setting`](crate::Error::Setting) if the batch is odd, or a method with a population is given replay; and
    /// the errors of [`GFlowNet::new`].
    pub fn new(gpu: &Gpu, graph: &Graph, method: Method, settings: Settings) -> Result<Self> {
        let environment = IndependentSet::new(graph);
        // The population's moves follow the heat of the settings, so the policy must too.
        let settings = Settings { auto_heat: false, ..settings };
        Self::around(gpu, GFlowNet::new(gpu, &environment, settings)?, environment, method)
    }

    /// Goes on from a checkpoint of a search of the same graph.
    ///
    /// # Errors
    ///
    /// [`Error::File`](crate::Error::File) if the checkpoint is of another graph or holds a set that is not independent,
    /// and the errors of [`new`](Self::new) and [`GFlowNet::resume`].
    pub fn resume(gpu: &Gpu, graph: &Graph, method: Method, checkpoint: &Checkpoint) -> Result<Self> {
        let environment = IndependentSet::new(graph);
        let mut search =
            Self::around(gpu, GFlowNet::resume(gpu, &environment, checkpoint)?, environment, method)?;
        let Self { model, finder } = &mut search;
        let Checkpoint(checkpoint) = checkpoint;
        checkpoint.load_objects("population", &mut model.stream, &finder.population.members)?;
        finder.steps = checkpoint.store.get_exactly::<u32>("search.steps", 1)?[0].into();
        finder.population.turn_to(finder.steps, model.settings().batch);
        let found: Vec<u32> = checkpoint.store.get("search.sets")?;
        let words = finder.environment.set_words;
        let members = &finder.population.members;
        let members = members.read(&mut model.stream, members.capacity)?;
        let mut sets = found.chunks(words).chain(members.iter().map(|state| &state[..words]));
        if !sets.all(|set| finder.environment.is_independent(set)) {
            return Err(checkpoint.store.wrong("it holds a set that is not independent".into()));
        }
        finder.keep(found.chunks(words));
        Ok(search)
    }

    fn around(gpu: &Gpu, model: GFlowNet, environment: IndependentSet, method: Method) -> Result<Self> {
        let settings = model.settings().clone();
        let definition = environment.definition();
        require(settings.batch.is_multiple_of(2), "batch must be even")?;
        require(
            method == Method::Policy || settings.replay == 0,
            "replay needs the method policy: the population takes its place",
        )?;
        let files = source!["shared/pieces", "shared/random", "envs/independent_set/moves"];
        let [move_sets, finish_sets] = definition.kernels(gpu, files, &[], ["move_sets", "finish_sets"])?;
        let finder = Finder {
            population: Population::new(gpu, definition.words, BATCHES_IN_A_PASS * settings.batch / 2)?,
            data: gpu.upload("edges", &definition.data)?,
            records: gpu.zeros("largest sets", settings.batch * environment.set_words)?,
            move_sets,
            finish_sets,
            found: BTreeSet::new(),
            steps: 0,
            environment,
            settings,
            method,
        };
        Ok(Self { model, finder })
    }

    /// Takes `steps` steps, and returns their metrics. The moves alone have none.
    ///
    /// # Errors
    ///
    /// Those of [`GFlowNet::train`].
    pub fn advance(&mut self, steps: usize) -> Result<Vec<Metrics>> {
        let Self { model, finder } = self;
        let mut metrics = Vec::new();
        for _ in 0..steps {
            let mut random = model.random_at(finder.steps);
            match finder.method {
                Method::Both => metrics.extend(model.train_with(1, finder)?),
                Method::Policy => metrics.extend(model.train(1)?),
                Method::Moves => {
                    finder.fill(&mut model.stream, &model.space, finder.steps, &mut random)?;
                    finder.population.take_back(&mut model.stream, &model.space.objects, None)?;
                }
            }
            finder.collect_sets(&mut model.stream, &model.space.objects, &mut random)?;
            finder.steps += 1;
        }
        Ok(metrics)
    }

    /// Searches until the goal is reached or the session's control stops it, and then writes the session's checkpoint.
    /// There is always a set to give afterwards, since a search that has none takes one step in any case.
    ///
    /// # Errors
    ///
    /// Those of [`GFlowNet::train`] and [`Checkpoint::write`].
    pub fn run(&mut self, session: &mut Session, goal: &SearchGoal) -> Result<Outcome> {
        let start = Instant::now();
        if self.finder.found.is_empty() {
            session.advance(self, 1)?;
        }
        let steps =
            goal.trajectories.map(|trajectories| trajectories.div_ceil(self.finder.settings.batch as u64));
        let outcome = session.train(self, steps.unwrap_or(u64::MAX), steps, |search| {
            goal.time_limit.is_some_and(|limit| start.elapsed() >= limit)
                || steps.is_none() && search.has_proved(goal.sets)
        })?;
        log::info!("the search ends after {} steps; proved: {}", self.steps(), self.proved());
        session.save(self)?;
        Ok(outcome)
    }

    /// The trajectories in the steps so far.
    pub fn trajectories(&self) -> u64 {
        self.steps() * self.finder.settings.batch as u64
    }

    /// The steps taken so far.
    pub fn steps(&self) -> u64 {
        self.finder.steps
    }

    /// The distinct sets found, largest first, up to 10,000 of them. Vertices are numbered from 1.
    pub fn sets(&self) -> impl Iterator<Item = Vec<usize>> {
        self.finder.found.iter().map(|set| self.finder.environment.set(&set.words))
    }

    /// Whether a set has been found that has a vertex in each clique of a cover of the graph, so that none is larger.
    pub fn proved(&self) -> bool {
        self.has_proved(1)
    }

    /// Whether `count` sets have been found that are as large as the clique cover allows.
    fn has_proved(&self, count: usize) -> bool {
        let last = self.finder.found.iter().nth(count.saturating_sub(1));
        last.is_some_and(|set| set.size.0 as usize == self.finder.environment.bound)
    }

    /// The policy, for sampling.
    pub fn model(&mut self) -> &mut GFlowNet {
        &mut self.model
    }

    /// The search as it stands.
    ///
    /// # Errors
    ///
    /// Those of [`GFlowNet::checkpoint`].
    pub fn checkpoint(&mut self) -> Result<Checkpoint> {
        let Self { model, finder } = self;
        let Checkpoint(mut checkpoint) = model.checkpoint()?;
        checkpoint.save_objects("population", &mut model.stream, &finder.population.members)?;
        let sets: Vec<u32> = finder.found.iter().flat_map(|set| &set.words).copied().collect();
        checkpoint.store.put("search.steps", &[finder.steps as u32]);
        checkpoint.store.put("search.sets", &sets);
        Ok(Checkpoint(checkpoint))
    }
}

impl Trainable for Search {
    // Every step reads its sets back anyway, and the search should end at the very step that proves them.
    const MOST_STEPS_AT_ONCE: u64 = 1;

    fn steps(&self) -> u64 {
        Search::steps(self)
    }

    fn trajectories(&self) -> u64 {
        Search::trajectories(self)
    }

    fn advance(&mut self, steps: usize) -> Result<Vec<Metrics>> {
        Search::advance(self, steps)
    }

    fn save(&mut self, destination: &Destination) -> Result<()> {
        self.checkpoint()?.write(destination)
    }
}

impl Finder {
    /// Gives each set in `range` local moves, and records the largest that each has been.
    fn sweep(
        &self,
        stream: &mut Stream,
        sets: &Objects,
        range: Range<usize>,
        sweeps: Sweeps,
        random: &mut Random,
    ) -> Result<()> {
        let resources: [(_, &dyn Resource); _] =
            [("data", &self.data), ("words", &sets.words), ("records", &self.records)];
        let args = Args {
            first: range.start as u32,
            count: range.len() as u32,
            capacity: sets.capacity as u32,
            leave: (1.0 / (1.0 + sweeps.beta.exp())) as f32,
            ..Args::default()
        };
        let moves = sweeps.count * self.environment.order.len();
        let words = self.environment.set_words;
        // The kernel loops over a set's words three times in a move, and up to five times outside the moves.
        let loops_in_a_move = if words <= UNROLLED_PASSES { 4 } else { 3 * words + 4 };
        let at_once = (LOOP_BUDGET - 5 * words) / loops_in_a_move;
        for start in (0..moves).step_by(at_once) {
            let args = Args { key: key(random), moves: at_once.min(moves - start) as u32, ..args };
            let load = Load::of(args.moves as usize * loops_in_a_move);
            stream.run_long(&self.move_sets, &resources, args, [range.len(), 1], load)?;
        }
        stream.run(&self.finish_sets, &resources, args, [range.len(), 1])
    }

    /// Keeps the batch's sets. With moves, each is first grown until no vertex can join, and each place gives the
    /// largest set that it held on the way.
    fn collect_sets(&mut self, stream: &mut Stream, sets: &Objects, random: &mut Random) -> Result<()> {
        let words = self.environment.set_words;
        if self.method == Method::Policy {
            let states = sets.read(stream, sets.capacity)?;
            self.keep(states.iter().map(|state| &state[..words]));
            return Ok(());
        }
        let first = if self.method == Method::Both { 0 } else { sets.capacity / 2 };
        self.sweep(stream, sets, first..sets.capacity, QUENCH, random)?;
        let records = stream.read(&self.records, self.records.len())?;
        self.keep(records.chunks(words).skip(first));
        stream.write(&self.records, &vec![0; records.len()])
    }

    fn keep<'a>(&mut self, sets: impl Iterator<Item = &'a [u32]>) {
        let best = self.found.first().map(|set| set.size);
        for words in sets {
            let size = Reverse(words.iter().map(|word| word.count_ones()).sum());
            self.found.insert(FoundSet { size, words: words.to_vec() });
        }
        while self.found.len() > MOST_SETS {
            self.found.pop_last();
        }
        if let Some(set) = self.found.first().filter(|set| Some(set.size) != best) {
            log::debug!(
                "step {}: a set of {}, where none is above {}",
                self.steps,
                set.size.0,
                self.environment.bound
            );
        }
    }
}

impl OffPolicySource for Finder {
    fn fill(&mut self, stream: &mut Stream, space: &Workspace, _: u64, random: &mut Random) -> Result<usize> {
        let size = space.objects.capacity;
        let sweeps =
            Sweeps { beta: self.settings.at(self.steps, RewardScale::default()).beta, count: MIXING_SWEEPS };
        self.population.lend(stream, &space.objects)?;
        self.sweep(stream, &space.objects, size / 2..size, sweeps, random)?;
        Ok(size / 2)
    }

    fn observe(&mut self, stream: &mut Stream, space: &Workspace, _: u64, random: &mut Random) -> Result<()> {
        self.population.take_back(stream, &space.objects, Some((&space.batch, key(random))))
    }
}
