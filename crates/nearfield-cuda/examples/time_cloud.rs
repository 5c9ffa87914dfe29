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
use nearfield_cuda::{CudaCloud, Gpu};
use timing::{RUNS, median_ms, read, time};

const OWN: Queries = Queries::Own { exclude_self: false };

fn main() -> ExitCode {
    timing::exit_code(run())
}

fn run() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("name the workload's folder")?);
    let rows: Vec<[f64; 3]> = read(&folder.join("points"))?;
    let (points, threads, simd) = ((&rows).into(), Threads::default(), SimdLevel::chosen()?);
    let gpu = &Gpu::open()?.info.name;

    for k in std::env::args().skip(2) {
        let k: usize = k.parse()?;
        let own = CudaCloud::time_on_gpu(points, OWN, k, RUNS)?;
        let given = CudaCloud::time_on_gpu(points, Queries::Given(points), k, RUNS)?;
        let build = median_ms(own.iter().map(|[build, _]| *build).collect());
        let [own, given] =
            [own, given].map(|runs| median_ms(runs.iter().map(|run| run.iter().sum()).collect()));

        let search = |backend: &dyn NeighborBackend| {
            let (mut distance, mut index) =
                (large_zeroed(rows.len() * k), large_zeroed(rows.len() * k));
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
            time(runs, on_cuda),
            time(runs, on_cpu),
            threads.count(),
        );
    }
    Ok(())
}
