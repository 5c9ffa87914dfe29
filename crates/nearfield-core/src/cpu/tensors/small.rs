//! kNN in a cloud that is too small to repay a BVH: all the distances, and then the least, k times.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::backend::batch::NeighborBatch;
use crate::cloud::{NO_POINT, Queries, Table};
use crate::geometry::{Points, Vec3};

const LANES: usize = 8;
const MAX_POINTS: usize = 128;
/// The most points times `k`.
const MAX_READS: u64 = 512;

pub fn is_faster(batch: &NeighborBatch) -> bool {
    let (queries, points) = (batch.queries.rows as usize, batch.points.rows as usize);
    queries.max(points) <= MAX_POINTS && batch.k.saturating_mul(points as u64) <= MAX_READS
}

#[inline(always)]
fn or_nan(point: Vec3) -> [f64; 3] {
    if point.is_finite() { point.to_array() } else { [f64::NAN; 3] }
}

/// The search for k = 1, with a query in each lane. It compares squares.
#[inline(always)]
fn nearest<S: Simd>(
    simd: S,
    points: Points<'_>,
    queries: Points<'_>,
    radius: f64,
    (distances, indices): (&mut [f64], &mut [i64]),
) {
    let all = &mut [[0.0; 3]; MAX_POINTS][..points.len()];
    all.iter_mut().enumerate().for_each(|(row, point)| *point = or_nan(points.at(row)));
    for first in (0..queries.len()).step_by(LANES) {
        let rows = first..queries.len().min(first + LANES);
        let mut columns = [[0.0; LANES]; 3];
        for row in rows.clone() {
            for (column, value) in columns.iter_mut().zip(or_nan(queries.at(row))) {
                column[row - first] = value;
            }
        }
        let [x, y, z] = columns.map(|column| f64x8::load_array(simd, column));
        let far = f64x8::splat(simd, f64::INFINITY);
        // The least square, the least among the points before that one, and its point.
        let (mut least, mut earlier, mut nearest) = (far, far, far);
        for (point, number) in all.iter().zip(0i32..) {
            let (x, y, z) = (x - point[0], y - point[1], z - point[2]);
            let square = x * x + y * y + z * z;
            let is_less = square.simd_lt(least);
            (earlier, least) = (is_less.select(least, earlier), is_less.select(square, least));
            nearest = is_less.select(f64x8::splat(simd, number.into()), nearest);
        }
        let (least, earlier) = (least.sqrt(), earlier.sqrt());
        for (lane, row) in rows.enumerate() {
            let (mut distance, mut index) = (least[lane], nearest[lane] as i64);
            if distance == f64::INFINITY || distance > radius {
                (distance, index) = (f64::INFINITY, NO_POINT);
            } else if earlier[lane] == distance {
                // Two squares have one root.
                let ties =
                    |&point: &[f64; 3]| (Vec3::from(point) - queries.at(row)).length() == distance;
                index = all.iter().position(ties).map_or(index, |first| first as i64);
            }
            (distances[row], indices[row]) = (distance, index);
        }
    }
}

/// As `NeighborBackend::fill`, for a table of even rows.
#[inline(always)]
pub fn fill<S: Simd>(
    simd: S,
    points: Points<'_>,
    queries: Queries<'_>,
    radius: f64,
    table: &mut Table<'_>,
) {
    let (queries, excludes_self) = match queries {
        Queries::Given(given) => (given, false),
        Queries::Own { exclude_self } => (points, exclude_self),
    };
    let (all_distances, all_indices) = table.arrays();
    let k = all_indices.len() / queries.len();
    if k == 1 && !excludes_self {
        return nearest(simd, points, queries, radius, (all_distances, all_indices));
    }
    let mut columns = [[[f64::NAN; LANES]; 3]; MAX_POINTS / LANES];
    for row in 0..points.len() {
        for (column, value) in columns[row / LANES].iter_mut().zip(or_nan(points.at(row))) {
            column[row % LANES] = value;
        }
    }
    let far = f64x8::splat(simd, f64::INFINITY);
    let distances = &mut [far; MAX_POINTS / LANES][..points.len().div_ceil(LANES)];
    for (row, (found, indices)) in
        all_distances.chunks_mut(k).zip(all_indices.chunks_mut(k)).enumerate()
    {
        let query = or_nan(queries.at(row));
        for (distance, [x, y, z]) in distances.iter_mut().zip(&columns) {
            let x = f64x8::load_array_ref(simd, x) - query[0];
            let y = f64x8::load_array_ref(simd, y) - query[1];
            let z = f64x8::load_array_ref(simd, z) - query[2];
            let length = (x * x + y * y + z * z).sqrt();
            *distance = length.simd_le(radius).select(length, far);
        }
        if excludes_self {
            distances[row / LANES][row % LANES] = f64::INFINITY;
        }
        for (found, index) in found.iter_mut().zip(indices) {
            let mut least = far;
            for &distance in &*distances {
                least = least.min(distance);
            }
            *found = least.iter().fold(f64::INFINITY, |a, &b| if b < a { b } else { a });
            let mut ties = 0u128;
            for distance in distances.iter().rev() {
                ties = ties << LANES | u128::from(distance.simd_eq(*found).to_bitmask());
            }
            let first = ties.trailing_zeros() as usize;
            *index = NO_POINT;
            if *found < f64::INFINITY {
                (*index, distances[first / LANES][first % LANES]) = (first as i64, f64::INFINITY);
            }
        }
    }
}
