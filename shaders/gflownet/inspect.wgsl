// Asks the rules about given states, so that the host can walk the state graph without a copy of them.

struct Args {
    count: u32,
    // 1 to look at parents and backward actions, and 0 to look at children and forward ones.
    backward: u32,
}

struct Facts {
    is_final: u32,
    log_reward: f32,
    highest_feature: u32,
}

// A legal action, forward or backward, in one of the states asked about.
struct Move {
    place: u32,
    action: u32,
}

// Where a move leads.
struct Neighbour {
    // The forward action between the two states.
    action: u32,
    // 1 if the opposite move is legal there, and leads back.
    returns: u32,
    state: State,
}

@group(1) @binding(0) var<uniform> args: Args;
@group(0) @binding(0) var<storage, read_write> asked: array<State>;
@group(0) @binding(1) var<storage, read_write> facts: array<Facts>;
@group(0) @binding(2) var<storage, read_write> neighbours: array<Neighbour>;
@group(0) @binding(3) var<storage, read_write> masks: array<u32>;
@group(0) @binding(4) var<storage, read> moves: array<Move>;
// Set to 1 if the driver cuts the rules' loops short.
@group(0) @binding(5) var<storage, read_write> cut_short: u32;

fn note_cut_loops() {
    if !loops_ran_whole(args.count) { cut_short = 1u; }
}

fn are_equal(first: State, second: State) -> bool {
    var equal = true;
    for (var word = 0u; word < WORDS; word++) { equal &= first[word] == second[word]; }
    return equal;
}

@compute @workgroup_size(LANES)
fn inspect_initial(@builtin(global_invocation_id) id: vec3u) {
    if id.x == 0u { asked[0] = initial(); }
}

// One invocation per state.
@compute @workgroup_size(LANES)
fn inspect_states(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= args.count { return; }
    let state = asked[id.x];
    var found = Facts(u32(is_final(state)), 0.0, 0u);
    if found.is_final == 1u { found.log_reward = log_reward(state); }
    for (var slot = 0u; slot < SLOTS; slot++) {
        found.highest_feature = max(found.highest_feature, feature(state, slot).index);
    }
    facts[id.x] = found;
    note_cut_loops();
}

// One invocation per state and 32 actions: a bit for each that is legal.
@compute @workgroup_size(LANES)
fn inspect_masks(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u) {
    if id.x >= args.count { return; }
    let state = asked[id.x];
    let actions = select(ACTIONS, BACKWARD_ACTIONS, args.backward == 1u);
    var mask = 0u;
    if args.backward == 1u || !is_final(state) {
        for (var action = 32u * group.y; action < min(32u * group.y + 32u, actions); action++) {
            var is_legal: bool;
            if args.backward == 1u { is_legal = can_undo(state, action); } else { is_legal = allows(state, action); }
            mask |= u32(is_legal) << (action % 32u);
        }
    }
    masks[id.x * ((actions + 31u) / 32u) + group.y] = mask;
    note_cut_loops();
}

// One invocation per move.
@compute @workgroup_size(LANES)
fn inspect_children(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= args.count { return; }
    let state = asked[moves[id.x].place];
    let action = moves[id.x].action;
    let child = child_along(state, action);
    let backward = backward_action(child, action);
    let returns = backward != NO_ACTION && are_equal(undo(child, backward), state);
    neighbours[id.x] = Neighbour(action, u32(returns), child);
    note_cut_loops();
}

@compute @workgroup_size(LANES)
fn inspect_parents(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= args.count { return; }
    let state = asked[moves[id.x].place];
    let backward = moves[id.x].action;
    let parent = parent_along(state, backward);
    let action = forward_action(state, backward);
    let is_legal = action < ACTIONS && !is_final(parent) && allows(parent, action);
    let returns = is_legal && backward_action(state, action) == backward && are_equal(apply(parent, action), state);
    neighbours[id.x] = Neighbour(action, u32(returns), parent);
    note_cut_loops();
}
