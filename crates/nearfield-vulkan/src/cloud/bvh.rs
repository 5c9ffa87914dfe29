//! The BVH over a cloud, built and kept on the GPU: runs of points along a Hilbert curve are its
//! leaves, and runs of blocks its nodes.

use bytemuck::Zeroable;
use nearfield_core::bvh::mesh::WIDTH;
use nearfield_core::geometry::{Bounds, Points, Vec3};

use super::structures::Structures;
use crate::context::{Arena, Array, Place};
use crate::driver::Result;
use crate::gpu::Call;
use crate::job::{Job, Todo};
use crate::shaders::{
    CloudBvh, CloudLeaf, CloudNode, CodePoints, Crowds, Entry, Extent, Fit, In, MeasureCrowds,
    RoundSummary, RowLayout,
};
use crate::sort::{Sorted, sort_rows};

/// Each round resolves 20 more bits of a crowd. What is left after these is only slower to search.
const MAX_ROUNDS: usize = 16;

pub struct DeviceCloud {
    pub view: In<CloudBvh>,
    /// In their own order.
    pub points: Array<Vec3>,
    pub finite: usize,
    /// The middle of the bulk.
    pub centre: Vec3,
    pub structures: Structures,
    _arena: Arena,
}

/// A sort of points along a Hilbert curve, in rounds: see measure_crowds.comp.
pub struct CurveSort {
    arguments: Crowds,
    entries: Array<Entry>,
}

impl CurveSort {
    /// The first round's grid lies about `anchor`.
    pub fn new(job: &mut Job<'_>, points: Array<Vec3>, anchor: Vec3) -> Result<Self> {
        let entries = job.array(points.len)?;
        let arguments = Crowds {
            points: points.input(),
            entries: entries.output(),
            anchor,
            ..Crowds::zeroed()
        };
        Ok(Self { arguments, entries })
    }

    /// Starts a round: finds the crowds of the `earlier` order, or of all the points.
    ///
    /// # Safety
    /// The points and that order must outlive the job.
    pub unsafe fn measure(
        &mut self,
        job: &mut Job<'_>,
        earlier: In<Entry>,
    ) -> Result<Array<RoundSummary>> {
        let exponents = job.filled(if earlier.0 == 0 { 1 } else { self.entries.len }, 0)?.output();
        let summary = job.filled(1, 0)?;
        self.arguments =
            Crowds { sorted: earlier, exponents, summary: summary.output(), ..self.arguments };
        // SAFETY: as promised, and there is an exponent for the start of each crowd.
        unsafe { job.launch(Todo::Count(self.entries.len), MeasureCrowds(self.arguments)) }?;
        Ok(summary)
    }

    /// Ends that round.
    ///
    /// # Safety
    /// As above. The results need room for all the points.
    pub unsafe fn sort(&self, job: &mut Job<'_>, sorted: Sorted) -> Result<()> {
        let rows = RowLayout { offsets: In::NULL, count: 1, longest: self.entries.len as u32 };
        // SAFETY: as promised.
        unsafe {
            job.launch(Todo::Count(self.entries.len), CodePoints(self.arguments))?;
            sort_rows(job, rows, self.entries, sorted)
        }
    }
}

/// The blocks on each level, from the leaves up to the root. There are none for no points.
fn level_sizes(points: usize) -> Vec<usize> {
    let mut sizes = vec![points.div_ceil(WIDTH)];
    while let Some(&below) = sizes.last().filter(|&&below| below > 1 || sizes.len() == 1) {
        sizes.push(below.div_ceil(WIDTH));
    }
    sizes
}

impl DeviceCloud {
    pub fn new(call: Call<'_>, on_host: &[Vec3]) -> Result<Self> {
        let mut arena = Arena::new(call.context);
        let points = call.upload(&mut arena, on_host.len(), |index| on_host[index])?;
        let sample = Points::from(Vec3::as_rows(on_host)).sample(64);
        let centre =
            if sample.is_empty() { Vec3::ZERO } else { Bounds::trimmed(&sample, 0.25).centre() };

        let mut job = Job::new(call);
        let order = job.array::<Entry>(points.len)?;
        let mut sort = CurveSort::new(&mut job, points, centre)?;
        let mut finite = points.len;
        for round in 0..MAX_ROUNDS {
            // Each round has a job of its own, so that the next one gets its memory.
            let mut job = Job::new(call);
            // SAFETY: the arrays outlive the job.
            let summary = unsafe {
                sort.measure(&mut job, if round == 0 { In::NULL } else { order.input() })
            }?;
            let summary = job.fetch(summary)?;
            job.finish()?;
            let RoundSummary { non_finite, has_crowds } = job.read(summary)[0];
            finite -= non_finite as usize;
            if round > 0 && has_crowds == 0 {
                break;
            }
            // SAFETY: as above.
            unsafe { sort.sort(&mut job, Sorted { entries: order.output(), ..Sorted::zeroed() }) }?;
            job.finish()?;
        }

        let sizes = level_sizes(finite);
        let blocks: usize = sizes.iter().sum();
        let extents = arena.array::<Extent>(Place::Gpu, blocks)?;
        let nodes = arena.array::<CloudNode>(Place::Gpu, blocks - sizes[0])?;
        let leaves = arena.array::<CloudLeaf>(Place::Gpu, sizes[0])?;
        let view = CloudBvh {
            points: points.input(),
            extents: extents.input(),
            nodes: nodes.input(),
            leaves: leaves.input(),
            centre,
            ray_range: (4.0 * Bounds::trimmed(&sample, 0.02).size().max_abs()).clamp(1e-12, 1e15)
                as f32,
            padding: 0,
            first_leaf: nodes.len as u32,
            leaf_count: leaves.len as u32,
        };
        let view = call.copy_of(&mut arena, &[view])?;
        let mut level = Fit {
            bvh: view,
            order: order.input(),
            extents: extents.output(),
            nodes: nodes.output(),
            leaves: leaves.output(),
            first_block: blocks as u32,
            children: finite as u32,
            ..Fit::zeroed()
        };
        for size in sizes {
            level.first_block -= size as u32;
            // SAFETY: the arrays have room for every block, and outlive the job.
            unsafe { job.launch(Todo::Count(size), level) }?;
            level = Fit {
                order: In::NULL,
                first_child: level.first_block,
                children: size as u32,
                ..level
            };
        }
        job.finish()?;
        let structures = Structures::new(view, leaves.len);
        Ok(Self { view, points, finite, centre, structures, _arena: arena })
    }

    /// The bytes on the GPU for so many points, without any acceleration structures.
    pub fn bytes(points: usize, finite: usize) -> usize {
        let sizes = level_sizes(finite);
        let nodes: usize = sizes[1..].iter().sum();
        points * size_of::<Vec3>()
            + sizes[0] * size_of::<(Extent, CloudLeaf)>()
            + nodes * size_of::<(Extent, CloudNode)>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bvh_has_a_root_above_its_leaves() {
        assert_eq!([0, 1, 256].map(level_sizes), [[0, 0], [1, 1], [16, 1]]);
        assert_eq!(level_sizes(4097), [257, 17, 2, 1]);
    }
}
