//! The point of a mesh that is farthest from another shape, by branch and bound.
//!
//! The distance to any one face or point of the other shape is convex, so over a triangle it is
//! largest at a corner. That bounds the triangle. Those that could still beat the farthest point so
//! far are halved, the most promising first.

use nearfield_core::geometry::{Triangle, Vec3};
use nearfield_core::mesh::surface::Surface;

use crate::base::{Error, memory, progress};
use crate::index::{DistanceOptions, Reference, Sign};
use crate::tasks::thickness::halves;

/// The share by which the bound may exceed the result.
const ACCURACY: f64 = 1e-4;
/// The triangles that are halved at once.
const ROUND_TRIANGLES: usize = 1 << 15;
/// The most halves that are tried. Surfaces that are parallel over a wide area would need endlessly
/// many, as every point is then about the farthest.
const MAX_HALVES: usize = 1 << 21;
/// What a triangle takes while it is tried, with its place and what is nearest to that.
const TRIANGLE_BYTES: usize = 256;

#[derive(Clone, Copy)]
pub struct Farthest {
    pub point: Vec3,
    pub distance: f64,
    /// No point is farther than this.
    pub bound: f64,
}

struct Search<'a> {
    other: Reference<'a>,
    best: Farthest,
    /// What rounding may do to a distance.
    rounding: f64,
    /// The triangles that may hold a farther point, with their bounds.
    open: Vec<([Vec3; 3], f64)>,
}

/// Improves on a point that is known.
pub fn farthest(mesh: &Surface, other: Reference<'_>, known: Farthest) -> Result<Farthest, Error> {
    let rounding = 16.0 * f64::EPSILON * mesh.bounds.min.max_abs().max(mesh.bounds.max.max_abs());
    let mut search = Search { other, best: known, rounding, open: Vec::new() };
    for faces in mesh.triangles.chunks(8 * ROUND_TRIANGLES) {
        progress::report()?;
        memory::require_for(faces.len(), TRIANGLE_BYTES, "faces");
        search.try_all(faces.iter().map(|face| (face.corners, f64::INFINITY)).collect())?;
    }
    let mut tried = 0;
    while !search.open.is_empty() && tried < MAX_HALVES {
        progress::report()?;
        let rest = search.open.len().saturating_sub(ROUND_TRIANGLES);
        search.open.select_nth_unstable_by(rest, |a, b| a.1.total_cmp(&b.1));
        memory::require_for(2 * (search.open.len() - rest), TRIANGLE_BYTES, "triangles");
        let cut = |(corners, bound)| halves(&corners).map(|half| (half, bound));
        let round: Vec<_> = search.open.drain(rest..).flat_map(cut).collect();
        tried += round.len();
        search.try_all(round)?;
    }
    let bound = search.open.iter().map(|open| open.1).fold(search.best.bound, f64::max);
    Ok(Farthest { bound: bound.max(search.best.distance), ..search.best })
}

impl Search<'_> {
    /// Bounds each triangle by what is nearest to its centroid, and then to its worst corner.
    fn try_all(&mut self, mut triangles: Vec<([Vec3; 3], f64)>) -> Result<(), Error> {
        let mut places: Vec<Vec3> =
            triangles.iter().map(|([a, b, c], _)| *a + ((*b - *a) + (*c - *a)) / 3.0).collect();
        for _ in 0..2 {
            let nearest = self.nearest(&places)?;
            places.clear();
            let mut nearest = nearest.iter();
            triangles.retain_mut(|(corners, bound)| {
                let element = nearest.next().expect("each triangle had a place");
                let distances = Vec3::from(corners.map(|corner| element.closest(corner).distance));
                *bound = bound.min(distances.max_abs());
                let is_open = self.keeps_open(*bound);
                places.extend(is_open.then(|| corners[distances.major_axis()]));
                is_open
            });
        }
        memory::grow(&mut triangles, self.open.len())?;
        triangles.append(&mut self.open);
        triangles.retain(|triangle| self.keeps_open(triangle.1));
        self.open = triangles;
        Ok(())
    }

    /// Whether a triangle could matter. The bound of one that cannot goes into the result's.
    fn keeps_open(&mut self, bound: f64) -> bool {
        let is_open = bound > self.best.distance * (1.0 + ACCURACY) + self.rounding;
        if !is_open {
            self.best.bound = self.best.bound.max(bound);
        }
        is_open
    }

    /// Measures some points. Gives the face or the point that is nearest to each, as a triangle.
    fn nearest(&mut self, places: &[Vec3]) -> Result<Vec<Triangle>, Error> {
        let (distances, elements) = match self.other {
            Reference::Mesh(mesh) => {
                let unsigned = DistanceOptions::default().sign(Sign::None);
                let found = mesh.nearest(Vec3::as_rows(places).into(), unsigned, true)?;
                let faces = found.face.iter().map(|&face| mesh.surface().triangles[face as usize]);
                (found.distance, faces.collect())
            }
            Reference::Cloud(cloud) => {
                let found = cloud.nearest(Vec3::as_rows(places), 1, None)?;
                let points = cloud.points()?;
                let as_triangle = |&index: &i64| Triangle {
                    corners: [points[index as usize]; 3],
                    normal: Vec3::ZERO,
                };
                (found.distance, found.index.iter().map(as_triangle).collect())
            }
        };
        for (&point, distance) in places.iter().zip(distances) {
            if distance > self.best.distance {
                self.best = Farthest { point, distance, ..self.best };
            }
        }
        Ok(elements)
    }
}
