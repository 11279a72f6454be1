// What the other kernels rely on, with answers in `src/gpu/self_test.rs`. Neighbouring invocations take different paths.

@group(1) @binding(0) var<uniform> terms: u32;
@group(0) @binding(0) var<storage, read_write> results: array<vec4f>;

@compute @workgroup_size(LANES)
fn self_test(@builtin(global_invocation_id) id: vec3u) {
    let count = terms + id.x % 8u;
    var softmax: Softmax;
    var bits: array<u32, 4>;
    for (var term = 1u; term <= count; term++) {
        softmax_add(&softmax, 200.0 + log(f32(term)), 1.0);
        let place = (term * 37u + id.x) % 128u;
        bits[place / 32u] |= 1u << (place % 32u);
    }
    let ones = countOneBits(vec4u(bits[0], bits[1], bits[2], bits[3]));
    let column = vec4f(1.0, 2.0, 3.0, 4.0);
    let product = mat4x4f(column, 2.0 * column, vec4f(), vec4f()) * vec4f(f32(count));
    results[id.x] = vec4f(softmax_log_sum(softmax), f32(dot(ones, vec4u(1u))), f32(scramble(terms) % 65536u), dot(product, vec4f(1.0)));
}
