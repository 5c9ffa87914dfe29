//! Times a cloud's search of itself on the GPU, for `bench/gpu.py`, and prints a line of JSON for
//! each k.
//!
//! The arguments are a folder with `points` (rows of three float64, as raw bytes), and then each k.

mod timing;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use nearfield_core::backend::{DeviceError, NeighborBackend};
use nearfield_core::cloud::{Queries, Rows, Table};
use nearfield_core::cpu::{CpuCloud, SimdLevel};
use nearfield_core::runtime::memory::large_zeroed;
use nearfield_core::runtime::threads::Threads;
use nearfield_cuda::{CudaCloud, DeviceBuffer, DeviceTable, Gpu};
use timing::{read, time, time_on_gpu};

const OWN: Queries = Queries::Own { exclude_self: false };

fn main() -> ExitCode {
    timing::exit_code(run())
}

/// The times of the build alone, and of the build with a search: of the cloud's own points, and of
/// the same points as queries. The points are on the GPU, and the answers are left there.
fn times_on_gpu(rows: &[[f64; 3]], k: usize) -> Result<[f64; 3], DeviceError> {
    let current = Gpu::open()?.enter()?;
    let points = DeviceBuffer::from_slice(&current, bytemuck::cast_slice(rows))?;
    let table = DeviceTable::even(&current, rows.len(), k)?;
    let build = || CudaCloud::build(&current, &points, Threads::default());
    let search = |queries| {
        let cloud = build()?;
        cloud.nearest_into(&current, queries, f64::INFINITY, &table).map(|()| cloud)
    };
    Ok([time_on_gpu(build)?, time_on_gpu(|| search(None))?, time_on_gpu(|| search(Some(&points)))?])
}

fn run() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("name the workload's folder")?);
    let rows: Vec<[f64; 3]> = read(&folder.join("points"))?;
    let points = (&rows).into();
    let threads = Threads::default();
    let simd = SimdLevel::chosen()?;
    let gpu = &Gpu::open()?.info.name;

    for k in std::env::args().skip(2) {
        let k: usize = k.parse()?;
        let [build, own, given] = times_on_gpu(&rows, k)?;
        let search = |backend: &dyn NeighborBackend| {
            let mut distance = large_zeroed(rows.len() * k);
            let mut index = large_zeroed(rows.len() * k);
            backend.fill(
                OWN,
                f64::INFINITY,
                &mut Table::new(Rows::Even(k), &mut distance, &mut index),
            )?;
            Ok::<_, DeviceError>((distance, index))
        };
        let on_cuda = || search(&CudaCloud::new(points, threads)?);
        let on_cpu = || search(&CpuCloud::new(points, threads, simd)?);
        let different = {
            let [found, expected] =
                [on_cuda()?, on_cpu()?].map(|(distance, index)| distance.into_iter().zip(index));
            found.zip(expected).filter(|(found, expected)| found != expected).count()
        };
        let runs = if rows.len() * k > 1 << 26 { 1 } else { 3 };
        println!(
            r#"{{"gpu": {gpu:?}, "k": {k}, "on_gpu_ms": {own}, "build_ms": {build}, "given_ms": {given}, "host_to_host_ms": {}, "cpu_ms": {}, "cpu_threads": {}, "different": {different}}}"#,
            time(runs, on_cuda)?,
            time(runs, on_cpu)?,
            threads.count(),
        );
    }
    Ok(())
}
