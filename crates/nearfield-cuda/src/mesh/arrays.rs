//! Queries on a mesh whose points and results stay on the GPU.

use std::sync::Arc;

use nearfield_core::backend::Search;
use nearfield_core::backend::arrays::{
    AllHitArrays, ClosestArrays, CountedHits, DeviceMeshes, DevicePoints, DeviceRays, DeviceSlice,
    DeviceStream, HitArrays, MeshArrayBackend, Strided,
};
use nearfield_core::backend::batch::{BatchError, DistanceBatch};
use nearfield_core::geometry::Bounds;
use nearfield_core::mesh::sign::{SignFlaws, SignMethod};
use nearfield_core::mesh::surface::{Need, Surface};

use super::all_hits::{HitChunk, ListedHits, admit_on_gpu};
use super::geometry::one_mesh;
use super::rays::{RayChunk, flag_inside};
use super::{ClosestTask, Cuda};
use crate::batches;
use crate::driver::{DeviceBuffer, Gpu, Output, Result, in_chunks, launch, queued, queued_chunks};
use crate::kernels::arrays::{ClosestColumns, Columns};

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
        let ClosestArrays { distance, point, face, barycentric, normal, .. } = out;
        let len = points.rows();
        let hits =
            Hits::new(self.gpu, HitArrays { distance, point, face, barycentric, normal }, len)?;
        let feature = Output::<i8>::new(self.gpu, out.feature, len, 1)?;
        let on_boundary = Output::<u8>::new(self.gpu, out.on_boundary, len, 1)?;
        let gradient = Output::<f64>::new(self.gpu, out.gradient, len, 3)?;
        let task = self.task(search, len)?;
        let view = self.surface.for_normals()?;
        let is_probed = matches!(search.sign, SignMethod::Auto | SignMethod::Winding);
        let unlimited = Search { max_distance: f64::INFINITY, ..search };
        let probing = ClosestTask { search: unlimited, ..task };
        in_chunks(self.gpu, points, self.long_chunk_len(), |current, points, rows| {
            let first = rows.start;
            let faces = DeviceBuffer::<u32>::pooled(current, points.len)?;
            let results = [hits.distance.address(first), faces.address];
            let probes =
                is_probed.then(|| DeviceBuffer::pooled(current, points.len)).transpose()?;
            let own = ClosestColumns {
                distance: hits.distance.address(first),
                feature: feature.address(first),
                on_boundary: on_boundary.address(first),
                gradient: gradient.address(first),
                probe: probes.as_ref().map_or(0, DeviceBuffer::address),
            };
            let all = Strided::dense(points.address, 0);
            // SAFETY: every array has these rows.
            unsafe {
                task.queue(current, all, [1, points.len], results, true)?;
                launch!(current, arrays::describe_closest, points.len; view, points.address,
                    faces.address, points.len as u32, hits.starting_at(first), own)?;
            }
            // Only the probes of points on the surface are finite, and the others cost little.
            let Some(probes) = probes else { return Ok(()) };
            let probed = probing.nearest(current, &probes, None, false)?;
            // SAFETY: as above.
            unsafe {
                launch!(current, arrays::turn_gradients, points.len;
                    probed.address, points.len as u32, own.gradient)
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

    fn first_hits(&self, rays: DeviceRays, out: HitArrays) -> Result<()> {
        let (stream, len) = (rays.origins.stream(), rays.origins.rows());
        let hits = Hits::new(self.gpu, out, len)?;
        let view = self.surface.for_normals()?;
        queued_chunks(self.gpu, stream, len, self.long_chunk_len(), |current, rows| {
            let rays = RayChunk::gather(current, rays, rows.clone())?;
            let faces = self.cast(current, &rays, &hits.distance.part(rows.clone()))?;
            // SAFETY: every array has these rows.
            unsafe {
                launch!(current, arrays::describe_hits, faces.len; view, rays.origins.address,
                    rays.directions.address, 0, faces.address, faces.len as u32,
                    hits.starting_at(rows.start))
            }
        })
    }

    fn all_hits(&self, rays: DeviceRays) -> Result<Box<dyn CountedHits + '_>> {
        let stream = rays.origins.stream();
        // What the chunks borrow would not last until the fill, so each gets a copy of its rays.
        let listed = queued(self.gpu, stream, |current| {
            current.check_may_wait()?;
            current.set_long(true);
            let copy = |rows| RayChunk::gather(current, rays, rows)?.copied(current);
            self.list_hits(current, rays.origins.rows(), copy, |hits| admit_on_gpu(current, hits))
        })?;
        Ok(Box::new(Counted { mesh: self, stream, listed }))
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

/// What the search for all hits hands to the fill.
struct Counted<'a> {
    mesh: &'a Cuda,
    stream: DeviceStream,
    listed: ListedHits,
}

impl CountedHits for Counted<'_> {
    fn entries(&self) -> usize {
        self.listed.entries()
    }

    fn fill(&self, out: AllHitArrays) -> Result<()> {
        let (gpu, ListedHits { offsets, chunks }) = (self.mesh.gpu, &self.listed);
        let AllHitArrays { distance, point, face, barycentric, normal, .. } = out;
        let columns = HitArrays { distance, point, face, barycentric, normal };
        let columns = Hits::new(gpu, columns, self.entries())?;
        let starts = Output::<u64>::new(gpu, out.offsets, offsets.len, 1)?;
        let view = self.mesh.surface.for_normals()?;
        queued(gpu, self.stream, |current| {
            starts.part(0..offsets.len).copy_from(current, offsets)?;
            for HitChunk { rays, hits, entries } in
                chunks.iter().filter(|own| own.hits.faces.len > 0)
            {
                columns.distance.part(entries.clone()).copy_from(current, &hits.distances)?;
                // SAFETY: the columns have these entries, whose rows are those of the chunk.
                unsafe {
                    launch!(current, arrays::describe_hits, entries.len(); view,
                        rays.origins.address, rays.directions.address, hits.rows.address,
                        hits.faces.address, entries.len() as u32, columns.starting_at(entries.start))
                }?;
            }
            Ok(())
        })
    }
}
