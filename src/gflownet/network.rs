//! The policy on the device: a perceptron that walks an environment. See `shaders/gflownet`.

use std::ops::Range;

use glam::UVec2;
use rand::RngExt;

use super::kernels::{Kernels, Sharing, Sizes, TILE};
use super::rewards::{HostReward, check_finite};
use super::settings::ScheduleState;
use super::{BackwardPolicy, Definition, LogZ, Loss, Object, Settings, State};
use crate::gpu::{Buffer, Gpu, Kernel, LOOP_BUDGET, Load, Resource, Stream, shader_struct};
use crate::nn::{Blocks, Parameters};
use crate::random::Random;
use crate::train::{Appraisal, Batch, Objects, Policy};
use crate::{Error, Limit, Result};

/// A dispatch has at most this many workgroups along each axis.
const MAX_WORKGROUPS: usize = 65_535;
/// The words of a row beyond its state, as they are in one that is in use. See `Row` in `shaders/gflownet/rows.wgsl`.
const LIVE_ROW: [u32; 4] = [0, 1, 0, 0];
/// The copies of the gradients that keep a software driver busy. A GPU gets one for every so many rows, up to so many
/// copies, and so many bytes of them.
const SOFTWARE_SHARES: usize = 4;
const ROWS_IN_A_SHARE: usize = 8;
const GPU_SHARES: usize = 256;
const SHARES_BYTES: usize = 1 << 25;

/// How a layer starts and learns.
struct Initialisation {
    /// A weight is uniform within the root of this over the number of inputs that are set.
    gain: f32,
    /// Its learning rate, as a multiple of the optimiser's.
    rate: f32,
}

/// The first layer starts small and learns fast, so that features which play the same part come to look alike.
const FIRST_LAYER: Initialisation = Initialisation { gain: 0.1, rate: 2.0 };
/// A gain of 3 gives each output the variance of an input.
const HIDDEN_LAYER: Initialisation = Initialisation { gain: 3.0, rate: 1.0 };
/// The last layer starts near 0, and so the policy starts near uniform.
const LAST_LAYER: Initialisation = Initialisation { gain: 0.03, rate: 1.0 };

/// Where the states' log flows come from. The numbers are those of `shaders/gflownet/rows.wgsl`.
#[derive(Clone, Copy, PartialEq)]
enum Flows {
    None = 0,
    LogZOnly = 1,
    States = 2,
    ForwardLooking = 3,
    Edges = 4,
}

/// The random keys of a walk: one to retrace the given objects, and one to draw the others.
#[derive(Clone, Copy)]
pub(super) struct WalkKeys {
    pub backward: UVec2,
    pub forward: UVec2,
}

impl WalkKeys {
    /// For a walk that only draws, or only retraces.
    pub fn one_way(key: UVec2) -> Self {
        Self { backward: key, forward: key }
    }
}

shader_struct! {
    struct Args {
        key: UVec2, batch: u32, first: u32, count: u32, drawn: u32, start: u32, end: u32,
        epsilon: f32, inverse_temperature: f32, beta: f32, centre: f32, shift: f32,
        parents: u32, layer: u32, unused: u32,
    }
}

pub(super) struct Network {
    pub definition: Definition,
    pub parameters: Parameters,
    layers: usize,
    /// The floats in a hidden layer, and in the last.
    width: usize,
    outputs: usize,
    matches_flows: bool,
    pub host_reward: Option<HostReward>,
    data: Buffer<u32>,
    kernels: Kernels,
}

/// Room for a batch of trajectories.
pub(crate) struct Workspace {
    pub batch: Batch,
    /// The trajectories' final states.
    pub objects: Objects,
    /// The rows for each trajectory.
    levels: usize,
    /// How many copies of the gradients there are; 0 if this is not for training.
    shares: usize,
    pub(super) rows: Buffer<u32>,
    walkers: Buffer<u32>,
    activations: Buffer<f32>,
    deltas: Buffer<f32>,
    partials: Buffer<f32>,
    log_probabilities: Buffer<f32>,
}

impl Network {
    pub fn new(gpu: &Gpu, definition: Definition, settings: &Settings, random: &mut Random) -> Result<Self> {
        let Settings { layers, width, .. } = *settings;
        let outputs = (2 * definition.actions + 1).next_multiple_of(16);
        let mut blocks = Blocks::default();
        for layer in 0..=layers {
            let size = if layer == layers { outputs } else { width };
            let inputs = if layer == 0 { definition.features } else { width };
            let active = if layer == 0 { definition.slots } else { width };
            let Initialisation { gain, rate } = match layer {
                _ if layer == layers => LAST_LAYER,
                0 => FIRST_LAYER,
                _ => HIDDEN_LAYER,
            };
            let scale = (gain / active as f32).sqrt();
            // Too large a layer is refused before its numbers are drawn.
            gpu.zeros::<f32>("weights", inputs * size)?;
            blocks.add(
                &format!("layer{layer}.weight"),
                rate,
                (0..inputs * size).map(|_| random.random_range(-scale..scale)),
            );
            blocks.add(&format!("layer{layer}.bias"), rate, vec![0.0; size]);
        }
        blocks.add("log_z", (settings.log_z_rate / settings.learning_rate) as f32, [0.0]);
        let parameters = blocks.upload(gpu)?;

        let flows = match settings.loss {
            Loss::Tb if settings.log_z == LogZ::Learned => Flows::LogZOnly,
            Loss::Tb => Flows::None,
            Loss::Db | Loss::Subtb if settings.forward_looking => Flows::ForwardLooking,
            Loss::Db | Loss::Subtb => Flows::States,
            Loss::Fm => Flows::Edges,
        };
        let matches_flows = flows == Flows::Edges;
        let sizes =
            Sizes { layers, width: width / 4, outputs: outputs / 4, parameters: parameters.values.len() / 4 };
        let switches = [
            ("FLOWS", flows as usize),
            ("LEARNS_BACKWARD", usize::from(settings.backward == BackwardPolicy::Learned && !matches_flows)),
        ];
        Ok(Self {
            kernels: Kernels::new(gpu, &definition, sizes, &switches)?,
            host_reward: HostReward::of(&definition),
            data: gpu.upload("tables", &definition.data)?,
            definition,
            parameters,
            layers,
            width,
            outputs,
            matches_flows,
        })
    }

    /// The network as the policy that scored the batch in `space`.
    pub fn with<'a>(&'a self, space: &'a Workspace) -> impl Policy {
        Scored { network: self, space }
    }

    fn row_size(&self) -> usize {
        self.layers * self.width + self.outputs
    }

    /// Of one invocation's pass through a row, forward or backward.
    fn row_load(&self) -> Load {
        Load::of(self.row_size() / (4 * TILE) * (self.width / 4 + self.definition.slots))
    }

    /// The first layer, and each 16 outputs of the others.
    fn gathering_jobs(&self) -> usize {
        1 + if self.layers == 0 { 0 } else { (self.row_size() - self.width) / 16 }
    }

    /// How many trajectories to draw at once when not training. A GPU needs many to be busy, while a software driver
    /// only wastes time on those that are not wanted.
    pub fn query_size(&self, gpu: &Gpu) -> usize {
        let floats = gpu.tuning().choose(1 << 24, 1 << 22);
        let most = gpu.tuning().choose(16_384, 2048);
        let row = self.row_size() + self.definition.words + self.definition.actions;
        (floats / ((self.definition.steps + 1) * row)).clamp(16, most) / 16 * 16
    }

    pub fn workspace(&self, gpu: &Gpu, size: usize, trains: bool) -> Result<Workspace> {
        let Definition { words, actions, steps, slots, test_loops, .. } = self.definition;
        let levels = steps + 1 + if trains && self.matches_flows { steps * actions } else { 0 };
        if levels > MAX_WORKGROUPS {
            return Err(Error::Limit(Limit::FlowMatching { steps, actions }));
        }
        let rows = levels * size;
        // Each copy of the gradients sums a share of the rows: there are enough to keep the device busy, and
        // each loop within its budget.
        let copy_bytes = size_of::<f32>() * self.parameters.values.len();
        let busy = gpu.tuning().choose((rows / ROWS_IN_A_SHARE).min(GPU_SHARES), SOFTWARE_SHARES);
        let busy = busy.min(SHARES_BYTES / copy_bytes).max(1);
        let shares =
            if trains { (rows * (3 + slots * (test_loops + 2))).div_ceil(LOOP_BUDGET).max(busy) } else { 0 };
        if shares * self.gathering_jobs() > LOOP_BUDGET {
            return Err(Error::Limit(Limit::Batch { size }));
        }
        Ok(Workspace {
            batch: Batch::new(gpu, size, steps)?,
            objects: Objects::new(gpu, words, size)?,
            levels,
            shares,
            rows: gpu.zeros("states", rows * (words + LIVE_ROW.len()))?,
            walkers: gpu.zeros("walkers", size * (words + 2))?,
            activations: gpu.zeros("activations", rows * self.row_size())?,
            deltas: gpu.zeros("deltas", if trains { rows * self.row_size() } else { 0 })?,
            partials: gpu.zeros("partial gradients", shares * self.parameters.values.len())?,
            log_probabilities: gpu.zeros("probabilities", if trains { 0 } else { rows * actions })?,
        })
    }

    /// Draws the first `drawn` trajectories, and retraces the others from their objects.
    pub fn walk(
        &self,
        stream: &mut Stream,
        space: &Workspace,
        drawn: usize,
        now: ScheduleState,
        keys: WalkKeys,
    ) -> Result<()> {
        let size = space.batch.size;
        let centre = now.scale.centre as f32;
        let mut walk = |kernel: &Kernel, first: usize, key: UVec2| -> Result<()> {
            for (Range { start, end }, load) in self.legs() {
                let args = Args {
                    key,
                    first: first as u32,
                    count: (size - first) as u32,
                    drawn: drawn as u32,
                    start,
                    end,
                    epsilon: now.epsilon as f32,
                    inverse_temperature: now.inverse_temperature as f32,
                    beta: now.beta as f32,
                    centre,
                    shift: -now.scale.apply(now.beta, centre.into()) as f32,
                    ..Args::default()
                };
                self.run(stream, kernel, space, args, [(size - first) * self.kernels.walks.team, 1], load)?;
            }
            Ok(())
        };
        // The backward walk finds the actions that the forward walk then follows.
        walk(&self.kernels.walk_backward, drawn, keys.backward)?;
        walk(&self.kernels.walk_forward, 0, keys.forward)
    }

    /// The first `count` objects just walked, with their log rewards.
    pub fn objects(&mut self, stream: &mut Stream, space: &Workspace, count: usize) -> Result<Vec<Object>> {
        for trajectory in stream.read(&space.batch.trajectories, count)? {
            check_faults(trajectory.faults)?;
        }
        let states = space.objects.read(stream, count)?;
        let log_rewards = match &mut self.host_reward {
            Some(reward) => reward.log_rewards(&states)?,
            None => {
                let appraisals = stream.read(&space.objects.appraisals, count)?;
                appraisals.iter().map(|appraisal| (-appraisal.energy).into()).collect()
            }
        };
        let object = |(state, log_reward): (State, f64)| {
            check_finite(&state, log_reward).map(|()| Object { state, log_reward })
        };
        states.into_iter().zip(log_rewards).map(object).collect()
    }

    /// Gives the trajectories just walked their rewards, if those are in Rust.
    pub fn reward(&mut self, stream: &mut Stream, space: &Workspace, now: ScheduleState) -> Result<()> {
        if self.host_reward.is_none() {
            return Ok(());
        }
        let objects = self.objects(stream, space, space.batch.size)?;
        let mut trajectories = stream.read(&space.batch.trajectories, space.batch.size)?;
        let mut appraisals = Vec::new();
        for (trajectory, object) in trajectories.iter_mut().zip(objects) {
            trajectory.log_reward = now.scale.apply(now.beta, object.log_reward) as f32;
            appraisals.push(Appraisal { energy: -object.log_reward as f32, on_target: 1 });
        }
        stream.write(&space.objects.appraisals, &appraisals)?;
        stream.write(&space.batch.trajectories, &trajectories)
    }

    /// Ranges of steps that one invocation can walk within the loop budget. The sums bound the loop iterations of a step in
    /// `shaders/gflownet/walk.wgsl` and `shaders/nn/mlp.wgsl`.
    fn legs(&self) -> impl Iterator<Item = (Range<u32>, Load)> {
        let Definition { words, actions, steps, slots, move_loops, test_loops, .. } = self.definition;
        let Sharing { team, tile, .. } = self.kernels.walks;
        let tiles = |size: usize| (size / 4).div_ceil(team * tile);
        let first = tiles(self.width.max(self.outputs)) * (slots * (test_loops + tile + 3) + 2 * tile + 4);
        let dense = (self.layers.saturating_sub(1) * tiles(self.width) + tiles(self.outputs))
            * (self.width / 4 + 4)
            * (tile + 2);
        let merges = 4 * team.ilog2() as usize * (self.layers + 1);
        let step = first + dense + (actions.div_ceil(team) + 2) * (test_loops + 1) + merges + move_loops + 16;
        let at_once = (LOOP_BUDGET.saturating_sub(2 * words + move_loops + 16) / step).max(1);
        (0..=steps).step_by(at_once).map(move |start| {
            let end = (start + at_once).min(steps + 1);
            (start as u32..end as u32, Load { phase: start, ..Load::of((end - start) * step) })
        })
    }

    /// Fills in the scores of the trajectories just walked.
    pub fn score(&self, stream: &mut Stream, space: &Workspace, beta: f64) -> Result<()> {
        let Kernels { list_parents, evaluate_rows, score_steps, .. } = &self.kernels;
        let size = space.batch.size;
        let states = self.definition.steps + 1;
        let parents = space.levels - states;
        let args = Args {
            start: states as u32,
            beta: beta as f32,
            parents: u32::from(parents > 0),
            ..Args::default()
        };
        self.run(stream, list_parents, space, args, [size, parents], Load::LIGHT)?;
        self.run(stream, evaluate_rows, space, args, [size, parents], self.row_load())?;
        self.run(stream, score_steps, space, args, [size, states], Load::of(self.definition.actions))
    }

    /// log P_F of every action in each state, in a workspace that is not for training.
    pub fn log_probabilities(
        &self,
        stream: &mut Stream,
        space: &Workspace,
        states: &[&[u32]],
    ) -> Result<Vec<f32>> {
        let Kernels { evaluate_rows, list_probabilities, .. } = &self.kernels;
        let size = space.batch.size;
        let mut found = Vec::new();
        for states in states.chunks(space.levels * size) {
            let rows = states.iter().flat_map(|state| state.iter().copied().chain(LIVE_ROW));
            stream.write(&space.rows, &rows.collect::<Vec<_>>())?;
            self.run(
                stream,
                evaluate_rows,
                space,
                Args::default(),
                [size, states.len().div_ceil(size)],
                self.row_load(),
            )?;
            self.run(
                stream,
                list_probabilities,
                space,
                Args::default(),
                [size, states.len().div_ceil(size)],
                Load::of(self.definition.actions),
            )?;
            found.extend(stream.read(&space.log_probabilities, states.len() * self.definition.actions)?);
        }
        Ok(found)
    }

    /// Fails unless each object has the words of a state.
    pub fn check_objects(&self, objects: &[State]) -> Result<()> {
        let words = self.definition.words;
        match objects.iter().find(|object| object.len() != words) {
            Some(object) => {
                Err(Error::Input(format!("the object {object:?} does not have a state's {words} words")))
            }
            None => Ok(()),
        }
    }

    fn run(
        &self,
        stream: &mut Stream,
        kernel: &Kernel,
        space: &Workspace,
        args: Args,
        threads: [usize; 2],
        load: Load,
    ) -> Result<()> {
        let resources: [(_, &dyn Resource); _] = [
            ("data", &self.data),
            ("parameters", &self.parameters.values),
            ("gradients", &self.parameters.gradients),
            ("trajectories", &space.batch.trajectories),
            ("scores", &space.batch.scores),
            ("score_gradients", &space.batch.gradients),
            ("words", &space.objects.words),
            ("appraisals", &space.objects.appraisals),
            ("rows", &space.rows),
            ("walkers", &space.walkers),
            ("activations", &space.activations),
            ("deltas", &space.deltas),
            ("partials", &space.partials),
            ("log_probabilities", &space.log_probabilities),
        ];
        stream.run_long(kernel, &resources, Args { batch: space.batch.size as u32, ..args }, threads, load)
    }
}

/// A network, with the workspace that holds its batch.
struct Scored<'a> {
    network: &'a Network,
    space: &'a Workspace,
}

impl Policy for Scored<'_> {
    fn parameters(&self) -> &Parameters {
        &self.network.parameters
    }

    fn batch(&self) -> &Batch {
        &self.space.batch
    }

    fn backward(&self, stream: &mut Stream) -> Result<()> {
        let Self { network, space } = *self;
        let Kernels { backward_rows, backward_layer, gather_layers, gather_shares, gathering_team, .. } =
            &network.kernels;
        let rows = space.levels * space.batch.size;
        let args = Args { count: space.shares as u32, end: rows as u32, ..Args::default() };
        let load = if backward_layer.is_some() { Load::of(network.outputs) } else { network.row_load() };
        network.run(stream, backward_rows, space, args, [space.batch.size, space.levels], load)?;
        if let Some(backward_layer) = backward_layer {
            for layer in (1..=network.layers).rev() {
                let deltas = if layer == network.layers { network.outputs } else { network.width } / 4;
                let args = Args { layer: layer as u32, ..args };
                let load = Load { phase: layer, ..Load::of(deltas) };
                network.run(stream, backward_layer, space, args, [rows, network.width / (4 * TILE)], load)?;
            }
        }
        let lanes = if network.layers == 0 { network.outputs } else { network.width } / 4;
        let threads = [lanes, space.shares * network.gathering_jobs()];
        network.run(stream, gather_layers, space, args, threads, Load::of(rows.div_ceil(space.shares)))?;
        let threads = [network.parameters.values.len() / 4 * gathering_team, 1];
        network.run(
            stream,
            gather_shares,
            space,
            args,
            threads,
            Load::of(space.shares.div_ceil(*gathering_team)),
        )
    }
}

/// The error for the faults that a walk met, each of which is one bit. See `shaders/shared/scores.wgsl`.
pub(super) fn check_faults(faults: u32) -> Result<()> {
    let broken = |rule, detail: &str| Err(Error::Rule { rule, detail: detail.into() });
    match faults.trailing_zeros() {
        0 => broken(
            "loops",
            "this driver stopped a long loop; raise `move_loops` or `test_loops`, or use a smaller network",
        ),
        1 => broken("parents", "a given object is not a final state that its parents lead back from"),
        2 => broken("masks", "a state that is not final allows no action"),
        3 => broken("termination", "a trajectory went past `steps`"),
        _ => Ok(()),
    }
}
