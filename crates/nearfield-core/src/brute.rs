//! The brute force: every query against every face. What it returns is right by definition.

use std::sync::Arc;

use fearless_simd::Fallback;
use rayon::prelude::*;

use crate::backend::{DeviceError, Found, NO_FACE, RayBackend, Search, SurfaceBackend, is_inside};
use crate::geometry::{Ray, Vec3, crossing};
use crate::points::Points;
use crate::surface::Surface;
use crate::threads::Threads;

/// A back end with no tree and no float32.
pub struct BruteForce {
    /// The mesh.
    pub surface: Arc<Surface>,
    /// The threads that share the queries.
    pub threads: Threads,
}

impl BruteForce {
    fn winding_at(&self, point: Vec3) -> f64 {
        let faces = self.surface.faces.iter();
        let crossings = faces.map(|face| face.weight * crossing(&face.triangle.corners, point));
        self.surface.rim.winding_number(Fallback::new(), point, crossings.sum())
    }

    fn nearest_to(&self, point: Vec3, search: Search) -> Option<(f64, u32)> {
        let feet = self.surface.faces.iter().map(|face| face.triangle.foot(point)).zip(0..);
        // Of equal elements, `min_by` keeps the first.
        let (foot, face) = feet.min_by(|a, b| a.0.distance.total_cmp(&b.0.distance))?;
        (foot.distance <= search.max_distance).then(|| {
            let negative = self.surface.is_negative(search.sign, point, face, foot);
            let negative = negative.unwrap_or_else(|| is_inside(self.winding_at(point)));
            (if negative { -foot.distance } else { foot.distance }, face)
        })
    }

    fn first_hit(&self, ray: Ray) -> Option<(f64, u32)> {
        let faces = self.surface.faces.iter().zip(0..);
        let hits = faces.filter_map(|(face, id)| Some((ray.hit(&face.triangle.corners)?.0, id)));
        hits.min_by(|a, b| a.0.total_cmp(&b.0))
    }

    fn each(
        &self,
        points: Points<'_>,
        answer: impl Fn(usize, Vec3) -> Option<(f64, u32)> + Sync,
    ) -> Result<Found, DeviceError> {
        let row = |i| Some(points.at(i)).filter(|p| p.is_usable()).and_then(|p| answer(i, p));
        let rows = (0..points.len()).into_par_iter().map(|i| row(i).unwrap_or((f64::NAN, NO_FACE)));
        let (distance, face) = self.threads.run(|| rows.unzip())?;
        Ok(Found { distance, face })
    }
}

impl SurfaceBackend for BruteForce {
    fn nearest(&self, points: Points<'_>, search: Search) -> Result<Found, DeviceError> {
        let found = self.each(points, |_, point| self.nearest_to(point, search))?;
        Ok(if search.faces { found } else { Found { face: Vec::new(), ..found } })
    }
}

impl RayBackend for BruteForce {
    fn winding_number(&self, points: Points<'_>) -> Result<Vec<f64>, DeviceError> {
        Ok(self.each(points, |_, point| Some((self.winding_at(point), NO_FACE)))?.distance)
    }

    fn raycast(&self, origins: Points<'_>, directions: Points<'_>) -> Result<Found, DeviceError> {
        self.each(origins, |i, origin| self.first_hit(Ray::new(origin, directions.at(i))?))
    }
}
