// Arguments that the driver cannot see through. Mesa 22's Vulkan driver recompiles a shader at every dispatch if
// much of it branches on uniforms read at fixed offsets. Read at an index that it does not know to be 0, they are
// left alone. `Args` must fill a multiple of 16 bytes.

@group(1) @binding(0) var<uniform> opaque_args: array<Args, 2>;
var<private> args: Args;

fn load_args(group: vec3u) {
    args = opaque_args[group.z];
}
