//! kNN and radius search among the periodic images of a cloud.
//!
//! The usual packets search the tile for the wrapped queries. That is the whole answer for a query
//! that is well within a tile that is not wrapped. For the others it bounds the row, and each nearby
//! copy of the tile is then searched for one query at a time.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fearless_simd::prelude::*;

use super::CpuCloud;
use super::batch::{self, Run};
use super::count::count;
use super::lanes::{difference, length_sq, load, splat, to_box};
use crate::backend::DeviceResult;
use crate::bvh::cloud::{Bvh, MAX_LEVELS, WIDTH};
use crate::cloud::cell::{Shift, StepBox, shift_less};
use crate::cloud::tiling::{NearestImages, Tiling};
use crate::cloud::{NO_POINT, Queries, Radius, Row, Table};
use crate::cpu::set_bits;
use crate::geometry::{Points, Vec3};
use crate::runtime::cancel::poll_after;
use crate::runtime::prelude::*;
use crate::runtime::shortage::push;

/// A cloud in a periodic cell.
#[derive(Clone, Copy)]
pub struct CpuImages<'a> {
    /// The BVH over the tile.
    pub tile: &'a CpuCloud,
    /// The cloud as it was given.
    pub points: &'a [Vec3],
    /// How it lies in its cell.
    pub tiling: &'a Tiling,
}

/// The bits of a distance, an index and a shift, which sort as a row does.
type Entry = (u64, u32, Shift);

/// What a traversal does with what it finds.
trait Visitor {
    /// The squares within which a point surely counts, and beyond which it does not.
    fn limits_sq(&self) -> [f64; 2];
    /// Takes some points that surely count.
    fn take_sure(&mut self, count: u64);
    /// Takes a point that may count, with the shift of its copy of the tile.
    fn take(&mut self, slot: usize, shift: Shift);
}

impl CpuImages<'_> {
    /// As `NeighborBackend::count`.
    pub fn count(&self, queries: Queries<'_>, radius: Radius<'_>) -> DeviceResult<Vec<u64>> {
        let counts = large_zeroed::<AtomicU64>(queries.len(self.points.len()));
        let own = u64::from(queries.excludes_self());
        let given = self.given(queries);
        self.share(queries, |_| (), |mut run| {
            dispatch!(self.tile.simd.level, simd => while let Some((wrapped, rows)) = run.next(f32_lanes(simd)) {
                let limits_sq = radius.limits_sq(rows);
                let at_home = match self.tiling.is_wrapped() {
                    true => [0; WIDTH],
                    false => count(simd, &self.tile.bvh, wrapped, &limits_sq),
                };
                for (lane, &row) in rows.iter().enumerate() {
                    let Some((query, is_home)) = self.query(given, row, wrapped[lane]) else { continue };
                    let bound = radius.of(row);
                    let margin = self.tiling.margin(query, bound);
                    let inner = bound - margin;
                    let mut counter = Counter {
                        images: self,
                        query,
                        limits_sq: [inner * inner.abs(), (bound + margin).powi(2)],
                        limit_sq: limits_sq[lane],
                        count: if is_home { at_home[lane] } else { 0 },
                    };
                    let steps = self.tiling.steps_near(query, bound + margin);
                    self.search(simd, (query, is_home), steps, usize::MAX, &mut counter);
                    counts[row].store(counter.count.saturating_sub(own), Relaxed);
                }
            })
        })?;
        Ok(counts.into_iter().map(AtomicU64::into_inner).collect())
    }

    /// As `NeighborBackend::fill`. The table's shifts are zero to start with.
    pub fn fill(&self, queries: Queries<'_>, radius: f64, table: &Table<'_>) -> DeviceResult<()> {
        let exclude_self = queries.excludes_self();
        let task = batch::Task { bvh: &self.tile.bvh, table, radius, exclude_self };
        let given = self.given(queries);
        // SAFETY: `share` hands each row out once.
        let row_of = |row| unsafe { (table.row(row), table.shifts(row)) };
        let non_finite = |row| row_of(row).0.fill(std::iter::empty());
        self.share(queries, non_finite, |mut run| {
            // SAFETY: as above.
            unsafe { self.tile.fill_run(&task, run.clone()) };
            let (mut entries, mut nearest) = (Vec::new(), NearestImages::default());
            dispatch!(self.tile.simd.level, simd => while let Some((&[wrapped], &[number])) = run.next(1) {
                let (row, shifts) = row_of(number);
                let (k, query) = (row.index.len(), self.query(given, number, wrapped));
                let Some((query, is_home)) = query.filter(|_| k > 0) else { continue };
                if nearest.k != k {
                    nearest = NearestImages::new(&self.tiling.cell, k);
                }
                let found = match row.index[k - 1] {
                    NO_POINT => row.index.partition_point(|&index| index != NO_POINT),
                    _ => k,
                };
                let bound = self.bound(&row, found, exclude_self, radius);
                let margin = self.tiling.margin(query, bound);
                let steps = self.tiling.steps_of_nearest(query, &nearest, bound);
                if is_home && steps == StepBox::HOME {
                    continue;
                }
                entries.clear();
                if is_home {
                    let kept = row.distance.iter().zip(&*row.index).take(found);
                    entries.extend(kept.map(|(at, &index)| (at.to_bits(), index as u32, [0; 3])));
                }
                let excluded = if exclude_self { number as u32 } else { u32::MAX };
                let bound = radius.min(bound + margin);
                let mut lister = Lister { images: self, query, excluded, k, bound, margin, entries: &mut entries };
                self.search(simd, (query, is_home), steps, k + usize::from(exclude_self), &mut lister);
                if !is_home || entries.iter().any(|entry| entry.2 != [0; 3]) {
                    write(&mut entries, row, shifts);
                }
            })
        })
    }

    /// About how far a row can reach, of which the tile has `found` some entries within `radius`.
    fn bound(&self, row: &Row<'_>, found: usize, exclude_self: bool, radius: f64) -> f64 {
        let k = row.index.len();
        // The images of those that were found fill the rest.
        let beyond = || self.tiling.cell.spread(k.div_ceil(found.max(1)), self.tiling.cell.axes);
        match found {
            0 if exclude_self => radius.min(beyond()),
            0 => radius.min(self.tiling.cell.limit * 4.0),
            _ if found == k => row.distance[k - 1],
            _ if radius <= self.tiling.cell.lengths[0] => radius,
            _ => radius.min(row.distance[found - 1] + beyond()),
        }
    }

    fn given<'a>(&'a self, queries: Queries<'a>) -> Points<'a> {
        match queries {
            Queries::Given(points) => points,
            Queries::Own { .. } => Vec3::as_rows(self.points).into(),
        }
    }

    /// A row's query, and whether the tile's own answer for it is exact. `None` if another thread
    /// has since moved it out of range.
    #[inline(always)]
    fn query(&self, given: Points<'_>, row: usize, wrapped: Vec3) -> Option<(Vec3, bool)> {
        let query = given.at(row);
        let is_served = query.is_finite() && query.max_abs() <= self.tiling.cell.limit;
        is_served.then(|| (query, !self.tiling.is_wrapped() && query == wrapped))
    }

    /// As `batch::share`, for the wrapped queries.
    fn share(
        &self,
        queries: Queries<'_>,
        non_finite: impl Fn(usize) + Sync,
        work: impl Fn(Run<'_>) + Sync,
    ) -> DeviceResult<()> {
        let CpuCloud { threads, ref bvh, .. } = *self.tile;
        let wrapped = match queries {
            Queries::Given(points) => Some(self.tiling.wrap_all(points, threads)?),
            Queries::Own { .. } => None,
        };
        let wrapped = wrapped.as_ref().map(|points| Queries::Given(Vec3::as_rows(points).into()));
        match bvh.finite {
            0 => (0..queries.len(bvh.len())).for_each(non_finite),
            _ => batch::share(threads, bvh, wrapped.unwrap_or(queries), work, non_finite)?,
        }
        Ok(())
    }

    /// Traverses the copies of the tile at some steps, but for the one that a query at home has had.
    /// A point with `k` earlier duplicates is left out.
    #[inline(always)]
    fn search<S: Simd>(
        &self,
        simd: S,
        (query, is_home): (Vec3, bool),
        steps: StepBox,
        k: usize,
        visitor: &mut impl Visitor,
    ) {
        let mut visited = 0;
        steps.for_each(
            #[inline(always)]
            |steps| {
                visited += 1;
                poll_after(visited);
                if !(is_home && steps == [0; 3]) {
                    let shift = self.tiling.cell.shift(steps);
                    let probe = query - self.tiling.cell.translation(shift);
                    traverse(simd, &self.tile.bvh, (probe, shift), k, visitor);
                }
            },
        );
    }

    /// The index, the shift and the squared distance of a slot's point in a copy of the tile.
    #[inline(always)]
    fn measure(&self, query: Vec3, slot: usize, mut shift: Shift) -> (u32, Shift, f64) {
        let (mut point, index) = self.tile.bvh.at(slot);
        if self.tiling.is_wrapped() {
            point = self.points[index as usize];
            shift = shift_less(shift, self.tiling.shift_to(point));
        }
        (index, shift, self.tiling.cell.distance_sq(query, point, shift))
    }
}

#[inline(always)]
fn f32_lanes<S: Simd>(_: S) -> usize {
    S::f32s::LEN
}

/// Shows a visitor the points near a probe, with the children of a node in the lanes.
#[inline(always)]
fn traverse<S: Simd>(
    simd: S,
    bvh: &Bvh,
    (probe, shift): (Vec3, Shift),
    k: usize,
    visitor: &mut impl Visitor,
) {
    let probe: [S::f64s; 3] = splat(simd, probe.to_array());
    let root = bvh.levels.len() - 1;
    // On each level of the way down, the children that are left.
    let (mut left, mut level, mut node, mut is_new) = ([0; MAX_LEVELS], root, 0, true);
    while level <= root {
        let [inner_sq, outer_sq] = visitor.limits_sq();
        let boxes = &bvh.levels[level][node];
        if std::mem::take(&mut is_new) {
            let (mut near, mut whole) = (0, 0);
            for first in (0..WIDTH).step_by(S::f64s::LEN) {
                let (min, max) = (load(simd, &boxes.min, first), load(simd, &boxes.max, first));
                near |= (length_sq(to_box(probe, min, max)).simd_le(outer_sq).to_bitmask() as u32)
                    << first;
                let ([a, b, c], [x, y, z]) = (difference(probe, min), difference(max, probe));
                let farthest = length_sq([a.max(x), b.max(y), c.max(z)]);
                whole |= (farthest.simd_le(inner_sq).to_bitmask() as u32) << first;
            }
            for lane in set_bits(near & whole) {
                visitor.take_sure(bvh.points_in(level, node * WIDTH + lane) as u64);
            }
            left[level] = near & !whole;
        }
        if left[level] == 0 {
            (level, node) = (level + 1, node / WIDTH);
            continue;
        }
        let lane = left[level].trailing_zeros() as usize % WIDTH;
        left[level] &= left[level] - 1;
        let child = node * WIDTH + lane;
        if usize::from(boxes.min_copies[lane]) >= k {
            continue;
        }
        if level > 0 {
            (level, node, is_new) = (level - 1, child, true);
            continue;
        }
        let (mut near, mut sure) = (0, 0);
        for first in (0..WIDTH).step_by(S::f64s::LEN) {
            let distance_sq =
                length_sq(difference(load(simd, &bvh.leaves[child].position, first), probe));
            near |= (distance_sq.simd_le(outer_sq).to_bitmask() as u32) << first;
            sure |= (distance_sq.simd_le(inner_sq).to_bitmask() as u32) << first;
        }
        visitor.take_sure(sure.count_ones().into());
        for lane in set_bits(near & !sure) {
            visitor.take(child * WIDTH + lane, shift);
        }
    }
}

struct Counter<'a> {
    images: &'a CpuImages<'a>,
    query: Vec3,
    limits_sq: [f64; 2],
    limit_sq: f64,
    count: u64,
}

impl Visitor for Counter<'_> {
    #[inline(always)]
    fn limits_sq(&self) -> [f64; 2] {
        self.limits_sq
    }

    #[inline(always)]
    fn take_sure(&mut self, count: u64) {
        self.count += count;
    }

    #[inline(always)]
    fn take(&mut self, slot: usize, shift: Shift) {
        self.count += u64::from(self.images.measure(self.query, slot, shift).2 <= self.limit_sq);
    }
}

/// Keeps at least the `k` nearest of the images within a bound.
struct Lister<'a> {
    images: &'a CpuImages<'a>,
    query: Vec3,
    excluded: u32,
    k: usize,
    bound: f64,
    margin: f64,
    entries: &'a mut Vec<Entry>,
}

impl Visitor for Lister<'_> {
    #[inline(always)]
    fn limits_sq(&self) -> [f64; 2] {
        [-1.0, (self.bound + self.margin).powi(2)]
    }

    #[inline(always)]
    fn take_sure(&mut self, _: u64) {}

    #[inline(always)]
    fn take(&mut self, slot: usize, shift: Shift) {
        let (index, shift, distance_sq) = self.images.measure(self.query, slot, shift);
        let distance = distance_sq.sqrt();
        if distance > self.bound || (index, shift) == (self.excluded, [0; 3]) {
            return;
        }
        push(self.entries, (distance.to_bits(), index, shift));
        if self.entries.len() >= 2 * self.k + WIDTH {
            self.bound = f64::from_bits(self.entries.select_nth_unstable(self.k - 1).1.0);
            self.entries.truncate(self.k);
        }
    }
}

/// Fills a row with the nearest of some entries.
fn write(entries: &mut [Entry], row: Row<'_>, shifts: &mut [Shift]) {
    entries.sort_unstable();
    shifts.iter_mut().zip(&*entries).for_each(|(shift, entry)| *shift = entry.2);
    row.fill(entries.iter().map(|entry| (f64::from_bits(entry.0), entry.1)));
}
