// Shortens the gradient, as one vector over all the parameters, to a given length (Pascanu and others, 2013).

struct Args {
    // The vec4s of parameters.
    count: u32,
    longest: f32,
}

@group(1) @binding(0) var<uniform> args: Args;
@group(0) @binding(0) var<storage, read_write> gradients: array<vec4f>;
// The sums of squares of SUMS shares of the gradient, and then the factor that shortens it.
@group(0) @binding(1) var<storage, read_write> sums: array<f32>;

// One invocation per share.
@compute @workgroup_size(LANES)
fn add_squares(@builtin(global_invocation_id) id: vec3u) {
    var sum = 0.0;
    for (var at = id.x; at < args.count; at += SUMS) { sum += dot(gradients[at], gradients[at]); }
    sums[id.x] = sum;
}

@compute @workgroup_size(1)
fn find_factor() {
    var sum = 0.0;
    for (var share = 0u; share < SUMS; share++) { sum += sums[share]; }
    sums[SUMS] = args.longest / max(sqrt(sum), args.longest);
}

// One invocation per four parameters.
@compute @workgroup_size(LANES)
fn shorten(@builtin(global_invocation_id) id: vec3u) {
    if id.x < args.count { gradients[id.x] *= sums[SUMS]; }
}
