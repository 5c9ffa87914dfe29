//! Runs a field on a device.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use nearfield_core::field::grid::{BRICK, Block, Lattice, OctreeTraversal, SIDE, indices};
use nearfield_core::picture::View;
use nearfield_core::picture::trace::{Hit, TILE, Target, TracePlan};
use nearfield_core::runtime::cancel::is_cancellable;
use nearfield_core::runtime::memory::{large_vec, large_zeroed};

use super::{Descriptor, Field, Grid, GridLayout, Interval, Region, lattice_of, samples_of};
use crate::base::{Error, Points, Progress, Threads, memory, progress};
use crate::device::arrays::{ArrayError, DevicePoints, DeviceSlice};
use crate::device::{Chunks, Device, IndexOptions, PlacedField, in_chunks};

/// The evaluations of the field that a ray takes, on average over a picture.
const VALUES_PER_RAY: usize = 4;

/// What [`Sampler::traverse`] hands to its visitor.
pub(super) enum Visited<'a> {
    /// The first and the end index of a block that was not evaluated, and the field's bounds on it.
    Culled([[u32; 3]; 2], Interval),
    /// Bricks, and their values.
    Sampled(&'a [[u32; 3]], &'a [f64]),
}

/// A field on a device. Any number of threads may use it, and a clone shares all that it holds.
#[derive(Clone)]
pub struct Sampler {
    placed: Arc<PlacedField>,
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
        Ok(Self { placed: PlacedField::new(field, options)?.into(), callback: None })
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
        &*self.placed.field
    }

    /// The device that did the latest work, or that will do a small first piece: never
    /// [`Device::Auto`].
    pub fn device(&self) -> Device {
        self.placed.placement.device()
    }

    /// The value at each point; NaN at one that is not finite.
    pub fn values<'a>(&self, points: impl Into<Points<'a>>) -> Result<Vec<f64>, Error> {
        let points = points.into();
        let len = points.len();
        memory::admit(8 * len as u128, format_args!("the values at {len} points"), "ask in parts")?;
        let mut values = large_vec(len);
        let append = |rows| {
            values.extend(self.evaluate(points.slice(rows))?);
            Ok(self.device())
        };
        self.observed(|| in_chunks(len, append))?;
        Ok(values)
    }

    #[doc(hidden)]
    pub fn values_on_gpu(
        &self,
        points: DevicePoints,
        out: DeviceSlice<f64>,
    ) -> Result<(), ArrayError> {
        let field = self.placed.placement.on_gpu(points.gpu())?.arrays()?;
        Ok(field.values(points, self.field().descriptor().cost(), out)?)
    }

    /// The value at each sample of a layout: the same bits as [`Sampler::values`] gives there.
    pub fn sample(&self, layout: GridLayout) -> Result<Grid, Error> {
        let (lattice, mut values) = Self::dense(layout)?;
        self.observed(|| self.fill(&lattice, &mut values))?;
        Grid::new(layout, values)
    }

    /// Evaluates whole slabs of bricks, or brick by brick where a slab is too slow for one chunk.
    fn fill(&self, lattice: &Lattice, values: &mut [f64]) -> Result<(), Error> {
        let [slabs, rows, columns] = lattice.bricks();
        let slab_len = SIDE as usize * lattice.plane_len();
        let all_bricks = f64::from(slabs) * f64::from(rows) * f64::from(columns);
        let mut slab = 0;
        let mut rest_of_slab = indices([0; 3], [0; 3]).peekable();
        let mut done_bricks = 0;
        let mut chunks = Chunks::default();
        while slab < slabs || rest_of_slab.peek().is_some() {
            let max_len = chunks.next_len()?;
            let samples = if rest_of_slab.peek().is_none() && 8 * max_len >= slab_len {
                let start = slab as usize * slab_len;
                let count = (max_len / slab_len).clamp(1, (slabs - slab) as usize);
                let planes = &mut values[start..lattice.len().min(start + count * slab_len)];
                self.placed.evaluate(planes.len(), |backend| {
                    backend.planes(lattice, slab * SIDE, planes)
                })?;
                slab += count as u32;
                done_bricks += count * rows as usize * columns as usize;
                planes.len()
            } else {
                if rest_of_slab.peek().is_none() {
                    rest_of_slab = indices([slab, 0, 0], [slab + 1, rows, columns]).peekable();
                    slab += 1;
                }
                let bricks: Vec<_> = rest_of_slab.by_ref().take(max_len / BRICK).collect();
                let found = self.bricks(lattice, &bricks)?;
                done_bricks += bricks.len();
                let samples = lattice.within(&bricks, &found);
                samples.map(|(sample, value)| values[lattice.offset(sample)] = value).count()
            };
            chunks.record(samples, done_bricks as f64 / all_bricks, self.device());
        }
        Ok(())
    }

    pub(crate) fn threads(&self) -> Threads {
        self.placed.placement.options.pool()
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
        let bytes = samples_of(layout).saturating_mul(8);
        let advice = "choose fewer, or a sparse band";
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

    /// The field whose bounds cull blocks. Brute force culls none.
    fn bounded(&self) -> Option<&dyn Field> {
        (self.placed.placement.options.device != Device::Brute).then_some(self.field())
    }

    /// Traverses an octree over the grid, and shows `visit` every sample once. A block whose bounds
    /// `can_cull` accepts is not evaluated.
    pub(super) fn traverse(
        &self,
        lattice: &Lattice,
        can_cull: impl Fn(Interval) -> bool + Sync,
        mut visit: impl FnMut(Visited<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut octree = OctreeTraversal::new(lattice.bricks());
        let mut open = Vec::new();
        let region = |block: Block| lattice.region_of(block);
        let mut chunks = Chunks::default();
        while !(octree.is_done() && open.is_empty()) {
            let max_len = chunks.next_len()?;
            let mut bounded = 0;
            while !octree.is_done() && bounded < max_len && open.len() * BRICK < max_len {
                let step = || octree.step(self.bounded(), max_len / BRICK, region, &can_cull);
                let blocks = self.threads().run(step)??;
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

    /// Traces the ray of each pixel. If the call can be cancelled it goes in strips, as a costly
    /// field can take minutes.
    pub(crate) fn trace(&self, target: Target) -> Result<Vec<Hit>, Error> {
        if self.callback.is_none() && !is_cancellable() {
            return self.trace_view(target);
        }
        progress::uncounted(|| self.observed(|| self.trace_in_strips(target)))
    }

    fn trace_in_strips(&self, target: Target) -> Result<Vec<Hit>, Error> {
        let whole = target.view;
        let mut hits: Vec<Hit> = bytemuck::zeroed_vec(whole.pixels());
        let mut left = 0;
        let mut chunks = Chunks::default();
        while left < whole.width {
            let tiles = (chunks.next_len()? as u32).div_ceil(whole.height * TILE);
            let width = (tiles * TILE).min(whole.width - left);
            let view = View { left: whole.left + f64::from(left), width, ..whole };
            let strip = self.trace_view(Target { view, ..target })?;
            let rows = hits.chunks_mut(whole.width as usize);
            for (row, part) in rows.zip(strip.chunks(width as usize)) {
                row[left as usize..][..part.len()].copy_from_slice(part);
            }
            left += width;
            chunks.record(strip.len(), f64::from(left) / f64::from(whole.width), self.device());
        }
        Ok(hits)
    }

    fn trace_view(&self, target: Target) -> Result<Vec<Hit>, Error> {
        let plan = self.threads().run(|| TracePlan::new(target, self.bounded()))??;
        let values = target.view.pixels() * VALUES_PER_RAY;
        Ok(self.placed.evaluate(values, |backend| backend.trace(&plan))?)
    }

    /// The error for a level with no surface. Its range covers `seen` and a coarse grid's values.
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
        let note = matches!(self.field().descriptor(), Descriptor::Cloud(_)).then(|| {
            "a cloud has no inside; `reconstruct` makes a mesh of the surface that it lies on"
                .into()
        });
        match self.values(&points) {
            Ok(values) => Error::no_surface(level, values.into_iter().chain(seen), region)
                .with_warnings(note.as_slice()),
            Err(error) => error,
        }
    }
}

impl std::fmt::Debug for Sampler {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Sampler").field("device", &self.device()).finish_non_exhaustive()
    }
}
