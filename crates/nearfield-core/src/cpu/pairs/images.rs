//! The points of a tile, and their periodic images that are within reach of it.

use bytemuck::Zeroable;

use super::{Shared, Workers, light_task_len};
use crate::cloud::MAX_POINTS;
use crate::cloud::cell::{Shift, StepBox, shift_less};
use crate::cloud::tiling::Tiling;
use crate::geometry::{Bounds, Vec3};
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
    /// Around their places.
    pub bounds: Bounds,
}

/// A point whose partners are measured.
pub struct Query {
    point: Vec3,
    wrap: Shift,
}

/// Which images are wanted.
struct Plan<'a> {
    tiling: &'a Tiling,
    reach: f64,
    /// Those of all the points.
    all_steps: StepBox,
}

impl Plan<'_> {
    /// The steps from a point's home to its images, and those from its home to where it was given.
    #[inline(always)]
    fn steps_of(&self, point: Vec3) -> (StepBox, Shift) {
        let Tiling { cell, centre, half_size, .. } = self.tiling;
        if cell.axes == 0 {
            return (StepBox::HOME, [0; 3]);
        }
        let [i, j, k] = if self.tiling.is_wrapped() { self.tiling.steps_to(point) } else { [0; 3] };
        let at = cell.fractions(point) - *centre - Vec3::new(i.into(), j.into(), k.into());
        let near =
            cell.steps_into(Bounds { min: -*half_size - at, max: *half_size - at }, self.reach);
        // A point is at home whatever the rounding.
        let mut steps = self.all_steps;
        for axis in 0..3 {
            steps.low[axis] = steps.low[axis].max(near.low[axis].min(0));
            steps.high[axis] = steps.high[axis].min(near.high[axis].max(0));
        }
        (steps, [i, j, k])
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
        let plan = Plan { tiling, reach, all_steps };

        let task_len = light_task_len(points.len());
        let tasks = points.len().div_ceil(task_len);
        let mut starts = vec![0usize; tasks + 1];
        let shared = Shared::new(&mut starts[1..]);
        workers.each(points.len(), task_len, |rows| {
            let (task, mut count) = (rows.start / task_len, 0usize);
            dispatch!(workers.simd.level, _ => for &point in &points[rows] {
                if point.is_finite() {
                    count = count.saturating_add(plan.steps_of(point).0.count());
                }
            });
            // SAFETY: each task has its own count.
            unsafe { shared.part(task..task + 1)[0] = count };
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
                moves.push((cell.shift(steps), cell.translation(cell.shift(steps))))
            });
        }
        let mut all = large_zeroed::<Image>(len);
        let mut wraps = large_zeroed(if tiling.is_wrapped() { points.len() } else { 0 });
        let mut bounds = vec![Bounds::EMPTY; tasks];
        let shared = (Shared::new(&mut all), Shared::new(&mut wraps), Shared::new(&mut bounds));
        let keeps_basis = cell.keeps_basis();
        workers.each(points.len(), task_len, |rows| {
            let task = rows.start / task_len;
            // SAFETY: each task has its own points, and the images that were counted for them.
            let (images, wraps, bounds) = unsafe {
                let wrapped = if tiling.is_wrapped() { rows.clone() } else { 0..0 };
                let images = shared.0.part(starts[task]..starts[task + 1]);
                (images, shared.1.part(wrapped), shared.2.part(task..task + 1))
            };
            dispatch!(workers.simd.level, _ => {
                let (mut end, mut around) = (0, Bounds::EMPTY);
                for (at, &point) in points[rows.clone()].iter().enumerate() {
                    if !point.is_finite() {
                        continue;
                    }
                    let (steps, wrap) = plan.steps_of(point);
                    let (start, index, mut wrapped) = (end, (rows.start + at) as u32, point);
                    if let Some(own) = wraps.get_mut(at) {
                        *own = cell.shift(wrap);
                        wrapped = point - cell.translation(*own);
                    }
                    steps.for_each(#[inline(always)] |steps| {
                        let moved = plan.number(steps);
                        images[end] = Image { point, index, moved };
                        end += 1;
                        let place = wrapped + moves[moved as usize].1;
                        around = around.union(Bounds { min: place, max: place });
                    });
                    if !keeps_basis {
                        images[start..end].sort_unstable_by_key(|image| moves[image.moved as usize].0);
                    }
                }
                bounds[0] = around;
            });
        });
        let bounds = bounds.into_iter().fold(Bounds::EMPTY, Bounds::union);
        Ok(Self { tiling, all, moves, home: plan.number([0; 3]), wraps, bounds })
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
        let Image { mut point, index, moved } = self.all[rank];
        if let Some(&wrap) = self.wraps.get(index as usize) {
            point = point - self.tiling.cell.translation(wrap);
        }
        let row = std::hint::select_unpredictable(moved == self.home, index, NOT_HOME);
        (point + self.moves[moved as usize].1, row)
    }

    /// Asks for the memory of an image that is about to be measured.
    #[inline(always)]
    pub fn prefetch(&self, rank: u32) {
        prefetch_line(self.all.as_ptr().wrapping_add(rank as usize));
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
