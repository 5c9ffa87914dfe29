//! Borrowed views of point arrays.

use std::marker::PhantomData;
use std::ops::Range;

use super::Vec3;
use crate::runtime::memory::prefetch_line;

/// The first coordinate of a [`Points`] view. It is no slice, as the gaps of a strided array may be
/// uninitialised, or written by another thread.
#[derive(Clone, Copy, Debug)]
enum Start {
    Single(*const f32),
    Double(*const f64),
}

/// A borrowed list of 3-D points, in float32 or float64 and in any regular layout.
///
/// Slices, arrays and vectors of `[f64; 3]` or `[f32; 3]` convert into it by reference. So do
/// those of points with one or two coordinates, whose others are zero.
#[derive(Clone, Copy, Debug)]
pub struct Points<'a> {
    start: Start,
    len: usize,
    point_stride: usize,
    axis_stride: usize,
    /// The coordinates that a point has. The others are zero.
    axes: u8,
    borrow: PhantomData<&'a [f64]>,
}

// SAFETY: a `Points` only reads numbers that are borrowed, as a shared slice does.
unsafe impl Send for Start {}
// SAFETY: as above.
unsafe impl Sync for Start {}

/// Whether `available` numbers hold the last coordinate of the last point.
fn fits(available: usize, len: usize, point_stride: usize, axis_stride: usize) -> bool {
    let Some(last) = len.checked_sub(1) else { return true };
    let end = || last.checked_mul(point_stride)?.checked_add(axis_stride.checked_mul(2)?);
    end().is_some_and(|end| end < available)
}

impl<'a> Points<'a> {
    /// The caller has checked that the coordinates lie within the borrow.
    fn new(start: Start, len: usize, point_stride: usize, axis_stride: usize) -> Self {
        Self { start, len, point_stride, axis_stride, axes: 3, borrow: PhantomData }
    }

    /// `len` points, of which coordinate `axis` of point `i` is
    /// `numbers[i * point_stride + axis * axis_stride]`. `None` if `numbers` is too short.
    pub fn strided_f64(
        numbers: &'a [f64],
        len: usize,
        point_stride: usize,
        axis_stride: usize,
    ) -> Option<Self> {
        let points = Self::new(Start::Double(numbers.as_ptr()), len, point_stride, axis_stride);
        fits(numbers.len(), len, point_stride, axis_stride).then_some(points)
    }

    /// As [`Points::strided_f64`], for float32.
    pub fn strided_f32(
        numbers: &'a [f32],
        len: usize,
        point_stride: usize,
        axis_stride: usize,
    ) -> Option<Self> {
        let points = Self::new(Start::Single(numbers.as_ptr()), len, point_stride, axis_stride);
        fits(numbers.len(), len, point_stride, axis_stride).then_some(points)
    }

    /// Another language's array of float32 or float64, with its strides in bytes. `None` if it is
    /// misaligned or runs backwards.
    ///
    /// # Safety
    /// Its `3 * len` coordinates must lie in one allocation, and stay there for `'a`. Another
    /// language's thread may change them all the same, so no code may count on reading a point
    /// twice with the same result.
    #[doc(hidden)]
    pub unsafe fn from_raw_parts(
        start: *const u8,
        is_single: bool,
        len: usize,
        strides: [isize; 2],
    ) -> Option<Self> {
        let size = if is_single { 4 } else { 8 };
        let numbers = |bytes: usize| bytes.is_multiple_of(size).then_some(bytes / size);
        let [point_stride, axis_stride] = strides.map(|bytes| numbers(bytes.try_into().ok()?));
        numbers(start.addr()).filter(|_| !start.is_null())?;
        let start =
            if is_single { Start::Single(start.cast()) } else { Start::Double(start.cast()) };
        Some(Self::new(start, len, point_stride?, axis_stride?))
    }

    /// The number of points.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there is no point.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn at(&self, index: usize) -> Vec3 {
        assert!(index < self.len);
        let x = index * self.point_stride;
        if self.axes < 3 {
            return self.flat_at(x);
        }
        let y = x + self.axis_stride;
        let z = y + self.axis_stride;
        // SAFETY: every constructor holds these three numbers to lie within the borrow.
        unsafe {
            match self.start {
                Start::Single(start) => [*start.add(x), *start.add(y), *start.add(z)].into(),
                Start::Double(start) => [*start.add(x), *start.add(y), *start.add(z)].into(),
            }
        }
    }

    /// The point of one or two coordinates whose first number is at `x`.
    #[inline(always)]
    fn flat_at(&self, x: usize) -> Vec3 {
        // SAFETY: every constructor holds a point's numbers to lie within the borrow.
        let number = |at: usize| unsafe {
            match self.start {
                Start::Single(start) => f64::from(*start.add(at)),
                Start::Double(start) => *start.add(at),
            }
        };
        Vec3::new(number(x), if self.axes == 2 { number(x + self.axis_stride) } else { 0.0 }, 0.0)
    }

    /// The points as an array, if they are one.
    #[inline(always)]
    pub(crate) fn as_rows(&self) -> Option<&'a [Vec3]> {
        match (self.start, self.point_stride, self.axis_stride) {
            (Start::Double(start), 3, 1) if self.axes == 3 => {
                // SAFETY: with these strides there are no gaps, and a `Vec3` is three float64.
                Some(unsafe { std::slice::from_raw_parts(start.cast(), self.len) })
            }
            _ => None,
        }
    }

    /// Asks for the memory of a point that is about to be read.
    #[inline(always)]
    pub(crate) fn prefetch(&self, index: usize) {
        for at in [0, 2 * self.axis_stride].map(|axis| index * self.point_stride + axis) {
            match self.start {
                Start::Single(start) => prefetch_line(start.wrapping_add(at)),
                Start::Double(start) => prefetch_line(start.wrapping_add(at)),
            }
        }
    }

    #[doc(hidden)]
    pub fn slice(&self, range: Range<usize>) -> Self {
        assert!(range.start < range.end && range.end <= self.len);
        let first = range.start * self.point_stride;
        let start = match self.start {
            Start::Single(start) => Start::Single(start.wrapping_add(first)),
            Start::Double(start) => Start::Double(start.wrapping_add(first)),
        };
        Self { start, len: range.len(), ..*self }
    }

    /// The first point, `len` times.
    #[doc(hidden)]
    pub fn repeat(&self, len: usize) -> Self {
        Self { len, point_stride: 0, ..self.slice(0..1) }
    }

    /// Up to about `count` finite points, spread evenly through the list.
    #[doc(hidden)]
    pub fn sample(&self, count: usize) -> Vec<Vec3> {
        let spread = (0..self.len).step_by((self.len / count) | 1);
        spread.map(|index| self.at(index)).filter(|point| point.is_finite()).collect()
    }
}

macro_rules! convert_rows {
    ($number:ty, $variant:ident, $($axes:literal),+) => {$(
        impl<'a> From<&'a [[$number; $axes]]> for Points<'a> {
            fn from(rows: &'a [[$number; $axes]]) -> Self {
                let start = Start::$variant(rows.as_ptr().cast());
                Self { axes: $axes, ..Self::new(start, rows.len(), $axes, 1) }
            }
        }

        impl<'a> From<&'a Vec<[$number; $axes]>> for Points<'a> {
            fn from(rows: &'a Vec<[$number; $axes]>) -> Self {
                rows.as_slice().into()
            }
        }

        impl<'a, const N: usize> From<&'a [[$number; $axes]; N]> for Points<'a> {
            fn from(rows: &'a [[$number; $axes]; N]) -> Self {
                rows.as_slice().into()
            }
        }
    )+};
}

convert_rows!(f32, Single, 1, 2, 3);
convert_rows!(f64, Double, 1, 2, 3);
