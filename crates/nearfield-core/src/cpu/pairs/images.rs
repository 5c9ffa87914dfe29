//! The points of a tile, and their periodic images that are within reach of it.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytemuck::Zeroable;

use super::{Shared, Workers};
use crate::cloud::MAX_POINTS;
use crate::cloud::cell::{Shift, StepBox, shift_less};
use crate::cloud::tiling::Tiling;
use crate::geometry::{Bounds, Vec3};
use crate::runtime::prelude::*;
use crate::runtime::shortage::{self, Shortage};

/// The row of an image that is not its point's own in the tile.
pub const NOT_HOME: u32 = u32::MAX;
/// The points, or images, of a task.
pub const TASK_POINTS: usize = 1 << 13;

#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(32))]
struct Image {
    /// The point as it was given.
    point: Vec3,
    index: u32,
    /// Its place in [`Images::moves`].
    moved: u32,
}

/// The images, by index and then by shift.
pub struct Images<'a> {
    tiling: &'a Tiling,
    all: Vec<Image>,
    /// The shifts of images from the tile, with their translations.
    moves: Vec<(Shift, Vec3)>,
    /// The move that goes nowhere.
    home: u32,
    /// The shift from the tile to each point; empty unless the tile is wrapped.
    wraps: Vec<Shift>,
}

/// A point whose partners are measured.
pub struct Query {
    point: Vec3,
    wrap: Shift,
}

impl<'a> Images<'a> {
    pub fn new(
        points: &[Vec3],
        tiling: &'a Tiling,
        reach: f64,
        workers: Workers,
    ) -> Result<Self, Shortage> {
        let (cell, half) = (&tiling.cell, tiling.half_size);
        // With no periodic axis the reach may be infinite, and counts for nothing.
        let reach = reach.min(f64::MAX);
        // A little more than a point at the tile's edge needs, as its fractions are rounded.
        let all_steps =
            cell.steps_into(Bounds { min: half * -2.0, max: half * 2.0 }, reach * 1.001);
        let steps_of = |point: Vec3| {
            let wrap = if tiling.is_wrapped() { tiling.steps_to(point) } else { [0; 3] };
            let at = cell.fractions(point) - tiling.centre - Vec3::from(wrap.map(f64::from));
            let StepBox { low, high } =
                cell.steps_into(Bounds { min: -half - at, max: half - at }, reach);
            // A point is at home whatever the rounding.
            let low = [0, 1, 2].map(|n| low[n].min(0).max(all_steps.low[n]));
            (StepBox { low, high: [0, 1, 2].map(|n| high[n].max(0).min(all_steps.high[n])) }, wrap)
        };

        let counts = large_zeroed::<AtomicUsize>(points.len().div_ceil(TASK_POINTS));
        workers.each(points.len(), TASK_POINTS, |rows| {
            let mut count = 0usize;
            dispatch!(workers.simd.level, _ => for &point in &points[rows.clone()] {
                if point.is_finite() {
                    count = count.saturating_add(if cell.axes == 0 { 1 } else { steps_of(point).0.count() });
                }
            });
            counts[rows.start / TASK_POINTS].store(count, Relaxed);
        });
        let mut starts = vec![0usize];
        counts.iter().for_each(|count| {
            starts.push(starts[starts.len() - 1].saturating_add(count.load(Relaxed)))
        });
        let len = starts[starts.len() - 1];
        let moves_len = if len == 0 { 0 } else { all_steps.count() };
        let bytes = if len.max(moves_len) > MAX_POINTS {
            u64::MAX.into()
        } else {
            80 * len as u128 + 40 * moves_len as u128
        };
        shortage::admit(
            bytes,
            format_args!("the {len} points and periodic images within the radius"),
        )?;

        let mut moves = Vec::with_capacity(moves_len);
        if len > 0 {
            all_steps.for_each(|steps| {
                moves.push((cell.shift(steps), cell.translation(cell.shift(steps))))
            });
        }
        let [_, rows, columns] = all_steps.sides();
        let number = |steps: Shift| {
            let [i, j, k] = shift_less(steps, all_steps.low);
            ((i as usize * rows + j as usize) * columns + k as usize) as u32
        };
        let mut all = large_zeroed::<Image>(len);
        let mut wraps = large_zeroed(if tiling.is_wrapped() { points.len() } else { 0 });
        let (shared, shared_wraps) = (Shared::new(&mut all), Shared::new(&mut wraps));
        workers.each(points.len(), TASK_POINTS, |rows| {
            let task = rows.start / TASK_POINTS;
            // SAFETY: each task has its own points, and the images that were counted for them.
            let (images, wraps) = unsafe {
                let wrapped = if tiling.is_wrapped() { rows.clone() } else { 0..0 };
                (shared.part(starts[task]..starts[task + 1]), shared_wraps.part(wrapped))
            };
            let mut end = 0;
            dispatch!(workers.simd.level, _ => for (at, &point) in points[rows.clone()].iter().enumerate() {
                if !point.is_finite() {
                    continue;
                }
                let (steps, wrap) = if cell.axes == 0 { (StepBox::HOME, [0; 3]) } else { steps_of(point) };
                let (start, index) = (end, (rows.start + at) as u32);
                steps.for_each(#[inline(always)] |steps| {
                    images[end] = Image { point, index, moved: number(steps) };
                    end += 1;
                });
                if !cell.keeps_basis() {
                    images[start..end].sort_unstable_by_key(|image| moves[image.moved as usize].0);
                }
                if let Some(own) = wraps.get_mut(at) {
                    *own = cell.shift(wrap);
                }
            });
        });
        Ok(Self { tiling, all, moves, home: number([0; 3]), wraps })
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn is_periodic(&self) -> bool {
        self.tiling.cell.axes > 0
    }

    /// About where each of some images is, with the index of its point if it is at home.
    #[inline(always)]
    pub fn places(&self, ranks: Range<usize>) -> impl Iterator<Item = (Vec3, u32)> {
        self.all[ranks].iter().map(
            #[inline(always)]
            |image| {
                let (shift, translation) = self.moves[image.moved as usize];
                let translation = match self.wraps.get(image.index as usize) {
                    Some(&wrap) => self.tiling.cell.translation(shift_less(shift, wrap)),
                    None => translation,
                };
                let is_home = image.moved == self.home;
                (
                    image.point + translation,
                    std::hint::select_unpredictable(is_home, image.index, NOT_HOME),
                )
            },
        )
    }

    /// The point of an image that is at home.
    #[inline(always)]
    pub fn query(&self, rank: u32) -> Query {
        let image = &self.all[rank as usize];
        Query {
            point: image.point,
            wrap: self.wraps.get(image.index as usize).copied().unwrap_or_default(),
        }
    }

    /// The squared distance, the index and the shift of an image, as they are returned.
    #[inline(always)]
    pub fn measure(&self, query: &Query, rank: u32) -> (f64, u32, Shift) {
        let image = &self.all[rank as usize];
        let (mut shift, mut translation) = self.moves[image.moved as usize];
        if let Some(&wrap) = self.wraps.get(image.index as usize) {
            shift = shift_less(shift, shift_less(wrap, query.wrap));
            translation = self.tiling.cell.translation(shift);
        }
        ((image.point - query.point + translation).length_sq(), image.index, shift)
    }
}
