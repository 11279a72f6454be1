// Trajectory balance: (log Z - log(R x P_B / P_F))^2. With LEARNED, log Z is the first state's log flow.
// Otherwise it is each instance's mean log ratio, which is its best value for the batch.

// Per instance: that mean, and the mean slope of the residuals around it.
@group(0) @binding(4) var<storage, read_write> centres: array<vec2f>;

// One invocation per instance.
@compute @workgroup_size(LANES)
fn centre(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= args.instances { return; }
    var count = 0.0;
    var log_z = 0.0;
    for (var i = 0u; i < args.batch; i++) {
        if trajectories[i].instance == id.x {
            count += 1.0;
            log_z += (trajectories[i].log_ratio - log_z) / count;
        }
    }
    var slopes = 0.0;
    for (var i = 0u; i < args.batch; i++) {
        if trajectories[i].instance == id.x { slopes += huber(log_z - trajectories[i].log_ratio).y; }
    }
    centres[id.x] = vec2f(log_z, slopes / max(count, 1.0));
}

// One invocation per trajectory. The mean slope is the part of the gradient that passes through the batch's log Z.
@compute @workgroup_size(LANES)
fn loss(@builtin(global_invocation_id) id: vec3u) {
    let me = id.x;
    if me >= args.batch { return; }
    if LEARNED == 1u { find_log_ratio(me); }
    let centre = select(centres[trajectories[me].instance], vec2f(scores[me].log_flow, 0.0), LEARNED == 1u);
    let term = huber(centre.x - trajectories[me].log_ratio);
    let slope = term.y - centre.y;
    let length = trajectories[me].length;
    for (var step = 0u; step < length; step++) {
        set_slopes(place(step, me), slope, -slope, select(0.0, slope, LEARNED == 1u && step == 0u));
    }
    trajectories[me].loss = term.x;
    trajectories[me].log_z = centre.x;
}
