// What an environment's rules are given, and how the kernels call them.

// The rules' own words, and then the numbers of the condition.
const STATE_WORDS = WORDS + CONDITIONS;
alias State = array<u32, STATE_WORDS>;

// One input of the network. The others are 0.
struct Feature {
    index: u32,
    value: f32,
}

// The environment's own table.
@group(0) @binding(60) var<storage, read> data: array<u32>;

const NO_ACTION = 0xffffffffu;

// One number of the vector that a state's trajectory is conditioned on.
fn condition(state: State, index: u32) -> f32 {
    return bitcast<f32>(state[WORDS + index]);
}

fn with_condition(state: State, source: State) -> State {
    if CONDITIONS == 0u { return state; }
    var joined = state;
    for (var word = WORDS; word < STATE_WORDS; word++) { joined[word] = source[word]; }
    return joined;
}

fn child_along(state: State, action: u32) -> State {
    return with_condition(apply(state, action), state);
}

fn parent_along(state: State, backward: u32) -> State {
    return with_condition(undo(state, backward), state);
}

// The backward action that undoes the forward one by which a state was reached, or NO_ACTION.
fn backward_action(state: State, action: u32) -> u32 {
    if OWN_BACKWARD_ACTIONS == 0u { return select(NO_ACTION, action, can_undo(state, action)); }
    var found = NO_ACTION;
    for (var backward = 0u; backward < BACKWARD_ACTIONS; backward++) {
        if can_undo(state, backward) && forward_action(state, backward) == action { found = backward; }
    }
    return found;
}

// The network reads the features, and then the condition.
const INPUTS = FEATURES + CONDITIONS;
const INPUT_SLOTS = SLOTS + CONDITIONS;
var<private> met_bad_feature: bool;

fn network_input(state: State, slot: u32) -> Feature {
    if CONDITIONS > 0u && slot >= SLOTS { return Feature(FEATURES + slot - SLOTS, condition(state, slot - SLOTS)); }
    let input = feature(state, slot);
    met_bad_feature |= input.index >= FEATURES;
    return Feature(min(input.index, FEATURES - 1u), input.value);
}
