//! Rays for a back end, and the lists of all their hits.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use super::Found;
use crate::geometry::{Points, Ray, Vec3};
use crate::mesh::Surface;
use crate::runtime::limits::has_room;
use crate::runtime::prelude::*;
use crate::runtime::shortage::{Shortage, admit, push};

/// The bytes of a hit in a full result, with those that lead to it.
pub const HIT_BYTES: u128 = 108;
/// Rounding moves a hit by less than this share of its distance plus the mesh's diagonal.
pub const DISTANCE_BLUR: f64 = 1e-14;

/// Some rays. Both lists have the same length.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Rays<'a> {
    pub origins: Points<'a>,
    pub directions: Points<'a>,
    /// A nearer hit does not count. It is not negative, and may be infinite.
    pub min_distance: f64,
}

impl Rays<'_> {
    /// The ray of a row, unless it is not finite or has no direction.
    #[inline(always)]
    pub fn at(&self, row: usize) -> Option<Ray> {
        Ray::new(self.origins.at(row), self.directions.at(row))
    }

    /// The distance and the face, if a `ray` hits that face far enough from its origin.
    #[inline(always)]
    pub fn hit(&self, ray: &Ray, surface: &Surface, face: u32) -> Option<(f64, u32)> {
        let (distance, _) = ray.hit(&surface.triangles[face as usize].corners)?;
        (distance >= self.min_distance).then_some((distance, face))
    }

    /// Some of the rays.
    pub fn slice(self, rows: Range<usize>) -> Self {
        let [origins, directions] =
            [self.origins, self.directions].map(|all| all.slice(rows.clone()));
        Self { origins, directions, ..self }
    }
}

/// The hits of rays in CSR form.
#[derive(Clone, Debug)]
pub struct HitRows {
    /// Ray `i` has the entries `offsets[i]..offsets[i + 1]`.
    pub offsets: Vec<u64>,
    /// One entry a hit. Those of a ray are sorted by distance, and then by face.
    pub found: Found,
}

/// Fails unless the full result of so many hits fits in memory.
pub fn admit_hits(hits: u64) -> Result<(), Shortage> {
    admit(u128::from(hits) * HIT_BYTES, format_args!("the {hits} hits of the rays"))
}

/// The hits of some rays, in any order of the rays.
#[derive(Default)]
pub struct HitList {
    /// Each ray's row, and its number of hits.
    rows: Vec<(usize, usize)>,
    hits: Vec<(f64, u32)>,
}

impl HitList {
    /// Takes the `candidates` of a ray: all that [`Rays::hit`] gives. It keeps those that the ray
    /// [crosses](Ray::crosses), and of repeated faces only the first.
    pub fn push_row(
        &mut self,
        surface: &Surface,
        (row, ray): (usize, &Ray),
        candidates: &mut [(f64, u32)],
    ) {
        candidates.sort_unstable_by_key(|&(distance, face)| (distance.to_bits(), face));
        let corners = |face: u32| &surface.triangles[face as usize].corners;
        let start = self.hits.len();
        for &(distance, face) in &*candidates {
            checkpoint();
            let earliest = distance - DISTANCE_BLUR * (distance + surface.diagonal);
            let mut ties = self.hits[start..].iter().rev().take_while(|hit| hit.0 >= earliest);
            if ray.crosses(corners(face), corners(candidates[0].1))
                && !ties.any(|hit| is_same_cycle(corners(hit.1), corners(face)))
            {
                push(&mut self.hits, (distance, face));
            }
        }
        if self.hits.len() > start {
            self.rows.push((row, self.hits.len() - start));
        }
    }
}

fn is_same_cycle(first: &[Vec3; 3], &[a, b, c]: &[Vec3; 3]) -> bool {
    [[a, b, c], [b, c, a], [c, a, b]].contains(first)
}

/// Gathers the lists of many threads. Once their result could not fit, it only counts the hits, so
/// that the refusal has their size.
#[derive(Default)]
pub struct HitCollector {
    lists: Mutex<Vec<HitList>>,
    hits: AtomicU64,
    is_full: AtomicBool,
}

impl HitCollector {
    /// Takes a list, whose rays are in no other.
    pub fn add(&self, list: HitList) {
        /// The room is looked at once in so many hits.
        const STEP: u64 = 1 << 16;
        let before = self.hits.fetch_add(list.hits.len() as u64, Relaxed);
        let hits = before + list.hits.len() as u64;
        if self.is_full.load(Relaxed) {
            return;
        }
        if before / STEP < hits / STEP && !has_room(u128::from(hits) * HIT_BYTES) {
            return self.is_full.store(true, Relaxed);
        }
        self.lists.lock().unwrap_or_else(PoisonError::into_inner).push(list);
    }

    /// The rows of so many `rays`, on the current thread pool.
    pub fn into_rows(self, rays: usize) -> Result<HitRows, Shortage> {
        let hits = self.hits.into_inner();
        admit_hits(hits)?;
        if self.is_full.into_inner() {
            return Err(Shortage::new(u128::from(hits) * HIT_BYTES, format_args!("the hits")));
        }
        let lists = self.lists.into_inner().unwrap_or_else(PoisonError::into_inner);
        let mut offsets = large_zeroed::<u64>(rays + 1);
        for &(row, count) in lists.iter().flat_map(|list| &list.rows) {
            offsets[row + 1] = count as u64;
        }
        (0..rays).for_each(|row| offsets[row + 1] += offsets[row]);
        let distance = large_zeroed::<AtomicU64>(hits as usize);
        let face = large_zeroed::<AtomicU32>(hits as usize);
        lists.par_iter().with_checkpoints().for_each(|list| {
            let entries = |&(row, _): &(usize, _)| offsets[row] as usize..offsets[row + 1] as usize;
            for (entry, hit) in list.rows.iter().flat_map(entries).zip(&list.hits) {
                distance[entry].store(hit.0.to_bits(), Relaxed);
                face[entry].store(hit.1, Relaxed);
            }
        });
        // These conversions reuse the allocations.
        let distance = distance.into_iter().map(|bits| f64::from_bits(bits.into_inner())).collect();
        let face = face.into_iter().map(AtomicU32::into_inner).collect();
        Ok(HitRows { offsets, found: Found { distance, face } })
    }
}
