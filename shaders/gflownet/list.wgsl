// Lists the live rows from `start` to `end`, in order, so that the network spends nothing on trajectories that have ended.
// One invocation per block of `count` rows.

@group(0) @binding(11) var<storage, read_write> block_counts: array<u32>;

fn block_rows(block: u32) -> vec2u {
    return min(args.start + vec2u(block, block + 1u) * args.count, vec2u(args.end));
}

@compute @workgroup_size(LANES)
fn count_rows(@builtin(global_invocation_id) invocation: vec3u, @builtin(workgroup_id) group: vec3u) {
    let block = dispatch_place(invocation, group).x;
    let range = block_rows(block);
    if range.x == range.y { return; }
    var count = 0u;
    for (var row = range.x; row < range.y; row++) { count += rows[row].live; }
    block_counts[block] = count;
}

@compute @workgroup_size(LANES)
fn list_rows(@builtin(global_invocation_id) invocation: vec3u, @builtin(workgroup_id) group: vec3u) {
    let block = dispatch_place(invocation, group).x;
    let range = block_rows(block);
    if range.x == range.y { return; }
    var count = 0u;
    for (var earlier = 0u; earlier < block; earlier++) { count += block_counts[earlier]; }
    for (var row = range.x; row < range.y; row++) {
        if rows[row].live == 1u {
            count++;
            listed[count] = row;
        }
    }
    if range.y == args.end { listed[0] = count; }
}
