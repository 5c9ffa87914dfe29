//! The CPU back end: SIMD traversals for closest points, kNN, rays and winding numbers.
//!
//! The instruction set is chosen once for each run of queries. Everything below that point is
//! inlined, so that it is compiled for each set.

mod batch;
mod clearance;
mod closest;
mod farthest;
mod knn;
mod level;
mod pairs;
mod ray;
pub(crate) mod scores;
mod side;
mod tensors;
pub(crate) mod traversal;
mod winding;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::backend::rays::{HitCollector, HitRows, Rays};
use crate::backend::{
    DeviceResult, FacingSearch, FieldBackend, Found, NO_FACE, RayBackend, Search, SurfaceBackend,
    is_inside,
};
use crate::bvh::ray::RayBvh;
use crate::field::Field;
use crate::field::grid::{BRICK, Lattice};
use crate::geometry::{Points, Vec3};
use crate::mesh::{Need, Question, SOLIDS, Surface};
use crate::picture::trace::{Hit, TracePlan};
use crate::runtime::prelude::*;
pub(crate) use closest::{nearest_faces, nearest_together};
pub use knn::{CpuCloud, CpuImages};
pub use level::SimdLevel;
pub use pairs::pairs;
pub(crate) use side::{Ball, all_faces_within};
pub use tensors::CpuBatches;
pub(crate) use traversal::set_bits;
pub(crate) use winding::{count_crossings, crossings, winding_number};

/// The winding numbers, for each face of the mesh, that repay building the ray BVH.
const MIN_RAYS_PER_FACE: usize = 2;

/// Answers queries on the processor's cores.
pub struct Cpu {
    /// The mesh.
    pub surface: Arc<Surface>,
    /// The threads that share the queries.
    pub threads: Threads,
    /// The instruction set.
    pub simd: SimdLevel,
    ray_bvh: OnceLock<RayBvh>,
    /// The points whose crossings have been counted without that BVH.
    counted: AtomicUsize,
}

impl Cpu {
    /// A back end that has built nothing of its own yet.
    pub fn new(surface: Arc<Surface>, threads: Threads, simd: SimdLevel) -> Self {
        Self { surface, threads, simd, ray_bvh: OnceLock::new(), counted: 0.into() }
    }

    /// As `nearest`, but by packet traversal, so that the conformance suite can check that. The
    /// points are finite.
    pub fn nearest_together(&self, points: &[[f64; 3]], search: Search) -> Found {
        let (mut distance, mut face) = (vec![f64::NAN; points.len()], vec![NO_FACE; points.len()]);
        let found = &mut |at: usize, value, nearest| (distance[at], face[at]) = (value, nearest);
        let points = bytemuck::cast_slice(points);
        nearest_together(self.simd.level, &self.surface, points, search, found);
        Found { distance, face }
    }

    /// Whether a query has built the BVH for rays.
    pub fn has_ray_bvh(&self) -> bool {
        self.ray_bvh.get().is_some()
    }

    /// The bytes that this holds besides the mesh.
    pub fn memory_bytes(&self) -> usize {
        self.ray_bvh.get().map_or(0, RayBvh::memory_bytes)
    }

    fn winding(&self, points: Points<'_>, question: Question<'_>) -> DeviceResult<Vec<f64>> {
        let surface = &*self.surface;
        // The main BVH is slower for rays, but the ray BVH takes several rays a face to repay.
        let counted = self.counted.fetch_add(points.len(), Relaxed).saturating_add(points.len());
        let is_repaid = self.has_ray_bvh() || counted > MIN_RAYS_PER_FACE * surface.triangles.len();
        let bvh = (is_repaid || !surface.has_bvh()).then(|| self.ray_bvh()).transpose()?;
        let found = batch::answer(self.threads, points, false, |run| {
            dispatch!(self.simd.level, simd => match bvh {
                Some(bvh) => ray::winding_numbers(simd, surface, bvh, run, question),
                None => for (at, &point) in run.points.iter().enumerate() {
                    let crossings = count_crossings(simd, surface, question.weights(), SOLIDS, point);
                    run.found(at, question.answer(simd, point, crossings), NO_FACE);
                },
            });
        });
        Ok(found?.distance)
    }

    /// It is built outside the lock: a forked child would wait for ever for a thread that held it.
    fn ray_bvh(&self) -> DeviceResult<&RayBvh> {
        if let Some(bvh) = self.ray_bvh.get() {
            return Ok(bvh);
        }
        let bvh = self.threads.run(|| RayBvh::new(&self.surface))?;
        Ok(self.ray_bvh.get_or_init(|| bvh))
    }
}

impl SurfaceBackend for Cpu {
    fn nearest(&self, points: Points<'_>, search: Search) -> DeviceResult<Found> {
        self.surface.prepare(Need::Bvh, self.threads)?;
        self.surface.prepare(Need::Signs(search.sign), self.threads)?;
        batch::answer(self.threads, points, search.faces, |run| {
            let mut found = |at, distance, face| run.found(at, distance, face);
            nearest_faces(self.simd.level, &self.surface, run.points, search, &mut found);
        })
    }

    fn nearest_facing(
        &self,
        points: Points<'_>,
        normals: Points<'_>,
        search: FacingSearch,
    ) -> DeviceResult<Found> {
        self.surface.prepare(Need::Bvh, self.threads)?;
        self.surface.prepare(Need::Fronts, self.threads)?;
        batch::answer(self.threads, points, true, |run| {
            dispatch!(self.simd.level, simd => for (at, &point) in run.points.iter().enumerate() {
                let normal = normals.at(run.rows[at]);
                let found = closest::nearest_facing(simd, &self.surface, point, normal, search);
                let (distance, face) = found.unwrap_or((f64::NAN, NO_FACE));
                run.found(at, distance, face);
            });
        })
    }
}

impl RayBackend for Cpu {
    fn winding_number(&self, points: Points<'_>, tolerance: f64) -> DeviceResult<Vec<f64>> {
        self.winding(points, Question::number(&self.surface, tolerance, self.threads)?)
    }

    fn contains(&self, points: Points<'_>) -> DeviceResult<Vec<bool>> {
        let question = Question::inside(&self.surface, self.threads)?;
        Ok(self.winding(points, question)?.into_iter().map(is_inside).collect())
    }

    fn first_hits(&self, rays: Rays<'_>) -> DeviceResult<Found> {
        let surface = &self.surface;
        let bvh = self.ray_bvh()?;
        batch::answer(self.threads, rays.origins, true, |run| {
            dispatch!(self.simd.level, simd => ray::first_hits(simd, surface, bvh, run, rays));
        })
    }

    fn all_hits(&self, rays: Rays<'_>) -> DeviceResult<HitRows> {
        let surface = &self.surface;
        let bvh = self.ray_bvh()?;
        let collector = HitCollector::default();
        batch::answer(self.threads, rays.origins, false, |run| {
            dispatch!(self.simd.level, simd => ray::all_hits(simd, surface, bvh, run, rays, &collector));
        })?;
        Ok(self.threads.run(|| collector.into_rows(rays.origins.len()))??)
    }
}

/// Evaluates a field on the CPU: each thread hands it small blocks of nearby points.
#[allow(missing_docs)]
pub struct CpuField {
    pub field: Arc<dyn Field>,
    pub threads: Threads,
}

impl FieldBackend for CpuField {
    fn values(&self, points: Points<'_>) -> DeviceResult<Vec<f64>> {
        let found = batch::answer(self.threads, points, false, |run| {
            let mut values = vec![0.0; run.points.len()];
            self.field.evaluate(Vec3::as_rows(run.points), &mut values);
            values.into_iter().enumerate().for_each(|(at, value)| run.found(at, value, NO_FACE));
        });
        Ok(found?.distance)
    }

    fn bricks(&self, lattice: &Lattice, bricks: &[[u32; 3]]) -> DeviceResult<Vec<f64>> {
        let mut values = large_zeroed(bricks.len() * BRICK);
        self.threads.run(|| {
            let each = values.par_chunks_mut(BRICK).zip(bricks).with_max_len(32);
            each.for_each(|(values, &brick)| {
                self.field.evaluate(&lattice.points_of(brick), values)
            });
        })?;
        Ok(values)
    }

    fn planes(&self, lattice: &Lattice, first: u32, values: &mut [f64]) -> DeviceResult<()> {
        self.threads.run(|| {
            lattice.fill(first, values, |brick, values| {
                self.field.evaluate(&lattice.points_of(brick), values);
            });
        })
    }

    fn trace(&self, plan: &TracePlan) -> DeviceResult<Vec<Hit>> {
        self.threads.run(|| plan.follow(&*self.field))
    }
}
