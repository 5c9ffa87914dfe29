//! Spatial sorting along a Hilbert curve, so that consecutive points lie near each other.

pub(crate) mod buckets;
mod grid;
pub mod hilbert;
mod line;
mod radix;

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

pub use grid::Grid;
pub use line::Line;

use crate::geometry::points::Points;
use crate::geometry::{Bounds, Vec3};
use crate::runtime::memory::collect_large;

/// A cell with more points than this is sorted again, on a grid of its own.
pub const CROWD: usize = 8;
/// A point is an outlier if it lies this many times the bulk's size away from the bulk.
const OUTLIER_DISTANCE: f64 = 32.0;
/// Fewer points are not worth a second thread, nor a search for outliers.
const MIN_PARALLEL_POINTS: usize = 4096;

/// An order that is as fine as the points need, however uneven their density.
pub struct Order {
    /// The indices: first of the finite points, and then of the others.
    pub indices: Vec<u32>,
    /// The number of finite points.
    pub finite: usize,
    /// The runs of more than [`CROWD`] duplicates of one point. The indices of a run ascend.
    pub duplicates: Vec<Range<usize>>,
}

impl Order {
    /// The order of fewer than 2^32 points: along `line`, if there is one.
    pub fn new(points: Points<'_>, line: Option<Line>) -> Self {
        let duplicates =
            (0..points.len().div_ceil(MIN_PARALLEL_POINTS)).map(|_| Mutex::default()).collect();
        let sorter = Sorter { points, line, duplicates };
        let mut indices = match points.len() as u32 {
            len if (len as usize) < MIN_PARALLEL_POINTS => (0..len).collect(),
            len => collect_large((0..len).into_par_iter()),
        };
        sorter.sort(0, &mut indices, true);
        let finite = indices.partition_point(|&index| sorter.at(index).is_finite());
        let duplicates = sorter
            .duplicates
            .into_iter()
            .flat_map(|duplicates| duplicates.into_inner().unwrap_or_else(PoisonError::into_inner));
        Self { indices, finite, duplicates: duplicates.collect() }
    }
}

struct Sorter<'a> {
    points: Points<'a>,
    line: Option<Line>,
    /// The runs of duplicates, sharded by where they start so that threads seldom share a lock.
    duplicates: Vec<Mutex<Vec<Range<usize>>>>,
}

impl Sorter<'_> {
    #[inline(always)]
    fn at(&self, index: u32) -> Vec3 {
        self.points.at(index as usize)
    }

    /// Sorts the run that starts at `first`. Only the whole list may hold non-finite points.
    fn sort(&self, first: usize, indices: &mut [u32], is_whole: bool) {
        let bounds = self.bounds(indices);
        if !is_whole && bounds.min == bounds.max {
            let mut duplicates = self.duplicates[first / MIN_PARALLEL_POINTS]
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            return duplicates.push(first..first + indices.len());
        }
        // The ends of the box fall into different cells, so each recursion has fewer points.
        let grid = Grid::around(bounds);
        let coder = |indices: &[u32], codes: &mut [u32]| match self.line {
            Some(line) if is_whole => line.codes(self.points, indices, codes),
            _ => grid.codes(self.points, indices, codes),
        };
        radix::sort(indices, &coder, CROWD, &|start, tied| {
            if self.at(tied[0]).is_finite() {
                self.sort(first + start, tied, false);
            }
        });
    }

    /// A box around most finite points, without far outliers, which would squeeze all the others
    /// into one cell. It is a single point only if they all are.
    fn bounds(&self, indices: &[u32]) -> Bounds {
        let finite = |&index: &u32| Some(self.at(index)).filter(|point| point.is_finite());
        if indices.len() >= MIN_PARALLEL_POINTS {
            let step = (indices.len() / 1024).max(31) | 1;
            let sample: Vec<_> = indices.iter().step_by(step).filter_map(finite).collect();
            let bulk = Bounds::trimmed(&sample, Grid::OUTLIERS);
            let is_near = |&point: &Vec3| {
                (point - bulk.min).max_abs() <= OUTLIER_DISTANCE * bulk.size().max_abs()
            };
            if !sample.is_empty() && bulk.min != bulk.max {
                return Bounds::around(sample.into_iter().filter(is_near)).union(bulk);
            }
            let parts = indices
                .par_chunks(MIN_PARALLEL_POINTS)
                .map(|part| Bounds::around(part.iter().filter_map(finite)));
            return parts.reduce(|| Bounds::EMPTY, Bounds::union);
        }
        Bounds::around(indices.iter().filter_map(finite))
    }
}
