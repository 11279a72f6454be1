// Directed acyclic graphs, built edge by edge. Word j has node j's parents in its low half and its ancestors in its high
// half, and the last word is 1 once the graph is finished. Action i x NODES + j adds an edge from i to j, and the last
// action stops. `data` holds each node's score for each set of parents.

const STOP = NODES * NODES;
const ANCESTORS = 16u;
const PARENT_BITS = 0xffffu;

fn has_edge(state: State, action: u32) -> bool {
    return ((state[action % NODES] >> (action / NODES)) & 1u) == 1u;
}

fn initial() -> State {
    return State();
}

fn is_final(state: State) -> bool {
    return state[NODES] == 1u;
}

fn allows(state: State, action: u32) -> bool {
    if action == STOP { return true; }
    let parent = action / NODES;
    let upstream = (state[parent] >> ANCESTORS) | (1u << parent);
    return !has_edge(state, action) && ((upstream >> (action % NODES)) & 1u) == 0u;
}

// Finds every node's ancestors from the parents (Warshall, 1962).
fn with_ancestors(state: State) -> State {
    var closed = state;
    for (var node = 0u; node < NODES; node++) { closed[node] = (state[node] & PARENT_BITS) | (state[node] << ANCESTORS); }
    for (var middle = 0u; middle < NODES; middle++) {
        for (var node = 0u; node < NODES; node++) {
            let is_below = ((closed[node] >> (ANCESTORS + middle)) & 1u) == 1u;
            closed[node] |= select(0u, closed[middle] & ~PARENT_BITS, is_below);
        }
    }
    return closed;
}

// Adds or removes what an action stands for.
fn toggle(state: State, action: u32) -> State {
    var next = state;
    for (var node = 0u; node < NODES; node++) {
        next[node] ^= u32(action != STOP && node == action % NODES) << (action / NODES);
    }
    next[NODES] ^= u32(action == STOP);
    return with_ancestors(next);
}

fn apply(state: State, action: u32) -> State {
    return toggle(state, action);
}

fn can_undo(state: State, action: u32) -> bool {
    return select(!is_final(state) && has_edge(state, action), is_final(state), action == STOP);
}

fn undo(state: State, action: u32) -> State {
    return toggle(state, action);
}

fn log_reward(state: State) -> f32 {
    var sum = 0.0;
    for (var node = 0u; node < NODES; node++) { sum += bitcast<f32>(data[(node << NODES) + (state[node] & PARENT_BITS)]); }
    return sum;
}

fn feature(state: State, slot: u32) -> Feature {
    return Feature(slot, f32(has_edge(state, slot)));
}
