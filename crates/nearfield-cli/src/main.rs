//! The `nearfield` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    nearfield_cli::run(std::env::args_os().collect()).into()
}
