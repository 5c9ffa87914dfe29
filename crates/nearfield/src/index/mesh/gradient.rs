//! The gradient of the distance to a mesh. `arrays.cu` has its twin.
//!
//! It lies along the line from the closest point to the query. On the surface there is no such line,
//! so it is the normal there, on the side to which the distance grows.

use nearfield_core::geometry::{FACE, FIRST_EDGE, Triangle, Vec3};
use nearfield_core::mesh::surface::Surface;

use super::{Closest, MeshIndex};
use crate::base::{Error, Points, memory};
use crate::index::{DistanceOptions, Sign};

/// A point that is no farther from a face is on it, but for rounding.
fn rounding_of(&Triangle { corners: [a, b, c], .. }: &Triangle) -> f64 {
    let size = (b - a).max_abs().max((c - a).max_abs());
    f64::EPSILON * (4.0 * a.max_abs() + 64.0 * size)
}

/// For a vector whose squared length may be out of range.
fn unit_along(vector: Vec3) -> Vec3 {
    (vector / vector.max_abs()).unit_or_zero()
}

/// The unit vector from a feature to a point. It avoids the closest point, whose rounding in map
/// coordinates would turn it.
fn away(triangle: &Triangle, point: Vec3, feature: u32) -> Vec3 {
    let from = triangle.offset(point, feature);
    match feature {
        FACE => triangle.normal * if from.dot(triangle.normal) < 0.0 { -1.0 } else { 1.0 },
        FIRST_EDGE.. => {
            let corner = |number: u32| triangle.corners[number as usize % 3];
            let edge = corner(feature + 1) - corner(feature);
            unit_along(edge.cross(from).cross(edge))
        }
        _ => unit_along(from),
    }
}

/// A unit normal, also where faces cancel or have no area.
fn any_normal(triangle: &Triangle, pseudonormal: Vec3) -> Vec3 {
    let normal = [pseudonormal, triangle.normal].into_iter().find(|&own| own != Vec3::ZERO);
    normal.unwrap_or_else(|| {
        let [a, b, _] = Triangle::longest_edge_first(&triangle.corners);
        if a == b { Vec3::AXES[2] } else { unit_along(b - a).perpendicular() }
    })
}

/// The gradient at a point with this signed distance from a feature. On the surface it is still to
/// be turned.
pub fn gradient(
    (triangle, feature): (&Triangle, u32),
    point: Vec3,
    distance: f64,
    pseudonormal: Vec3,
) -> Vec3 {
    if distance.abs() > rounding_of(triangle) {
        away(triangle, point, feature) * if distance < 0.0 { -1.0 } else { 1.0 }
    } else {
        any_normal(triangle, pseudonormal)
    }
}

/// The rows whose points are on the surface, with their faces.
fn on_surface<'a>(
    surface: &'a Surface,
    (distance, face): (&[f64], &[i64]),
) -> impl Iterator<Item = (usize, &'a Triangle)> {
    // This bound on any face's rounding saves reading most of the faces.
    let bound =
        256.0 * f64::EPSILON * surface.bounds.min.max_abs().max(surface.bounds.max.max_abs());
    let near = (0..face.len()).filter(move |&row| distance[row].abs() <= bound);
    near.map(|row| (row, &surface.triangles[face[row] as usize]))
        .filter(|&(row, triangle)| distance[row].abs() <= rounding_of(triangle))
}

/// For `closest_facing`, whose distance grows to the side that agrees with each point's normal.
pub fn turn_to_normals(surface: &Surface, normals: Points<'_>, closest: &mut Closest) {
    for (row, triangle) in on_surface(surface, (&closest.distance, &closest.face)) {
        let agreement = triangle.normal.dot(normals.at(row));
        closest.gradient[row] = (triangle.normal * agreement.signum()).to_array();
    }
}

impl MeshIndex {
    /// Under a rule that need not follow the faces, the sign just in front of a point on the surface
    /// says whether its normal points inwards.
    pub(super) fn turn_gradients(
        &self,
        points: Points<'_>,
        sign: Sign,
        closest: &mut Closest,
    ) -> Result<(), Error> {
        if !matches!(sign, Sign::Auto | Sign::Winding) {
            return Ok(());
        }
        let (mut rows, mut probes) = (Vec::new(), Vec::new());
        for (row, triangle) in on_surface(self.try_surface()?, (&closest.distance, &closest.face)) {
            memory::grow(&mut rows, 1).and_then(|()| memory::grow(&mut probes, 1))?;
            let step = Vec3::from(closest.gradient[row]) * (64.0 * rounding_of(triangle));
            rows.push(row);
            probes.push((points.at(row) + step).to_array());
        }
        if !rows.is_empty() {
            let probed = self.distance(&probes, DistanceOptions::default().sign(sign))?;
            for (row, _) in rows.into_iter().zip(probed).filter(|&(_, distance)| distance < 0.0) {
                closest.gradient[row] = closest.gradient[row].map(|component| -component);
            }
        }
        Ok(())
    }
}
