//! Periodic cells. kernels/cloud/cell.cuh is the twin.
//!
//! The image of a point with the shift S is `(point - query) + translation(S)` from a query, in just
//! these operations, so a pair has one distance from both of its ends. Shifts are searched for in a
//! reduced basis, whose whole numbers are called steps. That basis bears on no answer.

use bytemuck::{Pod, Zeroable};

use crate::backend::DeviceError;
use crate::geometry::{Bounds, SHORTEST_LENGTH, Vec3};

/// Whole numbers of the lattice vectors.
pub type Shift = [i32; 3];

/// A cell whose vectors are so many times as long as it is wide across them is flat.
const MAX_SKEW: f64 = 1e6;
/// Coordinates and radii of up to so many widths of the cell have shifts that fit in 32 bits.
const MAX_WIDTHS: f64 = (1 << 27) as f64;
/// The rounding errors of wrapping and shifting, relative to the lengths involved.
pub const CELL_ROUNDING: f64 = 64.0 * f64::EPSILON;
/// Shorter distances have squares that underflow.
pub const UNDERFLOW_LENGTH: f64 = 1e-150;

/// In a reduced basis, the nearest image is at most so many steps from the rounded fractions.
pub const NEAREST_STEPS: i32 = 3;

/// A lattice of up to three vectors.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Cell {
    /// As they were given, but zero on an open axis.
    pub vectors: [Vec3; 3],
    /// The dual of the reduced basis, which is zero on an open axis, and its lengths.
    pub duals: [Vec3; 3],
    /// See `duals`.
    pub dual_lengths: [f64; 3],
    /// The lengths of the reduced basis, shortest first, and then zeros for the open axes.
    pub lengths: [f64; 3],
    /// How much the given vectors magnify a rounding error; zero if all axes are open.
    pub skew: f64,
    /// The largest coordinate or radius that can be served.
    pub limit: f64,
    /// The shift of one step along each reduced vector.
    pub steps: [Shift; 3],
    /// The number of periodic axes.
    pub axes: u32,
}

impl Cell {
    /// No axis is periodic, so a point is its only image.
    pub const OPEN: Self = Self {
        vectors: [Vec3::ZERO; 3],
        duals: [Vec3::ZERO; 3],
        dual_lengths: [0.0; 3],
        lengths: [0.0; 3],
        skew: 0.0,
        limit: f64::INFINITY,
        steps: AXIS_STEPS,
        axes: 0,
    };

    /// `None` if the finite `vectors` of the periodic axes are flat.
    pub fn new(vectors: [Vec3; 3], periodic: [bool; 3]) -> Option<Self> {
        let axes = || (0..3).filter(|&axis| periodic[axis]);
        let vectors = [0, 1, 2].map(|axis| if periodic[axis] { vectors[axis] } else { Vec3::ZERO });
        let given = duals_of(vectors, periodic);
        let skew: f64 = axes().map(|axis| vectors[axis].length() * given[axis].length()).sum();
        let is_long = axes().all(|axis| vectors[axis].length() >= SHORTEST_LENGTH);
        if !(is_long && skew <= MAX_SKEW) {
            return None;
        }
        let limit = MAX_WIDTHS / given.iter().map(|dual| dual.length()).fold(0.0, f64::max);
        let mut cell = Self { vectors, skew, limit, axes: axes().count() as u32, ..Self::OPEN };
        while cell.shorten(periodic) {}
        let reduced = cell.steps.map(|shift| cell.translation(shift));
        cell.duals = duals_of(reduced, periodic);
        cell.dual_lengths = cell.duals.map(Vec3::length);
        cell.lengths = reduced.map(Vec3::length);
        cell.lengths.sort_by(|a, b| (*a == 0.0).cmp(&(*b == 0.0)).then(a.total_cmp(b)));
        Some(cell)
    }

    /// One round of a greedy reduction. Small gains are passed over, so that the usual triclinic
    /// cells keep their basis.
    fn shorten(&mut self, periodic: [bool; 3]) -> bool {
        let mut has_changed = false;
        for axis in (0..3).filter(|&axis| periodic[axis]) {
            let others = [(axis + 1) % 3, (axis + 2) % 3];
            let own = self.translation(self.steps[axis]);
            // The quotient is NaN on an open axis, which converts to zero.
            let [a, b] = others.map(|other| {
                let vector = self.translation(self.steps[other]);
                (own.dot(vector) / vector.length_sq()).round() as i32
            });
            let [u, v] = others.map(|other| i32::from(periodic[other]));
            let less = |counts: [i32; 2]| {
                let mut steps = [1; 3];
                (steps[others[0]], steps[others[1]]) = (-counts[0], -counts[1]);
                self.shift(steps)
            };
            let length = |shift: &Shift| self.translation(*shift).length();
            let trials = [[a, 0], [0, b], [u, v], [u, -v], [-u, v], [-u, -v]].map(less);
            let is_gain = |best: &Shift| {
                let taken = self.translation(shift_less(self.steps[axis], *best));
                own.dot(taken) > 0.6 * taken.length_sq()
            };
            let gains = trials.into_iter().filter(is_gain);
            if let Some(best) = gains.min_by(|a, b| length(a).total_cmp(&length(b))) {
                self.steps[axis] = best;
                has_changed = true;
            }
        }
        has_changed
    }

    /// Refuses a coordinate that is too large for the cell.
    pub fn check_magnitude(&self, magnitude: f64) -> Result<(), DeviceError> {
        if magnitude <= self.limit {
            return Ok(());
        }
        Err(DeviceError::unsupported(format!(
            "a coordinate of {magnitude:e} is too large for the cell, whose shifts reach only to {:.1e}; \
             wrap it, or make it NaN if it stands for no point",
            self.limit
        )))
    }

    /// Whether steps are shifts.
    pub fn keeps_basis(&self) -> bool {
        self.steps == AXIS_STEPS
    }

    /// The vector of a shift.
    #[inline(always)]
    pub fn translation(&self, [i, j, k]: Shift) -> Vec3 {
        let [a, b, c] = self.vectors;
        a * f64::from(i) + b * f64::from(j) + c * f64::from(k)
    }

    /// The square of the distance that is returned for an image.
    #[inline(always)]
    pub fn distance_sq(&self, query: Vec3, point: Vec3, shift: Shift) -> f64 {
        (point - query + self.translation(shift)).length_sq()
    }

    /// The shift of some steps. Its terms may overflow where their sum does not.
    #[inline(always)]
    pub fn shift(&self, [i, j, k]: Shift) -> Shift {
        let [a, b, c] = self.steps;
        let term = |steps: i32, each: i32| steps.wrapping_mul(each);
        let sum = |n: usize| term(i, a[n]).wrapping_add(term(j, b[n])).wrapping_add(term(k, c[n]));
        [sum(0), sum(1), sum(2)]
    }

    /// A vector in steps, with their fractions.
    #[inline(always)]
    pub fn fractions(&self, vector: Vec3) -> Vec3 {
        let [a, b, c] = self.duals;
        Vec3::new(a.dot(vector), b.dot(vector), c.dot(vector))
    }

    /// What rounding can add to a distance of up to `bound`, between points whose coordinates are of
    /// up to this `magnitude`, if either is moved by a shift.
    #[inline(always)]
    pub fn margin(&self, magnitude: f64, bound: f64) -> f64 {
        CELL_ROUNDING * (self.skew * (magnitude + bound) + bound) + UNDERFLOW_LENGTH
    }

    /// The steps that could lead to within `reach` of a box of fractions.
    #[inline(always)]
    pub fn steps_into(&self, fractions: Bounds, reach: f64) -> StepBox {
        self.steps_along(fractions, [reach; 3])
    }

    /// The same with a reach for each axis.
    #[inline(always)]
    pub fn steps_along(&self, Bounds { min, max }: Bounds, reach: [f64; 3]) -> StepBox {
        let [x, y, z] = self.dual_lengths;
        let extra = Vec3::new(x * reach[0], y * reach[1], z * reach[2]);
        let (min, max) = (min - extra, max + extra);
        StepBox {
            low: [whole(min.x.ceil()), whole(min.y.ceil()), whole(min.z.ceil())],
            high: [whole(max.x.floor()), whole(max.y.floor()), whole(max.z.floor())],
        }
    }

    /// Any image has at least `count` others of its point within this distance, along the shortest
    /// so many `axes`.
    pub fn spread(&self, count: usize, axes: u32) -> f64 {
        let with = |axes: usize| {
            let side = (count as f64 + 1.0).powf(1.0 / axes as f64).ceil();
            (side / 2.0).floor() * self.lengths[..axes].iter().sum::<f64>()
        };
        (1..=axes as usize).map(with).fold(f64::INFINITY, f64::min)
    }

    /// How far along the periodic axes an image within `bound` can be, if it must also be among
    /// its point's nearest, which are within `aside` along them. Far from a slab or a wire that is
    /// much less than the bound, but ever more images tie as they are rounded.
    #[inline(always)]
    pub fn reach_aside(&self, aside: f64, bound: f64) -> f64 {
        bound.min(aside + bound * CELL_ROUNDING.sqrt())
    }

    /// The least [`Cell::distance_sq`] of any image of `to`.
    #[inline(always)]
    pub fn nearest_image_sq(&self, from: Vec3, to: Vec3) -> f64 {
        let back = self.fractions(from - to);
        let rounded = [back.x, back.y, back.z].map(|steps| steps.round() as i32);
        let offset = to - from + self.translation(self.shift(rounded));
        let (left, mut least) = (self.fractions(offset).to_array(), offset.length_sq());
        let along = |axis: usize| self.translation(self.steps[axis]) * left[axis];
        let reach = self.reach_aside((along(0) + along(1) + along(2)).length(), least.sqrt());
        let margin = self.margin(from.max_abs() + to.max_abs(), reach);
        let StepBox { low, high } =
            self.steps_into(Bounds { min: back, max: back }, reach + margin);
        let low = [0, 1, 2].map(|n| low[n].max(rounded[n] - NEAREST_STEPS));
        let high = [0, 1, 2].map(|n| high[n].min(rounded[n] + NEAREST_STEPS));
        StepBox { low, high }.for_each(
            #[inline(always)]
            |steps| least = least.min(self.distance_sq(from, to, self.shift(steps))),
        );
        least
    }
}

/// The nearest whole number, ties to even, in one addition. The cell's limit keeps it in range.
#[inline(always)]
pub(super) fn whole(value: f64) -> i32 {
    (value + 1.5 * (1u64 << 52) as f64).to_bits() as i32
}

const AXIS_STEPS: [Shift; 3] = [[1, 0, 0], [0, 1, 0], [0, 0, 1]];

/// The dual basis within the span of the periodic vectors. It is not finite if they are flat.
fn duals_of(mut vectors: [Vec3; 3], periodic: [bool; 3]) -> [Vec3; 3] {
    let Some(first) = periodic.iter().position(|&is_periodic| is_periodic) else {
        return [Vec3::ZERO; 3];
    };
    let (second, third) = ((first + 1) % 3, (first + 2) % 3);
    let across = |a: Vec3, b: Vec3| a.unit_or_zero().cross(b.unit_or_zero());
    if !periodic[second] {
        vectors[second] = match periodic[third] {
            true => across(vectors[third], vectors[first]),
            false => vectors[first].unit_or_zero().perpendicular(),
        };
    }
    if !periodic[third] {
        vectors[third] = across(vectors[first], vectors[second]);
    }
    [0, 1, 2].map(|axis| {
        let normal = across(vectors[(axis + 1) % 3], vectors[(axis + 2) % 3]);
        if periodic[axis] { normal / normal.dot(vectors[axis]) } else { Vec3::ZERO }
    })
}

/// The difference of two shifts.
#[inline(always)]
pub fn shift_less(a: Shift, b: Shift) -> Shift {
    [a[0].wrapping_sub(b[0]), a[1].wrapping_sub(b[1]), a[2].wrapping_sub(b[2])]
}

/// The steps between two corners, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Zeroable)]
#[allow(missing_docs)]
pub struct StepBox {
    pub low: Shift,
    pub high: Shift,
}

impl StepBox {
    /// No step at all.
    pub const HOME: Self = Self { low: [0; 3], high: [0; 3] };

    /// The number of steps on each axis.
    #[inline(always)]
    pub fn sides(self) -> [usize; 3] {
        let side =
            |n: usize| (i64::from(self.high[n]) - i64::from(self.low[n]) + 1).max(0) as usize;
        [side(0), side(1), side(2)]
    }

    /// The number of steps, or the most that a `usize` holds.
    #[inline(always)]
    pub fn count(self) -> usize {
        let [i, j, k] = self.sides();
        i.saturating_mul(j).saturating_mul(k)
    }

    /// Visits them in lexicographic order. One flat loop mispredicts less than three would.
    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(Shift)) {
        let (Self { low, high }, [mut i, mut j, mut k]) = (self, self.low);
        for _ in 0..self.count() {
            visit([i, j, k]);
            let ends_row = k == high[2];
            let ends_plane = ends_row & (j == high[1]);
            k = std::hint::select_unpredictable(ends_row, low[2], k.wrapping_add(1));
            j = std::hint::select_unpredictable(
                ends_plane,
                low[1],
                j.wrapping_add(ends_row.into()),
            );
            i = i.wrapping_add(ends_plane.into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cell(rows: [[f64; 3]; 3], periodic: [bool; 3]) -> Option<Cell> {
        Cell::new(rows.map(Vec3::from), periodic)
    }

    #[test]
    fn a_sheared_cube_is_reduced_to_a_cube() {
        let rows = [[1.0, 0.0, 0.0], [40.0, 1.0, 0.0], [-7.0, 90.0, 1.0]];
        let sheared = cell(rows, [true; 3]).unwrap();
        assert_eq!(sheared.lengths, [1.0; 3]);
        assert_eq!(sheared.nearest_image_sq(Vec3::ZERO, Vec3::new(5.25, -3.5, 8.0)), 0.3125);
    }

    #[test]
    fn the_nearest_image_is_found_in_skewed_long_and_thin_cells() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut any =
            |size: f64| Vec3::new(rng.f64() - 0.5, rng.f64() - 0.5, rng.f64() - 0.5) * size;
        for round in 0..600 {
            let sizes = [[1.0; 3], [1.0, 1.0, 12.0], [12.0, 1.0, 12.0]][round % 3];
            let cell = Cell::new(sizes.map(&mut any), [true, round % 5 > 0, true]).unwrap();
            let (from, to) = (any(30.0), any(30.0));
            let found = cell.nearest_image_sq(from, to);
            let back = cell.fractions(from - to);
            cell.steps_into(Bounds { min: back, max: back }, found.sqrt())
                .for_each(|steps| assert!(cell.distance_sq(from, to, cell.shift(steps)) >= found));
        }
    }

    #[test]
    fn only_the_periodic_vectors_must_not_be_flat() {
        let rows = [[2.0, 0.0, 0.0], [4.0, 0.0, 0.0], [0.0, 1.0, 1.0]];
        assert_eq!(cell(rows, [true; 3]), None);
        assert_eq!(cell(rows, [true, true, false]), None);
        assert_eq!(cell(rows, [false; 3]), Some(Cell::OPEN));
        let slab = cell(rows, [true, false, true]).unwrap();
        assert_eq!(slab.nearest_image_sq(Vec3::ZERO, Vec3::new(7.0, 13.0, 7.0)), 19.0);
        assert_eq!(cell([[0.0; 3]; 3], [false, true, false]), None);
    }
}
