// The network on the listed rows, one layer in a dispatch. Along y come the tiles, of four vec4s each.

// One invocation per row and tile.
@compute @workgroup_size(GROUP)
fn forward_features(@builtin(global_invocation_id) invocation: vec3u, @builtin(workgroup_id) group: vec3u) {
    let id = dispatch_place(invocation, group);
    let place = place_in_list(id);
    if place >= listed[0] { return; }
    let row = listed[place + 1u];
    first_layer(row, rows[row].state, (args.tile + id.y / STRIPES) * TILE);
    report_faults(row % args.batch, 0u);
}

// One invocation per four rows and tile.
@compute @workgroup_size(GROUP)
fn forward_layer(@builtin(global_invocation_id) invocation: vec3u, @builtin(workgroup_id) group: vec3u) {
    let id = dispatch_place(invocation, group);
    let first = 4u * place_in_list(id);
    if first < listed[0] { dense_forward(four_rows(first, listed[0]), args.layer, (args.tile + id.y / STRIPES) * TILE); }
}

// One invocation per four rows and tile of the layer before.
@compute @workgroup_size(GROUP)
fn backward_layer(@builtin(global_invocation_id) invocation: vec3u, @builtin(workgroup_id) group: vec3u) {
    let id = dispatch_place(invocation, group);
    let first = 4u * place_in_list(id);
    if first < listed[0] { dense_backward(four_rows(first, listed[0]), args.layer, id.y / STRIPES * TILE); }
}
