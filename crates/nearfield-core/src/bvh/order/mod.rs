//! Spatial sorting along a Hilbert curve, so that consecutive points lie near each other.

pub mod hilbert;
pub(crate) mod radix;

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use crate::geometry::{Bounds, LARGEST_COORDINATE, Points, Vec3};
use crate::runtime::prelude::*;

/// A cell with more points than this is sorted again, on a grid of its own.
pub const MAX_CELL_POINTS: usize = 8;
/// A point is an outlier if it lies this many times the bulk's size away from the bulk.
const OUTLIER_DISTANCE: f64 = 32.0;
/// Fewer points are not worth a second thread, nor a search for outliers.
const MIN_PARALLEL_POINTS: usize = 4096;
/// Added to a number, this leaves the nearest integer in the last bits, faster than a cast.
const SHIFT: f64 = (3u64 << 51) as f64;

/// An order that is as fine as the points need, however uneven their density.
pub struct Order {
    /// The indices: first of the finite points, and then of the others.
    pub indices: Vec<u32>,
    /// The number of finite points.
    pub finite: usize,
    /// The runs of more than [`MAX_CELL_POINTS`] duplicates of one point. The indices of a run ascend.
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
        let shards = sorter.duplicates.into_iter().map(Mutex::into_inner);
        let duplicates = shards.flat_map(|runs| runs.unwrap_or_else(PoisonError::into_inner));
        Self { indices, finite, duplicates: duplicates.collect() }
    }

    /// As [`Order::new`], or `None` if another thread has meanwhile made one of the others finite.
    pub fn unless_changed(points: Points<'_>, line: Option<Line>) -> Option<Self> {
        let order = Self::new(points, line);
        let mut others = order.indices[order.finite..].iter();
        let has_changed = order.duplicates.iter().any(|run| run.end > order.finite)
            || others.any(|&index| points.at(index as usize).is_finite());
        (!has_changed).then_some(order)
    }
}

/// Builds something from points that another thread may be changing. If `build` notices that, and
/// gives `None`, it gets a copy.
pub fn steadily<T>(points: Points<'_>, build: impl Fn(Points<'_>) -> Option<T>) -> T {
    build(points).unwrap_or_else(|| {
        let rows = (0..points.len()).into_par_iter().with_checkpoints();
        let copy = collect_large(rows.map(|row| points.at(row)));
        build(Vec3::as_rows(&copy).into()).expect("nothing changes the copy")
    })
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
            _ if bounds.min.z == bounds.max.z => flat_codes(bounds, self.points, indices, codes),
            _ => grid.codes(self.points, indices, codes),
        };
        radix::sort(indices, &coder, MAX_CELL_POINTS, &|start, tied| {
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

/// A grid whose cells put points in a rough order. A point beyond it falls into an outer cell.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    /// The lowest corner.
    pub origin: Vec3,
    /// Cells in one unit of the input.
    pub scale: f64,
}

impl Grid {
    /// The share of points, at each end of an axis, that does not count as the bulk.
    pub const OUTLIERS: f64 = 0.02;
    /// The bits of a cell number on each axis.
    pub const AXIS_BITS: u32 = hilbert::LEVELS;

    const LAST_CELL: u64 = (1 << Self::AXIS_BITS) - 1;

    /// The grid whose first and last cells are centred on the ends of a box.
    pub fn around(bounds: Bounds) -> Self {
        Self { origin: bounds.min, scale: Self::LAST_CELL as f64 / bounds.size().max_abs() }
    }

    /// The grid over a box and a little beyond.
    pub fn over(bulk: Bounds) -> Self {
        let margin = bulk.size() * 0.2;
        Self::around(Bounds { min: bulk.min - margin, max: bulk.max + margin })
    }

    /// The grid for a batch, or `None` if most points already follow a near one, as in a scan.
    pub fn unless_ordered(points: Points<'_>) -> Option<Self> {
        let bulk = Bounds::trimmed(&points.sample(256), Self::OUTLIERS);
        let near = bulk.size().max_abs() / 32.0;
        let steps = (1..points.len()).step_by((points.len() / 128) | 1);
        let is_jump = |&i: &usize| (points.at(i) - points.at(i - 1)).max_abs() > near;
        (4 * steps.clone().filter(is_jump).count() > steps.count()).then(|| Self::over(bulk))
    }

    /// The Hilbert code of a point's cell. Non-finite points come after all cells.
    #[cold]
    #[inline(never)]
    fn code(&self, point: Vec3) -> u32 {
        let cell = |position: f64| ((position + 0.5) as u64).min(Self::LAST_CELL) as usize;
        let cell = ((point - self.origin) * self.scale).to_array().map(cell);
        if point.is_finite() { hilbert::place(cell) << 1 } else { u32::MAX }
    }

    /// The code of the point with each index.
    fn codes(&self, points: Points<'_>, indices: &[u32], codes: &mut [u32]) {
        // A point within the grid needs no more checks, unless the grid leaves the finite range.
        let reach = self.origin.max_abs() + 2.0 * Self::LAST_CELL as f64 / self.scale;
        let cells = if reach <= LARGEST_COORDINATE { Self::LAST_CELL + 1 } else { 0 };
        let code = |point: Vec3| {
            let cell = ((point - self.origin) * self.scale).to_array();
            let [x, y, z] = cell.map(|position| (position + SHIFT).to_bits() ^ SHIFT.to_bits());
            (x | y | z < cells).then(|| hilbert::place([x as usize, y as usize, z as usize]) << 1)
        };
        let pairs = codes.iter_mut().zip(indices.iter().map(|&index| index as usize));
        let again = |index| self.code(points.at(index));
        match points.as_rows() {
            Some(rows) => {
                pairs.for_each(|(slot, at)| *slot = code(rows[at]).unwrap_or_else(|| again(at)))
            }
            None => pairs
                .for_each(|(slot, at)| *slot = code(points.at(at)).unwrap_or_else(|| again(at))),
        }
    }

    /// The indices of fewer than 2^32 points, in the order of their cells.
    pub fn order(&self, points: Points<'_>) -> Vec<u32> {
        let mut indices = collect_large((0..points.len() as u32).into_par_iter());
        let coder = |indices: &[u32], codes: &mut [u32]| self.codes(points, indices, codes);
        radix::sort(&mut indices, &coder, usize::MAX, &|_, _| ());
        indices
    }
}

/// As [`Grid::codes`], by x and y alone, for a box with no height.
fn flat_codes(bounds: Bounds, points: Points<'_>, indices: &[u32], codes: &mut [u32]) {
    const LAST_CELL: f64 = ((1 << hilbert::FLAT_LEVELS) - 1) as f64;
    let scale = LAST_CELL / bounds.size().max_abs();
    let cell = |offset: f64| {
        let position = if offset > 0.0 { offset * scale } else { 0.0 };
        (if position < LAST_CELL { position } else { LAST_CELL } + SHIFT).to_bits() as usize
    };
    for (code, &index) in codes.iter_mut().zip(indices) {
        let point = points.at(index as usize);
        let place = hilbert::flat_place(cell(point.x - bounds.min.x), cell(point.y - bounds.min.y));
        *code = if point.is_finite() { place << 1 } else { u32::MAX };
    }
}

/// The points that are sampled to find a line.
const LINE_SAMPLES: usize = 256;
/// The most that a straight cloud's points deviate from its line, in spacings along it.
const MAX_LINE_WIDTH: f64 = 16.0;
/// The last of the cells along a line. Their codes take as many bits as a grid's.
const LAST_LINE_CELL: u32 = (1 << 30) - 1;

/// A row of cells along a straight cloud. A point beyond it falls into an outer cell.
///
/// A grid would spend most of its cells beside such a cloud, and would separate queries that lie on
/// different sides of it but have the same neighbors.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    start: Vec3,
    /// The direction, as long as there are cells in one unit of the input.
    scale: Vec3,
}

impl Line {
    /// The line that a large cloud lies on, if there is one. A wrong guess only costs time.
    pub fn through(points: Points<'_>) -> Option<Self> {
        if points.len() < MIN_PARALLEL_POINTS {
            return None;
        }
        let mut sample = points.sample(LINE_SAMPLES);
        let axis = Bounds::around(sample.iter().copied()).size().major_axis();
        sample.sort_unstable_by(|a, b| a.to_array()[axis].total_cmp(&b.to_array()[axis]));
        let (start, end) = (*sample.first()?, *sample.last()?);
        let along = end - start;

        // The spacing is taken where the cloud is densest, so two clumps do not pass for a line.
        let stretch = LINE_SAMPLES / 16;
        let share = points.len() as f64 / 16.0;
        let lengths = sample.windows(stretch + 1).map(|run| (run[stretch] - run[0]).max_abs());
        let width = MAX_LINE_WIDTH * lengths.reduce(f64::min)? / share;
        let is_near =
            |&point: &Vec3| (point - start).cross(along).max_abs() < width * along.max_abs();
        let scale = along * (f64::from(LAST_LINE_CELL) / along.length_sq());
        sample.iter().all(is_near).then_some(Self { start, scale })
    }

    /// The code of the point with each index. Non-finite points come after all cells.
    fn codes(&self, points: Points<'_>, indices: &[u32], codes: &mut [u32]) {
        for (code, &index) in codes.iter_mut().zip(indices) {
            let point = points.at(index as usize);
            let cell = ((point - self.start).dot(self.scale) as u32).min(LAST_LINE_CELL);
            *code = if point.is_finite() { cell << 1 } else { u32::MAX };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_straight_cloud_has_a_line() {
        let has_line = |place: fn(f64, f64) -> [f64; 3]| {
            let points: Vec<_> =
                (0..10_000).map(|i| place(f64::from(i), f64::from(i * i % 97))).collect();
            Line::through((&points).into()).is_some()
        };
        assert!(has_line(|t, _| [5.4e6 + t, 0.7 * t, -0.4 * t]));
        assert!(has_line(|t, noise| [0.01 * noise, t, 0.0]));
        assert!(!has_line(|t, noise| [t, noise, 0.0]));
        assert!(!has_line(|t, noise| [1e9 * (t / 5000.0).floor(), noise, t % 50.0]));
        assert!(!has_line(|_, _| [1.0; 3]) && !has_line(|_, _| [f64::NAN; 3]));
    }
}
