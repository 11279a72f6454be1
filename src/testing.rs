//! What the unit tests share.

use std::sync::LazyLock;

use crate::Gpu;

/// One device for all tests, so that each shader is compiled once. Without an adapter, the tests fail.
pub fn gpu() -> &'static Gpu {
    static GPU: LazyLock<Gpu> = LazyLock::new(|| Gpu::new().expect("the tests need an adapter"));
    &GPU
}

/// Fails on NaN too.
#[track_caller]
pub fn assert_close(found: impl Into<f64>, expected: f64, tolerance: f64, what: impl std::fmt::Debug) {
    let found = found.into();
    assert!(
        (found - expected).abs() <= tolerance,
        "{what:?}: {found} is not within {tolerance} of {expected}"
    );
}
