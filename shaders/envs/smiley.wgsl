// Smiley faces. A state is a set of patches, one bit each: smile, frown, left brow up, left brow down, right brow up,
// right brow down. An action adds a patch to a part of the face that has none.

fn part_of(action: u32) -> u32 {
    return 3u << (action & 6u);
}

fn initial() -> State {
    return State(0u);
}

fn is_final(state: State) -> bool {
    return countOneBits(state[0]) == 3u;
}

fn allows(state: State, action: u32) -> bool {
    return (state[0] & part_of(action)) == 0u;
}

fn apply(state: State, action: u32) -> State {
    return State(state[0] | (1u << action));
}

fn can_undo(state: State, action: u32) -> bool {
    return (state[0] & (1u << action)) != 0u;
}

fn undo(state: State, action: u32) -> State {
    return State(state[0] & ~(1u << action));
}

fn log_reward(state: State) -> f32 {
    return f32(state[0] & 1u) * log(2.0);
}

fn feature(state: State, slot: u32) -> Feature {
    return Feature(slot, f32((state[0] >> slot) & 1u));
}
