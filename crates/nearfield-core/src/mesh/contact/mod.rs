//! Self-intersections: finds where a mesh touches or cuts itself.
//!
//! Faces that share no vertex are paired by the BVH, or in [`fans`]. Those that share one are tried
//! only about vertices whose stars may overlap.

mod fans;
mod leaves;
mod passage;
mod triangles;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::sign::Star;
use super::surface::Surface;
use super::topology::{NONE, Stitched};
use crate::bvh::mesh::Bvh;
use crate::cpu::SimdLevel;
use crate::geometry::Triangle;
use crate::runtime::prelude::*;
use leaves::{Corners, Leaf};
pub use triangles::CONTACT;

/// A leaf with more neighbors than this is crowded.
const USUAL_NEIGHBORS: usize = 32;
/// A search that spends less than this share of its budget would finish on any BVH.
const SURE_SHARE: f64 = 0.125;
/// In a star of up to this many faces, all pairs are tried.
const SMALL_STAR: usize = 32;

/// Two faces that the quick tests have not kept apart.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    mesh: Stitched<'a>,
    pub faces: [usize; 2],
    /// The corner of each at the one vertex that they share, if they do.
    shared: Option<[usize; 2]>,
}

impl Pair<'_> {
    /// Whether they may meet anywhere but at a shared vertex.
    pub fn touch(&self) -> bool {
        let [first, second] = self.faces.map(|face| &self.mesh.triangles[face]);
        match self.shared {
            Some(corners) => !triangles::meet_only_at(first, second, corners),
            None => !triangles::are_apart(first, second),
        }
    }

    /// Whether they clearly pass through each other, also once the cracks are closed.
    pub fn cut(&self) -> bool {
        let mesh = self.mesh;
        let is_mate = |face: usize, other: usize| {
            (0..3).any(|i| mesh.seams.mate((3 * face + i) as u32) as usize / 3 == other)
        };
        let [first, second] = self.faces.map(|face| match mesh.seams.is_empty() {
            true => mesh.triangles[face],
            false => Triangle::new([0, 1, 2].map(|i| mesh.position(3 * face + i))),
        });
        let [a, b] = self.faces;
        triangles::cut(&first, &second) && !is_mate(a, b) && !is_mate(b, a)
    }
}

/// The callbacks of a search for contacts.
pub trait Search: Sync {
    /// Whether it would rather fail than take more than about linear time.
    const GIVES_UP: bool;

    /// Visits two faces. The same pair may come again.
    fn pair(&self, pair: Pair<'_>);

    /// Whether a face's pairs matter only for the sake of the other face.
    fn is_settled(&self, _face: usize) -> bool {
        false
    }

    /// Whether nothing more can matter.
    fn is_done(&self) -> bool {
        false
    }
}

/// Visits every pair of proper faces that may touch and share no edge. False if it gave up.
pub fn find<F: Search>(surface: &Surface, search: &F) -> bool {
    let mesh = surface.stitched();
    // A face that closing a crack collapses has no star to be tried in, and no area to speak of.
    let takes_part = |face: usize| mesh.topology.proper[face] && !mesh.corners().is_collapsed(face);
    let fans = fans::find(mesh, takes_part);
    let mut in_fan = vec![false; mesh.triangles.len()];
    let fanned: Vec<u32> = fans.par_iter().flat_map(fans::Fan::faces).collect();
    fanned.into_iter().for_each(|face| in_fan[face as usize] = true);

    let found = |a: u32, b: u32| {
        search.pair(Pair { mesh, faces: [a as usize, b as usize], shared: None });
    };
    in_stars(surface, search, takes_part);
    fans::candidates(mesh, &fans, &found);
    let role = |face: usize| takes_part(face).then(|| in_fan[face]);
    let spent = in_leaves(mesh, surface.bvh(), search, role, &found);
    // Giving up can change signs, so a new BVH decides wherever a refitted one comes near that.
    if surface.bvh().is_refitted() && spent > SURE_SHARE {
        let bvh = Bvh::new(&surface.triangles, &surface.is_duplicate, surface.space);
        return in_leaves(mesh, &bvh, search, role, &found) <= 1.0;
    }
    spent <= 1.0
}

fn in_stars<F: Search>(surface: &Surface, search: &F, takes_part: impl Fn(usize) -> bool + Sync) {
    let mesh = surface.stitched();
    let mut kinds = surface.normals().stars.clone();
    let (corners, stars) = (mesh.corners(), mesh.stars());
    // Only closed fans are known to be simple.
    for uses in
        mesh.topology.odd.iter().filter(|uses| uses.iter().all(|&used| mesh.partner(used) == NONE))
    {
        let (from, to) = corners.ends(uses[0]);
        (kinds[from as usize], kinds[to as usize]) = (Star::Folded, Star::Folded);
    }
    let folded =
        kinds.par_iter().enumerate().with_checkpoints().filter(|(_, kind)| **kind != Star::Simple);
    folded.for_each(|(vertex, _)| {
        let star =
            stars.of(vertex).iter().map(|&corner| (corner as usize / 3, corner as usize % 3));
        let star: Vec<_> = star.filter(|&(face, _)| takes_part(face)).collect();
        let try_pair = |(a, at_a): (usize, usize), (b, at_b): (usize, usize)| {
            if corners.0[a].iter().filter(|vertex| corners.0[b].contains(vertex)).count() == 1 {
                search.pair(Pair { mesh, faces: [a, b], shared: Some([at_a, at_b]) });
            }
        };
        if star.iter().all(|&(face, _)| search.is_settled(face)) {
            return;
        }
        if star.len() <= SMALL_STAR {
            for (at, &own) in star.iter().enumerate() {
                star[..at].iter().for_each(|&other| try_pair(other, own));
            }
        } else if !search.is_done() {
            fans::in_star(mesh, &star, try_pair);
        }
    });
}

/// Gives the share of its budget that the search has spent. Above 1 it gave up.
fn in_leaves<F: Search>(
    mesh: Stitched<'_>,
    bvh: &Bvh,
    search: &F,
    role: impl Fn(usize) -> Option<bool> + Sync,
    found: &(impl Fn(u32, u32) + Sync),
) -> f64 {
    let level = SimdLevel::for_building();
    let first = bvh.first_leaf as usize;
    let blocks = &bvh.blocks;
    let corners = blocks[first..].par_iter().with_checkpoints();
    let (corners, boxes) = join(
        || collect_large(corners.map(|leaf| Corners::new(mesh, bvh.space, leaf, &role))),
        || bvh.leaf_boxes(),
    );
    let leaf =
        |at: usize| Leaf { block: &blocks[first + at], corners: &corners[at], bounds: &boxes[at] };

    // A pair of leaves is tried from the one of lower rank. Leaves wholly in fans have the highest.
    let rank = |at: usize| if corners[at].used == corners[at].in_fan { NONE } else { at as u32 };
    // The highest rank below each block.
    let mut highest = vec![0; blocks.len()];
    for (index, block) in blocks.iter().enumerate().rev() {
        highest[index] = match index.checked_sub(first) {
            Some(at) => rank(at),
            None => block.used_links().map(|link| highest[link as usize]).max().unwrap_or(0),
        };
    }
    let budget = AtomicUsize::new(0);
    (0..corners.len()).into_par_iter().with_checkpoints().for_each_init(Vec::new, |leaves, at| {
        let is_spent = || F::GIVES_UP && budget.load(Relaxed) > max_pairs(corners.len());
        let own = rank(at);
        if own == NONE || search.is_done() || is_spent() {
            return;
        }
        leaves.clear();
        dispatch!(level, simd => {
            bvh.leaves_near(simd, &boxes[at], |block| highest[block as usize] < own, leaves);
            for &other in leaves.iter() {
                leaves::candidates(simd, leaf(at), leaf(other as usize - first), found);
            }
        });
        if leaves.len() > USUAL_NEIGHBORS {
            budget.fetch_add(leaves.len(), Relaxed);
        }
    });
    if F::GIVES_UP { budget.into_inner() as f64 / max_pairs(corners.len()) as f64 } else { 0.0 }
}

/// The most pairs of crowded leaves that a search tries before it gives up.
fn max_pairs(leaves: usize) -> usize {
    (1 << 16) + 4 * USUAL_NEIGHBORS * leaves
}

/// Whether two faces of one shell cut each other.
pub fn has_self_intersection(surface: &Surface) -> bool {
    struct AnyCut<'a>(&'a [u32], AtomicBool);

    impl Search for AnyCut<'_> {
        const GIVES_UP: bool = false;

        fn pair(&self, pair: Pair<'_>) {
            let [a, b] = pair.faces.map(|face| self.0[face]);
            if a == b && pair.cut() {
                self.1.store(true, Relaxed);
            }
        }

        fn is_done(&self) -> bool {
            self.1.load(Relaxed)
        }
    }

    let search = AnyCut(&surface.pieces().shell, AtomicBool::new(false));
    find(surface, &search);
    search.is_done()
}
