//! The pairs of a ball search, in the layouts that NumPy and SciPy take over without a copy.

use std::ops::Range;

use bytemuck::Zeroable;

use crate::runtime::prelude::*;

/// A pair and its distance, as a record of a NumPy array.
#[derive(Clone, Copy, Debug, PartialEq, Zeroable, bytemuck::Pod)]
#[repr(C)]
pub struct Link {
    /// The query.
    pub first: i64,
    /// The point that it found.
    pub second: i64,
    /// Not squared.
    pub distance: f64,
}

impl Link {
    /// The same memory, for an array that has no type for records.
    pub fn words_of(records: Vec<Self>) -> Vec<i64> {
        bytemuck::cast_vec(records)
    }
}

/// Which of [`Links`] is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Layout {
    Lists,
    SortedLists,
    Pairs,
    Records,
    Coo32,
    Coo64,
}

/// Pairs of a query and a point. Those of one query are consecutive.
#[derive(Clone, Debug, PartialEq)]
pub enum Links {
    /// The points, and where each query has its own.
    Lists(Vec<u32>, Vec<Range<usize>>),
    /// Each pair of one cloud once, the lower index first.
    Pairs(Vec<[i64; 2]>),
    /// With their distances.
    Records(Vec<Link>),
    /// The rows, columns and values of a sparse matrix. Both clouds have fewer than 2^31 points.
    Coo32(Vec<i32>, Vec<i32>, Vec<f64>),
    /// The same for any clouds.
    Coo64(Vec<i64>, Vec<i64>, Vec<f64>),
}

impl Layout {
    /// Whether it holds distances.
    pub fn has_distances(self) -> bool {
        matches!(self, Self::Records | Self::Coo32 | Self::Coo64)
    }

    /// The memory that a pair takes.
    pub fn pair_bytes(self) -> usize {
        match self {
            Self::Lists | Self::SortedLists => 4,
            Self::Pairs | Self::Coo32 => 16,
            Self::Records | Self::Coo64 => 24,
        }
    }

    /// Room for `len` pairs, or else a shortage is raised. `counts` has each of the `queries` and
    /// the number of its pairs, in the order in which they will be written.
    pub fn allocate(
        self,
        len: usize,
        queries: usize,
        counts: impl Iterator<Item = (u32, u32)>,
    ) -> Links {
        require(
            len.saturating_mul(self.pair_bytes()),
            format_args!("the {len} pairs within the radius"),
        );
        match self {
            Self::Lists | Self::SortedLists => {
                let mut rows = large_filled(0..0, queries);
                let mut start = 0;
                for (query, count) in counts {
                    rows[query as usize] = start..start + count as usize;
                    start += count as usize;
                }
                Links::Lists(large_zeroed(len), rows)
            }
            Self::Pairs => Links::Pairs(large_zeroed(len)),
            Self::Records => Links::Records(large_zeroed(len)),
            Self::Coo32 => Links::Coo32(large_zeroed(len), large_zeroed(len), large_zeroed(len)),
            Self::Coo64 => Links::Coo64(large_zeroed(len), large_zeroed(len), large_zeroed(len)),
        }
    }
}

/// The part of some [`Links`] that is still to be written.
pub struct Writer<'a>(Rest<'a>);

enum Rest<'a> {
    Lists { points: &'a mut [u32], sorts: bool },
    Pairs(&'a mut [[i64; 2]]),
    Records(&'a mut [Link]),
    Coo32(&'a mut [i32], &'a mut [i32], &'a mut [f64]),
    Coo64(&'a mut [i64], &'a mut [i64], &'a mut [f64]),
}

impl<'a> Writer<'a> {
    /// For what `layout` has allocated.
    pub fn new(links: &'a mut Links, layout: Layout) -> Self {
        Self(match links {
            Links::Lists(points, _) => Rest::Lists { points, sorts: layout == Layout::SortedLists },
            Links::Pairs(pairs) => Rest::Pairs(pairs),
            Links::Records(records) => Rest::Records(records),
            Links::Coo32(rows, columns, values) => Rest::Coo32(rows, columns, values),
            Links::Coo64(rows, columns, values) => Rest::Coo64(rows, columns, values),
        })
    }

    /// Takes the room of the next `len` pairs.
    #[inline(always)]
    pub fn split_off(&mut self, len: usize) -> Self {
        #[inline(always)]
        fn take<'a, T>(rest: &mut &'a mut [T], len: usize) -> &'a mut [T] {
            rest.split_off_mut(..len).expect("the pairs were counted")
        }
        Self(match &mut self.0 {
            Rest::Lists { points, sorts } => {
                Rest::Lists { points: take(points, len), sorts: *sorts }
            }
            Rest::Pairs(pairs) => Rest::Pairs(take(pairs, len)),
            Rest::Records(records) => Rest::Records(take(records, len)),
            Rest::Coo32(i, j, values) => Rest::Coo32(take(i, len), take(j, len), take(values, len)),
            Rest::Coo64(i, j, values) => Rest::Coo64(take(i, len), take(j, len), take(values, len)),
        })
    }

    /// Writes the pairs of a query. `distances` is read only if the layout has them.
    pub fn push_row(&mut self, query: u32, found: &[u32], distances: &[f64]) {
        match self.split_off(found.len()).0 {
            Rest::Lists { points, sorts } => {
                points.copy_from_slice(found);
                if sorts {
                    points.sort_unstable();
                }
            }
            Rest::Pairs(pairs) => {
                convert(pairs, found, |point| [query.min(point).into(), query.max(point).into()]);
            }
            Rest::Records(records) => {
                for ((record, &point), &distance) in records.iter_mut().zip(found).zip(distances) {
                    *record = Link { first: query.into(), second: point.into(), distance };
                }
            }
            Rest::Coo32(rows, columns, values) => {
                rows.fill(query.cast_signed());
                convert(columns, found, u32::cast_signed);
                values.copy_from_slice(distances);
            }
            Rest::Coo64(rows, columns, values) => {
                rows.fill(query.into());
                convert(columns, found, i64::from);
                values.copy_from_slice(distances);
            }
        }
    }
}

#[inline(always)]
fn convert<A: Copy, B>(into: &mut [B], from: &[A], map: impl Fn(A) -> B) {
    into.iter_mut().zip(from).for_each(|(slot, &value)| *slot = map(value));
}

/// The greatest squared distance at which each query finds a point. None is infinite or NaN.
#[derive(Clone, Copy, Debug)]
pub enum Limits<'a> {
    /// For all queries.
    Same(f64),
    /// One for each query.
    Each(&'a [f64]),
}

impl Limits<'_> {
    /// The limit of a query.
    #[inline(always)]
    pub fn of(&self, query: usize) -> f64 {
        match *self {
            Self::Same(limit_sq) => limit_sq,
            Self::Each(limits_sq) => limits_sq[query],
        }
    }
}
