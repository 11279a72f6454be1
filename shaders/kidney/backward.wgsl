// The policy's backward pass. Every state is on the tape, so all slices work at once; each parameter's gradient
// is then gathered in a fixed order, with no atomics.

// Gradients with respect to the vectors of one slice of one trajectory.
struct Row {
    h: Vector,
    hidden: Vector,
    x: Vector,
}

// A vertex's part in the lists.
struct Role {
    // Its slices as the pivot, if any.
    first: u32,
    end: u32,
    // The last slice whose step sees its embedding.
    retired: u32,
    // The range of `links` that says where it is a partner.
    entries: u32,
    entries_end: u32,
}

// A slice's sums over the batch, in `partials`: the block's 33 vectors, then the gradient of x.
const BLOCK_VECTORS = 33u;
const SLICE_VECTORS = 34u;

@group(0) @binding(0) var<storage, read> tape: array<Record>;
@group(0) @binding(1) var<storage, read> scores: array<Score>;
@group(0) @binding(2) var<storage, read> score_gradients: array<Score>;
// Per trajectory, the gradient with respect to each choice's logit, then to each partner's term.
@group(0) @binding(3) var<storage, read_write> pulls: array<f32>;
@group(0) @binding(4) var<storage, read_write> rows: array<Row>;
// After the slices' sums, two vectors per partner entry: for its readout, and (first number) for its bias.
@group(0) @binding(5) var<storage, read_write> partials: array<Vector>;
@group(0) @binding(6) var<storage, read_write> gradients: array<f32>;
@group(0) @binding(7) var<storage, read> roles: array<Role>;
// For each exchange, the last slice of the step that offers it; then the vertices' entries.
@group(0) @binding(8) var<storage, read> links: array<u32>;
@group(0) @binding(9) var<storage, read> plans: array<u32>;

fn decided(record: u32) -> bool {
    return (tape[record].open[0] & 1u) == 1u;
}

fn entry_partial(entry: u32) -> u32 {
    return shape.slices * SLICE_VECTORS + 2u * (entry - shape.partners);
}

fn put_gradient(index: u32, vector: Vector) {
    for (var i = 0u; i < 4u; i++) {
        for (var j = 0u; j < 4u; j++) { gradients[16u * index + 4u * i + j] = vector[i][j]; }
    }
}

// One invocation per trajectory and slice.
@compute @workgroup_size(LANES)
fn backward_slices(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u) {
    let me = id.x;
    if me >= BATCH { return; }
    let slice = slices[group.y];
    let record = group.y * BATCH + me;
    var open = tape[record].open;
    let h = tape[slice.first * BATCH + me].h;
    var terms: array<f32, SLOTS>;
    for (var entry = slice.partners; entry < slice.partners_end; entry++) {
        terms[entry - slice.partners + 1u] = partner_term(lists[entry], h);
    }

    let step = slice.step * BATCH + me;
    let log_sum = scores[step].log_sum;
    let d_logit = score_gradients[step].logit;
    let d_log_sum = score_gradients[step].log_sum;
    let chosen = tape[slice.last * BATCH + me].chosen;
    var d_terms: array<f32, SLOTS>;
    for (var choice = slice.choices; choice < slice.choices_end; choice++) {
        var pull = 0.0;
        if fits(choice, &open) {
            pull = d_log_sum * exp(logit_of(choice, &terms) - log_sum) + select(0.0, d_logit, choice == chosen);
            for (var word = 0u; word < SLOT_WORDS; word++) {
                let slots = slots_of(choice, word);
                d_terms[slots.x] += pull;
                d_terms[slots.y] += pull;
            }
        }
        pulls[choice * BATCH + me] = pull;
    }

    var d_h: Vector;
    for (var entry = slice.partners; entry < slice.partners_end; entry++) {
        let pull = d_terms[entry - slice.partners + 1u];
        pulls[pull_row(entry) * BATCH + me] = pull;
        d_h += parameters[shape.readouts + lists[entry]] * pull;
    }
    let d_hidden = block_hidden_gradient(d_h, tape[slice.first * BATCH + me].hidden);
    rows[record] = Row(d_h, d_hidden, block_input_gradient(d_h, d_hidden));
}

// One invocation per column of the block's weights and slice.
@compute @workgroup_size(LANES)
fn backward_columns(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u) {
    let column = id.x;
    if column >= 16u { return; }
    let first = slices[group.y].first;
    var d_first: Vector;
    var d_second: Vector;
    var d_bias: Vector;
    var d_x: Vector;
    for (var i = 0u; i < BATCH; i++) {
        let record = group.y * BATCH + i;
        if decided(record) {
            let row = rows[record];
            d_first += row.hidden * tape[first * BATCH + i].x[column / 4u][column % 4u];
            d_second += row.h * tape[first * BATCH + i].hidden[column / 4u][column % 4u];
            d_bias += row.hidden;
            d_x += row.x;
        }
    }
    let at = group.y * SLICE_VECTORS;
    partials[at + column] = d_first;
    partials[at + 16u + column] = d_second;
    if column == 0u {
        partials[at + 32u] = d_bias;
        partials[at + BLOCK_VECTORS] = d_x;
    }
}

// One invocation per slot and slice.
@compute @workgroup_size(LANES)
fn backward_partners(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u) {
    let slice = slices[group.y];
    let entry = slice.partners + id.x;
    if entry >= slice.partners_end { return; }
    var d_readout: Vector;
    var d_bias = 0.0;
    for (var i = 0u; i < BATCH; i++) {
        if decided(group.y * BATCH + i) {
            let pull = pulls[pull_row(entry) * BATCH + i];
            d_readout += tape[slice.first * BATCH + i].h * pull;
            d_bias += pull;
        }
    }
    partials[entry_partial(entry)] = d_readout;
    partials[entry_partial(entry) + 1u][0].x = d_bias;
}

// One invocation per choice.
@compute @workgroup_size(LANES)
fn backward_choices(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= shape.choices { return; }
    var sum = 0.0;
    for (var i = 0u; i < BATCH; i++) { sum += pulls[id.x * BATCH + i]; }
    gradients[16u * shape.choice_biases + id.x] = sum;
}

// One invocation per trajectory: turns the gradients of x into running sums, so that an embedding's gradient,
// summed over the steps that saw it, is one difference.
@compute @workgroup_size(LANES)
fn backward_running(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= BATCH { return; }
    var sum: Vector;
    for (var index = 0u; index < shape.slices; index++) {
        sum += rows[index * BATCH + id.x].x;
        rows[index * BATCH + id.x].x = sum;
    }
}

// One invocation per vertex.
@compute @workgroup_size(LANES)
fn backward_vertices(@builtin(global_invocation_id) id: vec3u) {
    let vertex = id.x;
    if vertex >= shape.vertices { return; }
    let role = roles[vertex];
    var d_embedding: Vector;
    for (var i = 0u; i < BATCH; i++) {
        let exchange = plans[vertex * BATCH + i];
        if exchange != UNMATCHED {
            d_embedding += rows[role.retired * BATCH + i].x - rows[links[exchange] * BATCH + i].x;
        }
    }
    var d_pivot: Vector;
    for (var index = role.first; index < role.end; index++) {
        d_pivot += partials[index * SLICE_VECTORS + BLOCK_VECTORS];
    }
    var d_readout: Vector;
    var d_bias = 0.0;
    for (var link = role.entries; link < role.entries_end; link++) {
        d_readout += partials[entry_partial(links[link])];
        d_bias += partials[entry_partial(links[link]) + 1u][0].x;
    }
    put_gradient(shape.embeddings + vertex, d_embedding);
    put_gradient(shape.pivots + vertex, d_pivot);
    put_gradient(shape.readouts + vertex, d_readout);
    gradients[16u * shape.vertex_biases + vertex] = d_bias;
}

// One invocation per vector of the block.
@compute @workgroup_size(LANES)
fn backward_block(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= BLOCK_VECTORS { return; }
    var sum: Vector;
    for (var index = 0u; index < shape.slices; index++) { sum += partials[index * SLICE_VECTORS + id.x]; }
    put_gradient(id.x, sum);
}
