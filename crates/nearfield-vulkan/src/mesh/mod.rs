//! Queries on a mesh, by compute shaders over the host's BVH.

mod closest;
mod rays;
mod upload;

use std::sync::Arc;

use bytemuck::Zeroable;
use nearfield_core::backend::rays::{HitRows, Rays};
use nearfield_core::backend::{FacingSearch, Found, RayBackend, Search, SurfaceBackend, is_inside};
use nearfield_core::geometry::{Bounds, Points, Vec3};
use nearfield_core::mesh::sign::SignMethod;
use nearfield_core::mesh::surface::Surface;
use nearfield_core::mesh::winding::Question;
use nearfield_core::runtime::threads::Threads;

use crate::check::Family;
use crate::context::Array;
use crate::driver::Result;
use crate::gpu::{Call, Gpu, Resident, Settings};
use crate::job::{Job, Todo};
use crate::shaders::constants::{CELL_BITS, CUBE_CELLS};
use crate::shaders::{
    CountCells, Crossings, FillOrder, In, LongCrossings, PlaceCells, Signs, Winding,
};
pub(crate) use upload::{DeviceMesh, Rule};

/// The points whose box the cells of the queries' sort span.
const SAMPLES: usize = 64;

/// Answers queries on a mesh with a Vulkan GPU.
pub struct VulkanMesh {
    /// The threads and the limits.
    pub settings: Settings,
    gpu: Arc<Gpu>,
    surface: Arc<Surface>,
    resident: Resident<DeviceMesh>,
}

impl VulkanMesh {
    /// Builds the host's BVH if need be, and copies it.
    pub fn new(gpu: Arc<Gpu>, surface: &Arc<Surface>, threads: Threads) -> Result<Self> {
        let settings = gpu.settings(threads);
        let mesh = Self { settings, gpu, surface: surface.clone(), resident: Resident::default() };
        mesh.on_gpu(|_, _| Ok(())).map(|()| mesh)
    }

    fn on_gpu<R: Send>(
        &self,
        work: impl Fn(Call<'_>, &DeviceMesh) -> Result<R> + Sync,
    ) -> Result<R> {
        self.gpu.run(&self.settings, Family::Mesh, |call| {
            work(call, &*self.resident.get(call, || DeviceMesh::new(call, &self.surface))?)
        })
    }
}

impl SurfaceBackend for VulkanMesh {
    fn nearest(&self, points: Points<'_>, search: Search) -> Result<Found> {
        self.on_gpu(|call, mesh| mesh.nearest(call, points, search, None))
    }

    fn nearest_facing(
        &self,
        points: Points<'_>,
        normals: Points<'_>,
        search: FacingSearch,
    ) -> Result<Found> {
        let FacingSearch { min_cosine, max_distance } = search;
        let search = Search { sign: SignMethod::Normal, max_distance, faces: true };
        self.on_gpu(|call, mesh| mesh.nearest(call, points, search, Some((normals, min_cosine))))
    }
}

impl RayBackend for VulkanMesh {
    fn winding_number(&self, points: Points<'_>, tolerance: f64) -> Result<Vec<f64>> {
        let rule = if Question::is_exact(tolerance) {
            Rule::Exact
        } else {
            Rule::Sign(SignMethod::Winding)
        };
        self.on_gpu(|call, mesh| mesh.numbers(call, points, (rule, tolerance), |number| number))
    }

    fn contains(&self, points: Points<'_>) -> Result<Vec<bool>> {
        self.on_gpu(|call, mesh| mesh.numbers(call, points, (Rule::Interior, f64::NAN), is_inside))
    }

    fn first_hits(&self, rays: Rays<'_>) -> Result<Found> {
        self.on_gpu(|call, mesh| mesh.first_hits(call, rays))
    }

    fn all_hits(&self, rays: Rays<'_>) -> Result<HitRows> {
        self.on_gpu(|call, mesh| mesh.all_hits(call, rays))
    }
}

/// Copies some points, and orders them so that threads side by side read the same blocks.
fn upload_in_order(job: &mut Job<'_>, points: Points<'_>) -> Result<(Array<Vec3>, Todo)> {
    let (on_gpu, len) = (job.upload_points(points)?, points.len());
    if !job.call.settings.limits.sorts(len) {
        return Ok((on_gpu, Todo::Count(len)));
    }
    // A point beyond the cells counts as on their border.
    let bulk = Bounds::trimmed(&points.sample(SAMPLES), 0.02);
    let side = 1.25 * bulk.size().max_abs();
    let origin = bulk.centre() - Vec3::from([0.5 * side; 3]);
    let (cells, order) = (job.filled::<u32>(1 << (3 * CELL_BITS), 0)?, job.list(len, false)?);
    let (ranks, scale) = (job.array(len)?, (1 << CELL_BITS) as f64 / side);
    let count = CountCells {
        points: on_gpu.input(),
        cells: cells.output(),
        ranks: ranks.output(),
        origin,
        scale,
    };
    let place = PlaceCells { cells: cells.output().cast(), order: order.0.output() };
    let fill = FillOrder { cells: cells.input(), ranks: ranks.input(), order: order.0.output() };
    // SAFETY: the job's arrays have room for every point and cell.
    unsafe {
        job.launch(Todo::Count(len), count)?;
        job.launch(Todo::Count(cells.len / CUBE_CELLS), place)?;
        job.launch(Todo::Count(len), fill)?;
    }
    Ok((on_gpu, Todo::Listed(order)))
}

fn question(rule: In<Signs>, points: Array<Vec3>, answers: Array<f64>, tolerance: f64) -> Winding {
    Winding {
        rule,
        points: points.input(),
        answers: answers.output(),
        tolerance,
        ..Winding::zeroed()
    }
}

/// Counts the crossings of some rows, and adds the patches of those that need them.
///
/// # Safety
/// The arrays of `question` must have those rows, and outlive the job.
unsafe fn wind(job: &mut Job<'_>, todo: Todo, question: Winding, is_open: bool) -> Result<()> {
    let len = if is_open { todo.len() } else { 0 };
    let (crossings, open) = (job.array(len)?.output(), job.list(len, false)?);
    let long = job.list(todo.len(), false)?;
    let question =
        Winding { crossings, long_rows: long.0.output(), open: open.0.output(), ..question };
    // SAFETY: as promised. Only the rows of an open group are listed.
    unsafe {
        job.launch(todo, Crossings(question))?;
        // Mostly there is none, and even idle threads wait for room beside the other queue's.
        job.launch(Todo::Teams(long), LongCrossings(question))?;
        if is_open { job.launch(Todo::Teams(open), question) } else { Ok(()) }
    }
}

impl DeviceMesh {
    /// The winding numbers of a rule, within a tolerance. With NaN they only tell inside from outside.
    pub fn numbers<T: Zeroable + Send + Sync>(
        &self,
        call: Call<'_>,
        points: Points<'_>,
        (rule, tolerance): (Rule, f64),
        convert: impl Fn(f64) -> T + Sync,
    ) -> Result<Vec<T>> {
        let signs = self.signs(call, rule)?;
        call.gather(points.len(), call.chunks(points.len()), convert, |job, rows| {
            let (points, todo) = upload_in_order(job, points.slice(rows))?;
            let numbers = job.array(points.len)?;
            let question = question(signs.view, points, numbers, tolerance);
            // SAFETY: the job's arrays have these rows.
            unsafe { wind(job, todo, question, signs.is_open) }?;
            Ok(numbers)
        })
    }
}
