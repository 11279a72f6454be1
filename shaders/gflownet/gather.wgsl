// The parameters' gradients. The listed rows are dealt in fours into `count` shares; each share is summed into its own
// copy of the gradients, and the copies are then added in order. So there are no atomics, and a run repeats exactly.

@group(0) @binding(2) var<storage, read_write> partials: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> gradients: array<vec4f>;
@group(0) @binding(4) var<storage, read> score_gradients: array<Score>;

fn put_partial(at: u32, sum: vec4f) {
    if args.adds == 1u { partials[at] += sum; } else { partials[at] = sum; }
}

// For one vec4 of layer 0's outputs.
fn gather_features(lane: u32, share: u32, end: u32) {
    let size = layer_size(0u);
    let copy = share * PARAMETERS + lane;
    var bias = vec4f();
    for (var place = args.start + share; place < end; place += args.count) {
        let row = listed[place + 1u];
        let delta = deltas[layer_at(row, 0u) + lane];
        let state = rows[row].state;
        for (var slot = 0u; slot < INPUT_SLOTS; slot++) {
            let input = network_input(state, slot);
            if input.value != 0.0 { partials[copy + input.index * size] += delta * input.value; }
        }
        bias += delta;
    }
    put_partial(copy + layer_bias(0u), bias);
}

fn gather_log_z(share: u32) {
    var sum = 0.0;
    for (var i = share; i < args.batch; i += args.count) { sum += score_gradients[i].log_flow; }
    put_partial(share * PARAMETERS + LOG_Z, vec4f(args.weight * sum, 0.0, 0.0, 0.0));
}

fn put_block(at: u32, sums: mat4x4f) {
    put_partial(at, sums[0]);
    put_partial(at + 1u, sums[1]);
    put_partial(at + 2u, sums[2]);
    put_partial(at + 3u, sums[3]);
}

// For one vec4 of a dense layer's inputs, and four of its outputs. The deltas are the same for a whole workgroup.
fn gather_dense(lane: u32, share: u32, end: u32, layer: u32, first: u32) {
    var sums = array<mat4x4f, 4>();
    var bias = mat4x4f();
    for (var place = args.start + 4u * share; place < end; place += 4u * args.count) {
        let four = four_rows(place, end);
        let counts = vec4f(vec4u(0u, 1u, 2u, 3u) + place < vec4u(end));
        let all = four_activations(four_layers_at(four, layer - 1u) + lane);
        let inputs = transpose(mat4x4f(all[0], all[1] * counts.y, all[2] * counts.z, all[3] * counts.w));
        let at = four_layers_at(four, layer) + first;
        let later = array(four_deltas(at), four_deltas(at + 1u), four_deltas(at + 2u), four_deltas(at + 3u));
        sums[0] += later[0] * inputs;
        sums[1] += later[1] * inputs;
        sums[2] += later[2] * inputs;
        sums[3] += later[3] * inputs;
        if lane == 0u { bias += mat4x4f(later[0] * counts, later[1] * counts, later[2] * counts, later[3] * counts); }
    }
    let copy = share * PARAMETERS;
    let block = copy + layer_start(layer) + 4u * (lane * layer_size(layer) + first);
    put_block(block, sums[0]);
    put_block(block + 4u, sums[1]);
    put_block(block + 8u, sums[2]);
    put_block(block + 12u, sums[3]);
    if lane == 0u { put_block(copy + layer_bias(layer) + first, bias); }
}

// One workgroup per share and job, for the list from `start` to `end`. Job 0 is the first layer and log Z, and each other
// is four vec4s of a later layer's outputs.
@compute @workgroup_size(GROUP)
fn gather_layers(@builtin(global_invocation_id) invocation: vec3u, @builtin(workgroup_id) group: vec3u) {
    let id = dispatch_place(invocation, group);
    let end = min(args.end, listed[0]);
    if id.x >= layer_size(0u) || (args.start > 0u && args.start >= end) { return; }
    let jobs = 1u + (ROW_SIZE - layer_size(0u)) / 4u;
    let job = id.y % jobs;
    if job == 0u {
        gather_features(id.x, id.y / jobs, end);
        if FLOWS == LOG_Z_ONLY && id.x == 0u && args.start == 0u { gather_log_z(id.y / jobs); }
    } else {
        let layer = min(1u + 4u * (job - 1u) / WIDTH, DEPTH);
        gather_dense(id.x, id.y / jobs, end, layer, 4u * (job - 1u) - (layer - 1u) * WIDTH);
    }
    report_faults(0u, 0u);
}

// One team per vec4 of parameters. It leaves the copies of the first layer at 0, for the next step to add to.
@compute @workgroup_size(TEAM_GROUP)
fn gather_shares(@builtin(global_invocation_id) invocation: vec3u, @builtin(workgroup_id) group: vec3u) {
    let index = team_join(dispatch_place(invocation, group).x);
    if team_agrees(index >= PARAMETERS) { return; }
    var sum = vec4f();
    for (var share = team_member; share < args.count; share += TEAM) {
        sum += partials[share * PARAMETERS + index];
        if index < layer_bias(0u) { partials[share * PARAMETERS + index] = vec4f(); }
    }
    sum = team_merge(sum, TEAM);
    if team_member == 0u { gradients[index] = sum; }
}
