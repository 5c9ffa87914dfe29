//! Times a cloud's search of itself at k = 50, for `bench/vulkan.py`, and prints a line of JSON for
//! each radius and method.
//!
//! The arguments are a file of points (rows of three float64, as raw bytes), the numbers of points
//! that the radii are to hold in the median, and the methods. Both lists have commas.

use std::error::Error;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use nearfield_core::backend::{DeviceError, NeighborBackend};
use nearfield_core::cloud::{Queries, Rows, Table};
use nearfield_core::cpu::{CpuCloud, SimdLevel};
use nearfield_core::runtime::memory::large_zeroed;
use nearfield_core::runtime::parallel::*;
use nearfield_core::runtime::threads::Threads;
use nearfield_cuda::CudaCloud;
use nearfield_vulkan::{Gpu, Spent, VulkanCloud};
use serde_json::json;

const K: usize = 50;
const OWN: Queries = Queries::Own { exclude_self: false };
/// A method is run so many times, or as often as fits into `TIME_LIMIT`.
const RUNS: usize = 7;
const TIME_LIMIT: Duration = Duration::from_secs(3);

type Answers = (Vec<f64>, Vec<i64>);

struct Run {
    /// The index, and for Vulkan the structures too.
    build: Duration,
    total: Duration,
    spent: Spent,
}

fn main() -> ExitCode {
    run().map_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run() -> Result<(), Box<dyn Error>> {
    let [_, file, holdings, methods] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("name the points' file, what the radii hold, and the methods".into());
    };
    let points: Vec<[f64; 3]> =
        std::fs::read(file)?.chunks_exact(24).map(bytemuck::pod_read_unaligned).collect();
    let gpu = Gpu::shared()?.info.name.clone();
    let cpu = CpuCloud::new((&points).into(), Threads::default(), SimdLevel::chosen()?)?;
    for holds in holdings.split(',') {
        let radius = median_radius(&cpu, &points, holds.parse()?)?;
        let expected = search(&cpu, OWN, points.len(), K, radius)?;
        for method in methods.split(',') {
            // This loads the shaders or the kernels.
            if let Err(error) = time(method, &points[..points.len().min(1000)], radius) {
                if method != "cuda" {
                    return Err(error.into());
                }
                println!("{}", json!({"holds": holds, "method": method, "error": error.message}));
                continue;
            }
            let mut runs = Vec::new();
            let mut different = 0;
            let start = Instant::now();
            while runs.is_empty() || runs.len() < RUNS && start.elapsed() < TIME_LIMIT {
                let (run, found) = time(method, &points, radius)?;
                different = different.max(differences(&found, &expected));
                runs.push(run);
            }
            runs.sort_by_key(|run| run.total);
            let Run { build, total, spent } = &runs[0];
            let ms = |time: Duration| time.as_secs_f64() * 1e3;
            let row = json!({
                "gpu": gpu, "threads": Threads::default().count(), "holds": holds,
                "radius": radius, "method": method, "runs": runs.len(), "different": different,
                "build_ms": ms(*build), "search_ms": ms(*total - *build),
                "tracing_ms": ms(spent.tracing), "longest_ms": ms(spent.longest),
                "structures": spent.structures, "launches": spent.launches, "rays": spent.rays,
            });
            println!("{row}");
        }
    }
    Ok(())
}

fn time(method: &str, points: &[[f64; 3]], radius: f64) -> Result<(Run, Answers), DeviceError> {
    let start = Instant::now();
    let threads = Threads::default();
    let finish = |backend: &dyn NeighborBackend| {
        let build = start.elapsed();
        let found = search(backend, OWN, points.len(), K, radius)?;
        Ok((Run { build, total: start.elapsed(), spent: Spent::default() }, found))
    };
    let (scheduling, partitioning) = match method {
        "plain" => (Some(false), Some(false)),
        "scheduled" => (Some(true), Some(false)),
        "partitioned" => (Some(true), Some(true)),
        "tuned" => (None, None),
        "cuda" => return finish(&CudaCloud::new(points.into(), threads)?),
        "cpu" => return finish(&CpuCloud::new(points.into(), threads, SimdLevel::chosen()?)?),
        _ => return Err(DeviceError::failed(format!("there is no method '{method}'"))),
    };
    let mut vulkan = VulkanCloud::new(Gpu::shared()?, points.into(), threads)?;
    vulkan.settings.instruments.scheduling = scheduling;
    vulkan.settings.instruments.partitioning = partitioning;
    let (run, found) = finish(&vulkan)?;
    let spent = vulkan.settings.instruments.take_spent();
    Ok((Run { build: run.build + spent.building, spent, ..run }, found))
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
    let [found, expected] =
        [found, expected].map(|(distance, index)| distance.par_iter().zip(index));
    found.zip(expected).filter(|(a, b)| (a.0.to_bits(), a.1) != (b.0.to_bits(), b.1)).count()
}
