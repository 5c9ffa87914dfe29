//! The mesh BVH: 16 wide, of oriented boxes, in float32. It only culls, and float64 decides.
//!
//! The BVH is plain data: an array of [`Block`]s, with the root first and the leaves last.

mod extents;
mod fit;
pub mod local;
pub mod pairs;
pub mod refit;
pub mod split;

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::cpu::SimdLevel;
use crate::geometry::{Triangle, Vec3};
use crate::mesh::peaks;
use crate::runtime::prelude::*;
pub use extents::Extent;
use fit::Cluster;
pub(crate) use local::{GROWTH, LocalPoint, LocalSpace, MIN_RAY_SLOPE, RAY_MARGIN, UNBOUNDED};
pub(crate) use pairs::OrientedBox;
use split::{Child, Hierarchy, Item, LocalFaces};

/// The children of a node, and the triangles of a leaf.
pub const WIDTH: usize = 16;
/// No path from the root has more nodes: 16^8 exceeds the number of faces that a mesh may have.
pub const MAX_LEVELS: usize = split::GAP_LEVELS + 7;
/// The link of an unused lane.
pub const NO_LINK: u32 = u32::MAX;

/// One number for each lane of a block.
pub type Column = [f32; WIDTH];

/// A node or a leaf: up to [`WIDTH`] boxes or triangles, each in a frame of its own.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Block {
    /// The point of local space that the frames are measured from. Having one for each block
    /// keeps float32 precise however far apart the parts of a mesh lie.
    pub anchor: [f32; 3],
    /// For a leaf, the part of a distance's error that does not grow with the distance. A node's
    /// boxes are widened by theirs.
    pub slack: f32,
    padding: [u32; 12],
    /// Coordinate `i` of a point in a frame is `frame[i][..3] . (point - anchor) + frame[i][3]`.
    /// An unused lane lies at infinity.
    pub frame: [[Column; 4]; 3],
    /// A box's half sizes; or `[l, r, h]` for the triangle (-l, 0, 0), (r, 0, 0), (0, h, 0).
    pub shape: [Column; 3],
    /// The blocks below a node, or the faces of a leaf.
    pub links: [u32; WIDTH],
}

/// One lane of a block.
struct Lane {
    axes: [Vec3; 3],
    /// Where the frame's origin lies along each axis.
    origin: [f64; 3],
    shape: [f64; 3],
}

impl Block {
    fn empty(anchor: Vec3) -> Self {
        let mut block = Self { anchor: anchor.to_f32(), links: [NO_LINK; WIDTH], ..Self::zeroed() };
        block.frame[2][3] = [f32::INFINITY; WIDTH];
        block
    }

    #[inline]
    fn set(&mut self, index: usize, lane: &Lane, link: u32) {
        for (i, row) in self.frame.iter_mut().enumerate() {
            [row[0][index], row[1][index], row[2][index]] = lane.axes[i].to_f32();
            row[3][index] = -lane.origin[i] as f32;
            self.shape[i][index] = lane.shape[i] as f32;
        }
        self.links[index] = link;
    }

    /// The links of the lanes in use.
    pub fn used_links(&self) -> impl Iterator<Item = u32> {
        self.links.into_iter().take_while(|&link| link != NO_LINK)
    }
}

/// The BVH over a mesh's triangles.
pub struct Bvh {
    /// The space that the blocks are stored in.
    pub space: LocalSpace,
    /// The nodes, each before its children, and then the leaves.
    pub blocks: Vec<Block>,
    /// The number of nodes; at least one.
    pub first_leaf: u32,
    /// For one that is refitted, the spread of its hierarchy when that was new.
    first_spread: Option<f64>,
}

impl Bvh {
    /// Builds the BVH over at least one face. `left_out` flags the faces to skip, or is empty.
    pub fn new(faces: &[Triangle], left_out: &[bool], space: LocalSpace) -> Self {
        peaks::BVH.require(faces.len());
        let mesh = LocalFaces { faces, space };
        let all = (0..faces.len() as u32).into_par_iter();
        let mut items =
            collect_large(all.with_checkpoints().map(|face| mesh.item(face, space.origin)));
        if !left_out.is_empty() {
            items.retain(|item| !left_out[item.face as usize]);
        }
        let hierarchy = Hierarchy::new(mesh, &mut items);
        Self::fit(faces, &items, hierarchy, space)
    }

    fn fit(faces: &[Triangle], items: &[Item], hierarchy: Hierarchy, space: LocalSpace) -> Self {
        let Hierarchy { nodes, leaves } = hierarchy;
        let first_leaf = nodes.len() as u32;
        let level = SimdLevel::for_building();

        let leaf = |range: &Range<usize>| {
            // The next leaf's faces load while this one is fitted.
            let ahead = items[range.end..].iter().take(WIDTH);
            ahead.for_each(|item| prefetch(&faces[item.face as usize]));
            dispatch!(level, simd => fit::leaf(simd, faces, &items[range.clone()], space))
        };
        let mut built = (large_vec(nodes.len() + leaves.len()), large_vec(leaves.len()));
        built.0.resize(nodes.len(), Block::zeroed());
        built.par_extend(leaves.par_iter().with_checkpoints().map(leaf));
        let (mut blocks, clusters): (Vec<Block>, Vec<Cluster>) = built;

        let node = |children: &Vec<Child>| {
            let all = &clusters[children[0].leaves.start..children[children.len() - 1].leaves.end];
            let anchor = all[all.len() / 2].anchor;
            let lanes: Vec<Lane> = (children.par_iter().with_min_len(1 + 1024 / all.len()))
                .map(|child| {
                    fit::oriented_box(level, &clusters[child.leaves.clone()], anchor, space)
                })
                .collect();
            let mut block = Block::empty(anchor);
            for (index, (child, lane)) in children.iter().zip(&lanes).enumerate() {
                let link = child.node.unwrap_or(first_leaf + child.leaves.start as u32);
                block.set(index, lane, link);
            }
            block
        };
        let slots = blocks.par_iter_mut().zip(&nodes).with_max_len(16).with_checkpoints();
        slots.for_each(|(block, children)| *block = node(children));
        Self { space, blocks, first_leaf, first_spread: None }
    }

    /// Calls `found` with each face below a block.
    pub fn for_each_face(&self, block: u32, found: &mut impl FnMut(u32)) {
        for link in self.blocks[block as usize].used_links() {
            if block < self.first_leaf { self.for_each_face(link, found) } else { found(link) }
        }
    }
}
