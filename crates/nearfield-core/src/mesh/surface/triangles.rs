//! Checks a mesh's arrays, and makes its triangles in one pass.

use std::hash::BuildHasher;
use std::mem::MaybeUninit;

use fearless_simd::mask64x8;
use fearless_simd::prelude::*;
use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet, HashSetExt};

use super::{MAX_FACES, MeshError};
use crate::cpu::SimdLevel;
use crate::geometry::lanes::{LANES, gather, splat};
use crate::geometry::{Bounds, LARGEST_COORDINATE, Points, Triangle, Vec3, lanes};
use crate::mesh::peaks;
use crate::runtime::prelude::*;

/// The faces of one task.
const TASK_FACES: usize = 32 * LANES;
/// Up to this many duplicates of a face may stay in the BVH.
pub const MAX_KEPT_DUPLICATES: u32 = 4;
/// One in this many faces is sampled for duplicates.
const SAMPLE_STRIDE: usize = 64;

/// The triangles, and the box around them.
pub fn assemble(
    vertices: Points<'_>,
    faces: &[[u32; 3]],
) -> Result<(Vec<Triangle>, Bounds), MeshError> {
    if faces.is_empty() {
        return Err(MeshError::NoFaces);
    }
    if faces.len() > MAX_FACES {
        return Err(MeshError::TooManyFaces { faces: faces.len() });
    }
    peaks::TRIANGLES.require(faces.len());
    let mut triangles = large_vec(faces.len());
    let level = SimdLevel::for_building();
    let vertex_count = vertices.len().min(u32::MAX as usize);
    let rooms = triangles.spare_capacity_mut()[..faces.len()].par_chunks_mut(TASK_FACES);
    let parts = rooms.zip(faces.par_chunks(TASK_FACES)).with_checkpoints().map(|(room, faces)| {
        let last = faces.as_flattened().iter().fold(0, |last, &index| index.max(last));
        if last as usize >= vertex_count {
            return None;
        }
        dispatch!(level, simd => fill(simd, vertices, faces, room))
    });
    let bounds = parts.try_reduce(|| Bounds::EMPTY, |a, b| Some(a.union(b)));
    let bounds = bounds.ok_or_else(|| first_fault(vertices, vertex_count, faces))?;
    // SAFETY: each task that gave a box has written all its triangles.
    unsafe { triangles.set_len(faces.len()) };
    Ok((triangles, bounds))
}

/// Writes the triangles of some faces. Returns their box, unless a corner is not finite.
#[inline(always)]
fn fill<S: Simd>(
    simd: S,
    vertices: Points<'_>,
    faces: &[[u32; 3]],
    room: &mut [MaybeUninit<Triangle>],
) -> Option<Bounds> {
    // The corners are all stored before any is loaded into lanes, which would wait for its store.
    for (slot, face) in room.iter_mut().zip(faces) {
        let corners = [0, 1, 2].map(|i| vertices.at(face[i] as usize));
        slot.write(Triangle { corners, normal: Vec3::ZERO });
    }
    // SAFETY: there is a slot for each face, and each has just been written.
    let triangles = unsafe { &mut *(std::ptr::from_mut(room) as *mut [Triangle]) };
    let mut low = splat(simd, triangles[0].corners[0]);
    let (mut high, mut are_finite) = (low, mask64x8::splat(simd, true));
    for pack in triangles.chunks_mut(LANES) {
        let (last, mut corners) = (pack.len() - 1, [low; 3]);
        for (i, corner) in corners.iter_mut().enumerate() {
            *corner = gather(simd, |lane| pack[lane.min(last)].corners[i]);
            for axis in 0..3 {
                are_finite &= corner[axis].abs().simd_le(LARGEST_COORDINATE);
                (low[axis], high[axis]) =
                    (low[axis].min(corner[axis]), high[axis].max(corner[axis]));
            }
        }
        let [x, y, z] = lanes::normal(corners);
        let [x, y, z] = [x.to_array(), y.to_array(), z.to_array()];
        for (lane, triangle) in pack.iter_mut().enumerate() {
            triangle.normal = Vec3::new(x[lane % LANES], y[lane % LANES], z[lane % LANES]);
        }
    }
    let min = Vec3::new(low[0].reduce_min(), low[1].reduce_min(), low[2].reduce_min());
    let max = Vec3::new(high[0].reduce_max(), high[1].reduce_max(), high[2].reduce_max());
    are_finite.all_true().then_some(Bounds { min, max })
}

/// The first index that is out of range, or else the lowest vertex that is not finite.
fn first_fault(vertices: Points<'_>, vertex_count: usize, faces: &[[u32; 3]]) -> MeshError {
    let corners = || faces.as_flattened().iter().map(|&index| index as usize).zip(0..);
    if let Some((index, corner)) = corners().find(|&(index, _)| index >= vertex_count) {
        let (face, index) = (corner / 3, index as i128);
        return MeshError::IndexOutOfRange { face, index, vertices: vertex_count };
    }
    let non_finite = corners().filter(|&(vertex, _)| !vertices.at(vertex).is_finite());
    let (vertex, corner) = non_finite.min().unwrap_or_default();
    MeshError::UnusableVertex { face: corner / 3, vertex }
}

/// Whether each face repeats an earlier one, corner for corner. It is empty unless some face has
/// many duplicates. Enough of them to matter show in a sample.
pub fn find_duplicates(triangles: &[Triangle]) -> Vec<bool> {
    let key = |triangle: &Triangle| bytemuck::cast::<_, [u64; 9]>(triangle.corners);
    let count = triangles.len().div_ceil(SAMPLE_STRIDE);
    let hasher = RandomState::default();
    let mut seen = HashSet::with_capacity(count);
    // The golden ratio keeps the sample out of step with any period of the faces.
    let mut sample = (triangles.chunks(SAMPLE_STRIDE).zip(0u32..))
        .map(|(some, at)| &some[(at.wrapping_mul(0x9e37_79b9) >> 16) as usize % some.len()]);
    if sample.all(|triangle| seen.insert(hasher.hash_one(key(triangle)))) {
        return Vec::new();
    }
    let mut counts = HashMap::<_, u32>::default();
    let is_copy = |triangle| {
        checkpoint();
        if counts.len() == counts.capacity() {
            // The table doubles, and keeps an eighth of its slots empty.
            let bytes = 3 * counts.len() * size_of::<([u64; 9], u32)>();
            require(bytes, format_args!("the duplicates among {} faces", triangles.len()));
        }
        let count = counts.entry(key(triangle)).or_default();
        *count += 1;
        *count > 1
    };
    let copies = triangles.iter().map(is_copy).collect();
    if counts.values().any(|&count| count > MAX_KEPT_DUPLICATES) { copies } else { Vec::new() }
}
