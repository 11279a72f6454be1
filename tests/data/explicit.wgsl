// A graph given as a table. A state is a node; `data` holds each node's child along each action (0 for none), then
// each node's log reward. No two edges into a node have the same action.

fn child(node: u32, action: u32) -> u32 {
    return data[node * ACTIONS + action];
}

fn parent(node: u32, action: u32) -> u32 {
    var found = FEATURES;
    for (var other = 0u; other < FEATURES; other++) {
        if node > 0u && child(other, action) == node { found = other; }
    }
    return found;
}

fn initial() -> State {
    return State(0u);
}

fn is_final(state: State) -> bool {
    return child(state[0], 0u) + child(state[0], 1u) + child(state[0], 2u) == 0u;
}

fn allows(state: State, action: u32) -> bool {
    return child(state[0], action) > 0u;
}

fn apply(state: State, action: u32) -> State {
    return State(child(state[0], action));
}

fn can_undo(state: State, action: u32) -> bool {
    return parent(state[0], action) < FEATURES;
}

fn undo(state: State, action: u32) -> State {
    return State(parent(state[0], action));
}

fn log_reward(state: State) -> f32 {
    return bitcast<f32>(data[FEATURES * ACTIONS + state[0]]);
}

fn feature(state: State, slot: u32) -> Feature {
    return Feature(state[0], 1.0);
}
