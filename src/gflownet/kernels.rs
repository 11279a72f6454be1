//! The perceptron's kernels, compiled with an environment's rules in the shapes that suit the device.

use super::Definition;
use crate::Result;
use crate::gpu::{Gpu, Kernel, Source, source};

/// The rows that a workgroup takes when each has one invocation. On a software driver, one SIMD vector lets even a small
/// batch use several threads.
const GPU_GROUP: usize = 32;
const SOFTWARE_GROUP: usize = 8;
/// The turns in which a software driver's workgroups are dealt along a list. See `shaders/gflownet/rows.wgsl`.
const SOFTWARE_STRIPES: usize = 4;
/// Alone on a row, an invocation reuses each input for so many vec4s of outputs.
pub(super) const TILE: usize = 4;
/// A walk's team is from one of a GPU's warps to the largest workgroup that every adapter allows.
const LEAST_TEAM: usize = 32;
const LARGEST_TEAM: usize = 256;
/// The vec4s of a row that fit in workgroup memory, beside what else the largest team keeps there.
const MOST_HELD: usize = 384;
/// Up to so many vec4s of parameters would not fill a GPU, so a team adds the copies of each one's gradient.
const FEW_PARAMETERS: usize = 1 << 13;
const GATHERING_TEAM: usize = 32;

/// The sizes of a perceptron. Those of layers and of the parameters are in vec4s.
#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub layers: usize,
    pub width: usize,
    pub outputs: usize,
    pub parameters: usize,
}

/// How a row's forward pass is shared out. See `shaders/nn/mlp.wgsl`.
#[derive(Clone, Copy)]
pub(super) struct Sharing {
    pub team: usize,
    pub tile: usize,
    group: usize,
}

impl Sharing {
    fn alone(gpu: &Gpu) -> Self {
        Self { team: 1, tile: TILE, group: gpu.tuning().choose(GPU_GROUP, SOFTWARE_GROUP) }
    }

    /// A walk takes its steps one after another, so on a GPU each has a member for every block of a layer's weights.
    fn for_walks(gpu: &Gpu, sizes: Sizes) -> Self {
        let blocks =
            if sizes.layers == 0 { sizes.outputs } else { sizes.width * sizes.width.max(sizes.outputs) };
        let team = blocks.next_power_of_two().clamp(LEAST_TEAM, LARGEST_TEAM);
        gpu.tuning().choose(Self { team, tile: 1, group: team }, Self::alone(gpu))
    }

    fn constants(self, sizes: Sizes) -> [(&'static str, usize); 6] {
        let across = |size: usize| size.next_power_of_two().min(self.team);
        let holds_row = self.team > 1 && sizes.layers * sizes.width + sizes.outputs <= MOST_HELD;
        [
            ("TEAM", self.team),
            ("TILE", self.tile),
            ("GROUP", self.group),
            ("TEAM_ACROSS_HIDDEN", across(sizes.width)),
            ("TEAM_ACROSS_OUTPUTS", across(sizes.outputs)),
            ("TEAM_HOLDS_ROW", holds_row.into()),
        ]
    }
}

pub(super) struct Kernels {
    pub walks: Sharing,
    /// The invocations that add the copies of one vec4 of gradients.
    pub gathering_team: usize,
    pub stripes: usize,
    pub walk_forward: Kernel,
    pub walk_backward: Kernel,
    pub count_rows: Kernel,
    pub list_rows: Kernel,
    pub forward_features: Kernel,
    pub forward_layer: Kernel,
    pub backward_layer: Kernel,
    pub list_parents: Kernel,
    pub list_probabilities: Kernel,
    pub score_steps: Kernel,
    pub output_deltas: Kernel,
    pub keep_part: Kernel,
    pub gather_layers: Kernel,
    pub gather_shares: Kernel,
}

impl Kernels {
    /// `switches` are the constants that the loss sets.
    pub fn new(gpu: &Gpu, definition: &Definition, sizes: Sizes, switches: &[(&str, usize)]) -> Result<Self> {
        let shared = source![
            "shared/pieces",
            "shared/random",
            "shared/softmax",
            "shared/scores",
            "shared/objects",
            "nn/mlp",
            "gflownet/rows"
        ];
        let with = |files: &[Source<'static>]| [&shared[..], files].concat();
        let stripes = gpu.tuning().choose(1, SOFTWARE_STRIPES);
        let common = [
            ("DEPTH", sizes.layers),
            ("WIDTH", sizes.width),
            ("OUTPUTS", sizes.outputs),
            ("PARAMETERS", sizes.parameters),
            ("STRIPES", stripes),
        ];
        let constants = |sharing: Sharing| [&common, switches, &sharing.constants(sizes)].concat();

        let walks = Sharing::for_walks(gpu, sizes);
        let [walk_forward, walk_backward] = definition.kernels(
            gpu,
            &with(source!["team/merge", "gflownet/walk"]),
            &constants(walks),
            ["walk_forward", "walk_backward"],
        )?;
        let alone = Sharing::alone(gpu);
        let [count_rows, list_rows, forward_features, forward_layer, backward_layer] = definition.kernels(
            gpu,
            &with(source!["nn/dense", "gflownet/list", "gflownet/layers"]),
            &constants(alone),
            ["count_rows", "list_rows", "forward_features", "forward_layer", "backward_layer"],
        )?;
        let [list_parents, list_probabilities, score_steps, output_deltas, keep_part] = definition.kernels(
            gpu,
            &with(source!["gflownet/score"]),
            &constants(alone),
            ["list_parents", "list_probabilities", "score_steps", "output_deltas", "keep_part"],
        )?;
        let gathering_team = gpu.team(if sizes.parameters <= FEW_PARAMETERS { GATHERING_TEAM } else { 1 });
        let [gather_layers, gather_shares] = definition.kernels(
            gpu,
            &with(source!["team/merge", "team/sum", "nn/dense", "gflownet/gather"]),
            &constants(Sharing { team: gathering_team, ..alone }),
            ["gather_layers", "gather_shares"],
        )?;
        Ok(Self {
            walks,
            gathering_team,
            walk_forward,
            walk_backward,
            stripes,
            count_rows,
            list_rows,
            forward_features,
            forward_layer,
            backward_layer,
            list_parents,
            list_probabilities,
            score_steps,
            output_deltas,
            keep_part,
            gather_layers,
            gather_shares,
        })
    }
}
