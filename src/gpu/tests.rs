//! Faults between Rust and WGSL are errors that name their place. Every struct that any test binds is compared
//! with its WGSL twin in the way shown here.

use super::{Source, Stream, shader_struct};
use crate::testing::gpu;

const SHADER: &str = "struct Pair { count: u32, size: f32 }
@group(0) @binding(0) var<storage, read_write> pairs: array<Pair>;
@compute @workgroup_size(LANES)
fn double(@builtin(global_invocation_id) id: vec3u) {
    if id.x == 0u { pairs[0].size *= 2.0; }
}";

shader_struct! {
    struct Pair { count: u32, size: f32 }
}

shader_struct! {
    struct Swapped { size: f32, count: u32 }
}

#[test]
fn a_struct_binds_only_if_naga_gives_it_the_same_layout() {
    let [kernel] = gpu().kernels(&[Source { name: "pair.wgsl", text: SHADER }], &[], ["double"]).unwrap();
    let mut stream = Stream::new(gpu()).unwrap();
    let pairs = gpu().upload("pairs", &[Pair { count: 1, size: 1.5 }]).unwrap();
    stream.run(&kernel, &[("pairs", &pairs)], 0_u32, [1, 1]).unwrap();
    assert_eq!(stream.read(&pairs, 1).unwrap()[0].size, 3.0);

    let swapped = gpu().upload("pairs", &[Swapped::default()]).unwrap();
    let error = stream.run(&kernel, &[("pairs", &swapped)], 0_u32, [1, 1]).unwrap_err();
    assert!(error.to_string().contains(r#"`pairs` is [("count", 0), ("size", 4)]"#), "{error}");
    let error = stream.run(&kernel, &[("other", &pairs)], 0_u32, [1, 1]).unwrap_err();
    assert_eq!(error.to_string(), "`double` needs a buffer for `pairs`");
}

#[test]
fn a_mistake_in_a_shader_is_shown_at_its_own_line() {
    let text = SHADER.replace("*= 2.0", "*= twice");
    let files = [
        Source { name: "first.wgsl", text: "const ONE = 1;\n\n" },
        Source { name: "pair.wgsl", text: &text },
    ];
    let error = gpu().kernels(&files, &[], ["double"]).unwrap_err().to_string();
    assert!(error.starts_with("pair.wgsl:5: ") && error.contains("twice"), "{error}");
}

#[test]
fn a_buffer_past_the_adapters_limit_is_refused() {
    let error = gpu().zeros::<f32>("scores", 1 << 40).unwrap_err();
    assert!(matches!(error, crate::Error::Limit(_)), "{error}");
}
