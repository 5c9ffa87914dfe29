//! The part of the search that the points of a small box share.
//!
//! For a point w of the mesh and a convex set B, dist(x, B)^2 - |x - w|^2 is concave in x. So if it
//! is positive at the box's eight corners, no face in B is nearest anywhere in the box. The tree is
//! opened once for the box, and the boxes that pass this test become the roots of each point's walk.

use fearless_simd::prelude::*;

use super::walk::set_bits;
use super::{far, scores};
use crate::geometry::{Bounds, Vec3};
use crate::surface::Surface;
use crate::tree::local::{GROWTH, LocalPoint};
use crate::tree::{Block, WIDTH};

/// The most boxes of a frontier.
const MOST: usize = 2 * WIDTH;

/// A lane of a node.
#[derive(Clone, Copy)]
struct Entry<'a> {
    node: &'a Block,
    lane: usize,
    /// The box's longest half side; negative for a leaf, which cannot be opened.
    size: f32,
}

/// Nodes that hold every face that may be nearest to a point within `bounds`, given a `face` that
/// is nearest to its middle. `None` far from the mesh.
#[inline(always)]
pub fn frontier<S: Simd>(
    simd: S,
    surface: &Surface,
    bounds: Bounds,
    face: u32,
) -> Option<Vec<Block>> {
    let (tree, triangle, centre) =
        (&surface.tree, &surface.faces[face as usize].triangle, bounds.centre());
    if far::is_far(surface, centre) {
        return None;
    }
    let foot = triangle.closest_point(centre, triangle.foot(centre).feature).0;
    // As it is rounded, that point may lie off its face. The nearest one on the face is as good.
    let off_face = triangle.foot(foot).distance + 1e-12 * surface.diagonal;
    let mut corners = [(LocalPoint::new(tree.space.position(centre))?, 0.0); 8];
    for (n, corner) in corners.iter_mut().enumerate() {
        let pick = |bit: usize| if n & bit == 0 { bounds.min } else { bounds.max };
        let at = Vec3::new(pick(1).x, pick(2).y, pick(4).z);
        let reach = tree.space.bound((at - foot).length() + off_face) * GROWTH;
        *corner = (LocalPoint::new(tree.space.position(at))?, reach * reach);
    }

    let (mut entries, mut node, mut opened) =
        (Vec::<Entry<'_>>::with_capacity(MOST), &tree.blocks[0], None);
    loop {
        let mut passing = 0;
        for (corner, reach_sq) in &corners {
            passing |=
                scores::box_distance_sq(simd, node, corner).simd_le(*reach_sq).to_bitmask() as u32;
        }
        if let Some(opened) = opened {
            if entries.len() - 1 + passing.count_ones() as usize > MOST {
                break;
            }
            entries.swap_remove(opened);
        }
        entries.extend(set_bits(passing).map(|lane| {
            let size = node.shape.iter().map(|column| column[lane]).fold(0.0, f32::max);
            Entry { node, lane, size: if node.links[lane] < tree.first_leaf { size } else { -1.0 } }
        }));
        opened = (0..entries.len()).max_by(|&a, &b| entries[a].size.total_cmp(&entries[b].size));
        let Some(largest) = opened.map(|at| entries[at]).filter(|entry| entry.size >= 0.0) else {
            break;
        };
        node = &tree.blocks[largest.node.links[largest.lane] as usize];
    }
    let gathered = |entries: &[Entry<'_>]| {
        Block::gathered(
            entries.iter().map(|entry| (entry.node, entry.lane)),
            tree.space.position(foot),
            tree.space,
        )
    };
    Some(entries.chunks(WIDTH).map(gathered).collect())
}
