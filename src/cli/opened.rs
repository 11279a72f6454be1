//! The devices that this process has opened. A later command finds its shaders compiled.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use kepflow::{Error, Gpu, Result};

/// By the process's id and the name that was asked for: the device, or why there is none. A process that was forked has none
/// of the driver's threads, so it must neither use nor close its parent's devices.
type Devices = BTreeMap<(u32, Option<String>), Result<Gpu, String>>;

fn devices() -> MutexGuard<'static, Devices> {
    static DEVICES: Mutex<Devices> = Mutex::new(BTreeMap::new());
    DEVICES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The device of this name, or the best one, which calls share.
///
/// # Errors
/// As for [`Gpu::named`].
pub fn device(name: Option<&str>) -> Result<Gpu> {
    let key = (std::process::id(), name.map(String::from));
    let mut devices = devices();
    if !devices.contains_key(&key) {
        let opened = match name.map_or_else(Gpu::new, Gpu::named) {
            Err(Error::NoAdapter(cause)) => Err(cause),
            opened => Ok(opened?),
        };
        devices.insert(key.clone(), opened);
    }
    devices[&key].clone().map_err(Error::NoAdapter)
}

/// Lets go of the devices, so that the next command opens a new one. Call this when one has failed, and before the process ends.
pub fn close_devices() {
    devices().retain(|&(process, _), _| process != std::process::id());
}
