//! Mesh against mesh. Each launch of clearance.cu takes a chunk of pairs one level down, and the
//! chunks go depth first, which bounds the memory.

use std::any::Any;

use nearfield_core::backend::DeviceError;
use nearfield_core::backend::clearance::{COORDINATE_BLUR, ClearanceBackend, FacePair, OtherMesh};
use nearfield_core::bvh::mesh::WIDTH;
use nearfield_core::geometry::Motion;
use nearfield_core::geometry::triangle_pair::TOUCHING_SHARE;

use super::Cuda;
use crate::driver::{Current, DeviceBuffer, Launch, Result, chunks, fitting_chunks};
use crate::kernels::SurfaceView;
use crate::kernels::clearance::{self, Candidate, Cutoff, Frontier};

/// The most pairs of a launch for each multiprocessor, which bounds its time.
const MAX_PAIRS_PER_PROCESSOR: usize = 1 << 14;

/// A BVH is as shallow as it can be, but its root is never a leaf.
fn levels_below_root(mesh: SurfaceView) -> usize {
    (mesh.face_count.max(WIDTH as u32 + 1) - 1).ilog(WIDTH as u32) as usize
}

/// The search for some poses.
struct Search<'a> {
    current: &'a Current,
    meshes: [SurfaceView; 2],
    poses: DeviceBuffer<Motion>,
    cutoffs: DeviceBuffer<Cutoff>,
    max_pairs: usize,
    nearest: &'a mut [FacePair],
}

impl Search<'_> {
    /// Has `queue` launch a kernel on so many `pairs`, and searches below those that it keeps. They
    /// are `levels` above the faces.
    fn descend(
        &mut self,
        pairs: usize,
        levels: usize,
        queue: &dyn Fn(Launch<'_>, Frontier) -> Result<()>,
    ) -> Result<()> {
        let (current, [own, other]) = (self.current, self.meshes);
        let children = DeviceBuffer::<Candidate>::pooled(current, pairs)?;
        let child_count = DeviceBuffer::<u32>::filled(current, 1, 0)?;
        let frontier = Frontier {
            poses: self.poses.address,
            cutoffs: self.cutoffs.address,
            children: children.address,
            child_count: child_count.address,
            touching_share: TOUCHING_SHARE,
            coordinate_blur: COORDINATE_BLUR,
        };
        queue(Launch::new(current, pairs), frontier)?;
        let count = child_count.value(current, 0)? as usize;
        if levels == 0 && count > 0 {
            // SAFETY: the array outlives the copy.
            for found in unsafe { children.part(0..count) }.to_vec(current)? {
                let faces = [found.branch, found.other_branch];
                let nearest = &mut self.nearest[found.pose as usize];
                *nearest = nearest.min(FacePair { distance: found.distance, faces });
            }
            return Ok(());
        }
        fitting_chunks(current.gpu, count, self.max_pairs / WIDTH, |rows| {
            let (parents, count) = (children.address_of(rows.start), rows.len());
            // SAFETY: there is room for every child of these parents.
            self.descend(count * WIDTH, levels - 1, &|launch, frontier| unsafe {
                clearance::split_pairs(launch, own, other, frontier, parents, count as u32)
            })
        })
    }
}

impl ClearanceBackend for Cuda {
    fn gpu(&self) -> Option<usize> {
        Some(self.gpu.number)
    }

    fn nearest_pairs(&self, other: OtherMesh<'_>, poses: &[Motion]) -> Result<Vec<FacePair>> {
        let other = match other {
            OtherMesh::Gpu(mesh) if mesh.gpu() == self.gpu() => (mesh as &dyn Any).downcast_ref(),
            _ => None,
        };
        let elsewhere = || DeviceError::failed("cuda: the other mesh is not on this GPU");
        let meshes @ [own, other] =
            [self, other.ok_or_else(elsewhere)?].map(|mesh: &Self| mesh.surface.geometry.view);
        let levels = levels_below_root(own) + levels_below_root(other);
        let max_pairs = MAX_PAIRS_PER_PROCESSOR * self.gpu.info.processors as usize;
        self.gpu.work(self.threads, |current| {
            let mut nearest = vec![FacePair::NONE; poses.len()];
            for rows in chunks(poses.len(), max_pairs / (WIDTH * WIDTH)) {
                let count = rows.len();
                let mut search = Search {
                    current,
                    meshes,
                    poses: DeviceBuffer::copy_of(current, &poses[rows.clone()])?,
                    cutoffs: DeviceBuffer::filled(current, count, 0xff)?,
                    max_pairs,
                    nearest: &mut nearest[rows],
                };
                // SAFETY: there is a cut-off for each pose, and room for every pair of lanes.
                search.descend(count * WIDTH * WIDTH, levels, &|launch, frontier| unsafe {
                    clearance::pair_roots(launch, own, other, frontier, count as u32)
                })?;
            }
            Ok(nearest)
        })
    }
}
