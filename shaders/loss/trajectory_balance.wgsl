// Trajectory balance: the mean over the batch of (log Z - log(R x P_B / P_F))^2, with each instance's log Z at
// its best value, the mean of its log ratios.

struct Args {
    batch: u32,
    instances: u32,
    // Beyond this residual the loss grows linearly (Huber), so that one stray trajectory cannot steer a step.
    clip: f32,
}

@group(1) @binding(0) var<uniform> args: Args;
@group(0) @binding(0) var<storage, read_write> trajectories: array<Trajectory>;
@group(0) @binding(1) var<storage, read> scores: array<Score>;
@group(0) @binding(2) var<storage, read_write> gradients: array<Score>;
// Per instance: log Z, and the mean of the clipped residuals.
@group(0) @binding(3) var<storage, read_write> centres: array<vec2f>;

// One invocation per trajectory.
@compute @workgroup_size(LANES)
fn log_ratios(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= args.batch { return; }
    var log_ratio = trajectories[id.x].log_reward;
    let length = trajectories[id.x].length;
    for (var step = 0u; step < length; step++) {
        let at = step * args.batch + id.x;
        log_ratio += scores[at].log_back - (scores[at].logit - scores[at].log_sum);
    }
    trajectories[id.x].log_ratio = log_ratio;
}

fn residual(log_z: f32, trajectory: u32) -> f32 {
    return clamp(log_z - trajectories[trajectory].log_ratio, -args.clip, args.clip);
}

// One invocation per instance.
@compute @workgroup_size(LANES)
fn log_partitions(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= args.instances { return; }
    var count = 0.0;
    var log_z = 0.0;
    for (var i = 0u; i < args.batch; i++) {
        if trajectories[i].instance == id.x {
            count += 1.0;
            log_z += (trajectories[i].log_ratio - log_z) / count;
        }
    }
    var sum = 0.0;
    for (var i = 0u; i < args.batch; i++) {
        if trajectories[i].instance == id.x { sum += residual(log_z, i); }
    }
    centres[id.x] = vec2f(log_z, sum / max(count, 1.0));
}

// One invocation per trajectory and step. The mean residual is the part of the gradient that passes through log Z.
@compute @workgroup_size(LANES)
fn score_gradients(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u) {
    if id.x >= args.batch { return; }
    let centre = centres[trajectories[id.x].instance];
    var slope = 2.0 * (residual(centre.x, id.x) - centre.y) / f32(args.batch);
    if group.y >= trajectories[id.x].length { slope = 0.0; }
    let at = group.y * args.batch + id.x;
    gradients[at].logit = slope;
    gradients[at].log_sum = -slope;
    gradients[at].log_back = -slope;
}
