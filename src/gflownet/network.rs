//! The policy on the device: a perceptron that walks an environment. See `shaders/gflownet`.

use std::ops::Range;

use glam::UVec2;
use rand::RngExt;

use super::kernels::{Kernels, Sizes, TILE};
use super::rewards::HostReward;
use super::workspace::{LIVE_ROW, Part, Workspace};
use super::{BackwardPolicy, Definition, LogZ, Loss, Settings, State};
use crate::gpu::{Buffer, Gpu, Kernel, LOOP_BUDGET, Load, Resource, Stream, shader_struct};
use crate::nn::{Blocks, Parameters};
use crate::random::Random;
use crate::train::LossFunction;
use crate::{Error, Result};

/// The floats of a layer that one invocation computes.
const TILE_FLOATS: usize = 4 * TILE;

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

shader_struct! {
    pub(super) struct Args {
        key: UVec2, batch: u32, offset: u32, capacity: u32, first: u32, count: u32, drawn: u32, start: u32, end: u32,
        epsilon: f32, inverse_temperature: f32, beta: f32, centre: f32, shift: f32, weight: f32,
        parents: u32, layer: u32, tile: u32, apart: u32, adds: u32, unused: u32,
    }
}

pub(super) struct Network {
    pub definition: Definition,
    pub parameters: Parameters,
    pub layers: usize,
    /// The floats in a hidden layer, and in the last.
    pub width: usize,
    pub outputs: usize,
    pub matches_flows: bool,
    pub learns_backward: bool,
    pub host_reward: Option<HostReward>,
    pub kernels: Kernels,
    data: Buffer<u32>,
}

impl Network {
    pub fn new(gpu: &Gpu, definition: Definition, settings: &Settings, random: &mut Random) -> Result<Self> {
        let Settings { layers, width, .. } = *settings;
        let outputs = (definition.actions + definition.backward_count() + 1).next_multiple_of(16);
        let conditions = definition.condition_size();
        let mut blocks = Blocks::default();
        for layer in 0..=layers {
            let size = if layer == layers { outputs } else { width };
            let inputs = if layer == 0 { definition.features + conditions } else { width };
            let active = if layer == 0 { definition.slots + conditions } else { width };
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
            Loss::Tb if settings.log_z == LogZ::Batch => Flows::None,
            Loss::Tb if conditions == 0 => Flows::LogZOnly,
            // Log Z depends on the condition, so it is the initial state's log flow.
            Loss::Tb => Flows::States,
            Loss::Db | Loss::Subtb if settings.forward_looking => Flows::ForwardLooking,
            Loss::Db | Loss::Subtb => Flows::States,
            Loss::Fm => Flows::Edges,
        };
        let matches_flows = flows == Flows::Edges;
        let sizes =
            Sizes { layers, width: width / 4, outputs: outputs / 4, parameters: parameters.values.len() / 4 };
        let learns_backward = settings.backward == BackwardPolicy::Learned && !matches_flows;
        let switches = [("FLOWS", flows as usize), ("LEARNS_BACKWARD", learns_backward.into())];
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
            learns_backward,
        })
    }

    /// The floats that the network computes for one state.
    pub fn row_size(&self) -> usize {
        self.layers * self.width + self.outputs
    }

    fn layer_size(&self, layer: usize) -> usize {
        if layer == self.layers { self.outputs } else { self.width }
    }

    /// The invocations along x and the workgroups along y, for so many places in a list and so many tiles.
    fn along_list(&self, places: usize, tiles: usize) -> [usize; 2] {
        [places.div_ceil(self.kernels.stripes), tiles * self.kernels.stripes]
    }

    /// Lists the live rows in a range, for the kernels that follow.
    fn list_rows(&self, stream: &mut Stream, part: &Part, rows: Range<usize>) -> Result<()> {
        let block = rows.len().isqrt();
        let args =
            Args { start: rows.start as u32, end: rows.end as u32, count: block as u32, ..Args::default() };
        for kernel in [&self.kernels.count_rows, &self.kernels.list_rows] {
            self.run(stream, kernel, part, args, [rows.len().div_ceil(block), 1], Load::of(2 * block))?;
        }
        Ok(())
    }

    /// Runs the network on the live rows in a range. Outputs before `wanted` may be left out.
    pub fn evaluate_rows(
        &self,
        stream: &mut Stream,
        part: &Part,
        rows: Range<usize>,
        wanted: usize,
    ) -> Result<()> {
        self.list_rows(stream, part, rows.clone())?;
        for layer in 0..=self.layers {
            let tile = if layer == self.layers { wanted / TILE_FLOATS } else { 0 };
            let (kernel, places, loops) = match layer {
                0 => (&self.kernels.forward_features, rows.len(), TILE * self.definition.slots),
                _ => (&self.kernels.forward_layer, rows.len().div_ceil(4), TILE * self.width),
            };
            let args = Args { layer: layer as u32, tile: tile as u32, ..Args::default() };
            let threads = self.along_list(places, self.layer_size(layer) / TILE_FLOATS - tile);
            self.run(stream, kernel, part, args, threads, Load { phase: layer, ..Load::of(loops) })?;
        }
        Ok(())
    }

    /// Fills in the scores of the trajectories just walked.
    pub fn score(&self, stream: &mut Stream, part: &Part, beta: f64) -> Result<()> {
        let Definition { actions, steps, .. } = self.definition;
        let size = part.batch.size;
        let states = (steps + 1) * size;
        let args = Args { beta: beta as f32, ..Args::default() };
        if part.space.parents > 0 {
            let load = Load::of(self.definition.backward_count());
            self.run(stream, &self.kernels.list_parents, part, args, [size, steps], load)?;
            self.evaluate_rows(stream, part, states..part.space.levels * size, 0)?;
        }
        self.run(stream, &self.kernels.score_steps, part, args, self.along_list(states, 1), Load::of(actions))
    }

    /// log(P_B / P_F) of each trajectory just walked with a beta of 0.
    pub fn log_ratios(&self, stream: &mut Stream, part: &Part, loss: &LossFunction) -> Result<Vec<f64>> {
        self.score(stream, part, 0.0)?;
        loss.log_ratios(stream, &part.batch)?;
        let trajectories = stream.read(&part.batch.trajectories, part.batch.size)?;
        trajectories.iter().map(|one| check_faults(one.faults).map(|()| one.log_ratio.into())).collect()
    }

    /// log P_F of every action in each state. They must fit the rows of a workspace that is not for training.
    pub fn log_probabilities(
        &self,
        stream: &mut Stream,
        space: &Workspace,
        states: &[&[u32]],
    ) -> Result<Vec<f32>> {
        let (part, actions) = (space.part(0..1), self.definition.actions);
        let rows = states.iter().flat_map(|state| state.iter().copied().chain(LIVE_ROW));
        stream.write(&space.rows, &rows.collect::<Vec<_>>())?;
        stream.write(&part.batch.trajectories, &[Default::default()])?;
        self.evaluate_rows(stream, &part, 0..states.len(), 0)?;
        let args = Args { end: states.len() as u32, ..Args::default() };
        self.run(
            stream,
            &self.kernels.list_probabilities,
            &part,
            args,
            [states.len(), 1],
            Load::of(actions),
        )?;
        check_faults(stream.read(&part.batch.trajectories, 1)?[0].faults)?;
        stream.read(&space.log_probabilities, states.len() * actions)
    }

    /// Adds the gradients of a part's scores to the copies of the parameters' gradients.
    pub fn backward(&self, stream: &mut Stream, part: &Part) -> Result<()> {
        let Kernels { output_deltas, backward_layer, gather_layers, keep_part, .. } = &self.kernels;
        let Workspace { levels, shares, .. } = *part.space;
        let rows = levels * part.batch.size;
        let args = Args { weight: part.batch.size as f32 / part.space.batch.size as f32, ..Args::default() };
        self.list_rows(stream, part, 0..rows)?;
        self.run(stream, output_deltas, part, args, self.along_list(rows, 1), Load::of(self.outputs))?;
        for layer in (1..=self.layers).rev() {
            let threads = self.along_list(rows.div_ceil(4), self.width / TILE_FLOATS);
            let load = Load { phase: layer, ..Load::of(TILE * self.layer_size(layer)) };
            self.run(stream, backward_layer, part, Args { layer: layer as u32, ..args }, threads, load)?;
        }

        // The first layer is one job, and so is each tile of the others. A pass keeps the loops of each within the budget.
        let jobs = 1 + (self.row_size() - self.layer_size(0)) / TILE_FLOATS;
        let slots = self.definition.slots + self.definition.condition_size();
        let budget = LOOP_BUDGET - part.batch.size / shares;
        let at_once = shares * (budget / (3 + slots * (self.definition.test_loops + 2))).max(1);
        for start in (0..rows).step_by(at_once) {
            let end = (start + at_once).min(rows);
            let adds = u32::from(start > 0 || part.range.start > 0);
            let args = Args { count: shares as u32, start: start as u32, end: end as u32, adds, ..args };
            let load = Load { phase: start, ..Load::of((end - start).div_ceil(shares)) };
            self.run(stream, gather_layers, part, args, [self.layer_size(0) / 4, shares * jobs], load)?;
        }
        if part.space.is_split() {
            self.run(stream, keep_part, part, args, [part.batch.size, 1], Load::LIGHT)?;
        }
        Ok(())
    }

    /// Adds up the copies of the gradients, and leaves them ready for the next batch.
    pub fn gather(&self, stream: &mut Stream, space: &Workspace) -> Result<()> {
        let Kernels { gather_shares, gathering_team, .. } = &self.kernels;
        let args = Args { count: space.shares as u32, ..Args::default() };
        let threads = [self.parameters.values.len() / 4 * gathering_team, 1];
        let load = Load::of(space.shares.div_ceil(*gathering_team));
        self.run(stream, gather_shares, &space.part(0..1), args, threads, load)
    }

    /// Fails unless each object has the words of a state.
    pub fn check_objects(&self, objects: &[State]) -> Result<()> {
        let words = self.definition.state_words();
        match objects.iter().find(|object| object.len() != words) {
            Some(object) => {
                Err(Error::Input(format!("the object {object:?} does not have a state's {words} words")))
            }
            None => Ok(()),
        }
    }

    pub fn run(
        &self,
        stream: &mut Stream,
        kernel: &Kernel,
        part: &Part,
        args: Args,
        threads: [usize; 2],
        load: Load,
    ) -> Result<()> {
        let space = part.space;
        let resources: [(_, &dyn Resource); _] = [
            ("data", &self.data),
            ("parameters", &self.parameters.values),
            ("gradients", &self.parameters.gradients),
            ("trajectories", &part.batch.trajectories),
            ("whole_batch", &space.batch.trajectories),
            ("scores", &part.batch.scores),
            ("score_gradients", &part.batch.gradients),
            ("words", &space.objects.words),
            ("appraisals", &space.objects.appraisals),
            ("rows", &space.rows),
            ("listed", &space.listed),
            ("block_counts", &space.block_counts),
            ("walkers", &space.walkers),
            ("activations", &space.activations),
            ("deltas", &space.deltas),
            ("partials", &space.partials),
            ("log_probabilities", &space.log_probabilities),
        ];
        let args = Args {
            batch: part.batch.size as u32,
            offset: part.range.start as u32,
            capacity: space.objects.capacity as u32,
            parents: space.parents as u32,
            ..args
        };
        stream.run_long(kernel, &resources, args, threads, load)
    }
}

/// The error for the faults that a walk met, each of which is one bit. See `shaders/shared/scores.wgsl` and
/// `shaders/gflownet/rows.wgsl`.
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
        4 => broken("features", "a feature's index is not below `features`; `check` shows the state"),
        5 => broken("parents", "an action that was taken cannot be undone; `check` shows the state"),
        6 => broken("parents", "a state has more than flow matching has room for; use another loss"),
        _ => Ok(()),
    }
}
