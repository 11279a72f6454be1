// Q-learning: the mean over a trajectory's steps of (Q - return)^2, with no gradient through the return.
//
// Q is the log reward that an action will end in: the first state's log flow, which takes up what differs between
// instances, plus the action's logit. The return mixes the next state's best Q with the next return, by lambda
// (Peng and Williams); at 0 this is one-step Q-learning. One invocation per trajectory.

@compute @workgroup_size(LANES)
fn loss(@builtin(global_invocation_id) id: vec3u) {
    let me = id.x;
    if me >= args.batch { return; }
    let length = find_log_ratio(me);
    let base = scores[me].log_flow;
    var expected = trajectories[me].log_reward;
    var total = vec2f();
    for (var done = 0u; done < length; done++) {
        let at = place(length - 1u - done, me);
        let term = huber(base + scores[at].logit - expected) / f32(length);
        gradients[at].logit = term.y;
        total += term;
        expected = mix(base + scores[at].best, expected, args.parameter);
    }
    gradients[me].log_flow = total.y;
    trajectories[me].loss = total.x;
    trajectories[me].log_z = base;
}
