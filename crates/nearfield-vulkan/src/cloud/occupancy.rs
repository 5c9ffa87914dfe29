//! An occupancy grid of nested cells, by which a search is planned before it runs.
//!
//! It stands in for the counting grid of RTNN (Zhu, 2022). A cell is the box around a run of sites
//! along the curve, so cells are as fine as the cloud is dense, and need no counters.

use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use nearfield_core::cloud::{distance_sq, largest_square};
use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_core::runtime::memory::large_zeroed;
use nearfield_core::runtime::parallel::*;

use super::sites::Sites;

/// The sites of a smallest cell, and the children of a larger cell, as a power of two.
const CHILD_BITS: usize = 3;
const CHILDREN: usize = 1 << CHILD_BITS;

#[derive(Clone, Copy)]
struct Cell {
    level: u32,
    number: u32,
}

pub struct OccupancyGrid {
    /// From the smallest cells to the root, which holds all.
    levels: Vec<Vec<Bounds>>,
    len: usize,
}

/// A search for the representatives that are nearest to a point.
struct Ball<'a> {
    sites: &'a Sites,
    at: Vec3,
    stride: usize,
    /// The bits of the least squared distances so far.
    squares: BinaryHeap<u64>,
}

/// Where some queries search.
#[derive(Clone, Copy)]
pub struct Region {
    /// The box around them.
    pub bounds: Bounds,
    /// The distance at which they may find a point.
    pub radius: f64,
    /// The half-width of the sites' boxes, which is no less.
    pub width: f64,
    /// The size up to which a cell is claimed whole.
    pub grain: f64,
}

/// The distance between two boxes on each axis. As rounding keeps the order of numbers, its square
/// is no more than `distance_sq` gives for any two of their points.
#[inline(always)]
pub fn gap(a: &Bounds, b: &Bounds) -> Vec3 {
    let larger = |x: f64, y: f64| if x > y { x } else { y };
    let (before, after) = (a.min - b.max, b.min - a.max);
    let axis = |x, y| larger(larger(x, y), 0.0);
    Vec3::new(axis(before.x, after.x), axis(before.y, after.y), axis(before.z, after.z))
}

pub fn spot(at: Vec3) -> Bounds {
    Bounds { min: at, max: at }
}

impl OccupancyGrid {
    pub fn new(sites: &Sites) -> Self {
        let cells = sites.all.par_chunks(CHILDREN).with_min_len(1024);
        let mut levels: Vec<Vec<_>> =
            vec![cells.map(|run| Bounds::around(run.iter().map(|site| site.at))).collect()];
        while let Some(children) = levels.last().filter(|children| children.len() > 1) {
            let union = |run: &[Bounds]| run.iter().copied().fold(Bounds::EMPTY, Bounds::union);
            levels.push(children.par_chunks(CHILDREN).with_min_len(1024).map(union).collect());
        }
        Self { levels, len: sites.all.len() }
    }

    /// This and the searches below need a cloud with a site.
    fn root(&self) -> Cell {
        Cell { level: self.levels.len() as u32 - 1, number: 0 }
    }

    fn bounds(&self, cell: Cell) -> &Bounds {
        &self.levels[cell.level as usize][cell.number as usize]
    }

    fn sites(&self, cell: Cell) -> Range<usize> {
        let len = CHILDREN << (CHILD_BITS * cell.level as usize);
        cell.number as usize * len..self.len.min((cell.number as usize + 1) * len)
    }

    fn children(&self, cell: Cell) -> impl Iterator<Item = Cell> {
        let level = cell.level - 1;
        let first = cell.number << CHILD_BITS;
        let end = (first + CHILDREN as u32).min(self.levels[level as usize].len() as u32);
        (first..end).map(move |number| Cell { level, number })
    }

    /// A distance from `at` that no site exceeds, by the same argument as for [`gap`].
    pub fn farthest(&self, at: Vec3) -> f64 {
        let Bounds { min, max } = *self.bounds(self.root());
        let [low, high] = [at - min, max - at];
        let reach = f64::max;
        Vec3::new(reach(low.x, high.x), reach(low.y, high.y), reach(low.z, high.z)).length()
    }

    /// The radius of the ball around `at` that holds `k` points, or all, if one site represents
    /// each run of `stride`. Also gives the distance of the nearest representative.
    pub fn ball(&self, sites: &Sites, at: Vec3, k: usize, stride: usize) -> [f64; 2] {
        let wanted = k.div_ceil(stride).min(sites.finite());
        let mut ball = Ball { sites, at, stride, squares: vec![u64::MAX; wanted].into() };
        self.shrink(self.root(), &mut ball);
        let found = || ball.squares.iter().filter(|&&bits| bits < u64::MAX);
        let ends = [found().max(), found().min()];
        ends.map(|bits| bits.map_or(0.0, |&bits| f64::from_bits(bits).sqrt()))
    }

    fn shrink(&self, cell: Cell, ball: &mut Ball<'_>) {
        let all = self.sites(cell);
        if all.len() <= CHILDREN * ball.stride {
            for first in all.clone().step_by(ball.stride) {
                let representative =
                    ball.sites.representative(first..all.end.min(first + ball.stride));
                let square = distance_sq(ball.at, representative.at).to_bits();
                for _ in 0..(representative.copies as usize).div_ceil(ball.stride) {
                    match ball.squares.peek_mut() {
                        Some(mut largest) if square < *largest => *largest = square,
                        _ => break,
                    }
                }
            }
            return;
        }
        let mut squares = [u64::MAX; CHILDREN];
        let first = cell.number << CHILD_BITS;
        for (square, child) in squares.iter_mut().zip(self.children(cell)) {
            *square = gap(&spot(ball.at), self.bounds(child)).length_sq().to_bits();
        }
        // The nearest child first, for as long as one can have a nearer representative.
        while let Some(child) = (0..CHILDREN).min_by_key(|&child| squares[child])
            && Some(&std::mem::replace(&mut squares[child], u64::MAX)) < ball.squares.peek()
        {
            self.shrink(Cell { level: cell.level - 1, number: first + child as u32 }, ball);
        }
    }

    /// The most boxes of half-width `width` that a query in `bounds` is in. Cells of up to `grain`
    /// count whole.
    pub fn hits(&self, bounds: Bounds, width: f64, grain: f64) -> usize {
        self.count(self.root(), &bounds, width, grain)
    }

    fn count(&self, cell: Cell, bounds: &Bounds, width: f64, grain: f64) -> usize {
        if cell.level == 0 || self.bounds(cell).size().max_abs() <= grain {
            return self.sites(cell).len();
        }
        let is_met = |child: &Cell| gap(bounds, self.bounds(*child)).max_abs() <= width;
        self.children(cell)
            .filter(is_met)
            .map(|child| self.count(child, bounds, width, grain))
            .sum()
    }

    pub fn memory_bytes(&self) -> usize {
        self.levels.iter().map(|cells| size_of_val(cells.as_slice())).sum()
    }
}

/// The cells whose sites some queries need, each with the half-width that their boxes must have.
pub struct Claims<'a> {
    grid: &'a OccupancyGrid,
    /// For each level, the bits of a positive float32, or zero.
    widths: Vec<Vec<AtomicU32>>,
    has_claimed_child: Vec<Vec<AtomicBool>>,
}

impl<'a> Claims<'a> {
    pub fn new(grid: &'a OccupancyGrid) -> Self {
        let widths = grid.levels.iter().map(|cells| large_zeroed(cells.len())).collect();
        let has_claimed_child = grid.levels.iter().map(|cells| large_zeroed(cells.len())).collect();
        Self { grid, widths, has_claimed_child }
    }

    /// Claims all that a region's queries may find, with this width. Gives the count of
    /// [`OccupancyGrid::hits`] for the region's own width.
    pub fn add(&self, region: &Region, width: f32) -> usize {
        self.visit(self.grid.root(), region, largest_square(region.radius), width.to_bits())
    }

    fn visit(&self, cell: Cell, region: &Region, limit_sq: f64, width: u32) -> usize {
        let grid = self.grid;
        let [level, number] = [cell.level, cell.number].map(|n| n as usize);
        // Most claims repeat another, and reading keeps a line in every core's cache.
        if level == 0 || grid.bounds(cell).size().max_abs() <= region.grain {
            if self.widths[level][number].load(Relaxed) < width {
                self.widths[level][number].fetch_max(width, Relaxed);
            }
            return grid.sites(cell).len();
        }
        if !self.has_claimed_child[level][number].load(Relaxed) {
            self.has_claimed_child[level][number].store(true, Relaxed);
        }
        let hits = |child| match gap(&region.bounds, grid.bounds(child)) {
            gap if gap.max_abs() > region.width => 0,
            gap if gap.length_sq() <= limit_sq => self.visit(child, region, limit_sq, width),
            _ => grid.count(child, &region.bounds, region.width, region.width),
        };
        grid.children(cell).map(hits).sum()
    }

    /// The runs of sites that were claimed, in order, each with its width.
    pub fn runs(&self) -> Vec<(Range<usize>, f32)> {
        let mut runs = Vec::new();
        self.gather(self.grid.root(), 0, &mut runs);
        runs
    }

    fn gather(&self, cell: Cell, around: u32, runs: &mut Vec<(Range<usize>, f32)>) {
        let [level, number] = [cell.level, cell.number].map(|n| n as usize);
        let width = around.max(self.widths[level][number].load(Relaxed));
        if self.has_claimed_child[level][number].load(Relaxed) {
            self.grid.children(cell).for_each(|child| self.gather(child, width, runs));
        } else if width > 0 {
            runs.push((self.grid.sites(cell), f32::from_bits(width)));
        }
    }
}
