//! What a process that runs jobs needs at its start, for the sake of the drivers.

/// Mesa's software driver takes no more threads than this.
const MOST_DRIVER_THREADS: usize = 32;

/// The environment variables to set before the first adapter is opened. Those that the user has set are left out.
pub fn driver_variables() -> Vec<(&'static str, String)> {
    let is_unset = |name: &str| std::env::var_os(name).is_none();
    let mut variables = Vec::new();
    // Mesa's device-select layer looks for a Wayland display, and prints errors when there is no runtime folder.
    if is_unset("XDG_RUNTIME_DIR") {
        variables.push(("NODEVICE_SELECT", "1".into()));
    }
    // Mesa's software driver gives each thread an equal part of a dispatch. With one thread a core, uneven parts and
    // threads that wake on the same core leave cores idle.
    if let Ok(cores) = std::thread::available_parallelism() {
        variables.push(("LP_NUM_THREADS", (2 * cores.get()).min(MOST_DRIVER_THREADS).to_string()));
    }
    variables.retain(|(name, _)| is_unset(name));
    variables
}

/// wgpu panics when a device is lost. The library turns that into an error, so this keeps the panic from being printed.
pub fn hide_lost_device_panics() {
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic.payload_as_str().is_some_and(|message| message.contains("Device::poll")) {
            report_panic(panic);
        }
    }));
}
