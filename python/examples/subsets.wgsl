// Subsets of STEPS of the ACTIONS items. A state is one word, with a bit for each item, and an action adds an item.

fn has(state: State, item: u32) -> bool {
    return ((state[0] >> item) & 1u) == 1u;
}

fn initial() -> State {
    return State();
}

fn is_final(state: State) -> bool {
    return countOneBits(state[0]) == STEPS;
}

fn allows(state: State, action: u32) -> bool {
    return !has(state, action);
}

fn apply(state: State, action: u32) -> State {
    var child = state;
    child[0] |= 1u << action;
    return child;
}

fn can_undo(state: State, action: u32) -> bool {
    return has(state, action);
}

fn undo(state: State, action: u32) -> State {
    var parent = state;
    parent[0] &= ~(1u << action);
    return parent;
}

fn feature(state: State, slot: u32) -> Feature {
    return Feature(slot, f32(has(state, slot)));
}
