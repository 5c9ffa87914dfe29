//! The points of a tile, and their periodic images that are within reach of it.

use std::hint::select_unpredictable;

use bytemuck::Zeroable;
use fearless_simd::f64x4;
use fearless_simd::prelude::*;

use super::{Shared, Workers, light_task_len};
use crate::cloud::MAX_POINTS;
use crate::cloud::cell::{Cell, Shift, StepBox, shift_less};
use crate::cloud::tiling::Tiling;
use crate::geometry::{Bounds, Vec3};
use crate::runtime::cancel::poll_after;
use crate::runtime::prelude::*;
use crate::runtime::shortage::{self, Shortage};

/// The row of an image that is not its point's own in the tile.
pub const NOT_HOME: u32 = u32::MAX;

#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(32))]
struct Image {
    /// The point as it was given.
    point: Vec3,
    index: u32,
    /// Its place in [`Images::moves`].
    moved: u32,
}

impl Image {
    #[inline(always)]
    fn place(&self, tiling: &Tiling, moves: &[(Shift, Vec3)], wraps: &[Shift]) -> Vec3 {
        let home = match wraps.get(self.index as usize) {
            Some(&wrap) => self.point - tiling.cell.translation(wrap),
            None => self.point,
        };
        home + moves[self.moved as usize].1
    }
}

/// The images, by index and then by shift.
pub struct Images<'a> {
    points: &'a [Vec3],
    tiling: &'a Tiling,
    all: Vec<Image>,
    /// The shifts of images from the tile, with their translations.
    moves: Vec<(Shift, Vec3)>,
    /// The move that goes nowhere.
    home: u32,
    /// The shift from the tile to each point; empty unless the tile is wrapped.
    wraps: Vec<Shift>,
    /// Around their places.
    pub bounds: Bounds,
}

/// Which images are wanted.
struct Plan<'a> {
    tiling: &'a Tiling,
    reach: f64,
    /// Those of all the points.
    all_steps: StepBox,
}

impl Plan<'_> {
    /// Counts the images of some points. Writes the steps from each one's home to its images, unless
    /// there is no room for `boxes`, and the shift from its home to where it was given, likewise.
    #[inline(always)]
    fn count(&self, points: &[Vec3], boxes: &mut [StepBox], wraps: &mut [Shift]) -> usize {
        if boxes.is_empty() {
            return points.iter().filter(|point| point.is_finite()).count();
        }
        let (Tiling { cell, centre, half_size, .. }, mut count) = (*self.tiling, 0usize);
        for (row, (&point, steps)) in points.iter().zip(boxes).enumerate() {
            if !point.is_finite() {
                continue;
            }
            let mut at = cell.fractions(point) - centre;
            if let Some(wrap) = wraps.get_mut(row) {
                let [i, j, k] = self.tiling.steps_to(point);
                (at, *wrap) = (at - Vec3::new(i.into(), j.into(), k.into()), cell.shift([i, j, k]));
            }
            let near =
                cell.steps_into(Bounds { min: -half_size - at, max: half_size - at }, self.reach);
            // A point is at home whatever the rounding.
            for axis in 0..3 {
                steps.low[axis] = self.all_steps.low[axis].max(near.low[axis].min(0));
                steps.high[axis] = self.all_steps.high[axis].min(near.high[axis].max(0));
            }
            count = count.saturating_add(steps.count());
        }
        count
    }

    /// Writes the images of a point at some steps.
    #[inline(always)]
    fn write(&self, point: Image, steps: StepBox, images: &mut [Image]) {
        let ([_, rows, columns], [_, all_rows, all_columns]) =
            (steps.sides(), self.all_steps.sides());
        let (mut moved, mut row, mut column) = (self.number(steps.low) as usize, 0, 0);
        for image in images {
            *image = Image { moved: moved as u32, ..point };
            let ends_row = column + 1 == columns;
            let ends_plane = ends_row & (row + 1 == rows);
            moved += 1
                + usize::from(ends_row) * (all_columns - columns)
                + usize::from(ends_plane) * (all_rows - rows) * all_columns;
            column = select_unpredictable(ends_row, 0, column + 1);
            row = select_unpredictable(ends_plane, 0, row + usize::from(ends_row));
        }
    }

    /// The place of some steps among all.
    #[inline(always)]
    fn number(&self, steps: Shift) -> u32 {
        let ([i, j, k], [_, rows, columns]) =
            (shift_less(steps, self.all_steps.low), self.all_steps.sides());
        ((i as usize * rows + j as usize) * columns + k as usize) as u32
    }
}

impl<'a> Images<'a> {
    pub fn new(
        points: &'a [Vec3],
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
        let plan = Plan { tiling, reach, all_steps };

        let task_len = light_task_len(points.len());
        let tasks = points.len().div_ceil(task_len);
        let mut starts = vec![0usize; tasks + 1];
        // The boxes are kept, as a loop whose end must first be worked out mispredicts dearly.
        let mut boxes = large_zeroed::<StepBox>(if cell.axes == 0 { 0 } else { points.len() });
        let mut wraps = large_zeroed(if tiling.is_wrapped() { points.len() } else { 0 });
        let shared =
            (Shared::new(&mut starts[1..]), Shared::new(&mut boxes), Shared::new(&mut wraps));
        workers.each(points.len(), task_len, |rows| {
            let task = rows.start / task_len;
            let own = |is_kept: bool| if is_kept { rows.clone() } else { 0..0 };
            // SAFETY: each task has its own points, and its own count.
            let (count, boxes, wraps) = unsafe {
                (
                    shared.0.part(task..task + 1),
                    shared.1.part(own(cell.axes > 0)),
                    shared.2.part(own(tiling.is_wrapped())),
                )
            };
            count[0] =
                dispatch!(workers.simd.level, _ => plan.count(&points[rows.clone()], boxes, wraps));
        });
        (0..tasks)
            .for_each(|task| starts[task + 1] = starts[task + 1].saturating_add(starts[task]));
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
                poll_after(moves.len() + 1);
                moves.push((cell.shift(steps), cell.translation(cell.shift(steps))))
            });
        }
        let mut all = large_zeroed::<Image>(len);
        let mut bounds = vec![Bounds::EMPTY; tasks];
        let shared = (Shared::new(&mut all), Shared::new(&mut bounds));
        let keeps_basis = cell.keeps_basis();
        workers.each(points.len(), task_len, |rows| {
            let task = rows.start / task_len;
            // SAFETY: each task has the images that were counted for its points.
            let (images, bounds) = unsafe { (shared.0.part(starts[task]..starts[task + 1]), shared.1.part(task..task + 1)) };
            bounds[0] = dispatch!(workers.simd.level, simd => {
                let mut end = 0;
                for index in rows.filter(|&index| points[index].is_finite()) {
                    let (start, steps) = (end, boxes.get(index).unwrap_or(&StepBox::HOME));
                    end += steps.count();
                    plan.write(Image { point: points[index], index: index as u32, moved: 0 }, *steps, &mut images[start..end]);
                    if !keeps_basis {
                        images[start..end].sort_unstable_by_key(|image| moves[image.moved as usize].0);
                    }
                }
                let (mut min, mut max) = (f64x4::splat(simd, f64::INFINITY), f64x4::splat(simd, f64::NEG_INFINITY));
                for image in images {
                    let Vec3 { x, y, z } = image.place(tiling, &moves, &wraps);
                    let place = f64x4::simd_from(simd, [x, y, z, z]);
                    (min, max) = (min.min(place), max.max(place));
                }
                Bounds { min: Vec3::new(min[0], min[1], min[2]), max: Vec3::new(max[0], max[1], max[2]) }
            });
        });
        let bounds = bounds.into_iter().fold(Bounds::EMPTY, Bounds::union);
        Ok(Self { points, tiling, all, moves, home: plan.number([0; 3]), wraps, bounds })
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn is_periodic(&self) -> bool {
        self.tiling.cell.axes > 0
    }

    /// About where an image is, with the index of its point if it is at home.
    #[inline(always)]
    pub fn place(&self, rank: usize) -> (Vec3, u32) {
        let image = &self.all[rank];
        let row = select_unpredictable(image.moved == self.home, image.index, NOT_HOME);
        (image.place(self.tiling, &self.moves, &self.wraps), row)
    }

    #[inline(always)]
    pub fn ruler(&self) -> Ruler<'_> {
        let Self { points, all, moves, wraps, .. } = self;
        Ruler { points, all, moves, wraps, cell: &self.tiling.cell }
    }
}

/// What measures images, as a value that a loop can keep in registers.
#[derive(Clone, Copy)]
pub struct Ruler<'a> {
    points: &'a [Vec3],
    all: &'a [Image],
    moves: &'a [(Shift, Vec3)],
    wraps: &'a [Shift],
    cell: &'a Cell,
}

impl Ruler<'_> {
    /// Asks for the memory of an image that is about to be measured.
    #[inline(always)]
    pub fn prefetch(self, rank: u32) {
        prefetch_line(self.all.as_ptr().wrapping_add(rank as usize));
    }

    /// The squared distance from a point, the index and the shift of an image, as they are returned.
    ///
    /// # Safety
    /// `row` must be a point's index, and `rank` an image's.
    #[inline(always)]
    pub unsafe fn measure(self, row: u32, rank: u32) -> (f64, u32, Shift) {
        // SAFETY: the caller answers for both, and each image has one of the moves.
        let (query, image, (mut shift, mut translation)) = unsafe {
            let image = self.all.get_unchecked(rank as usize);
            (
                *self.points.get_unchecked(row as usize),
                image,
                *self.moves.get_unchecked(image.moved as usize),
            )
        };
        if !self.wraps.is_empty() {
            shift = shift_less(
                shift,
                shift_less(self.wraps[image.index as usize], self.wraps[row as usize]),
            );
            translation = self.cell.translation(shift);
        }
        ((image.point - query + translation).length_sq(), image.index, shift)
    }
}
