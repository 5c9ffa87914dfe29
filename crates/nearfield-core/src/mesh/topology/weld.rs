//! Vertex welding: gives vertices at the same position one number.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use foldhash::fast::RandomState;

use super::{Corners, NONE, UnionFind};
use crate::geometry::{Triangle, Vec3};
use crate::runtime::prelude::*;

/// The vertices or corners of one task.
const TASK_ITEMS: usize = 4096;
/// The vertices whose cells are loaded together.
const BATCH: usize = 64;
const UNUSED: u32 = 0;

/// A hash table of positions. A cell holds zero, or one more than the first vertex at its position.
struct Positions<'a> {
    triangles: &'a [Triangle],
    /// For each vertex one more than a corner that uses it, or [`UNUSED`].
    uses: &'a [u32],
    cells: Vec<AtomicU32>,
    hasher: RandomState,
}

impl Positions<'_> {
    #[inline(always)]
    fn of(&self, vertex: usize) -> &Vec3 {
        let corner = self.uses[vertex].saturating_sub(1) as usize;
        &self.triangles[corner / 3].corners[corner % 3]
    }

    /// The first cell to try for a vertex.
    #[inline(always)]
    fn cell(&self, vertex: usize) -> usize {
        // Adding zero turns -0.0 into 0.0.
        let [x, y, z] = self.of(vertex).to_array().map(|value| (value + 0.0).to_bits());
        self.hasher.hash_one((x, y, z)) as usize & (self.cells.len() - 1)
    }

    /// Inserts a vertex by linear probing from its [`Positions::cell`], and returns the cell that
    /// it ends in.
    #[inline(always)]
    fn enter(&self, vertex: usize, mut at: usize) -> usize {
        let own = vertex as u32 + 1;
        loop {
            at &= self.cells.len() - 1;
            match self.cells[at].compare_exchange(0, own, Relaxed, Relaxed) {
                Ok(_) => return at,
                Err(other) if self.of(other as usize - 1) == self.of(vertex) => {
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

/// Numbers the positions that the faces use, in the order of their first vertices, and counts them.
pub fn weld(triangles: &[Triangle], faces: &[[u32; 3]]) -> (Corners, usize) {
    let uses = used_vertices(faces);
    // A used vertex's slot first gets one more than its cell, then the first vertex at its
    // position.
    let cells =
        large_zeroed((2 * uses.len().min(3 * faces.len())).next_power_of_two().min(1 << 31));
    let positions = Positions { triangles, uses: &uses, cells, hasher: RandomState::default() };
    let mut slots = large_zeroed::<u32>(uses.len());
    slots.par_chunks_mut(BATCH).enumerate().with_checkpoints().for_each(|(batch, slots)| {
        // An atomic exchange waits for all earlier loads, so its data is prefetched in passes.
        let vertices = batch * BATCH..batch * BATCH + slots.len();
        vertices.clone().for_each(|vertex| prefetch_line(positions.of(vertex)));
        for (vertex, slot) in vertices.clone().zip(&mut *slots) {
            *slot = positions.cell(vertex) as u32;
            prefetch_line(&positions.cells[*slot as usize]);
        }
        for &slot in slots.iter() {
            let other = positions.cells[slot as usize].load(Relaxed);
            prefetch_line(positions.of(other.saturating_sub(1) as usize));
        }
        for (vertex, slot) in vertices.zip(slots) {
            *slot = match uses[vertex] {
                UNUSED => UNUSED,
                _ => positions.enter(vertex, *slot as usize) as u32 + 1,
            };
        }
    });

    let mut ranks = large_zeroed::<u32>(slots.len());
    let rank = |(task, (slots, ranks)): (usize, (&mut [u32], &mut [u32]))| {
        checkpoint();
        let mut firsts = 0;
        for (vertex, (slot, rank)) in
            ((task * TASK_ITEMS) as u32..).zip(slots.iter_mut().zip(ranks))
        {
            let cell = positions.cells.get((*slot as usize).wrapping_sub(1));
            (*slot, *rank) = (cell.map_or(NONE, |cell| cell.load(Relaxed) - 1), firsts);
            firsts += u32::from(*slot == vertex);
        }
        firsts
    };
    let tasks = slots.par_chunks_mut(TASK_ITEMS).zip(ranks.par_chunks_mut(TASK_ITEMS)).enumerate();
    let mut before: Vec<u32> = tasks.map(rank).collect();
    let count = before.iter_mut().fold(0, |sum, count| sum + std::mem::replace(count, sum));

    let number = |index: u32| {
        let first = slots[index as usize] as usize;
        before[first / TASK_ITEMS] + ranks[first]
    };
    let corners =
        faces.par_iter().with_checkpoints().map(|&[a, b, c]| [number(a), number(b), number(c)]);
    (Corners(collect_large(corners)), count as usize)
}

/// As [`weld`], but also merges vertices that are much nearer than `cell`. Those that one grid
/// separates meet in a second, shifted grid.
pub fn weld_near(triangles: &[Triangle], faces: &[[u32; 3]], cell: f64) -> (Corners, usize) {
    let origin = triangles[0].corners[0];
    let [(first, count), (second, more)] = [0.29, 0.79].map(|shift| {
        let snap =
            |at: Vec3| ((at - origin) / cell).to_array().map(|at| (at + shift).floor()).into();
        let snapped = triangles
            .par_iter()
            .with_checkpoints()
            .map(|face| Triangle::new(face.corners.map(snap)));
        weld(&collect_large(snapped), faces)
    });
    let forest = UnionFind::new(count + more);
    let corners = first.0.as_flattened().par_iter().zip(second.0.as_flattened()).with_checkpoints();
    corners.for_each(|(&a, &b)| forest.unite(a, count as u32 + b));
    let (numbers, count) = forest.numbered();
    let corners = first.0.par_iter().map(|face| face.map(|vertex| numbers[vertex as usize]));
    (Corners(collect_large(corners)), count)
}

/// For each vertex one more than any corner that uses it, and else [`UNUSED`].
fn used_vertices(faces: &[[u32; 3]]) -> Vec<u32> {
    let tasks = || faces.as_flattened().par_chunks(TASK_ITEMS).with_checkpoints();
    let last = tasks().map(|indices| indices.iter().fold(0, |last, &index| index.max(last))).max();
    let uses = large_zeroed::<AtomicU32>(last.map_or(0, |last| last as usize + 1));
    tasks().enumerate().for_each(|(task, indices)| {
        for (corner, &index) in ((task * TASK_ITEMS) as u32..).zip(indices) {
            uses[index as usize].store(corner + 1, Relaxed);
        }
    });
    uses.into_iter().map(AtomicU32::into_inner).collect()
}
