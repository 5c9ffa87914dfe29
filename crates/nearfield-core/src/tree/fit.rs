//! Fits a frame to a triangle, and an oriented box to a run of leaves.

use super::local::LocalSpace;
use super::{Column, Lane, WIDTH};
use crate::geometry::{Bounds, Triangle, Vec3};

/// What the boxes above a leaf need to know of it, in local space.
pub struct Cluster {
    /// The leaf's anchor: exact in float32.
    pub anchor: Vec3,
    /// The largest distance from the anchor to a corner.
    pub reach: f64,
    /// The corners as seen from the anchor, by corner and axis. Unused lanes repeat the first.
    corners: [[Column; 3]; 3],
    /// The sum of the faces' area vectors.
    normal: Vec3,
    longest_edge: Vec3,
}

/// Adds `normal` whichever way round lengthens the sum, so that orientation does not matter.
fn add_normal(sum: Vec3, normal: Vec3) -> Vec3 {
    sum + normal * 1f64.copysign(sum.dot(normal))
}

fn longer(a: Vec3, b: Vec3) -> Vec3 {
    if a.length_sq() >= b.length_sq() { a } else { b }
}

impl Cluster {
    pub fn new<'a>(triangles: impl Iterator<Item = &'a Triangle>, space: LocalSpace) -> Self {
        let mut local = [[Vec3::ZERO; 3]; WIDTH];
        let (mut normal, mut longest_edge, mut count) = (Vec3::ZERO, Vec3::ZERO, 0);
        for triangle in triangles {
            let [a, b, c] = triangle.corners;
            let [a, b, c] = [space.position(a), space.position(b), space.position(c)];
            normal = add_normal(normal, (b - a).cross(c - a));
            longest_edge = longer(longer(longest_edge, b - a), longer(c - b, a - c));
            local[count] = [a, b, c];
            count += 1;
        }
        let first = local[0];
        local[count..].fill(first);

        let anchor = Bounds::around(local.as_flattened().iter().copied()).centre().to_f32().into();
        let (mut corners, mut farthest) = ([[[0.0; WIDTH]; 3]; 3], Vec3::ZERO);
        for (lane, triangle) in local.iter().enumerate() {
            for (columns, &corner) in corners.iter_mut().zip(triangle) {
                let offset: Vec3 = corner - anchor;
                [columns[0][lane], columns[1][lane], columns[2][lane]] = offset.to_f32();
                farthest = longer(farthest, offset);
            }
        }
        Self { anchor, reach: farthest.length(), corners, normal, longest_edge }
    }

    /// The least and the greatest coordinate of a corner along `axis`, as seen from `anchor`.
    fn extent(&self, axis: Vec3, anchor: Vec3) -> [f64; 2] {
        let [x, y, z] = axis.to_f32();
        let (mut low, mut high) = ([f32::INFINITY; 4], [f32::NEG_INFINITY; 4]);
        for [xs, ys, zs] in &self.corners {
            for lane in 0..WIDTH {
                let (along, slot) = (x * xs[lane] + y * ys[lane] + z * zs[lane], lane % 4);
                low[slot] = if along < low[slot] { along } else { low[slot] };
                high[slot] = if along > high[slot] { along } else { high[slot] };
            }
        }
        let shift = axis.dot(self.anchor - anchor);
        let low = low[0].min(low[1]).min(low[2].min(low[3]));
        let high = high[0].max(high[1]).max(high[2].max(high[3]));
        [shift + f64::from(low), shift + f64::from(high)]
    }
}

/// An anchor amid the bulk of a node's leaves.
pub fn anchor_for(clusters: &[Cluster]) -> Vec3 {
    clusters[clusters.len() / 2].anchor
}

/// Unit axes with `normal` last, and the first as near to `along` as it can be.
fn axes_around(normal: Vec3, along: Vec3) -> [Vec3; 3] {
    let across = normal.cross(along.unit_or_zero());
    let across =
        if across.length_sq() > 0.01 { across.unit_or_zero() } else { normal.perpendicular() };
    [across.cross(normal), across, normal]
}

/// The smallest of three boxes: one along the coordinate axes, and two that lie flat on the mean
/// normal and follow a coordinate axis or the longest edge.
pub fn oriented_box(clusters: &[Cluster], anchor: Vec3, space: LocalSpace) -> Lane {
    let fit = |axes: [Vec3; 3]| {
        let mut extents = [[f64::INFINITY, f64::NEG_INFINITY]; 3];
        for cluster in clusters {
            for (all, axis) in extents.iter_mut().zip(axes) {
                let [low, high] = cluster.extent(axis, anchor);
                *all = [all[0].min(low), all[1].max(high)];
            }
        }
        let origin = extents.map(|[low, high]| 0.5 * (low + high));
        Lane { axes, origin, shape: extents.map(|[low, high]| 0.5 * (high - low)) }
    };
    let area = |Lane { shape: [x, y, z], .. }: &Lane| x * y + y * z + z * x;

    let mut best = fit(Vec3::AXES);
    let normal = clusters.iter().map(|cluster| cluster.normal).fold(Vec3::ZERO, add_normal);
    let longest_edge = clusters.iter().map(|cluster| cluster.longest_edge).fold(Vec3::ZERO, longer);
    let normal = normal.unit_or_zero();
    if normal != Vec3::ZERO {
        for along in [Vec3::AXES[(normal.major_axis() + 1) % 3], longest_edge] {
            let lane = fit(axes_around(normal, along));
            if area(&lane) < area(&best) {
                best = lane;
            }
        }
    }
    let reach = Vec3::from(best.origin).length() + Vec3::from(best.shape).length();
    let slack = space.slack(anchor, reach);
    Lane { shape: best.shape.map(|half| half + slack), ..best }
}

/// A triangle in the frame of its longest edge, with the origin under its apex.
pub fn framed_triangle(triangle: &Triangle, anchor: Vec3, space: LocalSpace) -> Lane {
    let [a, b, c] = Triangle::longest_edge_first(triangle.corners);
    let (base, side) = ((b - a) * space.scale, (c - a) * space.scale);
    let along = Some(base.unit_or_zero()).filter(|&unit| unit != Vec3::ZERO);
    let along = along.unwrap_or(Vec3::AXES[0]);
    let normal = if triangle.is_degenerate() { along.perpendicular() } else { triangle.normal };
    let across = normal.cross(along);
    let (length, start) = (base.dot(along).max(0.0), space.position(a) - anchor);
    let left = side.dot(along).clamp(0.0, length);
    Lane {
        axes: [along, across, normal],
        origin: [start.dot(along) + left, start.dot(across), start.dot(normal)],
        shape: [left, length - left, side.dot(across).max(0.0)],
    }
}
