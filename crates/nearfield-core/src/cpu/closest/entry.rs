//! The node at which the traversals of some nearby queries start, as they share the way down to it.

use fearless_simd::prelude::*;

use crate::bvh::mesh::Bvh;
use crate::bvh::mesh::local::{GROWTH, LocalPoint};
use crate::cpu::scores;
use crate::cpu::traversal::{LANE_BITS, keys};
use crate::geometry::{Bounds, Vec3};

/// The queries that share an entry node.
pub const QUERIES_PER_ENTRY: usize = 16;

#[derive(Clone, Copy)]
pub struct EntryNode {
    pub node: u32,
    /// A face that is not below it is no nearer than this to any of the queries, in local units.
    clearance: f32,
}

impl EntryNode {
    pub const ROOT: Self = Self { node: 0, clearance: f32::INFINITY };

    /// Whether no other face matters, once one below the node is known to be within `upper`.
    #[inline(always)]
    pub fn settles(self, upper: f32) -> bool {
        upper * GROWTH < self.clearance
    }

    /// Descends for as long as every other child stays more than `wanted` from all the `points`.
    #[inline(always)]
    pub fn find<S: Simd>(simd: S, bvh: &Bvh, points: &[Vec3], wanted: f32) -> Self {
        let (mut entry, bounds) = (Self::ROOT, Bounds::around(points.iter().copied()));
        let [min, max] = [bounds.min, bounds.max].map(|corner| bvh.space.position(corner));
        let Some(centre) = LocalPoint::new((min + max) * 0.5) else { return entry };
        let radius = (0.5 * (max - min).length()) as f32 * GROWTH;
        loop {
            let node = &bvh.blocks[entry.node as usize];
            let keys = keys(simd, scores::box_distance_sq(simd, node, &centre));
            let (nearest, child) = (keys.reduce_min(), |key: u32| (key & LANE_BITS) as usize);
            let second = (keys - (nearest + 1)).reduce_min() + (nearest + 1);
            // One factor covers the box's distance, and the other the roundings here.
            let apart = f32::from_bits(second & !LANE_BITS).sqrt() * (2.0 - GROWTH).powi(2);
            let (node, clearance) = (node.links[child(nearest)], apart - radius);
            if node >= bvh.first_leaf
                || clearance.partial_cmp(&wanted).is_none_or(|order| order.is_le())
            {
                return entry;
            }
            entry = Self { node, clearance: clearance.min(entry.clearance) };
        }
    }
}
