// Runs a user's own loss. Their `trajectory_loss(trajectory)` returns that trajectory's loss, and sets the gradients of
// the sum of all the losses with respect to its own scores. One invocation per trajectory.

// Where the log Z of the metrics is read.
const FROM_LOG_FLOW = 0u;
const FROM_LOG_SUM = 1u;
const FROM_LOG_RATIO = 2u;

@compute @workgroup_size(LANES)
fn loss(@builtin(global_invocation_id) id: vec3u) {
    let me = id.x;
    if me >= args.batch { return; }
    let length = trajectories[me].length;
    for (var step = 0u; step < length; step++) { gradients[place(step, me)] = Score(); }
    trajectories[me].loss = trajectory_loss(me);
    let share = 1.0 / f32(args.batch);
    for (var step = 0u; step < length; step++) {
        let slopes = &gradients[place(step, me)];
        (*slopes).logit *= share;
        (*slopes).log_sum *= share;
        (*slopes).log_back *= share;
        (*slopes).log_flow *= share;
        (*slopes).log_inflow *= share;
    }
    if LOG_Z_SOURCE == FROM_LOG_FLOW { trajectories[me].log_z = scores[me].log_flow; }
    if LOG_Z_SOURCE == FROM_LOG_SUM { trajectories[me].log_z = scores[me].log_sum; }
    if LOG_Z_SOURCE == FROM_LOG_RATIO { trajectories[me].log_z = trajectories[me].log_ratio; }
}
