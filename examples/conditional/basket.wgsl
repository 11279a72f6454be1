// A basket of STEPS items, picked in any order. A state has a bit for each. `data` holds each item's two qualities, and
// the condition is the weight of the first.

fn holds(state: State, item: u32) -> bool {
    return ((state[0] >> item) & 1u) == 1u;
}

fn toggle(state: State, item: u32) -> State {
    var next = state;
    next[0] ^= 1u << item;
    return next;
}

fn initial() -> State {
    return State();
}

fn is_final(state: State) -> bool {
    return countOneBits(state[0]) == STEPS;
}

fn allows(state: State, item: u32) -> bool {
    return !holds(state, item);
}

fn apply(state: State, item: u32) -> State {
    return toggle(state, item);
}

fn can_undo(state: State, item: u32) -> bool {
    return holds(state, item);
}

fn undo(state: State, item: u32) -> State {
    return toggle(state, item);
}

fn log_reward(state: State) -> f32 {
    var sum = 0.0;
    for (var item = 0u; item < ACTIONS; item++) {
        let qualities = bitcast<vec2f>(vec2u(data[2u * item], data[2u * item + 1u]));
        if holds(state, item) { sum += mix(qualities.y, qualities.x, condition(state, 0u)); }
    }
    return sum;
}

fn feature(state: State, item: u32) -> Feature {
    return Feature(item, f32(holds(state, item)));
}
