// From the network's outputs to each step's scores, and from their gradients back to those of the outputs.

@group(0) @binding(2) var<storage, read_write> scores: array<Score>;
@group(0) @binding(3) var<storage, read> score_gradients: array<Score>;
@group(0) @binding(4) var<storage, read_write> log_probabilities: array<f32>;
@group(0) @binding(5) var<storage, read_write> whole_batch: array<Trajectory>;

// One invocation per trajectory and step: the parents of the state that the step reaches.
@compute @workgroup_size(LANES)
fn list_parents(@builtin(global_invocation_id) invocation: vec3u, @builtin(workgroup_id) group: vec3u) {
    let id = dispatch_place(invocation, group);
    if id.x >= args.batch { return; }
    let step = id.y;
    var found = 0u;
    if step < trajectories[id.x].length {
        let state = rows[(step + 1u) * args.batch + id.x].state;
        for (var backward = 0u; backward < BACKWARD_ACTIONS; backward++) {
            if can_undo(state, backward) {
                let row = parent_row(step, min(found, args.parents - 1u), id.x);
                rows[row] = Row(parent_along(state, backward), forward_action(state, backward), 1u, 0.0, 0u);
                found++;
            }
        }
    }
    for (var place = found; place < args.parents; place++) { rows[parent_row(step, place, id.x)].live = 0u; }
    report_faults(id.x, select(0u, TOO_MANY_PARENTS, found > args.parents));
}

// One invocation per row: log P_F of every action. Those of the illegal ones mean nothing.
@compute @workgroup_size(LANES)
fn list_probabilities(@builtin(global_invocation_id) invocation: vec3u, @builtin(workgroup_id) group: vec3u) {
    let row = dispatch_place(invocation, group).x;
    if row >= args.end { return; }
    let softmax = forward_softmax(row, rows[row].state);
    for (var action = 0u; action < ACTIONS; action++) {
        log_probabilities[row * ACTIONS + action] = (output(row, action) - softmax.best) - log(softmax.sum);
    }
    report_faults(0u, 0u);
}

// One invocation per trajectory and state.
@compute @workgroup_size(GROUP)
fn score_steps(@builtin(global_invocation_id) invocation: vec3u, @builtin(workgroup_id) group: vec3u) {
    let row = place_in_list(dispatch_place(invocation, group));
    let step = row / args.batch;
    let me = row % args.batch;
    if step > STEPS { return; }
    let length = trajectories[me].length;
    // The last state matters only to a learned backward policy.
    rows[row].live = u32(step < length + LEARNS_BACKWARD);
    if step >= length { return; }

    let state = rows[row].state;
    let action = rows[row].action;
    let next = row + args.batch;
    let reached = rows[next].state;
    let backward = backward_action(reached, action);
    rows[row].undone = backward;
    let softmax = forward_softmax(row, state);
    var score = Score(output(row, action), softmax_log_sum(softmax), softmax.best, 0.0, 0.0, 0.0, rows[row].log_drawn);
    score.log_back = backward_logit(next, backward) - softmax_log_sum(backward_softmax(next, reached));
    if FLOWS == LOG_Z_ONLY && step == 0u { score.log_flow = parameter(LOG_Z).x; }
    if FLOWS == STATE_FLOWS { score.log_flow = output(row, FLOW_OUTPUT); }
    if FLOWS == FORWARD_LOOKING { score.log_flow = output(row, FLOW_OUTPUT) + args.beta * log_reward(state); }
    if FLOWS == EDGE_FLOWS && args.parents > 0u {
        var inflow = Softmax();
        for (var place = 0u; place < args.parents; place++) {
            let parent = parent_row(step, place, me);
            if rows[parent].live == 0u { break; }
            softmax_add(&inflow, output(parent, rows[parent].action), 1.0);
        }
        score.log_inflow = softmax_log_sum(inflow);
    }
    scores[row] = score;
    report_faults(me, select(0u, NOT_UNDONE, backward == NO_ACTION));
}

fn set_delta(row: u32, index: u32, delta: f32) {
    deltas[layer_at(row, DEPTH) + index / 4u][index % 4u] = args.weight * delta;
}

// One invocation per listed row: the deltas of its outputs. Those of an output that is not in use stay at 0.
@compute @workgroup_size(GROUP)
fn output_deltas(@builtin(global_invocation_id) invocation: vec3u, @builtin(workgroup_id) group: vec3u) {
    let place = place_in_list(dispatch_place(invocation, group));
    if place >= listed[0] { return; }
    let row = listed[place + 1u];
    let level = row / args.batch;
    let state = rows[row].state;
    let taken = rows[row].action;
    let leaves = level < STEPS && taken != NO_ACTION;

    var slopes = Score();
    var log_sum = 0.0;
    if leaves {
        slopes = score_gradients[row];
        log_sum = scores[row].log_sum;
    } else if FLOWS == EDGE_FLOWS && level > STEPS {
        let at = (level - STEPS - 1u) / args.parents * args.batch + row % args.batch;
        slopes.logit = score_gradients[at].log_inflow * exp(output(row, taken) - scores[at].log_inflow);
    }
    for (var action = 0u; action < ACTIONS; action++) {
        var delta = select(0.0, slopes.logit, action == taken);
        if leaves && allows(state, action) { delta += slopes.log_sum * exp(output(row, action) - log_sum); }
        set_delta(row, action, delta);
    }
    if FLOWS == STATE_FLOWS || FLOWS == FORWARD_LOOKING { set_delta(row, FLOW_OUTPUT, slopes.log_flow); }

    if LEARNS_BACKWARD == 1u {
        let before = row - min(level, 1u) * args.batch;
        let came_by = rows[before].undone;
        let slope = score_gradients[before].log_back;
        let backward_log_sum = backward_logit(row, came_by) - scores[before].log_back;
        for (var backward = 0u; backward < BACKWARD_ACTIONS; backward++) {
            var delta = 0.0;
            if level > 0u && can_undo(state, backward) {
                delta = slope * (f32(backward == came_by) - exp(backward_logit(row, backward) - backward_log_sum));
            }
            set_delta(row, ACTIONS + backward, delta);
        }
    }
    report_faults(row % args.batch, 0u);
}

// One invocation per trajectory: puts a part's results in their place in the whole batch.
@compute @workgroup_size(LANES)
fn keep_part(@builtin(global_invocation_id) invocation: vec3u, @builtin(workgroup_id) group: vec3u) {
    let me = dispatch_place(invocation, group).x;
    if me < args.batch { whole_batch[args.offset + me] = trajectories[me]; }
}
