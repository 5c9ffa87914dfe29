//! kNN and radius queries on a point cloud: their inputs, results and error bounds.

pub mod cell;
pub mod links;
pub mod margin;
pub mod pairs;
pub mod probe;
pub mod tiling;
pub mod torus;

use std::marker::PhantomData;
use std::ops::Range;

use crate::geometry::{Points, Vec3};
use crate::runtime::memory::prefetch_line;
use cell::Shift;

/// The most points of a cloud, so that an index fits in 32 bits with room to spare.
pub const MAX_POINTS: usize = (1 << 32) - (1 << 16);

/// The points whose neighbors are wanted.
#[derive(Clone, Copy, Debug)]
pub enum Queries<'a> {
    /// Any points.
    Given(Points<'a>),
    /// Each point of the cloud, in its order.
    Own {
        /// Whether a point leaves itself out of its row. Its duplicates stay.
        exclude_self: bool,
    },
}

impl Queries<'_> {
    /// The number of rows, for a cloud of `own` points.
    pub fn len(&self, own: usize) -> usize {
        match self {
            Self::Given(points) => points.len(),
            Self::Own { .. } => own,
        }
    }

    /// Whether row `i` leaves out point `i`.
    pub fn excludes_self(&self) -> bool {
        matches!(self, Self::Own { exclude_self: true })
    }
}

/// How far each query looks. It is inclusive, and may be infinite.
#[derive(Clone, Copy, Debug)]
pub enum Radius<'a> {
    /// One for all.
    Same(f64),
    /// One for each row.
    Each(&'a [f64]),
}

impl Radius<'_> {
    /// That of a row.
    #[inline(always)]
    pub fn of(self, row: usize) -> f64 {
        match self {
            Self::Same(radius) => radius,
            Self::Each(radii) => radii[row],
        }
    }

    /// The largest.
    pub fn max(self) -> f64 {
        match self {
            Self::Same(radius) => radius,
            Self::Each(radii) => radii.iter().copied().fold(0.0, f64::max),
        }
    }

    /// The [`largest_square`] of each of at most `N` rows. Spare places repeat the first.
    #[inline(always)]
    pub fn limits_sq<const N: usize>(self, rows: &[usize]) -> [f64; N] {
        let mut limits_sq = [largest_square(self.of(rows[0])); N];
        if let Self::Each(radii) = self {
            limits_sq
                .iter_mut()
                .zip(rows)
                .for_each(|(own, &row)| *own = largest_square(radii[row]));
        }
        limits_sq
    }
}

impl From<f64> for Radius<'_> {
    fn from(radius: f64) -> Self {
        Self::Same(radius)
    }
}

/// The square of the distance that is returned. Every device repeats these operations.
#[inline(always)]
pub fn distance_sq(query: Vec3, point: Vec3) -> f64 {
    (point - query).length_sq()
}

/// The largest square whose root, as it is rounded, is at most `radius`.
///
/// A radius is judged on the returned distance, and several squares share one root.
#[inline]
pub fn largest_square(radius: f64) -> f64 {
    let mut square = (radius * radius).min(f64::MAX);
    while square.sqrt() > radius {
        square = square.next_down();
    }
    while square < f64::MAX && square.next_up().sqrt() <= radius {
        square = square.next_up();
    }
    square
}

/// The index of a missing entry, whose distance is infinite.
pub const NO_POINT: i64 = -1;

/// How a result is cut into rows.
#[derive(Clone, Copy, Debug)]
pub enum Rows<'a> {
    /// Every row has this length, as in a kNN result.
    Even(usize),
    /// CSR offsets: where each row starts, and then where the last one ends.
    Ragged(&'a [u64]),
}

impl Rows<'_> {
    /// The entries of all the rows before this one.
    #[inline(always)]
    pub fn start(&self, row: usize) -> usize {
        match *self {
            Self::Even(len) => row * len,
            Self::Ragged(offsets) => offsets[row] as usize,
        }
    }

    /// The entries of a row.
    #[inline(always)]
    pub fn entries(&self, row: usize) -> Range<usize> {
        self.start(row)..self.start(row + 1)
    }
}

/// The arrays of a result, shared among the threads that fill them.
pub struct Table<'a> {
    /// How they are cut.
    pub rows: Rows<'a>,
    distance: *mut f64,
    index: *mut i64,
    /// Null unless the cloud is periodic.
    shift: *mut Shift,
    len: usize,
    borrow: PhantomData<&'a mut ()>,
}

// SAFETY: the arrays are borrowed mutably, and `row` leaves it to callers to keep rows apart.
unsafe impl Sync for Table<'_> {}
// SAFETY: as above.
unsafe impl Send for Table<'_> {}

/// The entries of one query, nearest first.
pub struct Row<'a> {
    /// The distances.
    pub distance: &'a mut [f64],
    /// The points' indices.
    pub index: &'a mut [i64],
}

impl<'a> Table<'a> {
    /// Two arrays of one length.
    pub fn new(rows: Rows<'a>, distance: &'a mut [f64], index: &'a mut [i64]) -> Self {
        assert_eq!(distance.len(), index.len());
        assert!(!matches!(rows, Rows::Ragged(offsets) if !offsets.is_sorted()));
        let len = index.len();
        let distance = distance.as_mut_ptr();
        let index = index.as_mut_ptr();
        Self { rows, distance, index, shift: std::ptr::null_mut(), len, borrow: PhantomData }
    }

    /// With the shifts that a periodic cloud needs, which are zero. No shifts leave it as it is.
    pub fn with_shifts(self, shift: &'a mut [Shift]) -> Self {
        if shift.is_empty() {
            return self;
        }
        assert_eq!(shift.len(), self.len);
        Self { shift: shift.as_mut_ptr(), ..self }
    }

    /// As [`Table::arrays`], with any shifts.
    pub fn columns(&mut self) -> (&mut [f64], &mut [i64], &mut [Shift]) {
        let shift = match self.shift.is_null() {
            true => &mut [],
            // SAFETY: this is the array that was borrowed, and no row is out.
            false => unsafe { std::slice::from_raw_parts_mut(self.shift, self.len) },
        };
        let (distance, index) = self.arrays();
        (distance, index, shift)
    }

    /// The shifts of a row, if it has any.
    ///
    /// # Safety
    /// As for [`Table::row`].
    #[inline(always)]
    #[allow(clippy::mut_from_ref)]
    pub unsafe fn shifts(&self, row: usize) -> &mut [Shift] {
        let entries = self.rows.entries(row);
        assert!(entries.start <= entries.end && entries.end <= self.len);
        match self.shift.is_null() {
            true => &mut [],
            // SAFETY: the range is within the array, and overlaps that of no other row.
            false => unsafe {
                std::slice::from_raw_parts_mut(self.shift.add(entries.start), entries.len())
            },
        }
    }

    /// The distances and the indices of all the rows.
    pub fn arrays(&mut self) -> (&mut [f64], &mut [i64]) {
        use std::slice::from_raw_parts_mut as whole;
        // SAFETY: these are the arrays that were borrowed, and no row is out.
        unsafe { (whole(self.distance, self.len), whole(self.index, self.len)) }
    }

    /// The entries of a row.
    ///
    /// # Safety
    /// Nothing else may use this row for as long as the result lives.
    #[inline(always)]
    pub unsafe fn row(&self, row: usize) -> Row<'_> {
        let entries = self.rows.entries(row);
        assert!(entries.start <= entries.end && entries.end <= self.len);
        // SAFETY: the range is within both arrays, and overlaps that of no other row.
        unsafe {
            use std::slice::from_raw_parts_mut as part;
            Row {
                distance: part(self.distance.add(entries.start), entries.len()),
                index: part(self.index.add(entries.start), entries.len()),
            }
        }
    }
}

impl Row<'_> {
    /// Prefetches the first entries, and returns the row's length.
    #[inline(always)]
    pub fn prefetch(&self) -> usize {
        let len = self.index.len();
        let fetch = |at| {
            prefetch_line(self.distance.as_ptr().wrapping_add(at));
            prefetch_line(self.index.as_ptr().wrapping_add(at));
        };
        fetch(0);
        if len > 1 {
            (1..len.min(64).div_ceil(8)).for_each(|line| fetch(8 * line));
            fetch(len - 1);
        }
        len
    }

    /// Takes as many pairs of a distance and an index as fit. The rest of the row is missing.
    #[inline(always)]
    pub fn fill(self, mut found: impl Iterator<Item = (f64, u32)>) {
        for slots in self.distance.iter_mut().zip(self.index) {
            (*slots.0, *slots.1) =
                found.next().map_or((f64::INFINITY, NO_POINT), |(at, index)| (at, index.into()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_square_is_the_last_within_the_radius() {
        for radius in [0.0, 1e-320, 1e-160, 0.1, 1.0, 3f64.sqrt(), 1e9, 1e154] {
            let square = largest_square(radius);
            assert!(square.sqrt() <= radius && square.next_up().sqrt() > radius, "{radius}");
        }
        assert_eq!(largest_square(f64::INFINITY), f64::MAX);
    }
}
