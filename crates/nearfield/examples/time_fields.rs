//! Times a mesh's distance field on the GPU, for `bench/fields.py`: a grid, marching cubes and a
//! picture. Each is also compared with the CPU's. The argument is the mesh's file.

use std::error::Error;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nearfield::field::{
    Field, GridLayout, MeshDistance, Region, Resolution, Sampler, SurfaceOptions, marching_cubes,
    region_around,
};
use nearfield::picture::{Layer, RenderOptions, Scene, Side};
use nearfield::{Device, IndexOptions, MeshIndex, Sign};
use nearfield_core::backend::DeviceError;
use nearfield_core::field::grid::Lattice;
use nearfield_core::geometry::Bounds;
use nearfield_core::runtime::threads::Threads;
use nearfield_cuda::{CudaField, Current, DeviceGrid, Gpu};

type Outcome<T> = Result<T, Box<dyn Error>>;

fn median_ms(mut run: impl FnMut() -> Outcome<Duration>) -> Outcome<f64> {
    let mut times = (0..7).map(|_| run()).collect::<Outcome<Vec<_>>>()?;
    times.sort();
    Ok(times[times.len() / 2].as_secs_f64() * 1e3)
}

/// The median time of some work, and its result.
fn timed<T>(mut work: impl FnMut() -> Result<T, nearfield::Error>) -> Outcome<(f64, T)> {
    let time = median_ms(|| {
        let start = Instant::now();
        Ok(work().map(|_kept| start.elapsed())?)
    });
    Ok((time?, work()?))
}

/// The median time of work that is queued on the GPU, up to when the GPU has done it.
fn time_on_gpu<T>(queue: impl Fn(&Current) -> Result<T, DeviceError>) -> Outcome<f64> {
    let current = Gpu::open()?.enter()?;
    median_ms(|| {
        let start = Instant::now();
        let _kept = queue(&current)?;
        Ok(current.finish().map(|()| start.elapsed())?)
    })
}

fn report(title: &str, on_gpu: Option<f64>, [cuda, cpu]: [f64; 2], is_same: bool) {
    let on_gpu = on_gpu.map_or(String::new(), |ms| format!("on the GPU {ms:.2} ms  "));
    let cores = Threads::default().count();
    println!(
        "{title:28} {on_gpu}host to host {cuda:.1} ms  {cores} cores {cpu:.1} ms  the same: {is_same}"
    );
}

fn main() -> Outcome<()> {
    let mesh = nearfield::read_mesh(std::env::args_os().nth(1).ok_or("name a mesh")?)?;
    let field: Arc<dyn Field> =
        Arc::new(MeshDistance::new(&MeshIndex::new(&mesh.vertices, &mesh.faces)?, Sign::Auto)?);
    let [cuda, cpu] =
        [Device::Cuda, Device::Cpu].map(|device| IndexOptions::default().device(device));
    let on_cuda = Sampler::shared(field.clone(), cuda)?;
    let on_cpu = Sampler::shared(field.clone(), cpu)?;
    println!("{}", Gpu::open()?.info.name);

    let bounds = Bounds::from(field.extent().ok_or("a mesh has a box")?);
    let margin = bounds.size() * 0.1;
    let region = Region::from(Bounds { min: bounds.min - margin, max: bounds.max + margin });
    let layout = |count| Resolution::Shape([count; 3]).over(region);
    let lattice = |layout: GridLayout| {
        Lattice::new(layout.origin, layout.spacing, layout.shape.map(|len| len as u32))
    };
    let backend = CudaField::new(&*field, Threads::default())?;

    let coarse = layout(256)?;
    let samples = lattice(coarse);
    let on_gpu = time_on_gpu(|current| backend.planes_on_gpu(current, &samples, 0, samples.len()))?;
    let a = timed(|| on_cuda.sample(coarse))?;
    let b = timed(|| on_cpu.sample(coarse))?;
    report("256^3 signed grid", Some(on_gpu), [a.0, b.0], a.1.values() == b.1.values());

    let fine = layout(512)?;
    let options = SurfaceOptions::default().cap(false);
    let values = on_cuda.sample(fine)?.into_values();
    let grid = DeviceGrid::new(lattice(fine), &values, Threads::default())?;
    let on_gpu = time_on_gpu(|current| grid.extract(current, 0.0, false))?;
    let extract = |on| timed(|| marching_cubes(fine, &values, options, on));
    let a = extract(cuda)?;
    let b = extract(cpu)?;
    let is_same = a.1.vertices == b.1.vertices && a.1.faces == b.1.faces;
    report(&format!("512^3 cubes, {} faces", a.1.faces.len()), Some(on_gpu), [a.0, b.0], is_same);

    let level = 0.01 * bounds.size().length();
    let options = RenderOptions::default().size(1920, 1080).antialias(1);
    let draw = |sampler| {
        timed(|| {
            let scene =
                Scene::new([Layer::field(sampler, level, region_around(&*field, level, 0.05)?)?]);
            let camera = scene.frame(Side::Oblique.camera([0.0, 1.0, 0.0]), &options)?;
            scene.render(&camera, &options, |_| ControlFlow::Continue(()))
        })
    };
    let a = draw(&on_cuda)?;
    let b = draw(&on_cpu)?;
    report("1920 x 1080 picture", None, [a.0, b.0], a.1.pixels() == b.1.pixels());
    Ok(())
}
