// Asks the rules about given states, so that the host can walk the state graph without a copy of them.

struct Args {
    count: u32,
}

struct Facts {
    is_final: u32,
    log_reward: f32,
    highest_feature: u32,
    // 0 if the driver cut the rules' loops short.
    whole: u32,
}

// The state along an action, forward or backward, if there is one.
struct Neighbour {
    exists: u32,
    state: State,
}

@group(1) @binding(0) var<uniform> args: Args;
@group(0) @binding(0) var<storage, read_write> asked: array<State>;
@group(0) @binding(1) var<storage, read_write> facts: array<Facts>;
@group(0) @binding(2) var<storage, read_write> neighbours: array<Neighbour>;

@compute @workgroup_size(LANES)
fn inspect_initial(@builtin(global_invocation_id) id: vec3u) {
    if id.x == 0u { asked[0] = initial(); }
}

// One invocation per state.
@compute @workgroup_size(LANES)
fn inspect_states(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= args.count { return; }
    let state = asked[id.x];
    var found = Facts(u32(is_final(state)), 0.0, 0u, 0u);
    if found.is_final == 1u { found.log_reward = log_reward(state); }
    for (var slot = 0u; slot < SLOTS; slot++) {
        found.highest_feature = max(found.highest_feature, feature(state, slot).index);
    }
    found.whole = u32(loops_ran_whole(args.count));
    facts[id.x] = found;
}

// One invocation per state and action.
@compute @workgroup_size(LANES)
fn inspect_children(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u) {
    if id.x >= args.count { return; }
    let state = asked[id.x];
    var found = Neighbour();
    if !is_final(state) && allows(state, group.y) { found = Neighbour(1u, apply(state, group.y)); }
    neighbours[id.x * ACTIONS + group.y] = found;
}

@compute @workgroup_size(LANES)
fn inspect_parents(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u) {
    if id.x >= args.count { return; }
    let state = asked[id.x];
    var found = Neighbour();
    if can_undo(state, group.y) { found = Neighbour(1u, undo(state, group.y)); }
    neighbours[id.x * ACTIONS + group.y] = found;
}
