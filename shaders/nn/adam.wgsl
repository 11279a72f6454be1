// Adam, on one block of the flat parameter buffer. One invocation per four parameters.

struct Args {
    first: u32,
    count: u32,
    // The learning rate, divided by the first moment's bias correction.
    rate: f32,
    // One over the second moment's bias correction.
    second_scale: f32,
    first_decay: f32,
    second_decay: f32,
    epsilon: f32,
}

@group(1) @binding(0) var<uniform> args: Args;
@group(0) @binding(0) var<storage, read_write> values: array<vec4f>;
@group(0) @binding(1) var<storage, read> gradients: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> first_moments: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> second_moments: array<vec4f>;

@compute @workgroup_size(LANES)
fn adam(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= args.count { return; }
    let at = args.first + id.x;
    let gradient = gradients[at];
    let first = mix(gradient, first_moments[at], args.first_decay);
    let second = mix(gradient * gradient, second_moments[at], args.second_decay);
    first_moments[at] = first;
    second_moments[at] = second;
    values[at] -= args.rate * first / (sqrt(second * args.second_scale) + args.epsilon);
}

// Adds the gradient buffer to the values, as it stands.
@compute @workgroup_size(LANES)
fn shift(@builtin(global_invocation_id) id: vec3u) {
    if id.x < args.count { values[id.x] += gradients[id.x]; }
}
