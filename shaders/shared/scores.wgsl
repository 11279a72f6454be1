// What policies and losses exchange. Step t of trajectory i is at t x batch + i.

struct Trajectory {
    length: u32,
    // Which problem it belongs to. Each has its own log Z.
    instance: u32,
    log_reward: f32,
    faults: u32,
    // Filled in by the loss: log(R x P_B / P_F), this trajectory's own loss, and the log Z that it was held to.
    log_ratio: f32,
    loss: f32,
    log_z: f32,
}

// Faults: the driver stopped a loop; a given object could not be retraced; no action was legal; there was no end.
const CUT_SHORT = 1u;
const NOT_REACHED = 2u;
const DEAD_END = 4u;
const TOO_LONG = 8u;

// One step's scores, or the loss's gradient with respect to each. A policy leaves at 0 what it does not have.
struct Score {
    // The chosen action's logit.
    logit: f32,
    // The log-sum and the maximum of the legal actions' logits.
    log_sum: f32,
    best: f32,
    // log P_B of undoing the action.
    log_back: f32,
    // The log flow of the state that the action leaves.
    log_flow: f32,
    // The log inflow, from all its parents, of the state that the action reaches.
    log_inflow: f32,
    // The action's log-probability when it was drawn.
    log_drawn: f32,
}
