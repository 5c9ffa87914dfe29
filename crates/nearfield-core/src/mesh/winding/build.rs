//! Builds the BVH of [`Patches`]: triangulates the boundary loops, and sums each cluster's moments.
//!
//! Spanned as it is, the boundary of a soup would give back all its faces. So each triangle at a
//! crack is paired with the reverse of itself as it lies once the cracks are closed. The pair has the
//! boundary of a thin band, whose area bounds it. What is then still open gets plain triangles.

use std::f64::consts::PI;

use bytemuck::Zeroable;
use fearless_simd::prelude::*;
use fearless_simd::{Level, f64x8};

use super::corner_of;
use super::patches::{Node, PACK, Pack, Patches};
use crate::cpu::SimdLevel;
use crate::geometry::lanes::{LANES, Vectors, cross, dot, load, minus, plus, scaled, splat, total};
use crate::geometry::{Bounds, Vec3};
use crate::mesh::topology::{Edge, Loops, NONE, Stitched, Weight};
use crate::runtime::prelude::*;

/// The patches that are worth a task.
const TASK_PATCHES: usize = 2048;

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
    let (paired, plain) = join(
        || {
            if mesh.seams.is_empty() {
                return Vec::new();
            }

            // A face with three free edges is its own loop, and a soup has no others.
            let is_free =
                |face: usize| (0..3).all(|i| mesh.topology.is_free((3 * face + i) as u32));
            let is_lone = |face: usize| weights[face].count == 1 && is_free(face);
            let rest: Vec<Edge> =
                boundary.par_iter().copied().filter(|edge| !is_lone(edge.face())).collect();
            let loops = Loops::new(&rest, weights, &mesh.topology.corners, position);
            let mut groups = span(loops.iter(), weights, |corners| corners.iter().any(is_moved));
            let corners = |face: usize| [0, 1, 2].map(|i| (3 * face + i) as u32);
            let faces = (0..weights.len()).into_par_iter().with_checkpoints();
            let lone: Vec<usize> =
                faces.filter(|&face| is_lone(face) && corners(face).iter().any(is_moved)).collect();
            for face in lone {
                list_of(&mut groups, weights[face]).push(corners(face));
            }
            groups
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
        let is_large = patches.len() > TASK_PATCHES;
        let own = slots.take([1, 0]);
        split_recursively(patches, capacity, TASK_PATCHES, &|part| split(part, capacity));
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

/// Splits patches across their longest side, so that the low side is whole runs of `capacity`.
fn split(patches: &mut [Patch], capacity: usize) -> usize {
    checkpoint();
    let sample = patches.iter().step_by((patches.len() / 128) | 1);
    let axis = Bounds::around(sample.map(|patch| Vec3::from(patch.centre))).size().major_axis();
    let middle = crate::bvh::mesh::split::middle(patches.len(), capacity);
    patches.select_nth_unstable_by(middle, |a, b| a.centre[axis].total_cmp(&b.centre[axis]));
    middle
}

/// The area of some triangles and its moments, about a point near them.
#[derive(Clone, Copy)]
struct Moments {
    origin: Vec3,
    area: f64,
    /// The integrals of the position, and of its square.
    first: Vec3,
    second: f64,
    /// The integral of the normal, and of its product with each coordinate.
    normal: Vec3,
    normal_by_axis: [Vec3; 3],
}

/// The numbers of [`Moments`], but for the origin.
const TERMS: usize = 17;

#[inline(always)]
fn other_half<S: Simd>([x, y, z]: Vectors<S>) -> Vectors<S> {
    const HALF: usize = LANES / 2;
    [
        x.rotate_elements_left::<HALF>(),
        y.rotate_elements_left::<HALF>(),
        z.rotate_elements_left::<HALF>(),
    ]
}

#[inline(always)]
fn add_triangles<S: Simd>(sums: &mut [f64x8<S>; TERMS], [a, b, c]: [Vectors<S>; 3]) {
    let (sum, half) = (plus(plus(a, b), c), f64x8::splat(a[0].token(), 0.5));
    let normal = scaled(cross(minus(b, a), minus(c, a)), half);
    let area = dot(normal, normal).sqrt();
    sums[0] += area;
    sums[1] += area * (dot(a, a) + dot(b, b) + dot(c, c) + dot(sum, sum)) * (1.0 / 12.0);
    for axis in 0..3 {
        let centroid = sum[axis] * (1.0 / 3.0);
        sums[2 + axis] += centroid * area;
        sums[5 + axis] += normal[axis];
        for (i, normal) in normal.into_iter().enumerate() {
            sums[8 + 3 * axis + i] += normal * centroid;
        }
    }
}

impl Moments {
    /// Those of a pack's triangles, with the box around them. If it `is_paired`, they are those of
    /// the bands between each triangle of its first half and the reversed one of its second.
    #[inline(always)]
    fn of<S: Simd>(simd: S, pack: &Pack, origin: Vec3, is_paired: bool) -> (Bounds, Self) {
        let corners = [load(simd, &pack[0]), load(simd, &pack[1]), load(simd, &pack[2])];
        let (mut min, mut max) = ([0.0; 3], [0.0; 3]);
        for axis in 0..3 {
            let [a, b, c] = [corners[0][axis], corners[1][axis], corners[2][axis]];
            (min[axis], max[axis]) = (a.min(b).min(c).reduce_min(), a.max(b).max(c).reduce_max());
        }
        let at = splat(simd, origin);
        let [a, b, c] = [minus(corners[0], at), minus(corners[1], at), minus(corners[2], at)];
        let mut sums = [f64x8::splat(simd, 0.0); TERMS];
        if is_paired {
            // Each edge and a corner of its partner, which runs the other way, span half a band.
            for (from, to, across) in [(a, b, c), (b, c, b), (c, a, a)] {
                add_triangles(&mut sums, [from, to, other_half(across)]);
            }
        } else {
            add_triangles(&mut sums, [a, b, c]);
        }
        let mut terms = [0.0; TERMS];
        for (term, sum) in terms.iter_mut().zip(sums) {
            *term = total(sum);
        }
        let vector = |first: usize| Vec3::new(terms[first], terms[first + 1], terms[first + 2]);
        let moments = Self {
            origin,
            area: terms[0],
            second: terms[1],
            first: vector(2),
            normal: vector(5),
            normal_by_axis: [vector(8), vector(11), vector(14)],
        };
        (Bounds { min: min.into(), max: max.into() }, moments)
    }

    fn moved_to(self, origin: Vec3) -> Self {
        let shift = self.origin - origin;
        let by_axis =
            |axis: usize| self.normal_by_axis[axis] + self.normal * shift.to_array()[axis];
        Self {
            origin,
            first: self.first + shift * self.area,
            second: self.second + 2.0 * shift.dot(self.first) + shift.length_sq() * self.area,
            normal_by_axis: [0, 1, 2].map(by_axis),
            ..self
        }
    }

    fn add(&mut self, other: Self) {
        let other = other.moved_to(self.origin);
        self.area += other.area;
        self.first = self.first + other.first;
        self.second += other.second;
        self.normal = self.normal + other.normal;
        for (sum, term) in self.normal_by_axis.iter_mut().zip(other.normal_by_axis) {
            *sum = *sum + term;
        }
    }

    /// Writes all of a cluster but its box and its link.
    fn store(self, node: &mut Node, lane: usize) {
        let per_area = if self.area >= f64::MIN_POSITIVE { self.area.recip() } else { 0.0 };
        let centred = self.moved_to(self.origin + self.first * per_area);
        let scale = 0.25 / PI;
        let [x, y, z] = centred.normal_by_axis;
        let trace = x.x + y.y + z.z;
        let diagonal = [x.x, y.y, z.z].map(|term| trace - 3.0 * term);
        let mixed = [x.y + y.x, y.z + z.y, z.x + x.z].map(|term| -3.0 * term);
        node.area[lane] = self.area * scale;
        // The second term covers what the move to the centroid has cancelled.
        node.spread[lane] = 3.0 * (centred.second.max(0.0) + 1e-12 * self.second) * per_area;
        for axis in 0..3 {
            node.centre[axis][lane] = centred.origin.to_array()[axis];
            node.dipole[axis][lane] = centred.normal.to_array()[axis] * scale;
            node.quadrupole[axis][lane] = diagonal[axis] * scale;
            node.quadrupole[3 + axis][lane] = mixed[axis] * scale;
        }
    }
}
