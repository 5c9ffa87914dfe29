//! `cargo xtask ptx`, `spirv` and `header` bring generated files up to date. With `--check` they only
//! say whether they are.

mod header;
mod ptx;
mod spirv;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

type Outcome = Result<ExitCode, Box<dyn Error>>;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["ptx"] => ptx::run(false),
        ["ptx", "--check"] => ptx::run(true),
        ["spirv"] => spirv::run(false),
        ["spirv", "--check"] => spirv::run(true),
        ["header"] => header::run(false),
        ["header", "--check"] => header::run(true),
        _ => Err("usage: cargo xtask ptx|spirv|header [--check]".into()),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("{error}");
        ExitCode::FAILURE
    })
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Gives a file its `fresh` text, or with `check` fails unless it has it.
fn refresh(path: &Path, fresh: &str, task: &str, check: bool) -> Outcome {
    if std::fs::read_to_string(path).ok().as_deref() != Some(fresh) {
        if check {
            let name = path.file_name().unwrap_or_default().display();
            return Err(format!("{name} is stale: run `cargo xtask {task}`").into());
        }
        std::fs::write(path, fresh)?;
    }
    Ok(ExitCode::SUCCESS)
}
