//! Times the statistics and fine bins on the GPU, for `bench/inspection.py`, and prints a line of JSON.
//!
//! The argument is a folder with `values` (float64, as raw bytes).

mod timing;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use nearfield_core::backend::histogram::FineBins;
use nearfield_core::runtime::threads::Threads;
use nearfield_cuda::{DeviceBuffer, DeviceHistogram, Gpu, histogram};
use timing::{read, time, time_on_gpu};

fn main() -> ExitCode {
    timing::exit_code(run())
}

fn run() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("name the workload's folder")?);
    let values: Vec<f64> = read(&folder.join("values"))?;
    let mut expected = FineBins::default();
    expected.add(values.iter().copied());
    let from_host = || histogram(&values, [-1.0, 1.0], Threads::default());
    let current = Gpu::open()?.enter()?;
    let on_gpu = DeviceBuffer::from_slice(&current, &values)?;
    println!(
        r#"{{"gpu": {:?}, "on_gpu_ms": {}, "host_to_host_ms": {}, "same": {}}}"#,
        Gpu::open()?.info.name,
        time_on_gpu(|| DeviceHistogram::new(&current, &on_gpu, [-1.0, 1.0]))?,
        time(3, from_host)?,
        from_host()?.1 == expected,
    );
    Ok(())
}
