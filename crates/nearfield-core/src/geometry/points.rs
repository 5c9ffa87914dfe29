//! Borrowed views of point arrays.

use std::ops::Range;

use super::Vec3;
use crate::runtime::memory::prefetch_line;

/// The numbers behind a [`Points`] view.
#[derive(Clone, Copy, Debug)]
enum Numbers<'a> {
    Single(&'a [f32]),
    Double(&'a [f64]),
}

/// A borrowed list of 3-D points, in float32 or float64 and in any regular layout.
///
/// Slices, arrays and vectors of `[f64; 3]` or `[f32; 3]` convert into it by reference.
#[derive(Clone, Copy, Debug)]
pub struct Points<'a> {
    numbers: Numbers<'a>,
    len: usize,
    point_stride: usize,
    axis_stride: usize,
}

impl<'a> Points<'a> {
    /// `len` points, of which coordinate `axis` of point `i` is
    /// `numbers[i * point_stride + axis * axis_stride]`. `None` if `numbers` is too short.
    pub fn strided_f64(
        numbers: &'a [f64],
        len: usize,
        point_stride: usize,
        axis_stride: usize,
    ) -> Option<Self> {
        Self { numbers: Numbers::Double(numbers), len, point_stride, axis_stride }
            .within(numbers.len())
    }

    /// As [`Points::strided_f64`], for float32.
    pub fn strided_f32(
        numbers: &'a [f32],
        len: usize,
        point_stride: usize,
        axis_stride: usize,
    ) -> Option<Self> {
        Self { numbers: Numbers::Single(numbers), len, point_stride, axis_stride }
            .within(numbers.len())
    }

    fn within(self, available: usize) -> Option<Self> {
        let Some(last) = self.len.checked_sub(1) else { return Some(self) };
        let end =
            last.checked_mul(self.point_stride)?.checked_add(self.axis_stride.checked_mul(2)?);
        (end? < available).then_some(self)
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
        let (x, step) = (index * self.point_stride, self.axis_stride);
        match self.numbers {
            Numbers::Single(all) => [all[x], all[x + step], all[x + 2 * step]].into(),
            Numbers::Double(all) => [all[x], all[x + step], all[x + 2 * step]].into(),
        }
    }

    /// The points as an array, if they are one.
    #[inline(always)]
    pub(crate) fn as_rows(&self) -> Option<&'a [Vec3]> {
        match (self.numbers, self.point_stride, self.axis_stride) {
            (Numbers::Double(all), 3, 1) => Some(bytemuck::cast_slice(&all[..3 * self.len])),
            _ => None,
        }
    }

    /// Asks for the memory of a point that is about to be read.
    #[inline(always)]
    pub(crate) fn prefetch(&self, index: usize) {
        for at in [0, 2 * self.axis_stride].map(|axis| index * self.point_stride + axis) {
            match self.numbers {
                Numbers::Single(all) => prefetch_line(all.as_ptr().wrapping_add(at)),
                Numbers::Double(all) => prefetch_line(all.as_ptr().wrapping_add(at)),
            }
        }
    }

    #[doc(hidden)]
    pub fn slice(&self, range: Range<usize>) -> Self {
        assert!(range.start < range.end && range.end <= self.len);
        let first = range.start * self.point_stride;
        let numbers = match self.numbers {
            Numbers::Single(all) => Numbers::Single(&all[first..]),
            Numbers::Double(all) => Numbers::Double(&all[first..]),
        };
        Self { numbers, len: range.len(), ..*self }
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
    ($number:ty, $variant:ident) => {
        impl<'a> From<&'a [[$number; 3]]> for Points<'a> {
            fn from(rows: &'a [[$number; 3]]) -> Self {
                let numbers = Numbers::$variant(rows.as_flattened());
                Self { numbers, len: rows.len(), point_stride: 3, axis_stride: 1 }
            }
        }

        impl<'a> From<&'a Vec<[$number; 3]>> for Points<'a> {
            fn from(rows: &'a Vec<[$number; 3]>) -> Self {
                rows.as_slice().into()
            }
        }

        impl<'a, const N: usize> From<&'a [[$number; 3]; N]> for Points<'a> {
            fn from(rows: &'a [[$number; 3]; N]) -> Self {
                rows.as_slice().into()
            }
        }
    };
}

convert_rows!(f32, Single);
convert_rows!(f64, Double);
