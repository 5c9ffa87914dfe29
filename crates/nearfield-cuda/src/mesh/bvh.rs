//! The BVH over a mesh, in the layout that the kernels read. The GPU builds it if it can.

use nearfield_core::bvh::mesh::split::{capacity, middle};
use nearfield_core::bvh::mesh::{Block, Bvh, WIDTH};

use crate::driver::{Current, DeviceBuffer, Result, launch};
use crate::kernels::bvh::{BuildView, Parent, Span};
use crate::kernels::{Cluster, Item, SurfaceView};

/// The most faces that one block sorts into leaves.
const MAX_BLOCK_FACES: usize = WIDTH * WIDTH;

/// A block transposed so that a thread reads its lane in four loads, and a team reads adjacent memory.
type Rows = [[[u32; 4]; WIDTH]; 4];

/// The blocks of a mesh's BVH.
pub struct DeviceBvh {
    pub(crate) rows: DeviceBuffer<Rows>,
    /// For each block its anchor and its slack.
    pub(crate) anchors: DeviceBuffer<[f32; 4]>,
    pub(crate) first_leaf: u32,
}

/// The median splits of so many faces, level by level, and last the spans that one block finishes.
fn splits(faces: usize) -> Vec<Vec<Span>> {
    let mut levels = Vec::new();
    let mut short = Vec::new();
    let mut pending = vec![(0, faces)];
    while !pending.is_empty() {
        let side = levels.len() as u32 % 2;
        let mut level = Vec::new();
        for (start, len) in std::mem::take(&mut pending) {
            let middle = middle(len, capacity(len));
            let span = Span { start: start as u32, len: len as u32, middle: middle as u32, side };
            if len <= MAX_BLOCK_FACES {
                short.push(span);
            } else {
                level.push(span);
                pending.extend([(start, middle), (start + middle, len - middle)]);
            }
        }
        levels.push(level);
    }
    levels.retain(|level| !level.is_empty());
    levels.push(short);
    levels
}

/// The nodes above so many leaves, breadth first.
fn parents(leaves: usize) -> Vec<Parent> {
    let parent = |first_leaf, leaves: u32| {
        let share = (capacity(leaves as usize * WIDTH) / WIDTH) as u32;
        Parent { first_leaf, leaves, share, first_child: 0 }
    };
    let mut nodes = vec![parent(0, leaves as u32)];
    let mut next = 0;
    while let Some(&Parent { first_leaf, leaves, share, .. }) = nodes.get(next) {
        nodes[next].first_child = nodes.len() as u32;
        let children = (0..leaves).step_by(share as usize).map(|at| (at, share.min(leaves - at)));
        nodes.extend(
            children.filter(|child| child.1 > 1).map(|(at, len)| parent(first_leaf + at, len)),
        );
        next += 1;
    }
    nodes
}

impl DeviceBvh {
    /// Builds the BVH over all the faces of a mesh whose triangles are on the GPU. `None`
    /// if they have outliers, or are too uneven for float32 to sort.
    pub fn build(current: &Current, surface: &SurfaceView) -> Result<Option<Self>> {
        let faces = surface.face_count as usize;
        let leaves = faces.div_ceil(WIDTH);
        let levels = splits(faces);
        let nodes = parents(leaves);
        let bvh = Self {
            rows: DeviceBuffer::pooled(current, nodes.len() + leaves)?,
            anchors: DeviceBuffer::pooled(current, nodes.len() + leaves)?,
            first_leaf: nodes.len() as u32,
        };
        let surface = surface.with_bvh(&bvh);
        let stream = current.stream();
        let spans = DeviceBuffer::copy_of(current, &levels.concat())?;
        let parents = DeviceBuffer::copy_of(current, &nodes)?;
        let needs_host = DeviceBuffer::<u32>::pooled(current, 1)?;
        let items = DeviceBuffer::<Item>::pooled(current, 2 * faces)?;
        let clusters = DeviceBuffer::<Cluster>::pooled(current, leaves)?;
        let build = BuildView {
            items: [items.address, items.address_of(faces)],
            clusters: clusters.address,
            rows: bvh.rows.address,
            anchors: bvh.anchors.address,
            needs_host: needs_host.address,
        };
        needs_host.clear(stream, 1)?;

        // SAFETY: the arrays have room for every face, leaf and
        // node, and the pool frees them in the order of this stream.
        unsafe {
            launch!(current, bvh::list_items, faces; surface, build)?;
            let mut first = 0;
            for level in &levels {
                let at = spans.address_of(first);
                let longest = level.iter().map(|own| own.len).max();
                match longest.unwrap_or(0) as usize {
                    ..=MAX_BLOCK_FACES => {
                        launch!(current, bvh::fit_leaves, level.len() => MAX_BLOCK_FACES; surface, build, at)
                    }
                    len => {
                        launch!(current, bvh::split, level.len() => threads_for(len, 1024); build, at)
                    }
                }?;
                first += level.len();
            }
            let mut first = 0u32;
            for alike in nodes.chunk_by(|a, b| a.share == b.share) {
                let threads = threads_for(alike[0].share as usize * WIDTH, 512);
                launch!(current, bvh::fit_boxes, alike.len() * WIDTH => threads; surface, build, parents.address, first)?;
                first += alike.len() as u32;
            }
        }
        Ok((needs_host.value(current, 0)? == 0).then_some(bvh))
    }

    /// A copy of the host's BVH.
    pub fn upload(current: &Current, bvh: &Bvh) -> Result<Self> {
        let anchor = |&Block { anchor: [x, y, z], slack, .. }: &Block| [x, y, z, slack];
        let blocks = &bvh.blocks;
        Ok(Self {
            rows: DeviceBuffer::upload(current, blocks.len(), |at| rows(&blocks[at]))?,
            anchors: DeviceBuffer::upload(current, blocks.len(), |at| anchor(&blocks[at]))?,
            first_leaf: bvh.first_leaf,
        })
    }
}

/// The threads of a block that goes over so many faces.
fn threads_for(faces: usize, max_threads: usize) -> usize {
    (faces / 4).next_power_of_two().clamp(32, max_threads)
}

fn rows(block: &Block) -> Rows {
    std::array::from_fn(|row| {
        std::array::from_fn(|lane| match block.frame.get(row) {
            Some(axis) => std::array::from_fn(|i| axis[i][lane].to_bits()),
            None => std::array::from_fn(|i| {
                block.shape.get(i).map_or(block.links[lane], |column| column[lane].to_bits())
            }),
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_face_is_in_one_short_stretch_and_every_block_has_one_parent() {
        for faces in [1, 16, 17, 256, 257, 272, 273, 4097, 4113, 65_537, 268_686] {
            let mut short = splits(faces).pop().unwrap();
            short.sort_by_key(|span| span.start);
            let end = short.iter().fold(0, |end, span| {
                assert!(span.start == end && end % MAX_BLOCK_FACES as u32 == 0);
                end + span.len
            });
            assert_eq!(end as usize, faces);

            let leaves = faces.div_ceil(WIDTH);
            let mut links = vec![0];
            let nodes = parents(leaves);
            for node in &nodes {
                assert!(node.leaves.div_ceil(node.share) as usize <= WIDTH);
                for (lane, at) in (0..).zip((0..node.leaves).step_by(node.share as usize)) {
                    links.push(match node.share.min(node.leaves - at) {
                        1 => nodes.len() as u32 + node.first_leaf + at,
                        _ => node.first_child + lane,
                    });
                }
            }
            links.sort_unstable();
            assert!(links.into_iter().eq(0..(nodes.len() + leaves) as u32));
        }
    }
}
