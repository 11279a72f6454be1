// The rows that the network runs on, and the policies that its outputs define.
//
// State t of trajectory i is row t x batch + i, for t up to STEPS. For flow matching, the parents of the state that
// step t reaches follow, one for each action. The outputs are the forward logits, the backward logits, the log flow.

struct Args {
    key: vec2u,
    batch: u32,
    // The trajectories to work on. The first `drawn` of them are drawn, and the rest followed.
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
    // 1 if the parents' rows are filled.
    parents: u32,
    // The layer whose deltas are known.
    layer: u32,
    unused: u32,
}

struct Row {
    state: State,
    // The action taken from here.
    action: u32,
    live: u32,
    log_drawn: f32,
    // Scratch: the action undone this many steps before the end.
    undone: u32,
}

// How the states' log flows come about.
const NO_FLOWS = 0u;
const LOG_Z_ONLY = 1u;
const STATE_FLOWS = 2u;
const FORWARD_LOOKING = 3u;
const EDGE_FLOWS = 4u;

const FLOW_OUTPUT = 2u * ACTIONS;
// In vec4s.
const LOG_Z = PARAMETERS - 4u;

@group(0) @binding(0) var<storage, read_write> rows: array<Row>;
@group(0) @binding(1) var<storage, read_write> trajectories: array<Trajectory>;

fn parent_row(step: u32, action: u32, trajectory: u32) -> u32 {
    return (STEPS + 1u + step * ACTIONS + action) * args.batch + trajectory;
}

fn backward_logit(row: u32, action: u32) -> f32 {
    if LEARNS_BACKWARD == 0u { return 0.0; }
    return output(row, ACTIONS + action);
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
    for (var action = 0u; action < ACTIONS; action++) {
        if can_undo(state, action) { softmax_add(&softmax, backward_logit(row, action), 1.0); }
    }
    return softmax;
}
