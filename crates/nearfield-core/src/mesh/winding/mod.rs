//! Generalized winding numbers (Jacobson, Kavan and Sorkine-Hornung, 2013).
//!
//! A back end counts the weighted crossings of a ray along +z. What an open mesh adds to that count
//! is a sum over its boundary: exact in [`curtain`], or by a fast multipole expansion with error
//! bounds in [`patches`].

mod build;
pub mod curtain;
pub mod patches;

use fearless_simd::Simd;

use super::surface::{Need, Surface};
pub use super::topology::Weight;
use super::topology::{Edge, Loops, Stitched, Topology, segment};
use crate::backend::DeviceResult;
use crate::bvh::boxes::BoxBvh;
use crate::geometry::{Bounds, Triangle, Vec3};
use crate::mesh::peaks;
use crate::runtime::prelude::*;
use curtain::BoundaryLoops;
use patches::Patches;

/// The group of all the solids, and of all the faces where no other is told apart.
pub const SOLIDS: u32 = 0;
/// More than the rounding of a winding number.
pub const ROUNDING: f64 = 1e-9;
/// A smaller tolerance gets the exact sum.
const MIN_TOLERANCE: f64 = 10.0 * ROUNDING;
/// The error that a first estimate allows for each cluster of patches.
pub const FIRST_ALLOWANCE: f64 = 1.0 / 64.0;
/// An allowance below this saves nothing against the exact sum.
pub const MIN_ALLOWANCE: f64 = 1e-13;
/// The most boundary edges of a group whose lengths are kept to bound its gradient.
const MAX_INDEXED_EDGES: usize = 1 << 17;

/// What a caller wants to know of a winding number.
#[derive(Clone, Copy, Debug)]
pub enum Goal {
    /// Whether its magnitude is 0.5 or more.
    Inside,
    /// How it compares with this level.
    Level(f64),
    /// Its value, to within this tolerance.
    Within(f64),
}

impl Goal {
    /// The largest error of an estimate that still meets the goal.
    #[inline(always)]
    fn margin(self, estimate: f64) -> f64 {
        let gap = match self {
            Self::Inside => (estimate.abs() - 0.5).abs(),
            Self::Level(level) => (estimate - level).abs(),
            Self::Within(tolerance) => tolerance,
        };
        gap - ROUNDING
    }
}

/// What a batch of points asks of the winding number of the group [`SOLIDS`].
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Question<'a> {
    Exact(&'a ExactWinding),
    Bounded(&'a Winding, Goal),
}

impl<'a> Question<'a> {
    /// The winding number of all the faces, within a tolerance that may be zero.
    pub fn number(surface: &'a Surface, tolerance: f64, threads: Threads) -> DeviceResult<Self> {
        if Self::is_exact(tolerance) {
            surface.prepare(Need::ExactWinding, threads)?;
            return Ok(Self::Exact(surface.exact_winding()));
        }
        surface.prepare(Need::Winding, threads)?;
        Ok(Self::Bounded(surface.winding(), Goal::Within(tolerance)))
    }

    /// Whether a tolerance gets the exact sum.
    pub fn is_exact(tolerance: f64) -> bool {
        tolerance < MIN_TOLERANCE
    }

    /// Whether a point is inside.
    pub fn inside(surface: &'a Surface, threads: Threads) -> DeviceResult<Self> {
        surface.prepare(Need::Interior, threads)?;
        Ok(Self::Bounded(surface.interior(), Goal::Inside))
    }

    /// What the crossings are weighted by.
    #[inline(always)]
    pub fn weights(self) -> &'a [Weight] {
        match self {
            Self::Exact(exact) => &exact.weights,
            Self::Bounded(winding, _) => &winding.weights,
        }
    }

    /// The number at a point, given the crossings above it.
    #[inline(always)]
    pub fn answer<S: Simd>(self, simd: S, point: Vec3, crossings: i32) -> f64 {
        match self {
            Self::Exact(exact) => exact.loops.winding_number(simd, point, crossings),
            Self::Bounded(winding, goal) => winding.number(simd, SOLIDS, point, crossings, goal),
        }
    }
}

/// The winding number of all the faces, with nothing approximated.
pub struct ExactWinding {
    /// What each face counts for.
    pub weights: Vec<Weight>,
    /// Their boundary.
    pub loops: BoundaryLoops,
}

impl ExactWinding {
    pub(crate) fn new(triangles: &[Triangle], topology: &Topology) -> Self {
        let weights = topology.weights();
        let position = corner_of(triangles);
        let boundary = topology.boundary(&weights);
        peaks::BOUNDARY.require_with(weights.len(), peaks::EXACT_WINDING_EDGE * boundary.len());
        let loops = Loops::new(&boundary, &weights, &topology.corners, position);
        drop(boundary);
        let loops = BoundaryLoops::new(
            loops.iter().map(|edges| edges.iter().map(|edge| position(edge.start()))),
        );
        Self { weights, loops }
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        bytes_of(&self.weights) + bytes_of(&self.loops.steps) + bytes_of(&self.loops.joined)
    }
}

fn corner_of(triangles: &[Triangle]) -> impl Fn(usize) -> Vec3 + Copy + Sync {
    |corner| triangles[corner / 3].corners[corner % 3]
}

/// The winding numbers of groups of faces, each in about logarithmic time.
pub struct Winding {
    /// What each face counts for, and in which group.
    pub weights: Vec<Weight>,
    /// Whether those are the weights of the whole mesh, and not of its pieces.
    pub is_whole: bool,
    /// The triangles that close each group.
    pub patches: Patches,
    /// For each group up to the last open one, its boundary edges.
    boundaries: Vec<BoundaryEdges>,
}

/// The boundary edges of a group.
#[derive(Default)]
struct BoundaryEdges {
    count: usize,
    /// Empty if they are too many.
    bvh: BoxBvh,
    /// Prefix sums of the lengths of the BVH's items.
    lengths: Vec<f64>,
}

impl BoundaryEdges {
    fn new(triangles: &[Triangle], edges: &[Edge]) -> Self {
        let ends = |half_edge: u32| segment(triangles, half_edge);
        let item = |edge: &Edge| (Bounds::around(ends(edge.half_edge())), edge.half_edge());
        let kept = if edges.len() <= MAX_INDEXED_EDGES { edges } else { &[] };
        let bvh = BoxBvh::new(kept.iter().map(item).collect());
        let mut lengths = vec![0.0];
        for [a, b] in bvh.items.iter().map(|item| ends(item.1)) {
            lengths.push(lengths[lengths.len() - 1] + (b - a).length());
        }
        Self { count: edges.len(), bvh, lengths }
    }

    /// By the Biot-Savart law, an edge adds at most its length over 4 pi times its squared distance
    /// to the gradient. This integrates that along a radius.
    fn variation(&self, centre: Vec3, radius: f64, limit: f64) -> f64 {
        let centre = Bounds::around([centre]);
        let mut sum = 0.0;
        self.bvh.descend(&mut |bounds, items| {
            let gap = bounds.gap_sq(centre).sqrt();
            let length = self.lengths[items.end] - self.lengths[items.start];
            let term = length * radius / (4.0 * std::f64::consts::PI * gap * (gap - radius));
            let term = if gap > radius { term } else { f64::INFINITY };
            let opens = items.len() > 1 && sum < limit && term > limit / 16.0;
            sum += if opens { 0.0 } else { term };
            opens
        });
        if self.bvh.items.is_empty() { f64::INFINITY } else { sum }
    }
}

impl Winding {
    pub(crate) fn new(mesh: Stitched<'_>, weights: Vec<Weight>, is_whole: bool) -> Self {
        let boundary = mesh.topology.boundary(&weights);
        peaks::BOUNDARY.require_with(weights.len(), peaks::WINDING_EDGE * boundary.len());
        let group = |edge: &Edge| weights[edge.face()].group;
        let per_group = || {
            let mut boundaries = Vec::new();
            for edges in boundary.chunk_by(|a, b| group(a) == group(b)) {
                boundaries.resize_with(group(&edges[0]) as usize, BoundaryEdges::default);
                boundaries.push(BoundaryEdges::new(mesh.triangles, edges));
            }
            boundaries
        };
        let (patches, boundaries) = join(|| build::patches(mesh, &boundary, &weights), per_group);
        Self { weights, is_whole, patches, boundaries }
    }

    /// The number of a group's boundary edges.
    #[inline(always)]
    pub fn boundary_edges(&self, group: u32) -> usize {
        self.boundaries.get(group as usize).map_or(0, |edges| edges.count)
    }

    /// A number that meets the `goal` for a group's winding number, given its `crossings` above the
    /// point. The estimate is refined only for as long as its error leaves the goal open.
    #[inline(always)]
    pub fn number<S: Simd>(
        &self,
        simd: S,
        group: u32,
        point: Vec3,
        crossings: i32,
        goal: Goal,
    ) -> f64 {
        if self.boundary_edges(group) == 0 {
            return crossings.into();
        }
        self.patches.number(simd, group, point, crossings, goal)
    }

    /// A bound on how far a group's number differs within a ball from that at its centre, but for
    /// the whole steps at faces. It may stop early once the bound reaches `limit`.
    pub fn variation<S: Simd>(
        &self,
        simd: S,
        group: u32,
        (centre, radius): (Vec3, f64),
        limit: f64,
    ) -> f64 {
        if self.patches.is_closed(group) {
            return 0.0;
        }
        // The patches are the better for cracks and small holes, and the edges for large ones.
        let by_patches = simd.vectorize(
            #[inline(always)]
            || self.patches.variation(simd, group, centre, radius, limit),
        );
        if by_patches < limit {
            return by_patches;
        }
        self.boundaries[group as usize].variation(centre, radius, limit)
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        let bytes = |one: &BoundaryEdges| one.bvh.memory_bytes() + bytes_of(&one.lengths);
        let Patches { roots, nodes, packs } = &self.patches;
        let boundaries: usize = self.boundaries.iter().map(bytes).sum();
        bytes_of(&self.weights) + bytes_of(roots) + bytes_of(nodes) + bytes_of(packs) + boundaries
    }
}
