// A residual block of width 16: h = x + W2 relu(W1 x + b), forward beside backward.
// A vector of 16 is held as a mat4x4f, and a weight matrix as its 16 columns.

alias Vector = mat4x4f;

struct Block {
    first: array<Vector, 16>,
    second: array<Vector, 16>,
    bias: Vector,
}

@group(0) @binding(30) var<uniform> block: Block;

fn dot16(a: Vector, b: Vector) -> f32 {
    return dot(a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3], vec4f(1.0));
}

fn block_hidden(x: Vector) -> Vector {
    var sum = block.bias;
    for (var i = 0u; i < 4u; i++) {
        let at = 4u * i;
        sum += block.first[at] * x[i].x + block.first[at + 1u] * x[i].y
            + block.first[at + 2u] * x[i].z + block.first[at + 3u] * x[i].w;
    }
    let zero = vec4f();
    return Vector(max(sum[0], zero), max(sum[1], zero), max(sum[2], zero), max(sum[3], zero));
}

fn block_output(x: Vector, hidden: Vector) -> Vector {
    var sum = x;
    for (var i = 0u; i < 4u; i++) {
        let at = 4u * i;
        sum += block.second[at] * hidden[i].x + block.second[at + 1u] * hidden[i].y
            + block.second[at + 2u] * hidden[i].z + block.second[at + 3u] * hidden[i].w;
    }
    return sum;
}

// The gradient with respect to W1 x + b.
fn block_hidden_gradient(d_output: Vector, hidden: Vector) -> Vector {
    var gradient: Vector;
    for (var i = 0u; i < 4u; i++) {
        let at = 4u * i;
        let through = vec4f(
            dot16(block.second[at], d_output), dot16(block.second[at + 1u], d_output),
            dot16(block.second[at + 2u], d_output), dot16(block.second[at + 3u], d_output));
        gradient[i] = select(vec4f(), through, hidden[i] > vec4f());
    }
    return gradient;
}

fn block_input_gradient(d_output: Vector, d_hidden: Vector) -> Vector {
    var gradient = d_output;
    for (var i = 0u; i < 4u; i++) {
        let at = 4u * i;
        gradient[i] += vec4f(
            dot16(block.first[at], d_hidden), dot16(block.first[at + 1u], d_hidden),
            dot16(block.first[at + 2u], d_hidden), dot16(block.first[at + 3u], d_hidden));
    }
    return gradient;
}
