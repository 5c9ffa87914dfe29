//! Internal to nearfield: the `nearfield` command, for its program and for the Python package.

mod allocator;
mod arguments;
mod commands;
mod figures;
mod progress;
mod report;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::sync::OnceLock;

use clap::Parser;
use nearfield::{Error, FileErrorKind};

use arguments::{Arguments, Command};
use commands::{
    align, change, compare, convert, devices, distance, filter, info, neighbors, normals, render,
    sdf, thickness, view,
};

const FAILURE: u8 = 1;
const CHECK_FAILED: u8 = 3;

/// The command line. Under Python it is not that of the process.
static WORDS: OnceLock<Vec<OsString>> = OnceLock::new();

fn words() -> &'static [OsString] {
    WORDS.get().map_or(&[], Vec::as_slice)
}

/// Runs a command line, the program's name first, and gives the exit status. It is called once,
/// and takes over the process: its allocator, Ctrl-C, and its end on wrong usage.
pub fn run(line: Vec<OsString>) -> u8 {
    allocator::return_large_blocks();
    let Arguments { command, shared } = Arguments::parse_from(WORDS.get_or_init(|| line));
    let outcome = match command {
        Command::Distance(arguments) => distance::run(arguments, &shared),
        Command::Align(arguments) => align::run(arguments, &shared),
        Command::Filter(arguments) => filter::run(arguments, &shared),
        Command::Thickness(arguments) => thickness::run(arguments, &shared),
        Command::Compare(arguments) => compare::run(arguments, &shared),
        Command::Change(arguments) => change::run(arguments, &shared),
        Command::Neighbors(arguments) => neighbors::run(arguments, &shared),
        Command::Normals(arguments) => normals::run(arguments, &shared),
        Command::Render(arguments) => render::run(*arguments, &shared),
        Command::Sdf(arguments) => sdf::sdf(arguments, &shared),
        Command::Surface(arguments) => sdf::surface(arguments, &shared),
        Command::View { files } => match view::run(&files, &shared) {
            Ok(report) => Ok(report),
            Err(status) => return status,
        },
        Command::Info { file, text } => info::run(&file, &text.into(), &shared),
        Command::Convert(arguments) => convert::run(arguments, &shared),
        Command::Devices => Ok(devices::run()),
    };
    let failure = match outcome.map(|report| (report.print(shared.json), report.failed_check)) {
        Ok((Err(error), _)) if error.kind() != ErrorKind::BrokenPipe => {
            format!("cannot write to standard output: {error}")
        }
        Ok((_, Some(verdict))) => {
            let _ = writeln!(std::io::stderr(), "failed: {verdict}");
            return CHECK_FAILED;
        }
        Ok(_) => return 0,
        Err(Error::File(error)) if error.kind() == FileErrorKind::Exists => {
            format!("{error}; --force replaces it")
        }
        Err(Error::TooManyNeighbors(cause)) => format!("{cause} with --radius and --count"),
        Err(error @ Error::NoSurface { .. }) => {
            format!("{error}; try another --level or --box, or finer samples")
        }
        Err(error) => error.to_string(),
    };
    // If standard error is gone, the status still tells.
    let _ = writeln!(std::io::stderr(), "error: {failure}");
    FAILURE
}
