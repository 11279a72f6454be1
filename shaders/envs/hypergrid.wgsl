// The hypergrid. A state is a cell's coordinates, then 1 if the walk has stopped there. Action d adds 1 to coordinate
// d, and action DIMS stops. `data` holds the log rewards of the four kinds of cell, then each coordinate value's
// flags: 1 for the outer region, 2 for the band.

fn initial() -> State {
    return State();
}

fn is_final(state: State) -> bool {
    return state[DIMS] == 1u;
}

fn allows(state: State, action: u32) -> bool {
    return action == DIMS || state[action] + 1u < SIDE;
}

fn apply(state: State, action: u32) -> State {
    var next = state;
    for (var word = 0u; word <= DIMS; word++) { next[word] += u32(word == action); }
    return next;
}

fn can_undo(state: State, action: u32) -> bool {
    return state[action] > 0u && (action == DIMS || !is_final(state));
}

fn undo(state: State, action: u32) -> State {
    var before = state;
    for (var word = 0u; word <= DIMS; word++) { before[word] -= u32(word == action); }
    return before;
}

fn log_reward(state: State) -> f32 {
    var kind = 3u;
    for (var dim = 0u; dim < DIMS; dim++) { kind &= data[4u + state[dim]]; }
    return bitcast<f32>(data[kind]);
}

fn feature(state: State, slot: u32) -> Feature {
    return Feature(slot * SIDE + state[slot], 1.0);
}
