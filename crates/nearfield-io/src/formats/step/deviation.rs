//! Bounds the distance from a whole triangle to its surface.

use nearfield_core::geometry::Vec3;
use stepmesh::internals::{Frame, Surface};

use super::chart::{Chart, Uv};

/// How often a triangle is quartered to tighten its bound.
const MAX_SPLITS: u32 = 1;
/// Between probes at thirds, a quadratic exceeds them by an eighth at most, and a cubic by 0.3.
pub(super) const PROBE_MARGIN: f64 = 1.3;

/// A distance that no point of a triangle exceeds, whose corners are on the surface at `uvs`. It is
/// proved for elementary surfaces, and probed on others. No effort goes into one below `enough`.
pub(super) fn deviation(chart: &Chart, uvs: [Uv; 3], corners: [Vec3; 3], enough: f64) -> f64 {
    let (frame, profile) = match *chart.surface {
        Surface::Cylinder { ref frame, r } => (frame, Profile::Line { radius: r, angle: 0.0 }),
        Surface::Cone { ref frame, r, half_angle } => {
            (frame, Profile::Line { radius: r, angle: half_angle })
        }
        Surface::Sphere { ref frame, r } => (frame, Profile::Circle { major: 0.0, minor: r }),
        Surface::Torus { ref frame, major, minor } => (frame, Profile::Circle { major, minor }),
        _ => return PROBE_MARGIN * probed(chart, uvs, corners, enough / PROBE_MARGIN),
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
    let sum = vectors.iter().fold(Vec3::ZERO, |sum, &vector| sum + vector);
    let (mut left, mut right) = (sum.unit_or_zero(), sum.unit_or_zero());
    // The direction of a corner at a pole is only noise.
    let clear = vectors.iter().filter(|vector| vector.length_sq() > 1e-8 * sum.length_sq());
    for direction in clear.map(|vector| vector.unit_or_zero()) {
        if left.cross(direction).z > 0.0 {
            left = direction;
        } else if right.cross(direction).z < 0.0 {
            right = direction;
        }
    }
    (left + right).unit_or_zero()
}

/// The largest distance of the centroid and of the thirds of the sides.
fn probed(chart: &Chart, uvs: [Uv; 3], corners: [Vec3; 3], enough: f64) -> f64 {
    const PROBES: [[usize; 3]; 7] =
        [[0, 0, 1], [0, 1, 1], [0, 1, 2], [0, 0, 2], [0, 2, 2], [1, 1, 2], [1, 2, 2]];
    let count = if uvs[1] == uvs[2] { 2 } else { PROBES.len() };
    largest(PROBES[..count].iter().map(|&[a, b, c]| {
        let start = [0, 1].map(|axis| (uvs[a][axis] + uvs[b][axis] + uvs[c][axis]) / 3.0);
        chart.descend((corners[a] + corners[b] + corners[c]) / 3.0, start, enough).1
    }))
}
