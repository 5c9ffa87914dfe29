//! Packet traversal for coherent closest-point queries, with a query in each lane.
//!
//! Each point has its own cut-off, and a block is opened if any of them needs it. For the samples
//! of a grid that tests more triangles than a traversal for each, but takes far fewer branches. The
//! float32 tests and their margins are those of a single query.

mod filter;

use fearless_simd::prelude::*;
use fearless_simd::{Level, f32x16};

use super::decision::Pairs;
use super::nearest_faces;
use crate::backend::Search;
use crate::bvh::mesh::{Block, WIDTH};
use crate::geometry::{Bounds, Vec3};
use crate::mesh::surface::Surface;
use filter::{Packet, Scored};

/// This many leaves are decided at once, which bounds the memory when many faces nearly tie.
const MAX_CANDIDATES: usize = 24;

/// Passes `found` the position, signed distance and face of each finite point that has a face
/// within reach. It is quick only if they lie close together.
pub fn nearest_together(
    level: Level,
    surface: &Surface,
    points: &[Vec3],
    search: Search,
    found: &mut dyn FnMut(usize, f64, u32),
) {
    let mut packets = Packets::new(surface);
    let mut order = Vec::from_iter(0..points.len());
    sort_into_packets(points, &mut order);
    let signer = surface.signer(search.sign);
    dispatch!(level, simd => for order in order.chunks(WIDTH) {
        let all: [_; WIDTH] = std::array::from_fn(|lane| points[order[lane % order.len()]]);
        let points = &all[..order.len()];
        let mut pairs = Pairs::new(surface, points);
        if packets.search(simd, points, &mut pairs).is_none() {
            let found = &mut |lane: usize, distance, face| found(order[lane], distance, face);
            nearest_faces(level, surface, points, search, found);
            continue;
        }
        pairs.decide(simd);
        for ((best, &point), &at) in pairs.best.iter().zip(points).zip(order) {
            if let Some((distance, face)) = best.answer(simd, surface, point, search, signer) {
                found(at, distance, face);
            }
        }
    });
}

/// Halves the points across their longest side, until each run of [`WIDTH`] is compact.
fn sort_into_packets(points: &[Vec3], order: &mut [usize]) {
    if order.len() > WIDTH {
        let axis = Bounds::around(order.iter().map(|&at| points[at])).size().major_axis();
        let half = (order.len() / 2).next_multiple_of(WIDTH);
        let along = |at: usize| points[at].to_array()[axis];
        order.select_nth_unstable_by(half, |&a, &b| along(a).total_cmp(&along(b)));
        let (first, second) = order.split_at_mut(half);
        sort_into_packets(points, first);
        sort_into_packets(points, second);
    }
}

/// The buffers that consecutive packets reuse.
struct Packets<'a> {
    surface: &'a Surface,
    /// The traversal stack.
    path: Vec<Scored<'a>>,
    /// The leaves that are yet to be decided.
    candidates: Vec<Scored<'a>>,
}

/// Reuses entry `at` of a list for a new block, or appends it.
#[inline(always)]
fn room<'r, 'a>(list: &'r mut Vec<Scored<'a>>, at: usize, block: &'a Block) -> &'r mut Scored<'a> {
    if at == list.len() {
        list.push(Scored { distance_sq: [[0.0; WIDTH]; WIDTH], keys: [0; WIDTH], block });
    }
    list[at].block = block;
    &mut list[at]
}

impl<'a> Packets<'a> {
    fn new(surface: &'a Surface) -> Self {
        let (path, candidates) = (Vec::with_capacity(6), Vec::with_capacity(MAX_CANDIDATES));
        Self { surface, path, candidates }
    }

    /// Lists the faces for up to [`WIDTH`] points. `None` if one is far from the mesh.
    #[inline(always)]
    fn search<S: Simd>(&mut self, simd: S, points: &[Vec3], pairs: &mut Pairs<'_>) -> Option<()> {
        let bvh = self.surface.bvh();
        let mut packet = Packet::new(simd, self.surface, points)?;
        let (mut depth, mut pending, mut next) = (0, 0, Some(0));
        loop {
            if let Some(child) = next {
                let block = &bvh.blocks[child as usize];
                if child < bvh.first_leaf {
                    packet.open(simd, room(&mut self.path, depth, block));
                    depth += 1;
                } else {
                    let leaf = room(&mut self.candidates, pending, block);
                    pending += usize::from(packet.visit(simd, leaf)?);
                }
            } else {
                depth -= 1;
            }
            if depth == 0 || pending == MAX_CANDIDATES {
                self.list(simd, &packet, std::mem::take(&mut pending), points, pairs);
            }
            if depth == 0 {
                return Some(());
            }
            next = packet.next(simd, &mut self.path[depth - 1]);
        }
    }

    /// Gives `pairs` the faces of the first `leaves` candidates that the bounds so far have not
    /// culled.
    #[inline(always)]
    fn list<S: Simd>(
        &mut self,
        simd: S,
        packet: &Packet<S>,
        leaves: usize,
        points: &[Vec3],
        pairs: &mut Pairs<'_>,
    ) {
        let (mut listed, mut count) = ([(0, 0); MAX_CANDIDATES * WIDTH], 0);
        let used = u32::MAX >> (32 - points.len());
        for Scored { distance_sq, block: leaf, .. } in &self.candidates[..leaves] {
            for (distance_sq, &face) in distance_sq.iter().zip(&leaf.links) {
                let distance_sq = f32x16::load_array_ref(simd, distance_sq);
                let needing = packet.needing(distance_sq, leaf.slack) & used;
                listed[count] = (face, needing);
                count += usize::from(needing != 0);
            }
        }
        for &(face, needing) in &listed[..count] {
            pairs.add_points(simd, face, needing);
        }
    }
}
