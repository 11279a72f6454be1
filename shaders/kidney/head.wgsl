// The flow head's parameters and logits, shared by the forward and backward passes.
//
// x = the pivot's embedding + the embeddings of the used vertices that later steps involve; h = block(x).
// A choice's logit is its own bias plus, for each partner u, bias(u) + readout(u) . h.

// Where each block of parameters starts, in vectors, and the sizes of the problem.
struct Shape {
    embeddings: u32,
    pivots: u32,
    readouts: u32,
    vertex_biases: u32,
    choice_biases: u32,
    vertices: u32,
    slices: u32,
    choices: u32,
    // Where the partners start in `lists`.
    partners: u32,
}

// What the forward pass saw in one slice. The vectors are kept at a pivot's first slice, and `chosen` at its last.
struct Record {
    x: Vector,
    hidden: Vector,
    h: Vector,
    chosen: u32,
    // All closed, slot 0 too, when the pivot was already used.
    open: Mask,
}

@group(0) @binding(40) var<uniform> shape: Shape;
@group(0) @binding(41) var<storage, read> parameters: array<Vector>;

fn scalar(start: u32, index: u32) -> f32 {
    return parameters[start + index / 16u][(index / 4u) % 4u][index % 4u];
}

fn partner_term(vertex: u32, h: Vector) -> f32 {
    return scalar(shape.vertex_biases, vertex) + dot16(parameters[shape.readouts + vertex], h);
}

fn logit_of(choice: u32, terms: ptr<function, array<f32, SLOTS>>) -> f32 {
    var logit = scalar(shape.choice_biases, choice);
    for (var word = 0u; word < SLOT_WORDS; word++) {
        let slots = slots_of(choice, word);
        logit += (*terms)[slots.x] + (*terms)[slots.y];
    }
    return logit;
}

// Where a partner's entry in `lists` has its row of pulls: after those of the choices.
fn pull_row(entry: u32) -> u32 {
    return shape.choices + entry - shape.partners;
}
