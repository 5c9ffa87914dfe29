//! `nearfield view`: starts the viewer, which is a program of its own, and waits for it.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::Command;

use clap::Args;

use crate::Failure;
use crate::arguments::Shared;
use crate::report::Report;

const PROGRAM: &str = "nearfield-view";

/// Open meshes, clouds and grids in a window
#[derive(Args)]
pub struct View {
    /// What to open at the start
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
}

impl View {
    pub fn run(self, shared: &Shared) -> Result<Report, Failure> {
        let name = format!("{PROGRAM}{}", std::env::consts::EXE_SUFFIX);
        let beside = std::env::current_exe().map(|own| own.with_file_name(&name));
        let program = beside.ok().filter(|path| path.is_file()).unwrap_or(name.into());
        let mut command = Command::new(&program);
        command.args(["--device", shared.device.name()]);
        if let Some(threads) = shared.threads {
            command.args(["--threads", &threads.to_string()]);
        }
        let failure = match command.arg("--").args(self.files).status() {
            Ok(status) if status.success() => return Ok(Report::default()),
            Ok(status) if status.code().is_some() => return Err(Failure::Explained),
            Ok(status) => format!("{PROGRAM} ended with {status}"),
            Err(error) if error.kind() == ErrorKind::NotFound => format!(
                "the viewer, {PROGRAM}, is installed on its own, and is neither beside this \
                 program nor on PATH; install it with `cargo install --locked --git URL \
                 {PROGRAM}`, where URL is nearfield's repository, or draw a picture with \
                 `nearfield render`"
            ),
            Err(error) => format!("cannot start {}: {error}", program.display()),
        };
        Err(Failure::Failed(failure))
    }
}
