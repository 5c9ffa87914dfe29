//! Times one workload on the GPU, for `bench/gpu.py`, and prints the figures as JSON.
//!
//! The argument is a folder with `vertices` and `points` (rows of three float64) and `faces` (rows
//! of three uint32), as raw bytes.

mod timing;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use nearfield_core::backend::{Search, SurfaceBackend};
use nearfield_core::cpu::{Cpu, SimdLevel};
use nearfield_core::mesh::sign::SignMethod;
use nearfield_core::mesh::surface::Surface;
use nearfield_core::runtime::threads::Threads;
use nearfield_cuda::{Cuda, DeviceBuffer, DeviceBvh};
use timing::{RUNS, read, time, time_on_gpu};

fn main() -> ExitCode {
    timing::exit_code(run())
}

fn run() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("name the workload's folder")?);
    let vertices: Vec<[f64; 3]> = read(&folder.join("vertices"))?;
    let faces: Vec<[u32; 3]> = read(&folder.join("faces"))?;
    let rows: Vec<[f64; 3]> = read(&folder.join("points"))?;
    let points = (&rows).into();
    let threads = Threads::default();

    let surface = Arc::new(Surface::new((&vertices).into(), &faces)?);
    let cuda = Cuda::new(&surface, threads)?;
    let search = Search { sign: SignMethod::Auto, max_distance: f64::INFINITY, faces: false };
    let cpu = Cpu::new(surface, threads, SimdLevel::chosen()?);

    let expected = cpu.nearest(points, search)?;
    let found = cuda.nearest(points, search)?;
    let pairs = expected.distance.iter().zip(&found.distance);
    let different = pairs.filter(|(a, b)| a.to_bits() != b.to_bits()).count();

    let current = cuda.gpu.enter()?;
    let task = cuda.task(search)?;
    let queries = DeviceBuffer::from_slice(&current, bytemuck::cast_slice(&rows))?;
    let distance = DeviceBuffer::new(&current, rows.len())?;
    let on_gpu = time_on_gpu(|| task.nearest_into(&current, &queries, &distance, None, true))?;
    let build_bvh = || DeviceBvh::build(&current, &task.surface);
    let bvh = match build_bvh()? {
        Some(_) => time_on_gpu(build_bvh)?.to_string(),
        // The host builds this mesh's BVH.
        None => "null".into(),
    };
    drop(current);

    let host_to_host = time(RUNS, || cuda.nearest(points, search))?;
    let on_cpu = time(3, || cpu.nearest(points, search))?;
    // The first query prepares the signs.
    let build = time(RUNS, || {
        let surface = threads.run(|| Surface::new((&vertices).into(), &faces))?;
        let surface = Arc::new(surface.expect("it was built above"));
        Cuda::new(&surface, threads)?.nearest(points.slice(0..1), search)
    })?;
    println!(
        r#"{{"gpu": {:?}, "on_gpu_ms": {on_gpu}, "host_to_host_ms": {host_to_host}, "build_ms": {build}, "bvh_ms": {bvh}, "cpu_ms": {on_cpu}, "cpu_threads": {}, "different": {different}}}"#,
        cuda.gpu.info.name,
        threads.count(),
    );
    Ok(())
}
