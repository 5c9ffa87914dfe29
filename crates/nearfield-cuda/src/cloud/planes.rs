//! Planes through the neighbours of points that stay on the GPU.

use std::ops::Range;

use nearfield_core::backend::DeviceError;
use nearfield_core::backend::arrays::{DevicePoints, DeviceQueries, Facing};

use super::CudaCloud;
use super::arrays::Chunk;
use super::search::DeviceTable;
use super::within::Totals;
use crate::driver::arrays::{Output, finished};
use crate::driver::gpu::Current;
use crate::driver::memory::DeviceBuffer;
use crate::driver::module::launch;
use crate::kernels::planes::Rows;

/// For a larger k, a count pass first finds how many neighbours the radius leaves.
const MAX_UNCOUNTED_K: usize = 64;
/// The neighbours are held in our own memory, so a chunk has the usual entries divided by this.
const CHUNK_DIVISOR: usize = 4;

impl CudaCloud {
    /// PCA normals.
    pub(super) fn fit_normals(
        &self,
        queries: DeviceQueries<'_>,
        mut k: usize,
        radius: f64,
        facing: Facing,
        normals: &Output<'_, f64>,
    ) -> Result<(), DeviceError> {
        let (Facing::Axis(towards) | Facing::Viewpoint(towards)) = facing;
        let is_viewpoint = matches!(facing, Facing::Viewpoint(_));
        if k > MAX_UNCOUNTED_K && radius.is_finite() {
            let counts = DeviceBuffer::pooled(&self.gpu.enter()?, self.rows_of(queries))?;
            self.count_into(queries, radius, &counts)?;
            k = finished(self.gpu, |current| Totals::of(current, &counts))?.longest.clamp(1, k);
        }
        self.with_neighbors(queries, k, radius, |current, view, rows| {
            // SAFETY: there is a normal for each row.
            unsafe {
                launch!(current, planes::fit_normals, rows.len();
                    view, towards, u32::from(is_viewpoint), normals.address(rows.start))
            }
        })
    }

    /// Fills a float64 for each point, from its `k` nearest. It is NaN if none is within `limit`.
    pub(super) fn plane_distances(
        &self,
        points: DevicePoints<'_>,
        k: usize,
        limit: f64,
        distance: &Output<'_, f64>,
    ) -> Result<(), DeviceError> {
        let queries = DeviceQueries::Given(points);
        self.with_neighbors(queries, k, f64::INFINITY, |current, view, rows| {
            // SAFETY: there is a distance for each row.
            unsafe {
                launch!(current, planes::plane_distances, rows.len();
                    view, limit, distance.address(rows.start))
            }
        })
    }

    fn with_neighbors(
        &self,
        queries: DeviceQueries<'_>,
        k: usize,
        radius: f64,
        queue: impl Fn(&Current, Rows, Range<usize>) -> Result<(), DeviceError>,
    ) -> Result<(), DeviceError> {
        let cloud = self.points_on_gpu(&self.gpu.enter()?)?;
        self.in_array_chunks(queries, (CHUNK_DIVISOR * k, radius), |chunk| {
            let Chunk { current, search, rows, points } = chunk;
            let table = DeviceTable::even(current, rows.len(), k)?;
            search.fill(current, &table)?;
            let view = Rows {
                cloud: cloud.address,
                queries: points.unwrap_or(&cloud).address,
                distances: table.distance.address,
                indices: table.index.address,
                k: k as u64,
                count: rows.len() as u64,
            };
            queue(current, view, rows)
        })
    }
}
