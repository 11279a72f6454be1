// A perceptron with DEPTH hidden leaky ReLU layers, forward on one row at a time.
//
// Layer 0 reads a few features; the others are dense. Sizes are in vec4s, and are multiples of 4. A layer's
// parameters are its weights, input by input, then its bias; a dense layer holds its weights as 4 x 4 blocks.
//
// A team shares a row's forward pass, and each member computes TILE vec4s of outputs at a time, which is 1 or 4. If a
// layer has fewer outputs than that keeps busy, the members split its inputs too, and add their sums.

// The slope below 0. Without it, narrow layers lose units for good at the learning rates that train fastest.
const LEAK = 0.1;
const ROW_SIZE = DEPTH * WIDTH + OUTPUTS;
// Adding the members' sums takes one turn for each split.
const TEAM_MOST_SPLITS = 16u;

@group(0) @binding(30) var<storage, read> parameters: array<mat4x4f>;
@group(0) @binding(31) var<storage, read_write> activations: array<vec4f>;
// The loss's gradient with respect to each layer's sums, laid out as the activations are.
@group(0) @binding(32) var<storage, read_write> deltas: array<vec4f>;

// A team of several keeps a copy of its row if that fits, since members see each other's writes to a buffer only at
// great cost.
var<team> team_row: array<vec4f, select(1u, ROW_SIZE, TEAM_HOLDS_ROW == 1u)>;
var<team> team_sums: array<vec4f, TEAM>;

fn layer_size(layer: u32) -> u32 {
    return select(WIDTH, OUTPUTS, layer == DEPTH);
}

// In vec4s.
fn layer_start(layer: u32) -> u32 {
    if layer == 0u { return 0u; }
    return (INPUTS + 1u) * WIDTH + (layer - 1u) * (4u * WIDTH + 1u) * WIDTH;
}

fn layer_bias(layer: u32) -> u32 {
    return layer_start(layer) + select(4u * WIDTH, INPUTS, layer == 0u) * layer_size(layer);
}

fn parameter(index: u32) -> vec4f {
    return parameters[index / 4u][index % 4u];
}

// Where a row's values of a layer start.
fn layer_at(row: u32, layer: u32) -> u32 {
    return row * ROW_SIZE + layer * WIDTH;
}

fn team_activation(row: u32, layer: u32, vector: u32) -> vec4f {
    if TEAM_HOLDS_ROW == 1u { return team_row[layer * WIDTH + vector]; }
    return activations[layer_at(row, layer) + vector];
}

fn activate(row: u32, layer: u32, vector: u32, products: vec4f) {
    let sum = products + parameter(layer_bias(layer) + vector);
    let activation = select(max(sum, LEAK * sum), sum, layer == DEPTH);
    activations[layer_at(row, layer) + vector] = activation;
    if TEAM_HOLDS_ROW == 1u { team_row[layer * WIDTH + vector] = activation; }
}

fn activate_tile(row: u32, layer: u32, first: u32, sums: mat4x4f) {
    activate(row, layer, first, sums[0]);
    if TILE == 4u {
        activate(row, layer, first + 1u, sums[1]);
        activate(row, layer, first + 2u, sums[2]);
        activate(row, layer, first + 3u, sums[3]);
    }
}

// One tile of layer 0.
fn first_layer(row: u32, state: State, first: u32) {
    var sums = mat4x4f();
    for (var slot = 0u; slot < INPUT_SLOTS; slot++) {
        let input = network_input(state, slot);
        let weights = input.index * layer_size(0u) + first;
        if input.value != 0.0 {
            if TILE == 4u { sums += parameters[weights / 4u] * input.value; } else { sums[0] += parameter(weights) * input.value; }
        }
    }
    activate_tile(row, 0u, first, sums);
}

fn team_end_layer() {
    if TEAM_HOLDS_ROW == 0u { team_storage_barrier(); }
    team_barrier();
}

// Outputs before the vec4 `wanted` may be left out.
fn network_forward(row: u32, state: State, wanted: u32) {
    for (var first = team_member * TILE; first < layer_size(0u); first += TEAM * TILE) { first_layer(row, state, first); }
    team_end_layer();
    for (var layer = 1u; layer <= DEPTH; layer++) {
        let size = layer_size(layer);
        // So many members have different outputs. The others repeat those, on other inputs.
        let across = select(TEAM_ACROSS_HIDDEN, TEAM_ACROSS_OUTPUTS, layer == DEPTH);
        let splits = min(TEAM / across, TEAM_MOST_SPLITS);
        let split = team_member / across;
        for (var tile = select(0u, wanted / (across * TILE), layer == DEPTH); tile * across * TILE < size; tile++) {
            let first = (tile * across + team_member % across) * TILE;
            var sums = mat4x4f();
            if TEAM == 1u || (first < size && split < splits) {
                for (var i = split; i < WIDTH; i += splits) {
                    let input = team_activation(row, layer - 1u, i);
                    let weights = layer_start(layer) / 4u + i * size + first;
                    sums[0] += parameters[weights] * input;
                    if TILE == 4u {
                        sums[1] += parameters[weights + 1u] * input;
                        sums[2] += parameters[weights + 2u] * input;
                        sums[3] += parameters[weights + 3u] * input;
                    }
                }
            }
            // A layer that is split has one tile, of one vec4.
            if TEAM > 1u && splits > 1u {
                team_sums[team_member] = sums[0];
                team_barrier();
                if split == 0u {
                    for (var other = 1u; other < splits; other++) { sums[0] += team_sums[other * across + team_member]; }
                }
            }
            if TEAM == 1u || (first < size && split == 0u) { activate_tile(row, layer, first, sums); }
        }
        team_end_layer();
    }
}

fn output(row: u32, index: u32) -> f32 {
    if TEAM_HOLDS_ROW == 1u { return team_row[DEPTH * WIDTH + index / 4u][index % 4u]; }
    return activations[layer_at(row, DEPTH) + index / 4u][index % 4u];
}
