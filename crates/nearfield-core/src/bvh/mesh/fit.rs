//! Fits an oriented box to a run of leaves.

use fearless_simd::prelude::*;
use fearless_simd::{Level, f32x16};

use super::Lane;
use super::leaf::Cluster;
use super::local::LocalSpace;
use crate::geometry::Vec3;

/// Adds `normal` whichever way round lengthens the sum, so that orientation does not matter.
#[inline(always)]
fn add_normal(sum: Vec3, normal: Vec3) -> Vec3 {
    sum + normal * 1f64.copysign(sum.dot(normal))
}

#[inline(always)]
fn longer(a: Vec3, b: Vec3) -> Vec3 {
    std::hint::select_unpredictable(a.length_sq() >= b.length_sq(), a, b)
}

/// The box along `axes` around all the corners, relative to `anchor`.
#[inline(always)]
fn enclose<S: Simd>(simd: S, clusters: &[Cluster], anchor: Vec3, axes: [Vec3; 3]) -> Lane {
    let mut low = [f32x16::splat(simd, f32::INFINITY); 3];
    let mut high = [f32x16::splat(simd, f32::NEG_INFINITY); 3];
    for cluster in clusters {
        for i in 0..3 {
            let ([x, y, z], shift) =
                (axes[i].to_f32(), axes[i].dot(cluster.anchor - anchor) as f32);
            for [xs, ys, zs] in &cluster.corners {
                let along = f32x16::load_array_ref(simd, xs).mul_add(x, shift);
                let along = f32x16::load_array_ref(simd, ys).mul_add(y, along);
                let along = f32x16::load_array_ref(simd, zs).mul_add(z, along);
                (low[i], high[i]) = (low[i].min(along), high[i].max(along));
            }
        }
    }
    let mut lane = Lane { axes, origin: [0.0; 3], shape: [0.0; 3] };
    for i in 0..3 {
        let (low, high) = (f64::from(low[i].reduce_min()), f64::from(high[i].reduce_max()));
        (lane.origin[i], lane.shape[i]) = (0.5 * (low + high), 0.5 * (high - low));
    }
    lane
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
pub fn oriented_box(level: Level, clusters: &[Cluster], anchor: Vec3, space: LocalSpace) -> Lane {
    let fit = |axes| dispatch!(level, simd => enclose(simd, clusters, anchor, axes));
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
