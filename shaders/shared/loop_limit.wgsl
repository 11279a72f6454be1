// Once Mesa 22 has stopped an invocation's loops, every later loop runs its body once. `unknown` is any number that
// the compiler cannot know, so that this loop stays a loop.
fn loops_ran_whole(unknown: u32) -> bool {
    var bits = 4u << (unknown & 1u);
    var passes = 0u;
    while bits > 0u {
        bits >>= 1u;
        passes++;
    }
    return passes > 2u;
}
