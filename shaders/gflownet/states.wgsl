// What an environment's rules are given, and the rows that hold the states they make.

alias State = array<u32, WORDS>;

// One input of the network. The others are 0.
struct Feature {
    index: u32,
    value: f32,
}

// The environment's own table.
@group(0) @binding(60) var<storage, read> data: array<u32>;

const NO_ACTION = 0xffffffffu;
