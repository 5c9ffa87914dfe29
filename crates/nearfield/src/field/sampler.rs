//! Runs a field on a device.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use nearfield_core::field::Interval;
use nearfield_core::field::grid::{BRICK, Block, Descent, Lattice, SIDE, indices};
use nearfield_core::picture::View;
use nearfield_core::picture::trace::{Course, Hit, TILE, Target};
use nearfield_core::runtime::cancel::is_cancellable;
use nearfield_core::runtime::memory::{large_vec, large_zeroed};
use nearfield_core::runtime::threads::Threads;

use super::{Field, Grid, GridLayout, Region, lattice_of, samples_of};
use crate::base::{Error, Points, Progress, memory, progress};
use crate::device::arrays::{ArrayError, DevicePoints, DeviceSlice};
use crate::device::{Chunks, Device, IndexOptions, PlacedField};

/// The values that a ray takes, in the mean over a picture.
const VALUES_PER_RAY: usize = 4;

/// What a traverse of a grid meets.
pub(super) enum Visited<'a> {
    /// The samples from a first up to an end, which need no values, with their range.
    Culled([[u32; 3]; 2], Interval),
    /// Bricks, and their values.
    Sampled(&'a [[u32; 3]], &'a [f64]),
}

/// A field on a device. Any number of threads may use it, and a clone shares all that it holds.
#[derive(Clone)]
pub struct Sampler {
    field: Arc<dyn Field>,
    placed: Arc<PlacedField>,
    options: IndexOptions,
    callback: Option<Arc<progress::SharedCallback>>,
}

impl Sampler {
    /// Runs a field on the device that should be fastest.
    pub fn new(field: impl Field + 'static) -> Result<Self, Error> {
        Self::with_options(field, IndexOptions::default())
    }

    /// As [`Sampler::new`]. A device that is named and cannot run the field is an error.
    pub fn with_options(field: impl Field + 'static, options: IndexOptions) -> Result<Self, Error> {
        Self::shared(Arc::new(field), options)
    }

    /// As [`Sampler::with_options`], for a field that is used elsewhere too.
    pub fn shared(field: Arc<dyn Field>, options: IndexOptions) -> Result<Self, Error> {
        let placed = PlacedField::new(field.clone(), options)?.into();
        Ok(Self { field, placed, options, callback: None })
    }

    /// A clone that calls `progress` between the chunks of its work, which can cancel it.
    #[must_use]
    pub fn with_progress(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()> + Send + 'static,
    ) -> Self {
        Self { callback: Some(Arc::new(Mutex::new(progress))), ..self.clone() }
    }

    /// The field.
    pub fn field(&self) -> &dyn Field {
        &*self.field
    }

    /// The device that did the latest work, or that will do a small first piece: never
    /// [`Device::Auto`].
    pub fn device(&self) -> Device {
        self.placed.placement.device()
    }

    /// The value at each point; NaN at one that is not finite.
    pub fn values<'a>(&self, points: impl Into<Points<'a>>) -> Result<Vec<f64>, Error> {
        let points = points.into();
        self.observed(|| {
            let len = points.len();
            memory::admit(
                8 * len as u128,
                format_args!("the values at {len} points"),
                "ask in parts",
            )?;
            let mut values = large_vec(len);
            let mut chunks = Chunks::default();
            while values.len() < len {
                let chunk = points.slice(values.len()..len.min(values.len() + chunks.next_len()?));
                values.extend(self.evaluate(chunk)?);
                chunks.record(chunk.len(), values.len() as f64 / len as f64, self.device());
            }
            Ok(values)
        })
    }

    #[doc(hidden)]
    pub fn values_on_gpu(
        &self,
        points: DevicePoints,
        out: DeviceSlice<f64>,
    ) -> Result<(), ArrayError> {
        let field = self.placed.placement.on_gpu(points.gpu())?.arrays()?;
        Ok(field.values(points, self.field.descriptor().cost(), out)?)
    }

    /// The value at each sample of a layout: the same bits as [`Sampler::values`] gives there.
    pub fn sample(&self, layout: GridLayout) -> Result<Grid, Error> {
        self.observed(|| {
            let (lattice, mut values) = Self::dense(layout)?;
            let [slabs, lines, along] = lattice.bricks();
            let (slab_len, mut slab) = (SIDE as usize * lattice.plane_len(), 0);
            let all = f64::from(slabs) * f64::from(lines) * f64::from(along);
            // What is left of a slab that takes too long to go whole, and the bricks that are done.
            let (mut left, mut done) = (indices([0; 3], [0; 3]).peekable(), 0);
            let mut chunks = Chunks::default();
            while slab < slabs || left.peek().is_some() {
                let max_len = chunks.next_len()?;
                let (bricks, samples) = if left.peek().is_none() && 8 * max_len >= slab_len {
                    let (start, count) = (
                        slab as usize * slab_len,
                        (max_len / slab_len).clamp(1, (slabs - slab) as usize),
                    );
                    let planes = &mut values[start..lattice.len().min(start + count * slab_len)];
                    self.placed.evaluate(planes.len(), |backend| {
                        backend.planes(&lattice, slab * SIDE, planes)
                    })?;
                    slab += count as u32;
                    (count * lines as usize * along as usize, planes.len())
                } else {
                    if left.peek().is_none() {
                        left = indices([slab, 0, 0], [slab + 1, lines, along]).peekable();
                        slab += 1;
                    }
                    let bricks: Vec<_> = left.by_ref().take(max_len / BRICK).collect();
                    let found = self.bricks(&lattice, &bricks)?;
                    let each = lattice.within(&bricks, &found);
                    (
                        bricks.len(),
                        each.map(|(sample, value)| values[lattice.offset(sample)] = value).count(),
                    )
                };
                done += bricks;
                chunks.record(samples, done as f64 / all, self.device());
            }
            Grid::new(layout, values)
        })
    }

    pub(crate) fn threads(&self) -> Threads {
        Threads(self.options.threads)
    }

    /// Runs `work` under the callback of [`Sampler::with_progress`], if there is one.
    pub(crate) fn observed<R>(&self, work: impl FnOnce() -> R) -> R {
        match &self.callback {
            Some(callback) => progress::observe_shared(callback, work),
            None => work(),
        }
    }

    pub(super) fn evaluate(&self, points: Points<'_>) -> Result<Vec<f64>, Error> {
        Ok(self.placed.evaluate(points.len(), |backend| backend.values(points))?)
    }

    pub(crate) fn admit_dense(layout: GridLayout) -> Result<(), Error> {
        let [nx, ny, nz] = layout.shape;
        let (bytes, advice) =
            (samples_of(layout).saturating_mul(8), "choose fewer, or a sparse band");
        memory::admit(bytes, format_args!("{nx} x {ny} x {nz} samples"), advice)
    }

    /// The lattice of a dense grid, and room for its values.
    pub(super) fn dense(layout: GridLayout) -> Result<(Lattice, Vec<f64>), Error> {
        Self::admit_dense(layout)?;
        lattice_of(layout).map(|lattice| (lattice, large_zeroed(lattice.len())))
    }

    fn bricks(&self, lattice: &Lattice, bricks: &[[u32; 3]]) -> Result<Vec<f64>, Error> {
        Ok(self.placed.evaluate(bricks.len() * BRICK, |backend| backend.bricks(lattice, bricks))?)
    }

    /// The field, unless the device makes no use of bounds.
    fn bounded(&self) -> Option<&dyn Field> {
        (self.options.device != Device::Brute).then_some(self.field())
    }

    /// Shows `visit` every sample of a grid once: with its value, unless its block's range `can_cull`.
    pub(super) fn traverse(
        &self,
        lattice: &Lattice,
        can_cull: impl Fn(Interval) -> bool + Sync,
        mut visit: impl FnMut(Visited<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (mut octree, mut open) = (Descent::new(lattice.bricks()), Vec::new());
        let region = |block: Block| lattice.region_of(block);
        let mut chunks = Chunks::default();
        while !(octree.is_done() && open.is_empty()) {
            let (max_len, mut bounded) = (chunks.next_len()?, 0);
            while !octree.is_done() && bounded < max_len && open.len() * BRICK < max_len {
                let blocks = self
                    .threads()
                    .run(|| octree.step(self.bounded(), max_len / BRICK, region, &can_cull))??;
                for (block, range) in blocks.settled {
                    visit(Visited::Culled(lattice.samples_of(block), range))?;
                }
                open.extend(blocks.open);
                bounded += max_len / BRICK;
            }
            let bricks = open.split_off(open.len().saturating_sub(max_len / BRICK));
            visit(Visited::Sampled(&bricks, &self.bricks(lattice, &bricks)?))?;
            chunks.record(bricks.len() * BRICK, octree.share(), self.device());
        }
        Ok(())
    }

    /// A call that can be cancelled goes a few tiles at a time, as a costly field takes minutes over a band.
    pub(crate) fn trace(&self, target: Target) -> Result<Vec<Hit>, Error> {
        if self.callback.is_none() && !is_cancellable() {
            return self.trace_view(target);
        }
        progress::uncounted(|| {
            self.observed(|| {
                let (whole, mut left) = (target.view, 0);
                let mut hits: Vec<Hit> = bytemuck::zeroed_vec(whole.pixels());
                let mut chunks = Chunks::default();
                while left < whole.width {
                    let tiles = (chunks.next_len()? as u32).div_ceil(whole.height * TILE);
                    let width = (tiles * TILE).min(whole.width - left);
                    let view = View { left: whole.left + f64::from(left), width, ..whole };
                    let part = self.trace_view(Target { view, ..target })?;
                    let rows =
                        hits.chunks_mut(whole.width as usize).zip(part.chunks(width as usize));
                    rows.for_each(|(row, part)| {
                        row[left as usize..][..part.len()].copy_from_slice(part)
                    });
                    left += width;
                    chunks.record(
                        part.len(),
                        f64::from(left) / f64::from(whole.width),
                        self.device(),
                    );
                }
                Ok(hits)
            })
        })
    }

    fn trace_view(&self, target: Target) -> Result<Vec<Hit>, Error> {
        let course = self.threads().run(|| Course::new(target, self.bounded()))??;
        Ok(self
            .placed
            .evaluate(target.view.pixels() * VALUES_PER_RAY, |backend| backend.trace(&course))?)
    }

    /// The error for a level with no surface, with the range of a coarse grid and of those `seen`.
    pub(crate) fn no_surface(
        &self,
        level: f64,
        region: Region,
        seen: impl IntoIterator<Item = f64>,
    ) -> Error {
        const STEPS: u32 = 32;
        let along = |axis: usize, at: u32| {
            region.min[axis]
                + (region.max[axis] - region.min[axis]) * f64::from(at) / f64::from(STEPS)
        };
        let place = |[i, j, k]: [u32; 3]| [along(0, i), along(1, j), along(2, k)];
        let points: Vec<_> = indices([0; 3], [STEPS + 1; 3]).map(place).collect();
        progress::start_pass(1.0);
        match self.values(&points) {
            Ok(values) => Error::no_surface(level, values.into_iter().chain(seen), region),
            Err(error) => error,
        }
    }
}

impl std::fmt::Debug for Sampler {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Sampler").field("device", &self.device()).finish_non_exhaustive()
    }
}
