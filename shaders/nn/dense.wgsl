// A dense layer of `mlp.wgsl` on four rows at once, which are the columns of a matrix. Each weight that is loaded then
// serves four products. The four vec4s of a tile are written out, since drivers do not unroll the loops that wgpu counts.

fn four_activations(at: vec4u) -> mat4x4f {
    return mat4x4f(activations[at.x], activations[at.y], activations[at.z], activations[at.w]);
}

fn four_deltas(at: vec4u) -> mat4x4f {
    return mat4x4f(deltas[at.x], deltas[at.y], deltas[at.z], deltas[at.w]);
}

fn four_layers_at(four: vec4u, layer: u32) -> vec4u {
    return four * ROW_SIZE + layer * WIDTH;
}

fn activate_four(four: vec4u, layer: u32, vector: u32, sums: mat4x4f) {
    activate(four.x, layer, vector, sums[0]);
    activate(four.y, layer, vector, sums[1]);
    activate(four.z, layer, vector, sums[2]);
    activate(four.w, layer, vector, sums[3]);
}

// Four vec4s of a layer's outputs, from `first` on.
fn dense_forward(four: vec4u, layer: u32, first: u32) {
    let size = layer_size(layer);
    var sums = array<mat4x4f, 4>();
    for (var i = 0u; i < WIDTH; i++) {
        let inputs = four_activations(four_layers_at(four, layer - 1u) + i);
        let weights = layer_start(layer) / 4u + i * size + first;
        sums[0] += parameters[weights] * inputs;
        sums[1] += parameters[weights + 1u] * inputs;
        sums[2] += parameters[weights + 2u] * inputs;
        sums[3] += parameters[weights + 3u] * inputs;
    }
    activate_four(four, layer, first, sums[0]);
    activate_four(four, layer, first + 1u, sums[1]);
    activate_four(four, layer, first + 2u, sums[2]);
    activate_four(four, layer, first + 3u, sums[3]);
}

fn pass_back(at: u32, sum: vec4f) {
    deltas[at] = select(LEAK * sum, sum, activations[at] > vec4f());
}

fn pass_back_four(at: vec4u, sums: mat4x4f) {
    pass_back(at.x, sums[0]);
    pass_back(at.y, sums[1]);
    pass_back(at.z, sums[2]);
    pass_back(at.w, sums[3]);
}

// From the deltas of a layer to four vec4s of those of the layer before, from `first` on.
fn dense_backward(four: vec4u, layer: u32, first: u32) {
    let size = layer_size(layer);
    var sums = array<mat4x4f, 4>();
    for (var o = 0u; o < size; o++) {
        let later = four_deltas(four_layers_at(four, layer) + o);
        let weights = layer_start(layer) / 4u + first * size + o;
        sums[0] += transpose(parameters[weights]) * later;
        sums[1] += transpose(parameters[weights + size]) * later;
        sums[2] += transpose(parameters[weights + 2u * size]) * later;
        sums[3] += transpose(parameters[weights + 3u * size]) * later;
    }
    let at = four_layers_at(four, layer - 1u) + first;
    pass_back_four(at, sums[0]);
    pass_back_four(at + 1u, sums[1]);
    pass_back_four(at + 2u, sums[2]);
    pass_back_four(at + 3u, sums[3]);
}
