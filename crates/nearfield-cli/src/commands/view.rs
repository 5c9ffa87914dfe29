//! `nearfield view`: starts the viewer, which is a program of its own.

use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use crate::FAILURE;
use crate::arguments::Shared;
use crate::report::Report;

const PROGRAM: &str = "nearfield-view";

/// Waits for the window to close. A failure has been explained by the time it is returned.
pub fn run(files: &[PathBuf], shared: &Shared) -> Result<Report, u8> {
    let name = format!("{PROGRAM}{}", std::env::consts::EXE_SUFFIX);
    let beside = std::env::current_exe().map(|own| own.with_file_name(&name));
    let program = beside.ok().filter(|path| path.is_file()).unwrap_or(name.into());
    let mut command = Command::new(&program);
    command.args(["--device", shared.device.name()]);
    if let Some(threads) = shared.threads {
        command.args(["--threads", &threads.to_string()]);
    }
    let failure = match command.arg("--").args(files).status() {
        Ok(status) if status.success() => return Ok(Report::new(json!({}), Vec::new())),
        // The viewer has given its own reason.
        Ok(status) if status.code().is_some() => return Err(FAILURE),
        Ok(status) => format!("{PROGRAM} ended with {status}"),
        Err(error) if error.kind() == ErrorKind::NotFound => format!(
            "the viewer, {PROGRAM}, is installed on its own, and is neither beside this program nor \
             on PATH; install it with `cargo install --locked --git URL {PROGRAM}`, where URL is \
             nearfield's repository, or draw a picture with `nearfield render`"
        ),
        Err(error) => format!("cannot start {}: {error}", program.display()),
    };
    // If standard error is gone, the status still tells.
    let _ = writeln!(std::io::stderr(), "error: {failure}");
    Err(FAILURE)
}
