//! The `kepflow` command.

mod cli;

fn main() -> std::process::ExitCode {
    // Mesa's device-select layer looks for a Wayland display, and prints errors when there is no runtime folder.
    if cfg!(target_os = "linux") && std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        #[expect(unsafe_code, reason = "no other thread exists yet")]
        unsafe {
            std::env::set_var("NODEVICE_SELECT", "1");
        }
    }
    cli::run()
}
