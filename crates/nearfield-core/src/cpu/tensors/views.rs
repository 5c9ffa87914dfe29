//! Reads and writes the arrays of a batch that is on the host. Every function here is unsafe for the
//! same reason: the addresses must hold what `backend::batch` says, and the places be within that.

use crate::backend::arrays::Strided;
use crate::backend::batch::{Clouds, Floats};
use crate::geometry::{Points, Vec3};

/// The value at an index of a contiguous array.
pub fn place<T>(start: u64, index: usize) -> *mut T {
    std::ptr::with_exposed_provenance_mut::<T>(start as usize).wrapping_add(index)
}

impl Strided {
    unsafe fn read<Narrow: Into<Wide>, Wide>(self, item: usize, row: usize, axis: usize) -> Wide {
        let (start, at) = (self.starting_at(item, row).start, axis * self.axis_stride as usize);
        // SAFETY: see the module.
        unsafe {
            match self.is_single {
                0 => place::<Wide>(start, at).read(),
                _ => place::<Narrow>(start, at).read().into(),
            }
        }
    }

    pub(super) unsafe fn number(self, item: usize, row: usize, axis: usize) -> f64 {
        // SAFETY: see the module.
        unsafe { self.read::<f32, f64>(item, row, axis) }
    }

    pub(super) unsafe fn integers(self, item: usize, row: usize) -> [i64; 3] {
        // SAFETY: see the module.
        [0, 1, 2].map(|axis| unsafe { self.read::<i32, i64>(item, row, axis) })
    }

    /// The first `len` rows of an item.
    pub(super) unsafe fn points<'a>(self, item: usize, len: usize) -> Points<'a> {
        let strides = [self.point_stride, self.axis_stride];
        let bytes = strides.map(|stride| stride as isize * (8 >> self.is_single));
        let start = place(self.starting_at(item, 0).start, 0);
        // SAFETY: see the module.
        let points = unsafe { Points::from_raw_parts(start, self.is_single == 1, len, bytes) };
        points.filter(|_| len > 0).unwrap_or(<&[[f64; 3]]>::default().into())
    }
}

impl Clouds {
    /// The item that serves one of the batch.
    pub(super) fn own(&self, item: usize) -> usize {
        if self.items == 1 { 0 } else { item }
    }

    /// `None` if it is out of range.
    pub(super) unsafe fn length(&self, item: usize) -> Option<usize> {
        // SAFETY: see the module.
        let given = (self.lengths != 0)
            .then(|| unsafe { place::<u64>(self.lengths, self.own(item)).read() });
        let rows = u64::from(self.rows);
        Some(given.unwrap_or(rows)).filter(|&length| length <= rows).map(|length| length as usize)
    }

    /// An item's points, without its padding.
    pub(super) unsafe fn item<'a>(&self, item: usize) -> Points<'a> {
        // SAFETY: see the module.
        unsafe { self.points.points(self.own(item), self.length(item).unwrap_or(0)) }
    }
}

impl Floats {
    pub(super) unsafe fn set(self, at: usize, value: f64) {
        // SAFETY: see the module.
        unsafe {
            match self.is_single {
                0 => place::<f64>(self.start, at).write(value),
                _ => place::<f32>(self.start, at).write(value as f32),
            }
        }
    }

    /// Adds to a row of three, unless the array is null.
    pub(super) unsafe fn add(self, row: usize, term: Vec3) {
        for (at, term) in (3 * row..).zip(term.to_array()).filter(|_| self.start != 0) {
            // SAFETY: see the module.
            unsafe {
                match self.is_single {
                    0 => *place::<f64>(self.start, at) += term,
                    _ => *place::<f32>(self.start, at) += term as f32,
                }
            }
        }
    }
}

/// The unit vector along one of any length, or zero.
pub fn direction_of(offset: Vec3) -> Vec3 {
    let size = offset.max_abs();
    if size > 0.0 { (offset / size).unit_or_zero() } else { Vec3::ZERO }
}

/// A slope that is NaN where the direction is zero must not spoil the sums.
pub fn term_of(direction: Vec3, slope: f64) -> Vec3 {
    direction.to_array().map(|along| if along == 0.0 { 0.0 } else { along * slope }).into()
}
