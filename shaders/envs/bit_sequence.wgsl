// Strings of bits, whose tokens of TOKEN_BITS bits are filled in any order. A state is the string, in STRING words, and
// then a mask of the bits that are filled. Action p x TOKENS + t puts token t at position p, and backward action p
// empties that position. `data` holds beta, and then each mode's string.

const TOKENS = 1u << TOKEN_BITS;

fn is_filled(state: State, position: u32) -> bool {
    let bit = position * TOKEN_BITS;
    return ((state[STRING + bit / 32u] >> (bit % 32u)) & 1u) == 1u;
}

fn token_at(state: State, position: u32) -> u32 {
    let bit = position * TOKEN_BITS;
    return (state[bit / 32u] >> (bit % 32u)) % TOKENS;
}

// Puts a token in an empty position, or takes it out again.
fn toggle(state: State, position: u32, token: u32) -> State {
    let bit = position * TOKEN_BITS;
    var next = state;
    next[bit / 32u] ^= token << (bit % 32u);
    next[STRING + bit / 32u] ^= (TOKENS - 1u) << (bit % 32u);
    return next;
}

fn initial() -> State {
    return State();
}

fn is_final(state: State) -> bool {
    var filled = 0u;
    for (var word = STRING; word < WORDS; word++) { filled += countOneBits(state[word]); }
    return filled == STEPS * TOKEN_BITS;
}

fn allows(state: State, action: u32) -> bool {
    return !is_filled(state, action / TOKENS);
}

fn apply(state: State, action: u32) -> State {
    return toggle(state, action / TOKENS, action % TOKENS);
}

fn can_undo(state: State, position: u32) -> bool {
    return is_filled(state, position);
}

fn undo(state: State, position: u32) -> State {
    return toggle(state, position, token_at(state, position));
}

fn forward_action(state: State, position: u32) -> u32 {
    return position * TOKENS + token_at(state, position);
}

// Only the filled bits count, so an unfinished string has a reward too, for the forward-looking losses.
fn log_reward(state: State) -> f32 {
    var nearest = 32u * STRING;
    for (var mode = 0u; mode < MODES; mode++) {
        var apart = 0u;
        for (var word = 0u; word < STRING; word++) {
            apart += countOneBits((state[word] ^ data[1u + mode * STRING + word]) & state[STRING + word]);
        }
        nearest = min(nearest, apart);
    }
    return -bitcast<f32>(data[0]) * f32(nearest);
}

// A filled bit is 1 or -1, and an empty one is 0. The distance to a mode is then linear in the features.
fn feature(state: State, bit: u32) -> Feature {
    let filled = (state[STRING + bit / 32u] >> (bit % 32u)) & 1u;
    let value = (state[bit / 32u] >> (bit % 32u)) & 1u;
    return Feature(bit, 2.0 * f32(value) - f32(filled));
}
