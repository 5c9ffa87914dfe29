//! Padded batches on the GPU. All the items of one share each launch.

use nearfield_core::backend::arrays::{DeviceStream, Strided};
use nearfield_core::backend::batch::{
    BatchBackend, BatchError, Clouds, DistanceBatch, DistanceGradients, Edges, GraphBatch,
    Measured, Meshes, NeighborBatch, NeighborGradients, RefitState, SampleBatch,
};
use nearfield_core::backend::{DeviceError, Search};
use nearfield_core::cloud::MAX_POINTS;
use nearfield_core::geometry::Vec3;
use nearfield_core::mesh::sign::SignMethod;
use nearfield_core::runtime::threads::Threads;

use crate::cloud::bvh::{Bvh, SortedPoints};
use crate::cloud::farthest::{Request, sample};
use crate::cloud::search::{DeviceTable, Search as CloudSearch};
use crate::constants::{BRUTE_BLOCK, BRUTE_QUERIES};
use crate::driver::{Current, DeviceBuffer, Gpu, Launch, Result, launch, queued};
use crate::kernels::brute;
use crate::kernels::gradients::Found;
use crate::mesh::ClosestTask;
use crate::mesh::surface::{DeviceSurface, Earlier};

/// The most points of a cloud that a block can hold.
const MAX_BRUTE_POINTS: u32 = 3072;
/// Brute force beats a BVH on clouds of so few points, or on a batch with so few pairs.
const FEW_POINTS: u32 = 1024;
const FEW_PAIRS: u64 = 400_000_000;

/// Answers batches that are on a GPU.
#[allow(missing_docs)]
pub struct CudaBatches {
    pub stream: DeviceStream,
    pub threads: Threads,
}

impl CudaBatches {
    fn queued<R>(&self, queue: impl FnOnce(&Current) -> Result<R>) -> Result<R> {
        queued(Gpu::numbered(self.stream.gpu)?, self.stream, queue)
    }

    /// Queues a BVH for each of some clouds, and the work of `queue` with them.
    unsafe fn with_bvh(
        &self,
        clouds: Clouds,
        queue: impl FnOnce(&Current, &Bvh) -> Result<()>,
    ) -> Result<()> {
        if clouds.items == 0 || clouds.rows == 0 {
            return Ok(());
        }
        check_size(clouds.items as usize, &clouds)?;
        self.queued(|current| {
            // SAFETY: the caller answers for the clouds.
            let sorted = unsafe { SortedPoints::of_items(current, clouds) }?;
            queue(current, &Bvh::over(current, sorted)?)
        })
    }
}

fn graph_search<'a>(graph: &GraphBatch, bvh: &'a Bvh) -> CloudSearch<'a> {
    CloudSearch::new(bvh, None, graph.radius, graph.excludes_self.then_some(0))
}

fn check_size(items: usize, clouds: &Clouds) -> Result<()> {
    let rows = items * clouds.rows as usize;
    let too_many = || format!("cuda: a batch has {rows} points, and may have {}", MAX_POINTS / 2);
    (rows <= MAX_POINTS / 2).then_some(()).ok_or_else(|| DeviceError::unsupported(too_many()))
}

/// Queues a batch's search, in a `kept` BVH if its points have one.
///
/// # Safety
/// The batch's arrays must be on the GPU until the call's work is done.
pub unsafe fn neighbors(
    current: &Current,
    batch: &NeighborBatch,
    kept: Option<&Bvh>,
) -> Result<()> {
    let NeighborBatch { queries, points, .. } = batch;
    let (items, rows) = (batch.items as usize, queries.rows as usize);
    if items == 0 || rows == 0 {
        return Ok(());
    }
    let pairs = (items * rows) as u64 * u64::from(points.rows);
    let is_small =
        points.rows <= FEW_POINTS || (points.rows <= MAX_BRUTE_POINTS && pairs <= FEW_PAIRS);
    // SAFETY: the caller answers for the arrays, and each block has room for its item's points.
    unsafe {
        if is_small && batch.k + u64::from(batch.excludes_self) <= 32 {
            let launch = Launch {
                block: BRUTE_BLOCK,
                shared_bytes: 12 * points.rows.next_multiple_of(32) as usize,
                ..Launch::new(current, 32 * rows.div_ceil(BRUTE_QUERIES)).each(items)
            };
            brute::search_all(launch, *batch)?;
        } else {
            check_size(items, queries).and(check_size(points.items as usize, points))?;
            let built = kept
                .is_none()
                .then(|| Bvh::over(current, SortedPoints::of_items(current, *points)?));
            let built = built.transpose()?;
            let bvh = kept.or(built.as_ref()).expect("one of the two is there");
            let sorted = (batch.is_own == 0)
                .then(|| SortedPoints::of_items(current, *queries))
                .transpose()?;
            let first_own = (batch.excludes_self != 0).then_some(0);
            CloudSearch::new(bvh, sorted.as_ref(), batch.radius, first_own)
                .fill_batch(current, batch)?;
        }
        if queries.lengths != 0 || points.lengths != 0 || batch.radii != 0 {
            launch!(current, brute::finish_items, rows, for items; *batch)?;
        }
    }
    Ok(())
}

/// Queues the distances of each item to its mesh, or of all to the one.
///
/// # Safety
/// The batch's arrays must be on the GPU until the call's work is done.
pub unsafe fn distances(
    current: &Current,
    surface: &DeviceSurface,
    batch: &DistanceBatch,
    search: Search,
) -> Result<()> {
    let (items, rows) = (batch.items as usize, batch.points.rows as usize);
    let (meshes, len) = (surface.geometry.items, items * rows);
    if len == 0 {
        return Ok(());
    }
    check_size(items, &batch.points)?;
    let is_signed = search.sign != SignMethod::Unsigned;
    let has_gradients = batch.jacobian.directions != 0;
    let task = ClosestTask { surface: surface.for_signs(search.sign, len)?, search };
    let view = if has_gradients && is_signed { surface.for_normals()? } else { task.surface };
    let points = DeviceBuffer::<Vec3>::pooled(current, len)?;
    let distance = DeviceBuffer::<f64>::pooled(current, len)?;
    let face = DeviceBuffer::<u32>::pooled(current, len)?;
    let is_probed = has_gradients && matches!(search.sign, SignMethod::Auto | SignMethod::Winding);
    let probes = is_probed.then(|| DeviceBuffer::<Vec3>::pooled(current, 2 * len)).transpose()?;
    let found = Found {
        points: points.address,
        distance: distance.address,
        face: face.address,
        faces: surface.geometry.faces.address,
        probes: probes.as_ref().map_or(0, |probes| probes.address),
        meshes: meshes as u32,
        is_signed: is_signed.into(),
    };
    // SAFETY: the caller answers for the batch, and the other arrays have its rows.
    unsafe {
        launch!(current, gradients::gather_items, rows, for items; batch.points, points.address)?;
        let all = Strided::dense(points.address, len / meshes);
        task.queue(current, all, [meshes, len / meshes], [distance.address, face.address], true)?;
        launch!(current, gradients::describe_distances, rows, for items; view, *batch, found)?;
        if let Some(probes) = probes {
            let probed = DeviceBuffer::<f64>::pooled(current, 2 * len)?;
            let task =
                ClosestTask { search: Search { max_distance: f64::INFINITY, ..search }, ..task };
            let all = Strided::dense(probes.address, 2 * len / meshes);
            task.queue(current, all, [meshes, 2 * len / meshes], [probed.address, 0], false)?;
            launch!(current, gradients::turn_directions, len; probed.address, len as u32, batch.jacobian.directions)?;
        }
    }
    Ok(())
}

impl BatchBackend for CudaBatches {
    unsafe fn neighbors(&self, batch: &NeighborBatch) -> Result<()> {
        // SAFETY: the caller answers for the arrays.
        self.queued(|current| unsafe { neighbors(current, batch, None) })
    }

    unsafe fn neighbor_gradients(&self, batch: &NeighborGradients) -> Result<()> {
        let (items, rows) = (batch.items as usize, batch.queries.rows as usize);
        // SAFETY: the caller answers for the arrays.
        self.queued(|current| unsafe {
            launch!(current, gradients::neighbor_gradients, rows, for items; *batch)
        })
    }

    unsafe fn farthest(&self, batch: &SampleBatch) -> Result<()> {
        let &SampleBatch { points, starts, counts, samples, count } = batch;
        let request =
            Request { samples, count: count as usize, start: 0, starts, counts, periodic: None };
        // SAFETY: the caller answers for the arrays.
        unsafe { self.with_bvh(points, |current, bvh| sample(current, bvh, request)) }
    }

    unsafe fn count_edges(&self, graph: &GraphBatch, counts: u64) -> Result<()> {
        let rows = graph.points.items as usize * graph.points.rows as usize;
        // SAFETY: the caller answers for the arrays.
        unsafe {
            self.with_bvh(graph.points, |current, bvh| {
                let counts = DeviceBuffer::borrowed(current.gpu, counts, rows);
                graph_search(graph, bvh).count_into(current, &counts)
            })
        }
    }

    unsafe fn fill_edges(&self, graph: &GraphBatch, edges: &Edges) -> Result<()> {
        let rows = graph.points.items as usize * graph.points.rows as usize;
        // SAFETY: the caller answers for the arrays.
        unsafe {
            self.with_bvh(graph.points, |current, bvh| {
                let table = DeviceTable {
                    offsets: Some(DeviceBuffer::borrowed(current.gpu, edges.offsets, rows + 1)),
                    longest: edges.longest,
                    distance: DeviceBuffer::borrowed(current.gpu, edges.distance, edges.len),
                    index: DeviceBuffer::borrowed(current.gpu, edges.index, edges.len),
                };
                graph_search(graph, bvh).fill(current, &table)
            })
        }
    }

    unsafe fn distances(
        &self,
        meshes: &Meshes,
        batch: &DistanceBatch,
        search: Search,
        earlier: Option<&RefitState>,
    ) -> Result<Measured, BatchError> {
        let measure = |current: &Current| {
            let earlier = Earlier::of(earlier, current);
            let is_signed = search.sign != SignMethod::Unsigned;
            if is_signed && current.is_capturing() {
                let cause = "cuda: the signs of a mesh that is given as tensors cannot be captured in \
                             a CUDA graph; pass a MeshIndex, or sign=\"none\"";
                return Err(DeviceError::unsupported(cause).into());
            }
            let are_checked = is_signed || (earlier.is_none() && !current.is_capturing());
            // SAFETY: the caller answers for the arrays.
            let surface = unsafe {
                let surface =
                    DeviceSurface::transient(current, meshes, earlier, are_checked, self.threads)?;
                distances(current, &surface, batch, search)?;
                surface
            };
            let state = (!current.is_capturing()).then(|| surface.refit_state());
            Ok(Measured { flaws: surface.flaws(search.sign)?, state })
        };
        self.queued(|current| Ok(measure(current)))?
    }

    unsafe fn distance_gradients(&self, batch: &DistanceGradients) -> Result<()> {
        let (items, rows) = (batch.items as usize, batch.rows as usize);
        // SAFETY: the caller answers for the arrays.
        self.queued(|current| unsafe {
            launch!(current, gradients::distance_gradients, rows, for items; *batch)
        })
    }
}
