//! The CPU back end: a tree walk for each query, with SIMD across the lanes of a block.
//!
//! The instruction set is chosen once for each run of queries. Everything below that point is
//! inlined, so that it is compiled for each set.

mod batch;
mod level;
mod nearest;
pub mod order;
mod rays;
pub(crate) mod scores;
pub(crate) mod walk;

use std::sync::Arc;

use fearless_simd::dispatch;

pub use level::SimdLevel;
pub(crate) use nearest::nearest_face;
pub(crate) use rays::count_crossings;

use crate::backend::{DeviceError, Found, NO_FACE, RayBackend, Search, SurfaceBackend};
use crate::geometry::Ray;
use crate::points::Points;
use crate::surface::Surface;
use crate::threads::Threads;

/// Answers queries on the processor's cores.
pub struct Cpu {
    /// The mesh.
    pub surface: Arc<Surface>,
    /// The threads that share the queries.
    pub threads: Threads,
    /// The instruction set.
    pub simd: SimdLevel,
}

impl SurfaceBackend for Cpu {
    fn nearest(&self, points: Points<'_>, search: Search) -> Result<Found, DeviceError> {
        batch::answer(self.threads, points, search.faces, |run| {
            let found = |at, distance, face| run.found(at, distance, face);
            dispatch!(self.simd.level, simd => {
                nearest::nearest_faces(simd, &self.surface, run.points, search, found)
            });
        })
    }
}

impl RayBackend for Cpu {
    fn winding_number(&self, points: Points<'_>) -> Result<Vec<f64>, DeviceError> {
        let found = batch::answer(self.threads, points, false, |run| {
            dispatch!(self.simd.level, simd => for (at, &point) in run.points.iter().enumerate() {
                run.found(at, rays::winding_number(simd, &self.surface, point), NO_FACE);
            });
        });
        Ok(found?.distance)
    }

    fn raycast(&self, origins: Points<'_>, directions: Points<'_>) -> Result<Found, DeviceError> {
        batch::answer(self.threads, origins, true, |run| {
            let mut stack = walk::Stack::new();
            let directions: Vec<_> = run.rows.iter().map(|&row| directions.at(row)).collect();
            dispatch!(self.simd.level, simd => for (at, &origin) in run.points.iter().enumerate() {
                if let Some(ray) = Ray::new(origin, directions[at])
                    && let Some((distance, face)) = rays::first_hit(simd, &self.surface, &mut stack, ray)
                {
                    run.found(at, distance, face);
                }
            });
        })
    }
}
