//! Fits a frame to each triangle of a leaf: that of its longest edge, with the origin under its apex.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::items::Item;
use super::local::LocalSpace;
use super::{Block, Column, WIDTH};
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
pub fn fit<S: Simd>(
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
