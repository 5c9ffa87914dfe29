//! Fits a BVH's hierarchy to faces that have moved, for as long as it still suits them.

use super::split::{Child, Hierarchy, Item};
use super::{Block, Bvh, LocalSpace};
use crate::geometry::Triangle;
use crate::mesh::peaks;
use crate::runtime::prelude::*;

/// A hierarchy has decayed once its spread has grown by this much: on two levels, boxes that are
/// each 1.4 times as large beside their faces.
pub const MAX_DECAY: f64 = 1.0;

impl Bvh {
    /// The same hierarchy over the same faces in other places, unless it has decayed.
    pub fn refitted(&self, faces: &[Triangle], space: LocalSpace) -> Option<Self> {
        peaks::BVH.require(faces.len());
        let (nodes, leaves) = self.blocks.split_at(self.first_leaf as usize);
        let mut items = large_vec(faces.len());
        let mut hierarchy = Hierarchy::default();
        for leaf in leaves {
            let start = items.len();
            items.extend(leaf.used_links().map(|face| Item { centre: [0.0; 3], face }));
            hierarchy.leaves.push(start..items.len());
        }
        hierarchy.nodes.resize_with(nodes.len(), Vec::new);
        for (number, node) in nodes.iter().enumerate().rev() {
            let child = |link: u32| match link.checked_sub(self.first_leaf) {
                Some(leaf) => Child { node: None, leaves: leaf as usize..leaf as usize + 1 },
                None => {
                    let below = &hierarchy.nodes[link as usize];
                    let leaves = below[0].leaves.start..below[below.len() - 1].leaves.end;
                    Child { node: Some(link), leaves }
                }
            };
            hierarchy.nodes[number] = node.used_links().map(child).collect();
        }
        let first_spread = self.first_spread.unwrap_or_else(|| self.spread());
        let fitted = Self::fit(faces, &items, hierarchy, space);
        (fitted.spread() <= first_spread + MAX_DECAY)
            .then_some(Self { first_spread: Some(first_spread), ..fitted })
    }

    /// Whether its hierarchy was made for faces in other places.
    pub fn is_refitted(&self) -> bool {
        self.first_spread.is_some()
    }

    /// How much larger than a face the boxes of leaves are, plus the same for those of nodes: binary
    /// logarithms, in the mean. So no scale matters, and no few large faces.
    fn spread(&self) -> f64 {
        let (nodes, leaves) = self.blocks.split_at(self.first_leaf as usize);
        let log = |size: f32| f64::from(size.max(1.0).log2());
        let of_faces = |leaf: &Block| {
            let lengths = leaf.used_links().zip(leaf.shape[0].iter().zip(&leaf.shape[1]));
            log(lengths.map(|(_, (left, right))| left + right).fold(0.0, f32::max))
        };
        let face = leaves.iter().map(of_faces).sum::<f64>() / leaves.len() as f64;
        let (mut sums, mut counts) = ([0.0; 2], [0.0f64; 2]);
        for node in nodes {
            for (lane, link) in node.used_links().enumerate() {
                let [x, y, z] = node.shape.each_ref().map(|column| column[lane]);
                let kind = usize::from(link < self.first_leaf);
                sums[kind] += log(x.max(y).max(z)) - face;
                counts[kind] += 1.0;
            }
        }
        sums[0] / counts[0].max(1.0) + sums[1] / counts[1].max(1.0)
    }
}
