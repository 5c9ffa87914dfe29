//! Orders points along a Hilbert curve, so that consecutive ones lie near each other.

mod grid;
pub mod hilbert;
mod radix;

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

pub use grid::Grid;

use crate::geometry::{Bounds, Vec3};
use crate::memory::collect_large;
use crate::points::Points;

/// A cell with more points than this gets a grid of its own.
pub const CROWD: usize = 8;
/// A point is a stray if it lies this many times the bulk's size away from the bulk.
const STRAY: f64 = 32.0;
/// Fewer points are not worth a second thread, nor a look for strays.
const FEW: usize = 4096;

/// An order that is as fine as the points need, however uneven their density.
pub struct Order {
    /// The indices: first of the usable points, and then of the others.
    pub indices: Vec<u32>,
    /// The number of usable points.
    pub usable: usize,
    /// The stretches of more than [`CROWD`] copies of one point. Their indices rise.
    pub heaps: Vec<Range<usize>>,
}

impl Order {
    /// The order of fewer than 2^32 points.
    pub fn new(points: Points<'_>) -> Self {
        let sorter = Sorter { points, heaps: Mutex::default() };
        let mut indices = match points.len() as u32 {
            len if (len as usize) < FEW => (0..len).collect(),
            len => collect_large((0..len).into_par_iter()),
        };
        sorter.sort(0, &mut indices, true);
        let usable = indices.partition_point(|&index| sorter.at(index).is_usable());
        Self {
            indices,
            usable,
            heaps: sorter.heaps.into_inner().unwrap_or_else(PoisonError::into_inner),
        }
    }
}

struct Sorter<'a> {
    points: Points<'a>,
    heaps: Mutex<Vec<Range<usize>>>,
}

impl Sorter<'_> {
    #[inline(always)]
    fn at(&self, index: u32) -> Vec3 {
        self.points.at(index as usize)
    }

    /// Sorts the stretch that starts at `first`. Only the whole may hold unusable points.
    fn sort(&self, first: usize, indices: &mut [u32], is_whole: bool) {
        let bounds = self.bounds(indices);
        if !is_whole && bounds.min == bounds.max {
            let mut heaps = self.heaps.lock().unwrap_or_else(PoisonError::into_inner);
            return heaps.push(first..first + indices.len());
        }
        // The ends of the box fall into different cells, so every crowd is smaller than the last.
        let grid = Grid::around(bounds);
        let code = |index| {
            let point = self.at(index);
            if point.is_usable() { grid.code(point) } else { u32::MAX }
        };
        radix::sort(indices, code, CROWD, &|start, crowd| {
            if self.at(crowd[0]).is_usable() {
                self.sort(first + start, crowd, false);
            }
        });
    }

    /// The box around the usable points, less far strays, which would squeeze all the others into
    /// one cell. It is a single point only if they all are.
    fn bounds(&self, indices: &[u32]) -> Bounds {
        let points = |indices| <[u32]>::iter(indices).map(|&index| self.at(index));
        if indices.len() < FEW {
            return Bounds::around(points(indices).filter(|point| point.is_usable()));
        }
        let sample =
            points(indices).step_by((indices.len() / 256) | 1).filter(|point| point.is_usable());
        let bulk = Bounds::trimmed(&sample.collect::<Vec<_>>(), Grid::OUTLIERS);
        let (centre, reach) = match bulk.size().max_abs() {
            size if size > 0.0 && size.is_finite() => (bulk.centre(), STRAY * size),
            _ => (Vec3::ZERO, f64::INFINITY),
        };
        let counts = |&point: &Vec3| point.is_usable() & ((point - centre).max_abs() <= reach);
        let parts = indices.par_chunks(FEW).map(|part| Bounds::around(points(part).filter(counts)));
        let bounds = parts.reduce(|| Bounds::EMPTY, Bounds::union);
        if reach.is_finite() { bounds.union(bulk) } else { bounds }
    }
}
