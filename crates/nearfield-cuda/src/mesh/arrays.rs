//! Queries on a mesh whose points and results stay on the GPU.

use std::sync::Arc;

use nearfield_core::backend::Search;
use nearfield_core::backend::arrays::{
    ClosestArrays, DeviceMeshes, DevicePoints, DeviceSlice, DeviceStream, HitArrays,
    MeshArrayBackend, Strided,
};
use nearfield_core::backend::batch::{BatchError, DistanceBatch};
use nearfield_core::geometry::Bounds;
use nearfield_core::mesh::sign::{SignFlaws, SignMethod};
use nearfield_core::mesh::surface::{Need, Surface};

use super::Cuda;
use super::geometry::one_mesh;
use super::rays::flag_inside;
use crate::batches;
use crate::driver::{
    DeviceBuffer, Gpu, Output, Result, gather, in_chunks, launch, queued, queued_chunks,
};
use crate::kernels::arrays::Columns;

/// The columns that a closest point and a ray's hit share.
struct Hits<'a> {
    distance: Output<'a, f64>,
    point: Output<'a, f64>,
    face: Output<'a, i64>,
    barycentric: Output<'a, f64>,
    normal: Output<'a, f64>,
}

impl<'a> Hits<'a> {
    fn new(gpu: &'static Gpu, out: HitArrays<'a>, len: usize) -> Result<Self> {
        Ok(Self {
            distance: Output::new(gpu, out.distance, len, 1)?,
            point: Output::new(gpu, out.point, len, 3)?,
            face: Output::new(gpu, out.face, len, 1)?,
            barycentric: Output::new(gpu, out.barycentric, len, 3)?,
            normal: Output::new(gpu, out.normal, len, 3)?,
        })
    }

    fn starting_at(&self, row: usize) -> Columns {
        Columns {
            point: self.point.address(row),
            face: self.face.address(row),
            barycentric: self.barycentric.address(row),
            normal: self.normal.address(row),
        }
    }
}

impl Cuda {
    /// The same faces on other vertices, which are on this GPU.
    pub fn moved(&self, vertices: DevicePoints) -> Result<Self, BatchError> {
        let layout = one_mesh(vertices.layout(), vertices.rows(), &self.surface.geometry.faces);
        // SAFETY: both arrays are borrowed, and the faces are ready on any stream.
        let mesh = unsafe { DeviceMeshes::new(vertices.stream(), layout) };
        Self::from_arrays(mesh, Some(&self.refit_state()), self.threads)
    }
}

impl MeshArrayBackend for Cuda {
    fn distance(&self, points: DevicePoints, search: Search, out: DeviceSlice<f64>) -> Result<()> {
        let distance = Output::<f64>::new(self.gpu, out, points.rows(), 1)?;
        let task = self.task(search, points.rows())?;
        queued_chunks(
            self.gpu,
            points.stream(),
            points.rows(),
            self.long_chunk_len(),
            |current, rows| {
                let part = points.layout().starting_at(0, rows.start);
                // SAFETY: both arrays have these rows.
                unsafe {
                    task.queue(
                        current,
                        part,
                        [1, rows.len()],
                        [distance.address(rows.start), 0],
                        true,
                    )
                }
            },
        )
    }

    fn closest(&self, points: DevicePoints, search: Search, out: ClosestArrays) -> Result<()> {
        let ClosestArrays { distance, point, face, barycentric, normal, feature, on_boundary } =
            out;
        let len = points.rows();
        let hits =
            Hits::new(self.gpu, HitArrays { distance, point, face, barycentric, normal }, len)?;
        let feature = Output::<i8>::new(self.gpu, feature, len, 1)?;
        let on_boundary = Output::<u8>::new(self.gpu, on_boundary, len, 1)?;
        let task = self.task(search, len)?;
        let view = self.surface.for_normals()?;
        in_chunks(self.gpu, points, self.long_chunk_len(), |current, points, rows| {
            let first = rows.start;
            let faces = DeviceBuffer::<u32>::pooled(current, points.len)?;
            let results = [hits.distance.address(first), faces.address];
            // SAFETY: every array has these rows.
            unsafe {
                task.queue(
                    current,
                    Strided::dense(points.address, 0),
                    [1, points.len],
                    results,
                    true,
                )?;
                launch!(current, arrays::describe_closest, points.len;
                    view, points.address, faces.address, points.len as u32,
                    hits.starting_at(first), feature.address(first), on_boundary.address(first))
            }
        })
    }

    fn winding_number(
        &self,
        points: DevicePoints,
        tolerance: f64,
        out: DeviceSlice<f64>,
    ) -> Result<()> {
        let numbers = Output::new(self.gpu, out, points.rows(), 1)?;
        let task = self.numbers(tolerance)?;
        in_chunks(self.gpu, points, self.long_chunk_len(), |current, points, rows| {
            numbers.part(rows).copy_from(current, &task.of(current, points)?)
        })
    }

    fn contains(&self, points: DevicePoints, out: DeviceSlice<bool>) -> Result<()> {
        let inside = Output::<u8>::new(self.gpu, out, points.rows(), 1)?;
        let view = self.surface.for_interior()?;
        in_chunks(self.gpu, points, self.long_chunk_len(), |current, points, rows| {
            flag_inside(current, view, points, &inside.part(rows))
        })
    }

    fn raycast(
        &self,
        origins: DevicePoints,
        directions: DevicePoints,
        out: HitArrays,
    ) -> Result<()> {
        let hits = Hits::new(self.gpu, out, origins.rows())?;
        let view = self.surface.for_normals()?;
        in_chunks(self.gpu, origins, self.long_chunk_len(), |current, origins, rows| {
            let first = rows.start;
            let directions = gather(current, directions, rows.clone())?;
            let faces =
                self.first_hits(current, [origins, &directions], &hits.distance.part(rows))?;
            // SAFETY: every array has these rows.
            unsafe {
                launch!(current, arrays::describe_hits, origins.len;
                    view, origins.address, directions.address, faces.address,
                    origins.len as u32, hits.starting_at(first))
            }
        })
    }

    unsafe fn distances(
        &self,
        stream: DeviceStream,
        batch: &DistanceBatch,
        search: Search,
    ) -> Result<()> {
        // SAFETY: the caller answers for the arrays.
        queued(self.gpu, stream, |current| unsafe {
            batches::distances(current, &self.surface, batch, search)
        })
    }

    fn flaws(&self, method: SignMethod) -> Result<SignFlaws> {
        Ok(self.surface.flaws(method)?[0])
    }

    fn bounds(&self) -> Bounds {
        let outline = &self.surface.outlines[0];
        Bounds { min: outline.min, max: outline.max }
    }

    fn surface(&self) -> Result<&Arc<Surface>> {
        Ok(&self.surface.hosts(Need::Signs(SignMethod::Unsigned))?[0].surface)
    }

    fn known_surface(&self) -> Option<&Arc<Surface>> {
        self.surface.known_hosts().map(|hosts| &hosts[0].surface)
    }
}
