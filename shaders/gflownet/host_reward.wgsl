// Stands in for the reward of an environment that computes it in Rust. The host overwrites what it gives.

fn log_reward(state: State) -> f32 {
    return 0.0;
}
