//! The full results of a query, worked out from the face that a back end found.

use nearfield_core::backend::Found;
use nearfield_core::backend::rays::Rays;
use nearfield_core::geometry::{FACE, FIRST_EDGE, Ray, Triangle, Vec3};
use nearfield_core::mesh::surface::Surface;
use nearfield_core::runtime::memory::{large_vec, prefetch};
use nearfield_core::runtime::parallel::*;

use super::gradient::gradient;
use crate::base::Points;

type Row = [f64; 3];
/// The point, face, barycentric coordinates and normal of a query that found nothing. Rayon fills
/// several vectors at once from nested pairs.
const MISS: ((Row, i64), (Row, Row)) = (([f64::NAN; 3], -1), ([f64::NAN; 3], [f64::NAN; 3]));
/// Fewer rows are not worth a parallel task.
const MIN_TASK_ROWS: usize = 1024;

/// The part of a face that holds a closest point. Its number is its dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i8)]
pub enum Feature {
    /// Nothing was found.
    None = -1,
    /// A corner: the one whose barycentric coordinate is 1.
    Vertex = 0,
    /// An edge: the one opposite the corner whose barycentric coordinate is 0.
    Edge = 1,
    /// The interior.
    Face = 2,
}

/// The closest points of a mesh: one row a query, with NaN and -1 where nothing was found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Closest {
    /// The signed distance.
    pub distance: Vec<f64>,
    /// The closest point.
    pub point: Vec<[f64; 3]>,
    /// The face that holds it, numbered as in the input.
    pub face: Vec<i64>,
    /// Its weights on that face's corners, in their order.
    pub barycentric: Vec<[f64; 3]>,
    /// The unit normal there: the face's, or the pseudonormal of the edge or vertex. It is zero
    /// where the faces have no area or cancel.
    pub normal: Vec<[f64; 3]>,
    /// The part of the face that holds it.
    pub feature: Vec<Feature>,
    /// Whether it lies on an edge that has only one face.
    pub on_boundary: Vec<bool>,
    /// The distance's gradient: the unit vector along which it grows. On the surface that is the
    /// normal on the positive side.
    pub gradient: Vec<[f64; 3]>,
}

/// The first hits of rays: one row a ray, with NaN and -1 for a miss.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RayHits {
    /// The distance from the origin, in the mesh's units whatever the direction's length.
    pub distance: Vec<f64>,
    /// The point that is hit.
    pub point: Vec<[f64; 3]>,
    /// The face that is hit, numbered as in the input.
    pub face: Vec<i64>,
    /// The point's weights on that face's corners, in their order.
    pub barycentric: Vec<[f64; 3]>,
    /// That face's unit normal.
    pub normal: Vec<[f64; 3]>,
}

type HitColumns = ((Vec<Row>, Vec<i64>), (Vec<Row>, Vec<Row>));

fn hit_columns(len: usize) -> HitColumns {
    ((large_vec(len), large_vec(len)), (large_vec(len), large_vec(len)))
}

/// The face of a row. Rows are not in the faces' order, so a later row's face is prefetched.
fn face_of<'a>(surface: &'a Surface, found: &Found, row: usize) -> Option<&'a Triangle> {
    let face = |row: usize| surface.triangles.get(*found.face.get(row)? as usize);
    if let Some(later) = face(row + 12) {
        prefetch(later);
        prefetch(&surface.normals().links[found.face[row + 12] as usize]);
    }
    face(row)
}

impl Closest {
    pub(super) fn new(surface: &Surface, points: Points<'_>, found: Found) -> Self {
        let normals = surface.normals();
        let row = |(row, &id): (usize, &u32)| {
            let Some(face) = face_of(surface, &found, row) else {
                return (MISS, ((Feature::None, false), [f64::NAN; 3]));
            };
            let feature = face.closest(points.at(row)).feature;
            let (point, weights) = face.closest_point(points.at(row), feature);
            let kind = match feature {
                FACE => Feature::Face,
                FIRST_EDGE.. => Feature::Edge,
                _ => Feature::Vertex,
            };
            let normal = normals.of_feature(&surface.triangles, id, feature);
            let gradient = gradient((face, feature), points.at(row), found.distance[row], normal);
            let on_boundary = normals.is_on_boundary(id, feature);
            let hit = ((point.to_array(), i64::from(id)), (weights, normal.to_array()));
            (hit, ((kind, on_boundary), gradient.to_array()))
        };
        let len = found.face.len();
        let mut columns = (hit_columns(len), ((large_vec(len), large_vec(len)), large_vec(len)));
        columns.par_extend(found.face.par_iter().enumerate().with_min_len(MIN_TASK_ROWS).map(row));
        let (((point, face), (barycentric, normal)), ((feature, on_boundary), gradient)) = columns;
        Self {
            distance: found.distance,
            point,
            face,
            barycentric,
            normal,
            feature,
            on_boundary,
            gradient,
        }
    }
}

/// The barycentric coordinates of a ray that is known to hit a triangle.
#[inline(always)]
fn hit_weights([a, b, c]: [Vec3; 3], origin: Vec3, direction: Vec3) -> Option<[f64; 3]> {
    let across = direction.cross(origin - a);
    let inverse_det = direction.dot((b - a).cross(c - a)).recip();
    let at_b = across.dot(c - a) * inverse_det;
    let at_c = -across.dot(b - a) * inverse_det;
    let weights = [1.0 - at_b - at_c, at_b, at_c];
    // Near an edge, only the watertight test that found the hit is sure to place it inside.
    if weights.iter().all(|&weight| weight > 0.0) {
        return Some(weights);
    }
    Some(Ray::new(origin, direction)?.hit(&[a, b, c])?.1)
}

impl RayHits {
    /// `ray_of` gives the ray of each row of what was `found`.
    pub(super) fn new(
        surface: &Surface,
        rays: Rays<'_>,
        ray_of: impl Fn(usize) -> usize + Sync,
        found: Found,
    ) -> Self {
        let normals = surface.normals();
        let hit = |row: usize, id: u32| {
            let face = face_of(surface, &found, row)?;
            let [a, b, c] = face.corners;
            let ray = ray_of(row);
            let weights = hit_weights([a, b, c], rays.origins.at(ray), rays.directions.at(ray))?;
            let point = a + ((b - a) * weights[1] + (c - a) * weights[2]);
            let normal = normals.of_face(&surface.triangles, id);
            Some(((point.to_array(), i64::from(id)), (weights, normal.to_array())))
        };
        let rows = found.face.par_iter().enumerate().with_min_len(MIN_TASK_ROWS);
        let mut columns = hit_columns(found.face.len());
        columns.par_extend(rows.map(|(row, &id)| hit(row, id).unwrap_or(MISS)));
        let ((point, face), (barycentric, normal)) = columns;
        Self { distance: found.distance, point, face, barycentric, normal }
    }
}
