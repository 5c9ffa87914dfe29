//! Checks a mesh's arrays, and makes its triangles in one pass.

use fearless_simd::dispatch;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::{MOST_FACES, MeshError};
use crate::cpu::SimdLevel;
use crate::geometry::lanes::LANES;
use crate::geometry::{Bounds, Triangle, Vec3, packs};
use crate::memory::large_vec;
use crate::points::Points;
use crate::stop::{Stoppable, checkpoint};

/// The faces of one task.
const TASK: usize = 128 * LANES;
/// Up to this many copies of a face may stay in the tree.
const FEW_COPIES: u32 = 4;
/// One in so many faces is sampled for copies.
const SAMPLE_STRIDE: usize = 32;

/// The triangles, and the box around them.
pub fn assemble(
    vertices: Points<'_>,
    faces: &[[u32; 3]],
) -> Result<(Vec<Triangle>, Bounds), MeshError> {
    if faces.is_empty() {
        return Err(MeshError::NoFaces);
    }
    if faces.len() > MOST_FACES {
        return Err(MeshError::TooManyFaces { faces: faces.len() });
    }
    let (mut triangles, level) = (large_vec(faces.len()), SimdLevel::for_building());
    let vertex_count = vertices.len().min(u32::MAX as usize);
    let rooms = triangles.spare_capacity_mut()[..faces.len()].par_chunks_mut(TASK);
    let parts = rooms.zip(faces.par_chunks(TASK)).stoppable().map(|(room, faces)| {
        let last = faces.as_flattened().iter().fold(0, |last, &index| index.max(last));
        if last as usize >= vertex_count {
            return None;
        }
        let (mut bounds, mut are_usable) = (Bounds::EMPTY, true);
        dispatch!(level, simd => for (room, faces) in room.chunks_mut(LANES).zip(faces.chunks(LANES)) {
            let mut corners = [[Vec3::ZERO; 3]; LANES];
            for (corners, face) in corners.iter_mut().zip(faces) {
                for (corner, &index) in corners.iter_mut().zip(face) {
                    *corner = vertices.at(index as usize);
                    are_usable &= corner.is_usable();
                }
                bounds = bounds.union(Bounds::around(*corners));
            }
            for (slot, triangle) in room.iter_mut().zip(packs::triangles(simd, &corners)) {
                slot.write(triangle);
            }
        });
        are_usable.then_some(bounds)
    });
    let bounds = parts.try_reduce(|| Bounds::EMPTY, |a, b| Some(a.union(b)));
    let bounds = bounds.ok_or_else(|| first_fault(vertices, vertex_count, faces))?;
    // SAFETY: each task that gave a box has written all its triangles.
    unsafe { triangles.set_len(faces.len()) };
    Ok((triangles, bounds))
}

/// The first index that is out of range, or else the lowest vertex that is not usable.
fn first_fault(vertices: Points<'_>, vertex_count: usize, faces: &[[u32; 3]]) -> MeshError {
    let corners = || faces.as_flattened().iter().map(|&index| index as usize).zip(0..);
    if let Some((index, corner)) = corners().find(|&(index, _)| index >= vertex_count) {
        let (face, index) = (corner / 3, index as i128);
        return MeshError::IndexOutOfRange { face, index, vertices: vertex_count };
    }
    let unusable = corners().filter(|&(vertex, _)| !vertices.at(vertex).is_usable());
    let (vertex, corner) = unusable.min().unwrap_or_default();
    MeshError::UnusableVertex { face: corner / 3, vertex }
}

/// Whether each face repeats an earlier one, corner for corner. It is empty unless some face has
/// many copies. A heap that is large enough to matter shows in a sample.
pub fn heaped_copies(triangles: &[Triangle]) -> Vec<bool> {
    let key = |triangle: &Triangle| bytemuck::cast::<_, [u64; 9]>(triangle.corners);
    let mut seen = HashSet::default();
    seen.reserve(triangles.len().div_ceil(SAMPLE_STRIDE));
    // The golden ratio keeps the sample out of step with any period of the faces.
    let mut sample = (triangles.chunks(SAMPLE_STRIDE).zip(0u32..))
        .map(|(some, at)| &some[(at.wrapping_mul(0x9e37_79b9) >> 16) as usize % some.len()]);
    let hasher = seen.hasher().clone();
    if sample.all(|triangle| seen.insert(std::hash::BuildHasher::hash_one(&hasher, key(triangle))))
    {
        return Vec::new();
    }
    let mut counts = HashMap::<_, u32>::default();
    let is_copy = |triangle| {
        checkpoint();
        let count = counts.entry(key(triangle)).or_default();
        *count += 1;
        *count > 1
    };
    let copies = triangles.iter().map(is_copy).collect();
    if counts.values().any(|&count| count > FEW_COPIES) { copies } else { Vec::new() }
}
