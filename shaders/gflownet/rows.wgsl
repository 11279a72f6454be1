// The rows that the network runs on, and the policies that its outputs define.
//
// A batch is taken in parts that fit the device. State t of a part's trajectory i is row t x batch + i, for t up to STEPS.
// For flow matching, the parents of the state that each step reaches follow. The outputs are the forward logits, the
// backward logits and the log flow.

struct Args {
    key: vec2u,
    // The trajectories in this part, where it starts in the whole batch, and the room for objects in that.
    batch: u32,
    offset: u32,
    capacity: u32,
    // The trajectories to work on. Those before `drawn` are drawn, and the rest followed.
    first: u32,
    count: u32,
    drawn: u32,
    // A range of steps or of rows.
    start: u32,
    end: u32,
    epsilon: f32,
    // Multiplies the logits when drawing.
    inverse_temperature: f32,
    // A loss sees beta x (log reward - centre) - shift.
    beta: f32,
    centre: f32,
    shift: f32,
    // The part's share of the whole batch.
    weight: f32,
    // The rows for each state's parents, if those are filled.
    parents: u32,
    // The layer to work on, and its first tile that is wanted.
    layer: u32,
    tile: u32,
    // 1 if the walk leaves the network to the kernels of `layers.wgsl`.
    apart: u32,
    // 1 if the copies of the gradients are to be added to, and not overwritten.
    adds: u32,
    unused: u32,
}

struct Row {
    state: State,
    // The action taken from here.
    action: u32,
    live: u32,
    log_drawn: f32,
    // In a walk: the action undone this many steps before the end. Once scored: the backward action that undoes `action`.
    undone: u32,
}

// How the states' log flows come about.
const NO_FLOWS = 0u;
const LOG_Z_ONLY = 1u;
const STATE_FLOWS = 2u;
const FORWARD_LOOKING = 3u;
const EDGE_FLOWS = 4u;

// Faults beyond those of `shaders/shared/scores.wgsl`: a feature is out of range; a step cannot be undone; a state has
// more parents than there are rows for.
const BAD_FEATURE = 16u;
const NOT_UNDONE = 32u;
const TOO_MANY_PARENTS = 64u;

const FLOW_OUTPUT = ACTIONS + BACKWARD_ACTIONS;
// In vec4s.
const LOG_Z = PARAMETERS - 4u;

@group(0) @binding(0) var<storage, read_write> rows: array<Row>;
@group(0) @binding(1) var<storage, read_write> trajectories: array<Trajectory>;
// How many rows are listed, and then those rows. See `list.wgsl`.
@group(0) @binding(10) var<storage, read_write> listed: array<u32>;

fn parent_row(step: u32, place: u32, trajectory: u32) -> u32 {
    return (STEPS + 1u + step * args.parents + place) * args.batch + trajectory;
}

// An invocation's place along the list. A software driver gives each thread a run of workgroups, and the list may end
// early, so the workgroups are dealt out in STRIPES turns along y.
fn place_in_list(id: vec2u) -> u32 {
    return (id.x / GROUP * STRIPES + id.y % STRIPES) * GROUP + id.x % GROUP;
}

// Four listed rows, from this place on. Past the end of the list, its last row is repeated.
fn four_rows(first: u32, count: u32) -> vec4u {
    let at = min(vec4u(1u, 2u, 3u, 4u) + first, vec4u(count));
    return vec4u(listed[at.x], listed[at.y], listed[at.z], listed[at.w]);
}

// For kernels that come after the walk. Invocations may race to report, and any one of them will do.
fn report_faults(trajectory: u32, faults: u32) {
    let all = faults | select(CUT_SHORT, 0u, loops_ran_whole(args.batch)) | select(0u, BAD_FEATURE, met_bad_feature);
    if all != 0u { trajectories[trajectory].faults |= all; }
}

fn backward_logit(row: u32, backward: u32) -> f32 {
    if LEARNS_BACKWARD == 0u { return 0.0; }
    return output(row, ACTIONS + backward);
}

fn forward_softmax(row: u32, state: State) -> Softmax {
    var softmax = Softmax();
    for (var action = 0u; action < ACTIONS; action++) {
        if allows(state, action) { softmax_add(&softmax, output(row, action), 1.0); }
    }
    return softmax;
}

fn backward_softmax(row: u32, state: State) -> Softmax {
    var softmax = Softmax();
    for (var backward = 0u; backward < BACKWARD_ACTIONS; backward++) {
        if can_undo(state, backward) { softmax_add(&softmax, backward_logit(row, backward), 1.0); }
    }
    return softmax;
}
