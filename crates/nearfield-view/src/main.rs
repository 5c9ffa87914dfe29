//! The `nearfield-view` program.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use nearfield::{Device, IndexOptions};

/// Opens meshes, clouds and grids in a window.
#[derive(Parser)]
#[command(name = "nearfield-view", version)]
struct Arguments {
    /// What to open at the start
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// What does the work; all give the same pictures, but vulkan draws only meshes
    #[arg(long, default_value = "auto")]
    #[arg(value_parser = PossibleValuesParser::new(Device::NAMES).try_map(|name| name.parse::<Device>()))]
    device: Device,
    /// The number of CPU threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

fn main() -> ExitCode {
    let Arguments { files, device, threads } = Arguments::parse();
    let options = IndexOptions::default().device(device).threads(threads);
    let Err(cause) = nearfield_view::window::run(files, options) else { return ExitCode::SUCCESS };
    let advice = "`nearfield render` draws pictures with no display";
    // If standard error is gone, the status still tells.
    let _ = writeln!(std::io::stderr(), "error: cannot open a window: {cause}; {advice}");
    ExitCode::FAILURE
}
