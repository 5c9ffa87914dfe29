//! Times queries from host array to host array for `bench/vulkan.py`, and prints a line of JSON for
//! each case and method.
//!
//! The arguments are a folder of raw arrays and the methods, with commas between them. With
//! `vertices` and `faces` it times the distances of the `points`. Otherwise they search themselves,
//! and two more arguments are k and the numbers of points that the radii hold in the median.

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytemuck::Pod;
use nearfield_core::backend::{
    DeviceError, DeviceErrorKind, DeviceResult, NeighborBackend, Search, SurfaceBackend,
};
use nearfield_core::cloud::{Queries, Rows, Table};
use nearfield_core::cpu::{Cpu, CpuCloud, SimdLevel};
use nearfield_core::mesh::sign::SignMethod;
use nearfield_core::mesh::surface::Surface;
use nearfield_core::runtime::memory::large_zeroed;
use nearfield_core::runtime::parallel::*;
use nearfield_core::runtime::threads::Threads;
use nearfield_cuda::{Cuda, CudaCloud};
use nearfield_vulkan::{
    Arithmetic, Gpu, Instruments, Settings, Spent, Traversal, VulkanCloud, VulkanMesh, instance,
};
use serde_json::{Value, json};

const OWN: Queries = Queries::Own { exclude_self: false };
const SIGNED: Search = Search { sign: SignMethod::Auto, max_distance: f64::INFINITY, faces: false };
/// A method is run so many times, or as often as fits into `TIME_LIMIT`.
const RUNS: usize = 31;
const TIME_LIMIT: Duration = Duration::from_millis(1500);

type Answers = (Vec<f64>, Vec<i64>);

fn main() -> ExitCode {
    run().map_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn read<T: Pod>(folder: &str, name: &str) -> std::io::Result<Vec<T>> {
    let bytes = std::fs::read(Path::new(folder).join(name))?;
    Ok(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
}

fn run() -> Result<(), Box<dyn Error>> {
    let [_, folder, methods, of_cloud @ ..] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err(
            "name the folder, the methods, and for a cloud k and what the radii hold".into()
        );
    };
    let points: &[[f64; 3]] = &read(folder, "points")?;
    let (threads, simd) = (Threads::default(), SimdLevel::chosen()?);
    let [k, holdings] = of_cloud else {
        let vertices: Vec<[f64; 3]> = read(folder, "vertices")?;
        let surface = &Arc::new(Surface::new((&vertices).into(), &read(folder, "faces")?)?);
        let ask = |mesh: &dyn SurfaceBackend| {
            Ok((mesh.nearest(points.into(), SIGNED)?.distance, Vec::new()))
        };
        let cpu = Cpu::new(surface.clone(), threads, simd);
        let expected = ask(&cpu)?;
        return methods.split(',').try_for_each(|method| {
            let row = match method {
                "cpu" => time(&expected, || ask(&cpu), Spent::default),
                "cuda" => Cuda::new(surface, threads)
                    .and_then(|cuda| time(&expected, || ask(&cuda), Spent::default)),
                _ => on_vulkan(method, |gpu, settings| {
                    let mut mesh = VulkanMesh::new(gpu.clone(), surface, threads)?;
                    mesh.settings = settings.clone();
                    time(&expected, || ask(&mesh), || spent(settings))
                }),
            };
            report(row, method, "")
        });
    };

    let k = k.parse()?;
    let cpu = || CpuCloud::new(points.into(), threads, simd);
    for holds in holdings.split(',') {
        let radius = median_radius(&cpu()?, points, holds.parse()?)?;
        let ask = |cloud: &dyn NeighborBackend| search(cloud, OWN, points.len(), k, radius);
        let expected = ask(&cpu()?)?;
        for method in methods.split(',') {
            let row = match method {
                "cpu" => time(&expected, || ask(&cpu()?), Spent::default),
                "cuda" => time(
                    &expected,
                    || ask(&CudaCloud::new(points.into(), threads)?),
                    Spent::default,
                ),
                _ => on_vulkan(method, |gpu, settings| {
                    let cloud =
                        || VulkanCloud::with_settings(gpu.clone(), points.into(), settings.clone());
                    time(&expected, || ask(&cloud()?), || spent(settings))
                }),
            };
            report(row, method, holds)?;
        }
    }
    Ok(())
}

fn spent(settings: &Settings) -> Spent {
    settings.instruments.as_deref().map(Instruments::take_spent).unwrap_or_default()
}

fn on_vulkan(
    method: &str,
    time: impl Fn(&Arc<Gpu>, &Settings) -> DeviceResult<Value>,
) -> DeviceResult<Value> {
    let (gpu, traversal) = match method {
        "vulkan" => (Gpu::shared()?, None),
        "integers" => (Gpu::open(instance()?, Arithmetic::Integers)?, None),
        "rays" => (Gpu::shared()?, Some(Traversal::Rays)),
        _ => return Err(DeviceError::failed(format!("there is no method '{method}'"))),
    };
    if traversal.is_some() && !gpu.info.traces_rays {
        return Err(DeviceError::unavailable("vulkan: this GPU traces no rays"));
    }
    let times_launches = std::env::var_os("NEARFIELD_PROFILE").is_some();
    let instruments = Some(Instruments { times_launches, ..Default::default() }.into());
    let mut row =
        time(&gpu, &Settings { traversal, instruments, ..gpu.settings(Threads::default()) })?;
    row["gpu"] = json!(gpu.info.name);
    row["native"] = json!(gpu.native_operations());
    Ok(row)
}

/// The run of median time, after one that loads the shaders or the kernels.
fn time(
    expected: &Answers,
    ask: impl Fn() -> DeviceResult<Answers>,
    spent: impl Fn() -> Spent,
) -> DeviceResult<Value> {
    let mut different = differences(&ask()?, expected);
    let (mut runs, mut total) = (Vec::new(), Duration::ZERO);
    spent();
    while runs.len() < 3 || runs.len() < RUNS && total < TIME_LIMIT {
        let start = Instant::now();
        let found = ask()?;
        runs.push((start.elapsed(), spent()));
        total += runs[runs.len() - 1].0;
        different = different.max(differences(&found, expected));
    }
    runs.sort_by_key(|run| run.0);
    let (total, spent) = &runs[runs.len() / 2];
    let ms = |time: &Duration| time.as_secs_f64() * 1e3;
    let on_gpu = Value::from_iter(spent.on_gpu.iter().map(|(&name, time)| (name, ms(time))));
    Ok(json!({
        "threads": Threads::default().count(), "different": different, "ms": ms(total),
        "copying_ms": ms(&spent.copying), "waiting_ms": ms(&spent.waiting),
        "longest_ms": ms(&spent.longest), "on_gpu_ms": on_gpu,
        "structures": spent.structures, "resumptions": spent.resumptions,
    }))
}

fn report(row: DeviceResult<Value>, method: &str, holds: &str) -> Result<(), Box<dyn Error>> {
    let mut row = match row {
        Err(error) if error.kind == DeviceErrorKind::Unavailable => json!({"error": error.message}),
        row => row?,
    };
    (row["method"], row["holds"]) = (json!(method), json!(holds));
    println!("{row}");
    Ok(())
}

fn search(
    backend: &dyn NeighborBackend,
    queries: Queries<'_>,
    rows: usize,
    k: usize,
    radius: f64,
) -> Result<Answers, DeviceError> {
    let (mut distance, mut index) = (large_zeroed(rows * k), large_zeroed(rows * k));
    backend.fill(queries, radius, &mut Table::new(Rows::Even(k), &mut distance, &mut index))?;
    Ok((distance, index))
}

/// The radius in which half of a sample of the points have `holds` others, themselves included.
fn median_radius(cpu: &CpuCloud, points: &[[f64; 3]], holds: usize) -> Result<f64, DeviceError> {
    let sample: Vec<_> = points.iter().copied().step_by((points.len() / 2000) | 1).collect();
    let k = holds.clamp(1, points.len());
    let (distance, _) =
        search(cpu, Queries::Given((&sample).into()), sample.len(), k, f64::INFINITY)?;
    let mut radii: Vec<_> = distance.chunks(k).map(|row| row[k - 1]).collect();
    Ok(*radii.select_nth_unstable_by(sample.len() / 2, f64::total_cmp).1)
}

fn differences(found: &Answers, expected: &Answers) -> usize {
    let distances = found.0.par_iter().zip(&expected.0).filter(|(a, b)| a.to_bits() != b.to_bits());
    distances.count() + found.1.par_iter().zip(&expected.1).filter(|(a, b)| a != b).count()
}
