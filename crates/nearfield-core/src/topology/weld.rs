//! Checks a mesh's arrays, and gives vertices at the same position one number.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use foldhash::fast::RandomState;
use rayon::prelude::*;

use super::{Corners, NONE};
use crate::geometry::{Bounds, Vec3};
use crate::memory::{collect_large, large_zeroed};
use crate::points::Points;
use crate::stop::{Stoppable, checkpoint};
use crate::surface::{MOST_FACES, MeshError};

/// The vertices or corners of one task.
const TASK: usize = 4096;
const UNUSED: u32 = 0;

/// The positions that a mesh's faces use, numbered in the order of their first vertices.
pub struct Welded {
    pub corners: Corners,
    pub vertex_count: usize,
    pub bounds: Bounds,
}

/// A hash table of positions. A cell holds zero, or one more than the first vertex at its position.
struct Positions<'a> {
    vertices: Points<'a>,
    cells: Vec<AtomicU32>,
    hasher: RandomState,
}

impl Positions<'_> {
    /// Enters a vertex, and returns its cell.
    #[inline(always)]
    fn enter(&self, vertex: usize, position: Vec3) -> usize {
        // Adding zero turns -0.0 into 0.0.
        let [x, y, z] = position.to_array().map(|value| (value + 0.0).to_bits());
        let (mut at, own) = (self.hasher.hash_one((x, y, z)) as usize, vertex as u32 + 1);
        loop {
            at &= self.cells.len() - 1;
            match self.cells[at].compare_exchange(0, own, Relaxed, Relaxed) {
                Ok(_) => return at,
                Err(other) if self.vertices.at(other as usize - 1) == position => {
                    if own < other {
                        self.cells[at].fetch_min(own, Relaxed);
                    }
                    return at;
                }
                Err(_) => at += 1,
            }
        }
    }
}

pub fn weld(vertices: Points<'_>, faces: &[[u32; 3]]) -> Result<Welded, MeshError> {
    if faces.is_empty() {
        return Err(MeshError::NoFaces);
    }
    if faces.len() > MOST_FACES {
        return Err(MeshError::TooManyFaces { faces: faces.len() });
    }
    let mut slots = used_vertices(vertices.len().min(NONE as usize), faces)?;

    // The slot of each used vertex first gets one more than its cell, and then its first twin.
    let cells =
        large_zeroed((2 * slots.len().min(3 * faces.len())).next_power_of_two().min(1 << 31));
    let positions = Positions { vertices, cells, hasher: RandomState::default() };
    let enter = |(task, slots): (usize, &mut [u32])| {
        checkpoint();
        let mut bounds = Bounds::EMPTY;
        for (vertex, slot) in (task * TASK..).zip(slots).filter(|(_, slot)| **slot != UNUSED) {
            let position = Some(vertices.at(vertex)).filter(|at| at.is_usable()).ok_or(vertex)?;
            bounds = bounds.union(Bounds { min: position, max: position });
            *slot = positions.enter(vertex, position) as u32 + 1;
        }
        Ok(bounds)
    };
    let parts: Vec<Result<Bounds, usize>> =
        slots.par_chunks_mut(TASK).enumerate().map(enter).collect();
    let bounds = parts.into_iter().try_fold(Bounds::EMPTY, |all, part| Ok(all.union(part?)));
    let bounds = bounds.map_err(|vertex: usize| {
        let face = faces.iter().position(|face| face.contains(&(vertex as u32))).unwrap_or(0);
        MeshError::UnusableVertex { face, vertex }
    })?;

    let mut ranks = large_zeroed::<u32>(slots.len());
    let rank = |(task, (slots, ranks)): (usize, (&mut [u32], &mut [u32]))| {
        checkpoint();
        let mut firsts = 0;
        for (vertex, (slot, rank)) in ((task * TASK) as u32..).zip(slots.iter_mut().zip(ranks)) {
            let cell = positions.cells.get((*slot as usize).wrapping_sub(1));
            (*slot, *rank) = (cell.map_or(NONE, |cell| cell.load(Relaxed) - 1), firsts);
            firsts += u32::from(*slot == vertex);
        }
        firsts
    };
    let tasks = slots.par_chunks_mut(TASK).zip(ranks.par_chunks_mut(TASK)).enumerate();
    let mut before: Vec<u32> = tasks.map(rank).collect();
    let count = before.iter_mut().fold(0, |sum, count| sum + std::mem::replace(count, sum));

    let number = |index: u32| {
        let first = slots[index as usize] as usize;
        before[first / TASK] + ranks[first]
    };
    let corners = faces.par_iter().stoppable().map(|&[a, b, c]| [number(a), number(b), number(c)]);
    Ok(Welded { corners: Corners(collect_large(corners)), vertex_count: count as usize, bounds })
}

/// For each vertex one if a face uses it, and else [`UNUSED`].
fn used_vertices(vertices: usize, faces: &[[u32; 3]]) -> Result<Vec<u32>, MeshError> {
    let (used, indices) = (large_zeroed::<AtomicU32>(vertices), faces.as_flattened());
    let mark = |(task, indices): (usize, &[u32])| {
        checkpoint();
        let is_lost =
            |&index: &u32| used.get(index as usize).map(|used| used.store(1, Relaxed)).is_none();
        indices.iter().position(is_lost).map(|at| task * TASK + at)
    };
    match indices.par_chunks(TASK).enumerate().filter_map(mark).min() {
        Some(at) => {
            Err(MeshError::IndexOutOfRange { face: at / 3, index: indices[at].into(), vertices })
        }
        None => Ok(used.into_iter().map(AtomicU32::into_inner).collect()),
    }
}
