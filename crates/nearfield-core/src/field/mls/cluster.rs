//! The far field: a cluster's terms by a multipole expansion, with bounds on their errors.
//!
//! Let q run over the cluster from its centroid, at most r long, and let the point lie at distance
//! d along the unit vector u. Both integrands are expanded to second order in q / d. With m the
//! integral of |q|^3, the rest is at most `10 m / (d - r)^6` for the weight, by the Gegenbauer
//! series, and `4 m / (d - r)^5` for the solid angle, by the Legendre series.
//!
//! The field takes each face's solid angle without its sign, so normals are turned towards the
//! cluster's axis. Where some faces may still show their backs, the mean of |h|, the distance to
//! their planes, lies between |mean h| and the root of the mean of h^2. The middle of that is taken.

use bytemuck::{Pod, Zeroable};
use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::exact::{Sums, towards};
use super::{Column, LANES};
use crate::geometry::lanes::{dot, load};
use crate::geometry::{Triangle, Vec3};

/// More than the rounding of the mean of (h / d)^2.
pub const SQUARE_ROUNDING: f64 = 16.0 * f64::EPSILON;
/// The error that a cluster's backs may add, as a multiple of what its expansion may.
pub const EDGE_ON: f64 = 4.0;

/// The axes in each product of two, and of three, in the order of the coefficients.
const PAIRS: [[usize; 2]; 6] = [[0, 0], [0, 1], [0, 2], [1, 1], [1, 2], [2, 2]];
#[rustfmt::skip]
const TRIPLES: [[usize; 3]; 10] = [
    [0, 0, 0], [0, 0, 1], [0, 0, 2], [0, 1, 1], [0, 1, 2], [0, 2, 2], [1, 1, 1], [1, 1, 2],
    [1, 2, 2], [2, 2, 2],
];

/// A cluster in each lane. The layout is that of `Group` in mls.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Group {
    centre: [Column; 3],
    radius: Column,
    area: Column,
    /// The integral of |q|^3, and the area times the rounding of the centroid.
    third_moment: Column,
    drift: Column,
    /// No normal is farther than `cone` from `axis`, and no plane than `depth` from the centre.
    axis: [Column; 3],
    cone: Column,
    depth: Column,
    /// The means of n n, of n (n . q), of (n . q)^2 and of n . q, which give those of h^2 and h.
    normal_second: [Column; 6],
    normal_depth: [Column; 3],
    depth_second: Column,
    depth_first: Column,
    /// The coefficients of the polynomials in u.
    weight_second: [Column; 6],
    angle_zeroth: [Column; 3],
    angle_first: [Column; 6],
    angle_second: [Column; 10],
    /// What lies below each lane.
    pub(super) links: [u32; LANES],
    /// A bit for each lane in use.
    pub(super) used: u32,
    padding: [u32; 7],
}

/// Where the coefficient of a product of axes is kept.
fn slot<const N: usize>(products: &[[usize; N]], mut axes: [usize; N]) -> usize {
    axes.sort_unstable();
    products.partition_point(|&product| product < axes)
}

impl Group {
    /// Puts a cluster in a lane.
    #[allow(clippy::needless_range_loop, reason = "the indices are those of tensors")]
    pub(super) fn set(&mut self, lane: usize, faces: &[Triangle], link: u32) {
        let base = faces[0].corners[0];
        let turned = |face: &Triangle, axis: Vec3| face.normal * face.normal.dot(axis).signum();
        let (mut area, mut moment, mut axis) = (0.0, Vec3::ZERO, Vec3::ZERO);
        for face in faces {
            let ([a, b, c], size) = (face.corners.map(|corner| corner - base), face.area());
            (area, moment) = (area + size, moment + (a + b + c) * (size / 3.0));
            axis = axis + turned(face, axis) * size;
        }
        let centre = base + moment / area;
        let axis = axis.unit_or_zero();

        // The integrals of n, q q, n q and n q q.
        let (mut n0, mut qq, mut nq, mut nqq) =
            ([0.0; 3], [[0.0; 3]; 3], [[0.0; 3]; 3], [[[0.0; 3]; 3]; 3]);
        for face in faces {
            let ([a, b, c], normal) = (face.corners.map(|at| at - centre), turned(face, axis));
            let (third, n) = (face.area() / 3.0, normal.to_array());
            self.cone[lane] = self.cone[lane].max((normal - axis).length());
            self.depth[lane] = self.depth[lane].max(normal.dot(a).abs());
            let (share, depth) = (face.area() / area, normal.dot(a));
            self.depth_first[lane] += share * depth;
            self.depth_second[lane] += share * depth * depth;
            for i in 0..3 {
                self.normal_depth[i][lane] += share * n[i] * depth;
                (0..3).for_each(|j| {
                    self.normal_second[slot(&PAIRS, [i, j])][lane] += share * n[i] * n[j]
                });
            }
            for (from, to) in [(a, b), (b, c), (c, a)] {
                self.radius[lane] = self.radius[lane].max(from.length());
                self.third_moment[lane] += third * from.length().powi(3);
                // The middles of the edges integrate a quadratic exactly.
                let q = ((from + to) * 0.5).to_array();
                for i in 0..3 {
                    n0[i] += third * n[i];
                    for j in 0..3 {
                        qq[i][j] += third * q[i] * q[j];
                        nq[i][j] += third * n[i] * q[j];
                        (0..3).for_each(|k| nqq[i][j][k] += third * n[i] * q[j] * q[k]);
                    }
                }
            }
        }

        // Terms of a lower degree in u are raised by u . u = 1.
        for i in 0..3 {
            self.centre[i][lane] = centre.to_array()[i];
            self.axis[i][lane] = axis.to_array()[i];
            self.angle_zeroth[i][lane] = n0[i];
            for j in 0..3 {
                self.weight_second[slot(&PAIRS, [i, j])][lane] += 7.5 * qq[i][j];
                self.weight_second[slot(&PAIRS, [i, i])][lane] -= 1.5 * qq[j][j];
                self.angle_first[slot(&PAIRS, [i, j])][lane] += 3.0 * nq[i][j];
                self.angle_first[slot(&PAIRS, [i, i])][lane] -= nq[j][j];
                for k in 0..3 {
                    self.angle_second[slot(&TRIPLES, [i, j, k])][lane] += 7.5 * nqq[i][j][k];
                    self.angle_second[slot(&TRIPLES, [i, j, j])][lane] -=
                        1.5 * nqq[i][k][k] + 3.0 * nqq[k][k][i];
                }
            }
        }
        self.area[lane] = area;
        self.drift[lane] = area * centre.length() * f64::EPSILON;
        (self.links[lane], self.used) = (link, self.used | 1 << lane);
    }

    /// Adds the clusters whose errors are within `strictness` of their size, and returns a bit for
    /// each of the others.
    #[inline(always)]
    pub(super) fn add<S: Simd>(
        &self,
        simd: S,
        point: Vec3,
        strictness: f64,
        sums: &mut Sums<S>,
        errors: &mut Sums<S>,
    ) -> u32 {
        macro_rules! column {
            ($column:expr) => {
                f64x8::load_array_ref(simd, &$column)
            };
        }
        let (zero, offset) = (f64x8::splat(simd, 0.0), towards(simd, &self.centre, point));
        let (distance, area) = (dot(offset, offset).sqrt(), column!(self.area));
        let gap = distance - column!(self.radius);
        let (by_distance, by_gap) = ((zero + 1.0) / distance, (zero + 1.0) / gap);
        let (by_square, by_gap_cube) = (by_distance * by_distance, by_gap * by_gap * by_gap);

        let rest = column!(self.third_moment) * by_gap_cube;
        let angle_error = rest * 4.0 * (by_gap * by_gap);
        let weight_error = (rest * 10.0 + column!(self.drift) * 3.0 * by_gap) * by_gap_cube;
        let size = area * by_square;
        let is_close =
            gap.simd_gt(0.0) & (angle_error + weight_error * distance).simd_le(size * strictness);
        if is_close.to_bitmask() as u32 & self.used == 0 {
            return self.used;
        }

        let u = [offset[0] * by_distance, offset[1] * by_distance, offset[2] * by_distance];
        let (mut weight, mut first, mut second, mut square) = (zero, zero, zero, zero);
        for (at, [i, j]) in PAIRS.into_iter().enumerate() {
            weight += column!(self.weight_second[at]) * (u[i] * u[j]);
            first += column!(self.angle_first[at]) * (u[i] * u[j]);
            square += column!(self.normal_second[at]) * (u[i] * u[j]);
        }
        for (at, [i, j, k]) in TRIPLES.into_iter().enumerate() {
            second += column!(self.angle_second[at]) * (u[i] * u[j] * u[k]);
        }
        let zeroth = dot(load(simd, &self.angle_zeroth), u);
        let mixed = dot(load(simd, &self.normal_depth), u) * 2.0;
        let square = square + (column!(self.depth_second) * by_distance - mixed) * by_distance;
        let mean = zeroth - area * column!(self.depth_first) * by_distance;
        let uncertainty = (area * (square.abs() + SQUARE_ROUNDING).sqrt() - mean.abs()).abs();
        let excess = column!(self.cone) + column!(self.depth) * by_distance
            - dot(load(simd, &self.axis), u).abs();
        let backs = excess.simd_gt(0.0).select(uncertainty * 0.5 * distance * by_gap_cube, zero);
        // Few clusters are seen edge on, so each may err more.
        let is_taken = is_close & backs.simd_le(size * (EDGE_ON * strictness));
        let taken = is_taken.to_bitmask() as u32 & self.used;

        let angle =
            (zeroth + (first + second * by_distance) * by_distance).abs() * by_square + backs;
        let weight = (area + weight * by_square) * by_square * by_distance;
        let counts = fearless_simd::mask64x8::from_bitmask(simd, taken.into());
        sums.angle += counts.select(angle, zero);
        sums.weight += counts.select(weight, zero);
        errors.angle += counts.select(angle_error + backs, zero);
        errors.weight += counts.select(weight_error, zero);
        self.used & !taken
    }
}
