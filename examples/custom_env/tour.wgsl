// A round trip through CITIES cities, which starts and ends at city 0. It grows at either end, so most states have
// two parents. Action c appends city c, and action CITIES + c puts it in front.
//
// A state is how many cities lie ahead of city 0 and how many behind it, then the cities ahead and the cities behind,
// nearest first and four bits each.

const AHEAD = 0u;
const BEHIND = 1u;

fn city_at(state: State, side: u32, place: u32) -> u32 {
    return (state[2u + side] >> (4u * place)) & 15u;
}

fn end_of(state: State, side: u32) -> u32 {
    if state[side] == 0u { return 0u; }
    return city_at(state, side, state[side] - 1u);
}

fn has_visited(state: State, city: u32) -> bool {
    var found = city == 0u;
    for (var place = 0u; place < CITIES - 1u; place++) {
        found = found || city_at(state, AHEAD, place) == city || city_at(state, BEHIND, place) == city;
    }
    return found;
}

fn initial() -> State {
    return State();
}

fn is_final(state: State) -> bool {
    return state[AHEAD] + state[BEHIND] == CITIES - 1u;
}

// The two sides end up as near equal as they can be, so that each trip is one object.
fn allows(state: State, action: u32) -> bool {
    let side = action / CITIES;
    return state[side] < (CITIES - side) / 2u && !has_visited(state, action % CITIES);
}

fn apply(state: State, action: u32) -> State {
    let side = action / CITIES;
    var next = state;
    next[2u + side] |= (action % CITIES) << (4u * state[side]);
    next[side] += 1u;
    return next;
}

fn can_undo(state: State, action: u32) -> bool {
    let side = action / CITIES;
    return state[side] > 0u && end_of(state, side) == action % CITIES;
}

fn undo(state: State, action: u32) -> State {
    let side = action / CITIES;
    var before = state;
    before[side] -= 1u;
    before[2u + side] &= ~(15u << (4u * before[side]));
    return before;
}

// The network sees which cities have been visited, the city at each end, and how many lie ahead.
fn feature(state: State, slot: u32) -> Feature {
    if slot < CITIES { return Feature(slot, f32(has_visited(state, slot))); }
    if slot < CITIES + 2u { return Feature((slot - CITIES + 1u) * CITIES + end_of(state, slot - CITIES), 1.0); }
    return Feature(3u * CITIES + state[AHEAD], 1.0);
}
