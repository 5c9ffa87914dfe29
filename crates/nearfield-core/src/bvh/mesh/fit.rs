//! Fits the geometry of blocks: a frame to each triangle of a leaf, and an oriented box to each
//! child of a node.

use fearless_simd::prelude::*;
use fearless_simd::{Level, f32x16, f64x8};

use super::local::LocalSpace;
use super::split::Item;
use super::{Block, Column, Lane, WIDTH};
use crate::geometry::lanes::{
    LANES, Vectors, cross, dot, gather, longest_edge_first, minus, plus, scaled, select, splat,
};
use crate::geometry::{SHORTEST_LENGTH, Triangle, Vec3};

/// A leaf's geometry in local space, which the boxes above it are fitted to.
pub struct Cluster {
    /// The leaf's anchor: exact in float32.
    pub anchor: Vec3,
    /// The corners relative to the anchor, by corner and axis. Unused lanes repeat the first.
    pub corners: [[Column; 3]; 3],
    /// The sum of the faces' area vectors, all turned one way.
    pub normal: Vec3,
    pub longest_edge: Vec3,
}

#[inline(always)]
fn store<S: Simd>(column: &mut Column, first: usize, values: f64x8<S>) {
    let (low, high) = values.split();
    low.narrow(high).store_slice(&mut column[first..first + LANES]);
}

/// The longest of the vectors in the lanes.
#[inline(always)]
fn longest<S: Simd>([low, high]: [Vectors<S>; 2]) -> Vec3 {
    let longer = select(dot(low, low).simd_ge(dot(high, high)), low, high);
    let length_sq = dot(longer, longer);
    let lane =
        length_sq.simd_eq(length_sq.reduce_max()).to_bitmask().trailing_zeros() as usize % LANES;
    Vec3::new(longer[0][lane], longer[1][lane], longer[2][lane])
}

/// The leaf of up to [`WIDTH`] faces. A triangle's frame follows its longest edge, with the origin
/// under its apex.
#[inline(always)]
pub fn leaf<S: Simd>(
    simd: S,
    faces: &[Triangle],
    items: &[Item],
    space: LocalSpace,
) -> (Block, Cluster) {
    let middle = |item: Item| faces[item.face as usize].middle();
    let centre = (middle(items[0]) + middle(items[items.len() - 1])) * 0.5;
    let anchor = Vec3::from(space.position(centre).to_f32());
    let (mut block, mut corners) = (Block::empty(anchor), [[[0.0; WIDTH]; 3]; 3]);
    let (zero, scale) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, space.scale));
    let (mut reach_sq, mut areas, mut bases) = (zero, [[zero; 3]; 2], [[zero; 3]; 2]);
    for (half, first) in [0, LANES].into_iter().enumerate() {
        let mut triangles = [&faces[items[0].face as usize]; LANES];
        for (triangle, item) in triangles.iter_mut().zip(items.iter().skip(first)) {
            *triangle = &faces[item.face as usize];
        }
        let corner = |i: usize| move |lane: usize| triangles[lane].corners[i];
        let [a, b, c] = longest_edge_first([
            gather(simd, corner(0)),
            gather(simd, corner(1)),
            gather(simd, corner(2)),
        ]);
        let start = minus(scaled(minus(a, splat(simd, space.origin)), scale), splat(simd, anchor));
        let (base, side) = (scaled(minus(b, a), scale), scaled(minus(c, a), scale));
        for (columns, corner) in
            corners.iter_mut().zip([start, plus(start, base), plus(start, side)])
        {
            for (column, values) in columns.iter_mut().zip(corner) {
                store(column, first, values);
            }
            reach_sq = reach_sq.max(dot(corner, corner));
        }
        (areas[half], bases[half]) = (cross(base, side), base);

        let length = dot(base, base).sqrt();
        let along = select(
            length.simd_gt(SHORTEST_LENGTH),
            scaled(base, (zero + 1.0) / length),
            splat(simd, Vec3::AXES[0]),
        );
        let mut normal = gather(simd, |lane| triangles[lane].normal);
        if dot(normal, normal).simd_eq(0.0).any_true() {
            normal = gather(simd, |lane| match triangles[lane].is_degenerate() {
                true => Vec3::new(along[0][lane], along[1][lane], along[2][lane]).perpendicular(),
                false => triangles[lane].normal,
            });
        }
        let (across, left) = (cross(normal, along), dot(side, along).max(0.0).min(length));
        let origin = [dot(start, along) + left, dot(start, across), dot(start, normal)];
        let shape = [left, length - left, dot(side, across).max(0.0)];
        for (i, axis) in [along, across, normal].into_iter().enumerate() {
            for (column, values) in
                block.frame[i].iter_mut().zip([axis[0], axis[1], axis[2], -origin[i]])
            {
                store(column, first, values);
            }
            store(&mut block.shape[i], first, shape[i]);
        }
    }
    block.slack = space.slack(anchor, reach_sq.reduce_max().sqrt()) as f32;
    block.links.iter_mut().zip(items).for_each(|(link, item)| *link = item.face);
    for lane in items.len()..WIDTH {
        block.frame[2][3][lane] = f32::INFINITY;
    }

    let (largest, mut sum) = (splat(simd, longest(areas)), [zero; 3]);
    for area in areas {
        sum = plus(sum, scaled(area, (zero + 1.0).copysign(dot(area, largest))));
    }
    let normal = Vec3::new(sum[0].reduce_sum(), sum[1].reduce_sum(), sum[2].reduce_sum());
    (block, Cluster { anchor, corners, normal, longest_edge: longest(bases) })
}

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
