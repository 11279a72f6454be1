//! Walking the trajectories of a part, and finding their rewards. See `shaders/gflownet/walk.wgsl`.

use std::ops::Range;

use glam::UVec2;

use super::kernels::Sharing;
use super::network::{Args, Network, check_faults};
use super::rewards::check_finite;
use super::settings::ScheduleState;
use super::workspace::{Part, Workspace};
use super::{Definition, Object, State};
use crate::Result;
use crate::gpu::{LOOP_BUDGET, Load, Stream};
use crate::train::Appraisal;

/// From so many products in one step of a part, it pays to run the layers in dispatches of their own, four rows at a time.
const PRODUCTS_FOR_LAYERS_APART: usize = 1 << 22;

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

impl Network {
    /// Draws those of a part's trajectories that are among the batch's first `drawn`, and retraces the others from their
    /// objects.
    pub fn walk(
        &self,
        stream: &mut Stream,
        part: &Part,
        drawn: usize,
        now: ScheduleState,
        keys: WalkKeys,
    ) -> Result<()> {
        let size = part.batch.size;
        let drawn = drawn.saturating_sub(part.range.start).min(size);
        let centre = now.scale.centre as f32;
        let (legs, apart) = self.legs(size);
        let args = Args {
            drawn: drawn as u32,
            epsilon: now.epsilon as f32,
            inverse_temperature: now.inverse_temperature as f32,
            beta: now.beta as f32,
            centre,
            shift: -now.scale.apply(now.beta, centre.into()) as f32,
            apart: apart.into(),
            ..Args::default()
        };
        // The backward walk finds the actions that the forward walk then follows. Each needs only some outputs.
        let backward_outputs = self.learns_backward.then_some(self.definition.actions);
        for (kernel, first, key, wanted) in [
            (&self.kernels.walk_backward, drawn, keys.backward, backward_outputs),
            (&self.kernels.walk_forward, 0, keys.forward, Some(0)),
        ] {
            for (Range { start, end }, load) in legs.iter().filter(|_| first < size).cloned() {
                if let Some(wanted) = wanted.filter(|_| apart && start < end) {
                    self.evaluate_rows(stream, part, start * size + first..end * size, wanted)?;
                }
                let [first, count, start, end] =
                    [first, size - first, start, end].map(|number| number as u32);
                let args = Args { key, first, count, start, end, ..args };
                self.run(stream, kernel, part, args, [count as usize * self.kernels.walks.team, 1], load)?;
            }
        }
        Ok(())
    }

    /// Ranges of steps that one invocation can walk within the loop budget, and whether the network runs apart from them.
    /// The sums bound the loop iterations of a step in `shaders/gflownet/walk.wgsl` and `shaders/nn/mlp.wgsl`.
    fn legs(&self, size: usize) -> (Vec<(Range<usize>, Load)>, bool) {
        let Definition { actions, steps, slots, move_loops, test_loops, .. } = self.definition;
        let conditions = self.definition.condition_size();
        let Sharing { team, tile, .. } = self.kernels.walks;
        let tiles = |size: usize| (size / 4).div_ceil(team * tile);
        let first_size = if self.layers == 0 { self.outputs } else { self.width };
        let first = tiles(first_size) * ((slots + conditions) * (test_loops + 1) + 4);
        let dense_tiles =
            self.layers.saturating_sub(1) * tiles(self.width) + self.layers.min(1) * tiles(self.outputs);
        let dense = dense_tiles * (self.width / 4 + 20);
        let merges = 4 * team.ilog2() as usize * (self.layers + 1);
        let choice = (actions.div_ceil(team) + 3) * (test_loops + 1) + merges + move_loops + conditions + 16;
        let step = first + dense + choice;
        let budget = LOOP_BUDGET.saturating_sub(4 * self.definition.state_words() + move_loops + 16);

        let products = size * dense_tiles * 16 * self.width;
        let apart = team == 1 && (step > budget || (size >= 32 && products >= PRODUCTS_FOR_LAYERS_APART));
        // A turn of the network's loops takes far longer than most.
        let time = if apart { choice } else { tile * (first + dense) + choice };
        let at_once = if apart { 1 } else { (budget / step).max(1) };
        let legs = (0..=steps).step_by(at_once).map(|start| {
            let end = (start + at_once).min(steps + 1);
            (start..end, Load { phase: start, ..Load::of((end - start) * time) })
        });
        (apart.then_some((0..0, Load::LIGHT)).into_iter().chain(legs).collect(), apart)
    }

    /// Some of the objects just walked, with their log rewards. The walk must have met no fault.
    pub fn objects(
        &mut self,
        stream: &mut Stream,
        space: &Workspace,
        range: Range<usize>,
    ) -> Result<Vec<Object>> {
        let states = space.objects.read_range(stream, range.clone())?;
        let log_rewards = match &mut self.host_reward {
            Some(reward) => reward.log_rewards(&states)?,
            None => {
                let appraisals = stream.read_range(&space.objects.appraisals, range)?;
                appraisals.iter().map(|appraisal| (-appraisal.energy).into()).collect()
            }
        };
        let object = |(state, log_reward): (State, f64)| {
            check_finite(&state, log_reward).map(|()| Object { state, log_reward })
        };
        states.into_iter().zip(log_rewards).map(object).collect()
    }

    /// Gives the trajectories just walked their rewards, if those are in Rust.
    pub fn reward(&mut self, stream: &mut Stream, part: &Part, now: ScheduleState) -> Result<()> {
        if self.host_reward.is_none() {
            return Ok(());
        }
        let mut trajectories = stream.read(&part.batch.trajectories, part.batch.size)?;
        check_faults(trajectories.iter().fold(0, |faults, trajectory| faults | trajectory.faults))?;
        let objects = self.objects(stream, part.space, part.range.clone())?;
        let mut appraisals = Vec::new();
        for (trajectory, object) in trajectories.iter_mut().zip(objects) {
            trajectory.log_reward = now.scale.apply(now.beta, object.log_reward) as f32;
            appraisals.push(Appraisal { energy: -object.log_reward as f32, on_target: 1 });
        }
        stream.write_at(&part.space.objects.appraisals, part.range.start, &appraisals)?;
        stream.write(&part.batch.trajectories, &trajectories)
    }
}
