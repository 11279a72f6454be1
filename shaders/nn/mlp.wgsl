// A perceptron with DEPTH hidden leaky ReLU layers, forward beside backward, on one row at a time.
//
// Layer 0 reads a few features; the others are dense. Sizes are in vec4s, and are multiples of 4. A layer's
// parameters are its weights, input by input, then its bias; a dense layer holds its weights as 4 x 4 blocks.
//
// TEAM invocations share a row, and each computes TILE vec4s at a time. A software driver is fastest with a team of
// 1, a GPU with a whole workgroup. Every member must make these calls, even for a row that is not `live`.

// The slope below 0. Without it, narrow layers lose units for good at the learning rates that train fastest.
const LEAK = 0.1;
const ROW_SIZE = DEPTH * WIDTH + OUTPUTS;

@group(0) @binding(30) var<storage, read> parameters: array<mat4x4f>;
@group(0) @binding(31) var<storage, read_write> activations: array<vec4f>;
// The loss's gradient with respect to each layer's sums, laid out as the activations are.
@group(0) @binding(32) var<storage, read_write> deltas: array<vec4f>;

fn layer_size(layer: u32) -> u32 {
    return select(WIDTH, OUTPUTS, layer == DEPTH);
}

// In vec4s.
fn layer_start(layer: u32) -> u32 {
    if layer == 0u { return 0u; }
    return (FEATURES + 1u) * WIDTH + (layer - 1u) * (4u * WIDTH + 1u) * WIDTH;
}

fn layer_bias(layer: u32) -> u32 {
    return layer_start(layer) + select(4u * WIDTH, FEATURES, layer == 0u) * layer_size(layer);
}

fn parameter(index: u32) -> vec4f {
    return parameters[index / 4u][index % 4u];
}

// Where a row's values of a layer start.
fn layer_at(row: u32, layer: u32) -> u32 {
    return row * ROW_SIZE + layer * WIDTH;
}

fn team_barrier() {
    if TEAM > 1u { storageBarrier(); }
}

fn activate(row: u32, layer: u32, first: u32, sums: ptr<function, array<vec4f, TILE>>) {
    for (var k = 0u; k < TILE; k++) {
        let sum = (*sums)[k] + parameter(layer_bias(layer) + first + k);
        activations[layer_at(row, layer) + first + k] = select(max(sum, LEAK * sum), sum, layer == DEPTH);
    }
}

fn network_forward(row: u32, state: State, member: u32, live: bool) {
    for (var first = member * TILE; live && first < layer_size(0u); first += TEAM * TILE) {
        var sums = array<vec4f, TILE>();
        for (var slot = 0u; slot < SLOTS; slot++) {
            let input = feature(state, slot);
            let weights = min(input.index, FEATURES - 1u) * layer_size(0u) + first;
            for (var k = 0u; k < TILE; k++) { sums[k] += parameter(weights + k) * input.value; }
        }
        activate(row, 0u, first, &sums);
    }
    team_barrier();
    for (var layer = 1u; layer <= DEPTH; layer++) {
        let size = layer_size(layer);
        for (var tile = 0u; tile * TEAM * TILE < size; tile++) {
            let first = (tile * TEAM + member) * TILE;
            if live && first < size {
                var sums = array<vec4f, TILE>();
                for (var i = 0u; i < WIDTH; i++) {
                    let input = activations[layer_at(row, layer - 1u) + i];
                    let weights = layer_start(layer) / 4u + i * size + first;
                    for (var k = 0u; k < TILE; k++) { sums[k] += parameters[weights + k] * input; }
                }
                activate(row, layer, first, &sums);
            }
        }
        team_barrier();
    }
}

// From the deltas of the outputs to those of the hidden layers.
fn network_backward(row: u32, member: u32, live: bool) {
    for (var layer = DEPTH; layer > 0u; layer--) {
        team_barrier();
        let size = layer_size(layer);
        for (var tile = 0u; tile * TEAM * TILE < WIDTH; tile++) {
            let first = (tile * TEAM + member) * TILE;
            if live && first < WIDTH {
                var sums = array<vec4f, TILE>();
                for (var o = 0u; o < size; o++) {
                    let delta = deltas[layer_at(row, layer) + o];
                    let weights = layer_start(layer) / 4u + first * size + o;
                    for (var k = 0u; k < TILE; k++) { sums[k] += delta * parameters[weights + k * size]; }
                }
                for (var k = 0u; k < TILE; k++) {
                    let at = layer_at(row, layer - 1u) + first + k;
                    deltas[at] = select(LEAK * sums[k], sums[k], activations[at] > vec4f());
                }
            }
        }
    }
}

fn output(row: u32, index: u32) -> f32 {
    return activations[layer_at(row, DEPTH) + index / 4u][index % 4u];
}
