//! Builds the BVH of [`Patches`]: triangulates the boundary loops, and sums each cluster's moments.
//!
//! Spanned as it is, the boundary of a soup would give back all its faces. So each triangle at a
//! crack is paired with the reverse of itself as it lies once the cracks are closed. The pair has the
//! boundary of a thin band, whose area bounds it. What is then still open gets plain triangles.

use bytemuck::Zeroable;
use fearless_simd::Level;
use rayon::prelude::*;

use super::corner_of;
use super::moments::Moments;
use super::patches::{Node, PACK, Pack, Patches};
use crate::cpu::SimdLevel;
use crate::geometry::lanes::LANES;
use crate::geometry::{Bounds, Vec3};
use crate::mesh::topology::{Edge, Loops, NONE, Stitched, Weight};
use crate::runtime::cancel::{Checkpoints, checkpoint};
use crate::runtime::memory::{collect_large, large_zeroed, prefetch};

/// The patches that are worth a task.
const PATCHES_PER_TASK: usize = 2048;

/// A triangle between three corners of faces.
#[derive(Clone, Copy)]
struct Patch {
    corners: [u32; 3],
    /// Its middle, from the first patch of its BVH. It only decides which patches share a cluster.
    centre: [f32; 3],
}

/// The patches of one kind and one group, which get a subtree.
#[derive(Clone, Copy)]
struct Layout<'a> {
    mesh: Stitched<'a>,
    is_paired: bool,
    level: Level,
}

/// The BVHs over what closes each group, given the `boundary` of the mesh as it is.
pub fn patches(mesh: Stitched<'_>, boundary: &[Edge], weights: &[Weight]) -> Patches {
    if boundary.is_empty() {
        return Patches::default();
    }
    let position = corner_of(mesh.triangles);
    let is_moved = |&corner: &u32| position(corner as usize) != mesh.position(corner as usize);
    let (paired, plain) = rayon::join(
        || match mesh.seams.is_empty() {
            true => Vec::new(),
            false => {
                // A face with three free edges is its own loop, and a soup has no others.
                let is_free =
                    |face: usize| (0..3).all(|i| mesh.topology.is_free((3 * face + i) as u32));
                let is_lone = |face: usize| weights[face].count == 1 && is_free(face);
                let rest: Vec<Edge> =
                    boundary.par_iter().copied().filter(|edge| !is_lone(edge.face())).collect();
                let loops = Loops::new(&rest, weights, &mesh.topology.corners, position);
                let mut groups =
                    span(loops.iter(), weights, |corners| corners.iter().any(is_moved));
                let corners = |face: usize| [0, 1, 2].map(|i| (3 * face + i) as u32);
                let faces = (0..weights.len()).into_par_iter().with_checkpoints();
                let lone: Vec<usize> = faces
                    .filter(|&face| is_lone(face) && corners(face).iter().any(is_moved))
                    .collect();
                for face in lone {
                    list_of(&mut groups, weights[face]).push(corners(face));
                }
                groups
            }
        },
        || match mesh.seams.is_empty() {
            true => span(mesh.loops(boundary, weights).iter(), weights, |_| true),
            false => span(mesh.loops(&mesh.boundary(weights), weights).iter(), weights, |_| true),
        },
    );
    build(mesh, paired, plain)
}

impl Patches {
    /// The BVHs over what spans some loops of the stitched mesh.
    pub(crate) fn spanning<'a>(
        mesh: Stitched<'_>,
        loops: impl Iterator<Item = &'a [Edge]>,
        weights: &[Weight],
    ) -> Self {
        build(mesh, Vec::new(), span(loops, weights, |_| true))
    }
}

fn build(mesh: Stitched<'_>, paired: Vec<Vec<[u32; 3]>>, plain: Vec<Vec<[u32; 3]>>) -> Patches {
    let groups = paired.len().max(plain.len());
    let mut kinds = [(paired, true), (plain, false)].map(|(mut lists, is_paired)| {
        lists.resize_with(groups, Vec::new);
        (lists, Layout { mesh, is_paired, level: SimdLevel::for_building() })
    });
    // A group with patches of both kinds has a root of its own above their two subtrees.
    let sizes =
        |group: usize| kinds.each_ref().map(|(lists, layout)| layout.size(lists[group].len()));
    let sizes: Vec<_> = (0..groups).map(sizes).collect();
    let needs_join = |[paired, plain]: &[[usize; 2]; 2]| paired[0] > 0 && plain[0] > 0;
    let count = |part: usize| sizes.iter().flatten().map(|size| size[part]).sum::<usize>();
    let joins = sizes.iter().filter(|sizes| needs_join(sizes)).count();
    let mut bvh = Patches {
        roots: Vec::with_capacity(groups),
        nodes: large_zeroed(count(0) + joins),
        packs: large_zeroed(count(1)),
    };
    let mut slots = Slots { nodes: &mut bvh.nodes, packs: &mut bvh.packs, first: [0, 0] };
    for (group, sizes) in sizes.iter().enumerate() {
        let is_open = sizes.iter().any(|size| size[0] > 0);
        bvh.roots.push(if is_open { slots.first[0] as u32 } else { NONE });
        let join = slots.take([usize::from(needs_join(sizes)), 0]);
        let mut clusters = Vec::new();
        for ((lists, layout), &size) in kinds.iter_mut().zip(sizes).filter(|kind| kind.1[0] > 0) {
            let mut patches = layout.place(std::mem::take(&mut lists[group]));
            clusters.push(layout.node(&mut patches, slots.take(size)));
        }
        if let [node] = join.nodes {
            gather(node, &clusters);
        }
    }
    bvh
}

/// For each group the `wanted` triangles that span its loops. Each loop is halved again and again.
fn span<'a>(
    loops: impl Iterator<Item = &'a [Edge]>,
    weights: &[Weight],
    wanted: impl Fn(&[u32; 3]) -> bool,
) -> Vec<Vec<[u32; 3]>> {
    let mut groups: Vec<Vec<_>> = Vec::new();
    for edges in loops {
        checkpoint();
        let list = list_of(&mut groups, weights[edges[0].face()]);
        let (len, mut step) = (edges.len(), 1);
        while 2 * step < len {
            for first in (0..len - step).step_by(2 * step) {
                let corners = [first, first + step, (first + 2 * step).min(len) % len];
                let corners = corners.map(|at| edges[at].start() as u32);
                list.extend(Some(corners).filter(&wanted));
            }
            step *= 2;
        }
    }
    groups
}

fn list_of<T>(groups: &mut Vec<Vec<T>>, Weight { group, .. }: Weight) -> &mut Vec<T> {
    groups.resize_with(groups.len().max(group as usize + 1), Vec::new);
    &mut groups[group as usize]
}

/// The nodes and the packs that a subtree fills, and the numbers of the first of each.
struct Slots<'a> {
    nodes: &'a mut [Node],
    packs: &'a mut [Pack],
    first: [usize; 2],
}

impl<'a> Slots<'a> {
    fn take(&mut self, [nodes, packs]: [usize; 2]) -> Slots<'a> {
        let first = self.first;
        self.first = [first[0] + nodes, first[1] + packs];
        let nodes = self.nodes.split_off_mut(..nodes).unwrap_or_default();
        Slots { nodes, packs: self.packs.split_off_mut(..packs).unwrap_or_default(), first }
    }
}

/// A lane of a node.
struct Cluster {
    link: u32,
    bounds: Bounds,
    moments: Moments,
}

impl Layout<'_> {
    fn per_pack(self) -> usize {
        if self.is_paired { LANES / 2 } else { LANES }
    }

    /// The most patches below each lane of a node of `len` patches.
    fn capacity(self, len: usize) -> usize {
        let mut capacity = self.per_pack();
        while capacity * LANES < len {
            capacity *= LANES;
        }
        capacity
    }

    /// The nodes and the packs of a subtree over `len` patches.
    fn size(self, len: usize) -> [usize; 2] {
        if len == 0 {
            return [0, 0];
        }
        let capacity = self.capacity(len);
        let nodes = |len: usize| self.lane_size(len)[0];
        [
            1 + len / capacity * nodes(capacity) + nodes(len % capacity),
            len.div_ceil(self.per_pack()),
        ]
    }

    fn lane_size(self, len: usize) -> [usize; 2] {
        if len <= self.per_pack() { [0, 1] } else { self.size(len) }
    }

    fn place(self, triangles: Vec<[u32; 3]>) -> Vec<Patch> {
        let position = |corner: u32| corner_of(self.mesh.triangles)(corner as usize);
        let origin = position(triangles[0][0]);
        let ends = triangles.par_iter().map(|one| one[0]);
        let size =
            ends.map(|corner| (position(corner) - origin).max_abs()).reduce(|| 0.0, f64::max);
        let scale = size.max(f64::MIN_POSITIVE).recip();
        collect_large(triangles.par_iter().with_checkpoints().map(|&corners| {
            let centre = (Bounds::around(corners.map(position)).centre() - origin) * scale;
            Patch { corners, centre: centre.to_f32() }
        }))
    }

    fn node(self, patches: &mut [Patch], mut slots: Slots<'_>) -> Cluster {
        let capacity = self.capacity(patches.len());
        let is_large = patches.len() > PATCHES_PER_TASK;
        let own = slots.take([1, 0]);
        sort_into_runs(patches, capacity);
        if capacity == self.per_pack() {
            patches
                .iter()
                .for_each(|patch| prefetch(&self.mesh.triangles[patch.corners[0] as usize / 3]));
        }
        let lanes =
            patches.chunks_mut(capacity).map(|run| (slots.take(self.lane_size(run.len())), run));
        let build = |(slots, run): (Slots<'_>, &mut [Patch])| match slots.nodes.is_empty() {
            true => self.pack(run, &mut slots.packs[0], slots.first[1]),
            false => self.node(run, slots),
        };
        let clusters: Vec<Cluster> = match is_large {
            true => lanes.collect::<Vec<_>>().into_par_iter().map(build).collect(),
            false => lanes.map(build).collect(),
        };
        let (bounds, moments) = gather(&mut own.nodes[0], &clusters);
        Cluster { link: own.first[0] as u32, bounds, moments }
    }

    fn pack(self, patches: &[Patch], pack: &mut Pack, number: usize) -> Cluster {
        let origin = self.mesh.position(patches[0].corners[0] as usize);
        let mut triangles = [[origin; 3]; LANES];
        for (at, patch) in patches.iter().enumerate() {
            let closed = patch.corners.map(|corner| self.mesh.position(corner as usize));
            if self.is_paired {
                let open =
                    patch.corners.map(|corner| corner_of(self.mesh.triangles)(corner as usize));
                (triangles[at], triangles[LANES / 2 + at]) =
                    (open, [closed[0], closed[2], closed[1]]);
            } else {
                triangles[at] = closed;
            }
        }
        for (lane, triangle) in triangles.iter().enumerate() {
            for ([x, y, z], corner) in pack.iter_mut().zip(triangle) {
                [x[lane], y[lane], z[lane]] = corner.to_array();
            }
        }
        let (bounds, moments) =
            dispatch!(self.level, simd => Moments::of(simd, pack, origin, self.is_paired));
        Cluster { link: PACK | number as u32, bounds, moments }
    }
}

/// Fills a node, and returns what its clusters add up to.
fn gather(node: &mut Node, clusters: &[Cluster]) -> (Bounds, Moments) {
    *node = Node { min: [[f64::INFINITY; LANES]; 3], links: [PACK; LANES], ..Node::zeroed() };
    let (mut all, mut sum) = (clusters[0].bounds, clusters[0].moments);
    for (lane, &Cluster { link, bounds, moments }) in clusters.iter().enumerate() {
        for (columns, corner) in [(&mut node.min, bounds.min), (&mut node.max, bounds.max)] {
            [columns[0][lane], columns[1][lane], columns[2][lane]] = corner.to_array();
        }
        node.links[lane] = link;
        moments.store(node, lane);
        if lane > 0 {
            all = all.union(bounds);
            sum.add(moments);
        }
    }
    (all, sum)
}

/// Orders the patches so that each run of `capacity` is compact.
fn sort_into_runs(patches: &mut [Patch], capacity: usize) {
    if patches.len() <= capacity {
        return;
    }
    checkpoint();
    let sample = patches.iter().step_by((patches.len() / 128) | 1);
    let axis = Bounds::around(sample.map(|patch| Vec3::from(patch.centre))).size().major_axis();
    let middle = crate::bvh::mesh::split::middle(patches.len(), capacity);
    patches.select_nth_unstable_by(middle, |a, b| a.centre[axis].total_cmp(&b.centre[axis]));
    let (low, high) = patches.split_at_mut(middle);
    if middle > PATCHES_PER_TASK {
        rayon::join(|| sort_into_runs(low, capacity), || sort_into_runs(high, capacity));
    } else {
        sort_into_runs(low, capacity);
        sort_into_runs(high, capacity);
    }
}
