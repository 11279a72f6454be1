//! What the unit tests share.

use std::sync::LazyLock;

use crate::Gpu;
use crate::kidney::{Pool, PoolBuilder};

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

/// Pairs, then altruists, each with their number as id, and with an arc wherever `score` gives one.
pub fn pool(pairs: usize, altruists: usize, mut score: impl FnMut(usize, usize) -> Option<f64>) -> Pool {
    let mut pool = PoolBuilder::new();
    for (number, id) in (0..pairs + altruists).map(|number| (number, number.to_string())) {
        if number < pairs { pool.pair(&id, &id) } else { pool.altruist(&id) }.unwrap();
    }
    for (from, to) in (0..pairs * (pairs + altruists)).map(|at| (at / pairs, at % pairs)) {
        if let Some(score) = score(from, to) {
            pool.arc(&from.to_string(), &to.to_string(), score).unwrap();
        }
    }
    pool.build().unwrap()
}

/// A device of a test's own.
pub fn device(limits: wgpu::Limits) -> (wgpu::Device, Gpu) {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default())).unwrap();
    let descriptor = wgpu::DeviceDescriptor { required_limits: limits, ..Default::default() };
    let (device, queue) = pollster::block_on(adapter.request_device(&descriptor)).unwrap();
    (device.clone(), Gpu::from_device(device, queue))
}
