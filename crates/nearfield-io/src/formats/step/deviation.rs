//! Bounds the distance from a whole triangle to its surface.
//!
//! `stepmesh` proves its tolerance on splines. On other surfaces it only probes four points of a
//! triangle, and the farthest point is seldom one of them.

use nearfield_core::geometry::Vec3;
use stepmesh::internals::{Curve, Frame, Surface};

/// How often a triangle is quartered to tighten its bound.
const MAX_SPLITS: u32 = 3;

/// Whether `stepmesh` proves its own bound on this surface.
pub(super) fn is_spline(surface: &Surface) -> bool {
    match surface {
        Surface::Nurbs(_) => true,
        Surface::Extrusion { curve, .. } | Surface::Revolution { curve, .. } => {
            matches!(curve, Curve::Nurbs(_))
        }
        Surface::Offset { basis, .. } => is_spline(basis),
        _ => false,
    }
}

/// A distance that no point of the triangle exceeds. No effort goes into one below `enough`.
pub(super) fn bound(surface: &Surface, corners: [Vec3; 3], enough: f64) -> f64 {
    let (frame, profile) = match *surface {
        Surface::Plane(ref frame) => {
            return largest(corners.map(|it| (it - frame.origin.into()).dot(frame.z.into()).abs()));
        }
        Surface::Cylinder { ref frame, r } => (frame, Profile::Line { radius: r, angle: 0.0 }),
        Surface::Cone { ref frame, r, half_angle } => {
            (frame, Profile::Line { radius: r, angle: half_angle })
        }
        Surface::Sphere { ref frame, r } => (frame, Profile::Circle { major: 0.0, minor: r }),
        Surface::Torus { ref frame, major, minor } => (frame, Profile::Circle { major, minor }),
        _ => return probed(surface, corners),
    };
    let Frame { origin, x, y, z } = *frame;
    let local = corners
        .map(|corner| Vec3::from([x, y, z].map(|axis| (corner - origin.into()).dot(axis.into()))));
    profile.tightened(local, enough, MAX_SPLITS)
}

fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(0.0, f64::max)
}

/// What a surface of revolution is in a half-plane through its axis.
#[derive(Clone, Copy)]
enum Profile {
    Line { radius: f64, angle: f64 },
    Circle { major: f64, minor: f64 },
}

impl Profile {
    fn tightened(self, [a, b, c]: [Vec3; 3], enough: f64, splits: u32) -> f64 {
        let whole = self.bound([a, b, c]);
        if whole <= enough || splits == 0 {
            return whole;
        }
        let (ab, bc, ca) = ((a + b) * 0.5, (b + c) * 0.5, (c + a) * 0.5);
        let quarters = [[a, ab, ca], [b, bc, ab], [c, ca, bc], [ab, bc, ca]];
        whole.min(largest(quarters.map(|quarter| self.tightened(quarter, enough, splits - 1))))
    }

    /// The distance from the axis is convex, and at least the reach along any one radius. So the
    /// triangle's image in the half-plane lies in the hull of six points: each corner at both.
    fn bound(self, corners: [Vec3; 3]) -> f64 {
        let radial = corners.map(|corner| Vec3::new(corner.x, corner.y, 0.0));
        let middle = bisector(&radial);
        let hull: [Vec3; 6] = std::array::from_fn(|at| {
            let reach = if at < 3 { radial[at].length() } else { radial[at - 3].dot(middle) };
            Vec3::new(reach, corners[at % 3].z, 0.0)
        });
        match self {
            Self::Line { radius, angle } => {
                let (sine, cosine) = angle.sin_cos();
                largest(hull.map(|it| ((it.x - radius) * cosine - it.y * sine).abs()))
            }
            Self::Circle { major, minor } => {
                let hull = hull.map(|it| it - Vec3::new(major, 0.0, 0.0));
                let middle = bisector(&hull);
                largest(hull.map(|it| (it.length() - minor).max(minor - it.dot(middle))))
            }
        }
    }
}

/// The direction halfway between the two that are farthest apart, of vectors in the xy plane.
fn bisector<const N: usize>(vectors: &[Vec3; N]) -> Vec3 {
    let mean = vectors.iter().fold(Vec3::ZERO, |sum, &vector| sum + vector).unit_or_zero();
    let (mut left, mut right) = (mean, mean);
    for direction in vectors.map(Vec3::unit_or_zero) {
        if left.cross(direction).z > 0.0 {
            left = direction;
        } else if right.cross(direction).z < 0.0 {
            right = direction;
        }
    }
    (left + right).unit_or_zero()
}

/// For swept conics and offsets: the distances on a lattice of quarters. The distance is all but
/// quadratic over a triangle, and so exceeds theirs by a fifteenth at most. Twice that is added.
fn probed(surface: &Surface, [a, b, c]: [Vec3; 3]) -> f64 {
    let start = surface.project(((a + b + c) / 3.0).to_array(), None);
    let lattice = (0..=4).flat_map(|i| (0..=4 - i).map(move |j| (f64::from(i), f64::from(j))));
    let distances = lattice.map(|(i, j)| {
        let point = a + (b - a) * (i / 4.0) + (c - a) * (j / 4.0);
        let near = start.and_then(|start| surface.foot(point.to_array(), start));
        let found = near.or_else(|| surface.project(point.to_array(), None)).or(start);
        found.map_or(f64::INFINITY, |(u, v)| (point - surface.point(u, v).into()).length())
    });
    largest(distances) * (17.0 / 15.0)
}
