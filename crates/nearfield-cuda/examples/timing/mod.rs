//! Reading a workload, and timing it.

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use nearfield_core::backend::DeviceError;
use nearfield_cuda::Gpu;

pub const RUNS: usize = 21;

pub fn read<T: bytemuck::Pod>(path: &Path) -> Result<Vec<T>, Box<dyn Error>> {
    let bytes = std::fs::read(path)?;
    Ok(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
}

/// The median milliseconds of some work. Dropping its result counts too.
pub fn time<T>(
    runs: usize,
    mut work: impl FnMut() -> Result<T, DeviceError>,
) -> Result<f64, DeviceError> {
    let run = |_| {
        let start = Instant::now();
        std::hint::black_box(work()?);
        Ok(start.elapsed())
    };
    (0..runs).map(run).collect::<Result<_, _>>().map(median_ms)
}

/// The same for work that is queued on the GPU, up to when the GPU has done it.
pub fn time_on_gpu<T>(
    mut queue: impl FnMut() -> Result<T, DeviceError>,
) -> Result<f64, DeviceError> {
    let current = Gpu::open()?.enter()?;
    let run = |_| {
        let start = Instant::now();
        let _kept = queue()?;
        current.finish().map(|()| start.elapsed())
    };
    (0..RUNS).map(run).collect::<Result<_, _>>().map(median_ms)
}

fn median_ms(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1e3
}

pub fn exit_code(outcome: Result<(), Box<dyn Error>>) -> ExitCode {
    outcome.map_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
