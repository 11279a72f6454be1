//! The `kepflow` command.

use std::process::ExitCode;

use kepflow::cli;

#[expect(unsafe_code, reason = "the variables are set before any other thread exists")]
fn main() -> ExitCode {
    for (name, value) in cli::driver_variables() {
        unsafe { std::env::set_var(name, value) }
    }
    cli::main(std::env::args_os()).into()
}
