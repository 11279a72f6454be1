// Trajectory balance with the Linex loss in place of the square (Hu and others, 2025). With t = log(R x P_B / (Z x P_F)),
// it is (exp(a t) - a t - 1) / a^2. For a above 0, an object that is drawn too seldom costs more than one that is drawn too
// often, so the policy is slow to drop a mode.

fn trajectory_loss(trajectory: u32) -> f32 {
    let a = args.parameter;
    let t = trajectories[trajectory].log_ratio - scores[place(0u, trajectory)].log_flow;
    let slope = (exp(a * t) - 1.0) / a;
    for (var step = 0u; step < trajectories[trajectory].length; step++) {
        // The slopes with respect to the step's log P_F, log P_B and log flow. The first log flow is log Z.
        set_slopes(place(step, trajectory), -slope, slope, select(0.0, -slope, step == 0u));
    }
    return (slope - t) / a;
}
