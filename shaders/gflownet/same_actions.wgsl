// For an environment whose backward actions are numbered as its forward ones are.

fn forward_action(state: State, backward: u32) -> u32 {
    return backward;
}
