// Trajectories, forward from the initial state and backward from given objects. One team per trajectory.
// A dispatch covers a range of steps, and leaves its state for the next. If the network runs apart, that is a
// single step, after an empty range that sets out the first row.

struct Walker {
    state: State,
    live: u32,
    // How many steps the backward walk took.
    undone: u32,
}

@group(0) @binding(2) var<storage, read_write> walkers: array<Walker>;
@group(0) @binding(3) var<storage, read_write> words: array<u32>;
@group(0) @binding(4) var<storage, read_write> appraisals: array<Appraisal>;

fn word_place(word: u32, trajectory: u32) -> u32 {
    return word * args.capacity + args.offset + trajectory;
}

fn object_of(trajectory: u32) -> State {
    var state: State;
    for (var word = 0u; word < STATE_WORDS; word++) { state[word] = words[word_place(word, trajectory)]; }
    return state;
}

// Leaves the walker for the next dispatch and, if the network runs apart, its state for that.
fn pause(me: u32, walker: Walker, faults: u32) {
    if args.apart == 1u && args.end <= STEPS {
        rows[args.end * args.batch + me].state = walker.state;
        rows[args.end * args.batch + me].live = walker.live;
    }
    walkers[me] = walker;
    trajectories[me].faults = faults | select(CUT_SHORT, 0u, loops_ran_whole(args.end)) | select(0u, BAD_FEATURE, met_bad_feature);
}

// Whether this dispatch starts the walk.
fn is_first_leg() -> bool {
    return args.start == 0u && (args.apart == 0u || args.end == 0u);
}

struct Choice {
    action: u32,
    log_probability: f32,
}

// What a member has drawn from its share of the legal actions: by the policy, or evenly if the team explores.
struct TeamPart {
    softmax: Softmax,
    even: Softmax,
    chosen: u32,
}

var<private> team_explores: bool;
var<private> team_key: vec2u;

fn team_combine(ours: TeamPart, theirs: TeamPart, their_member: u32) -> TeamPart {
    if theirs.chosen == NO_ACTION { return ours; }
    return team_offer(ours, theirs, uniform_at(team_key, their_member));
}

fn team_offer(ours: TeamPart, theirs: TeamPart, variate: f32) -> TeamPart {
    var softmax = ours.softmax;
    var even = ours.even;
    let by_policy = softmax_offer(&softmax, theirs.softmax, variate);
    let is_taken = select(by_policy, softmax_offer(&even, theirs.even, variate), team_explores) || ours.chosen == NO_ACTION;
    return TeamPart(softmax, even, select(ours.chosen, theirs.chosen, is_taken));
}

// Draws from the tempered policy or, with chance epsilon, evenly from the legal actions.
fn choose(row: u32, state: State, key: vec2u, step: u32) -> Choice {
    let places = step * (ACTIONS + 1u);
    team_explores = uniform_at(key, places + ACTIONS) <= args.epsilon;
    var part = TeamPart(Softmax(), Softmax(), NO_ACTION);
    for (var action = team_member; action < ACTIONS; action += TEAM) {
        if allows(state, action) {
            let offered = TeamPart(Softmax(args.inverse_temperature * output(row, action), 1.0), Softmax(0.0, 1.0), action);
            part = team_offer(part, offered, uniform_at(key, places + action));
        }
    }
    if TEAM > 1u { team_key = fork(key.yx, step); }
    let all = team_merge(part, ACTIONS);
    if all.chosen == NO_ACTION { return Choice(all.chosen, 0.0); }
    let log_policy = args.inverse_temperature * output(row, all.chosen) - softmax_log_sum(all.softmax);
    let mixed = mix(exp(log_policy), 1.0 / all.even.sum, args.epsilon);
    return Choice(all.chosen, select(log_policy, log(mixed), args.epsilon > 0.0));
}

@compute @workgroup_size(GROUP)
fn walk_forward(@builtin(global_invocation_id) invocation: vec3u, @builtin(workgroup_id) group: vec3u) {
    let team = team_join(dispatch_place(invocation, group).x);
    if team_agrees(team >= args.count) { return; }
    let me = args.first + team;
    let key = fork(args.key, args.offset + me);
    let draws = team < args.drawn;
    var walker = walkers[me];
    var faults = select(trajectories[me].faults, 0u, draws && is_first_leg());
    if is_first_leg() { walker = Walker(with_condition(initial(), object_of(me)), 1u, walker.undone); }

    let given = dispatch_args(group);
    for (var step = given.start; step < given.end; step++) {
        if team_agrees(walker.live == 0u) { break; }
        let row = step * args.batch + me;
        if given.apart == 0u { network_forward(row, walker.state, 0u); }
        var choice = Choice(NO_ACTION, 0.0);
        if team_agrees(!is_final(walker.state)) {
            if team_agrees(draws) {
                choice = choose(row, walker.state, key, step);
            } else {
                choice.action = rows[(max(walker.undone, step + 1u) - 1u - step) * args.batch + me].undone;
            }
            if step == STEPS { faults |= TOO_LONG; }
            if choice.action == NO_ACTION { faults |= DEAD_END; }
            if !draws && (step >= walker.undone || !allows(walker.state, choice.action)) { faults |= NOT_REACHED; }
            if faults != 0u { choice.action = NO_ACTION; }
        }
        if team_member == 0u {
            rows[row].state = walker.state;
            rows[row].action = choice.action;
            rows[row].log_drawn = choice.log_probability;
            trajectories[me].length = step;
        }
        if choice.action == NO_ACTION { walker.live = 0u; } else { walker.state = child_along(walker.state, choice.action); }
    }

    team_storage_barrier();
    if team_member == 0u {
        if args.end > STEPS {
            for (var word = 0u; word < WORDS; word++) {
                if !draws && words[word_place(word, me)] != walker.state[word] { faults |= NOT_REACHED; }
                words[word_place(word, me)] = walker.state[word];
            }
            let reward = log_reward(walker.state);
            appraisals[args.offset + me] = Appraisal(-reward, 1u);
            trajectories[me].log_reward = args.beta * (reward - args.centre) - args.shift;
        }
        pause(me, walker, faults);
    }
}

// Draws a way back from each object by the backward policy, for `walk_forward` to follow.
@compute @workgroup_size(GROUP)
fn walk_backward(@builtin(global_invocation_id) invocation: vec3u, @builtin(workgroup_id) group: vec3u) {
    let team = team_join(dispatch_place(invocation, group).x);
    if team_agrees(team >= args.count) { return; }
    let me = args.first + team;
    let key = fork(args.key, args.offset + me);
    var walker = walkers[me];
    var faults = select(trajectories[me].faults, 0u, is_first_leg());
    if is_first_leg() { walker = Walker(object_of(me), 1u, 0u); }

    let given = dispatch_args(group);
    for (var step = given.start; step < given.end; step++) {
        if team_agrees(walker.live == 0u) { break; }
        let row = step * args.batch + me;
        if LEARNS_BACKWARD == 1u && given.apart == 0u { network_forward(row, walker.state, ACTIONS / 4u); }
        var part = TeamPart(Softmax(), Softmax(), NO_ACTION);
        for (var action = team_member; action < BACKWARD_ACTIONS; action += TEAM) {
            if can_undo(walker.state, action) {
                let offered = TeamPart(Softmax(backward_logit(row, action), 1.0), Softmax(0.0, 1.0), action);
                part = team_offer(part, offered, uniform_at(key, step * BACKWARD_ACTIONS + action));
            }
        }
        if TEAM > 1u { team_key = fork(key.yx, step); }
        let chosen = team_merge(part, BACKWARD_ACTIONS).chosen;
        if chosen == NO_ACTION || step == STEPS {
            walker.live = 0u;
        } else {
            if team_member == 0u { rows[row].undone = forward_action(walker.state, chosen); }
            walker = Walker(parent_along(walker.state, chosen), 1u, step + 1u);
        }
    }
    team_storage_barrier();
    if team_member == 0u { pause(me, walker, faults); }
}
