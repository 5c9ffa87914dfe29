//! Packet traversal for coherent closest-point queries, with a query in each lane.
//!
//! Each point has its own cut-off, and a block is opened if any of them needs it. For the samples
//! of a grid that tests more triangles than a traversal for each, but takes far fewer branches. The
//! float32 tests and their margins are those of a single query.

use fearless_simd::prelude::*;
use fearless_simd::{Level, f32x16, u32x16};

use super::decision::Pairs;
use super::{far, nearest_faces};
use crate::backend::Search;
use crate::bvh::mesh::{Block, Column, GROWTH, LocalPoint, UNBOUNDED, WIDTH};
use crate::cpu::scores::{self, OneLane, Positions};
use crate::cpu::traversal::{LANE_BITS, keys};
use crate::geometry::{Bounds, Vec3};
use crate::mesh::Surface;
use crate::runtime::prelude::*;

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
    split_recursively(&mut order, WIDTH, usize::MAX, &|part| halve(points, part));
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

/// Halves the points across their longest side, so that the low side is whole packets.
fn halve(points: &[Vec3], order: &mut [usize]) -> usize {
    let axis = Bounds::around(order.iter().map(|&at| points[at])).size().major_axis();
    let half = (order.len() / 2).next_multiple_of(WIDTH);
    let along = |at: usize| points[at].to_array()[axis];
    order.select_nth_unstable_by(half, |&a, &b| along(a).total_cmp(&along(b)));
    half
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

    /// Gives `pairs` the faces of the first `leaves` candidates that are not yet culled.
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

/// The squared distances of a block's lanes, each from all the points.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Scored<'a> {
    distance_sq: [Column; WIDTH],
    /// For a node, the order of its children; `u32::MAX` for one that is done.
    keys: [u32; WIDTH],
    block: &'a Block,
}

/// The queries of a packet, in local units. Spare lanes repeat the last.
struct Packet<S: Simd> {
    high: Positions<S>,
    low: Positions<S>,
    /// The point that orders the children.
    middle: LocalPoint,
    /// No less than the distance to the nearest face.
    upper: f32x16<S>,
}

impl<S: Simd> Packet<S> {
    /// `None` if a point is far from the mesh.
    #[inline(always)]
    fn new(simd: S, surface: &Surface, points: &[Vec3]) -> Option<Self> {
        let (space, mut parts, mut sum) = (surface.space, [[[0.0; WIDTH]; 3]; 2], Vec3::ZERO);
        for lane in 0..WIDTH {
            let point = points[lane.min(points.len() - 1)];
            let local = LocalPoint::new(space.position(point));
            let local = local.filter(|_| !far::is_far(surface, point))?.parts();
            for (part, local) in parts.iter_mut().zip(local) {
                [part[0][lane], part[1][lane], part[2][lane]] = local;
            }
            sum = sum + space.position(point);
        }
        let mut vectors = [[f32x16::splat(simd, 0.0); 3]; 2];
        for (vector, column) in vectors.as_flattened_mut().iter_mut().zip(parts.as_flattened()) {
            *vector = f32x16::load_array_ref(simd, column);
        }
        let (middle, [high, low]) = (LocalPoint::new(sum * (1.0 / WIDTH as f64))?, vectors);
        Some(Self { high, low, middle, upper: f32x16::splat(simd, UNBOUNDED) })
    }

    /// As [`LocalPoint::relative_to`].
    #[inline(always)]
    fn relative_to(&self, &[x, y, z]: &[f32; 3]) -> Positions<S> {
        let (high, low) = (self.high, self.low);
        [(high[0] - x) + low[0], (high[1] - y) + low[1], (high[2] - z) + low[2]]
    }

    /// The points that may have their nearest face at these squared distances.
    #[inline(always)]
    fn needing(&self, distance_sq: f32x16<S>, slack: f32) -> u32 {
        let reach = self.upper * GROWTH + slack;
        distance_sq.simd_le(reach * reach).to_bitmask() as u32
    }

    /// Scores and orders the children of a node.
    #[inline(always)]
    fn open(&self, simd: S, scored: &mut Scored<'_>) {
        let node = scored.block;
        let (at, mut done) = (self.relative_to(&node.anchor), [0; WIDTH]);
        for (lane, done) in done.iter_mut().enumerate() {
            let distance_sq = scores::to_boxes_sq(simd, node, OneLane(lane), at);
            scored.distance_sq[lane] = distance_sq.to_array();
            *done = if self.needing(distance_sq, 0.0) == 0 { u32::MAX } else { 0 };
        }
        let keys = keys(simd, scores::box_distance_sq(simd, node, &self.middle));
        scored.keys = (keys | u32x16::load_array(simd, done)).to_array();
    }

    /// The next child of a node that some point still needs.
    #[inline(always)]
    fn next(&self, simd: S, node: &mut Scored<'_>) -> Option<u32> {
        let mut left = u32x16::load_array(simd, node.keys);
        loop {
            let least = left.reduce_min();
            if least == u32::MAX {
                return None;
            }
            left = left.simd_eq(least).select(u32x16::splat(simd, u32::MAX), left);
            let lane = (least & LANE_BITS) as usize;
            if self.needing(f32x16::load_array_ref(simd, &node.distance_sq[lane]), 0.0) != 0 {
                node.keys = left.to_array();
                return Some(node.block.links[lane]);
            }
        }
    }

    /// Scores a leaf and tightens the bounds. Whether it may hold a nearest face; `None` if a point
    /// is too far from it for float32.
    #[inline(always)]
    fn visit(&mut self, simd: S, scored: &mut Scored<'_>) -> Option<bool> {
        let leaf = scored.block;
        let at = self.relative_to(&leaf.anchor);
        let mut min_sq = f32x16::splat(simd, f32::INFINITY);
        for lane in 0..WIDTH {
            let distance_sq = scores::to_triangles_sq(simd, leaf, OneLane(lane), at);
            scored.distance_sq[lane] = distance_sq.to_array();
            min_sq = min_sq.min(distance_sq);
        }
        let is_needed = self.needing(min_sq, leaf.slack) != 0;
        self.upper = self.upper.min((min_sq.sqrt() + leaf.slack) * GROWTH);
        let is_remote = is_needed && far::is_remote(self.upper.reduce_min(), leaf);
        (!is_remote).then_some(is_needed)
    }
}
