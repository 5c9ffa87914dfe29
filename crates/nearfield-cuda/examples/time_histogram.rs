//! Times the statistics and fine bins on the GPU, for `bench/inspection.py`, and prints a line of JSON.
//!
//! The argument is a folder with `values` (float64, as raw bytes).

mod timing;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use nearfield_core::backend::histogram::FineBins;
use nearfield_core::runtime::threads::Threads;
use nearfield_cuda::{Gpu, histogram, time_histogram};
use timing::{RUNS, median_ms, read, time};

fn main() -> ExitCode {
    timing::exit_code(run())
}

fn run() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("name the workload's folder")?);
    let (values, mut expected) = (read::<f64>(&folder.join("values"))?, FineBins::default());
    expected.add(values.iter().copied());
    let from_host = || histogram(&values, [-1.0, 1.0], Threads::default());
    println!(
        r#"{{"gpu": {:?}, "on_gpu_ms": {}, "host_to_host_ms": {}, "same": {}}}"#,
        Gpu::open()?.info.name,
        median_ms(time_histogram(&values, RUNS)?),
        time(3, from_host),
        from_host()?.1 == expected,
    );
    Ok(())
}
