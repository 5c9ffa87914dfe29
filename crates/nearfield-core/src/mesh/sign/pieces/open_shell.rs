//! Classifies a mesh that stays on a GPU from its free edges and a few sums alone.
//!
//! That mesh is manifold and consistently oriented. Its sums come in another order than the host's,
//! so wherever rounding could change the verdict there is none, and the host takes the whole mesh.

use bytemuck::{Pod, Zeroable};

use super::bodies::{self, CLOSURE_SAMPLES, MAX_FLATNESS};
use super::fragments::{Border, Measure, sample_on};
use super::nesting::MIN_ROOM_OPENING;
use super::sheets::{MIN_FLAP_FLATNESS, RAGGED};
use crate::geometry::{Bounds, Triangle, Vec3};
use crate::mesh::topology::{Corners, Edge, Seams, Stitched, Topology, Weight};
use crate::mesh::winding::SOLIDS;
use crate::mesh::winding::curtain::BoundaryLoops;
use crate::mesh::winding::patches::Patches;

/// A ratio that is this far from a threshold is on the same side in any order of summing.
pub const CLEAR_SHARE: f64 = 1e-6;
/// So is the sign of a volume with this share of the area to the power of 1.5.
pub const CLEAR_VOLUME: f64 = 1e-6;

/// An edge that has only one face.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
#[allow(missing_docs)]
pub struct FreeEdge {
    pub triangle: Triangle,
    /// That face's welded vertices.
    pub corners: [u32; 3],
    pub half_edge: u32,
    pub padding: [u32; 4],
}

/// The integrals over a shell, about any one point.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct ShellSums {
    pub area: f64,
    pub cones: f64,
    pub flux: Vec3,
    pub moment: Vec3,
}

/// What a whole mesh is, if it is of one kind.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Uniform {
    Solids {
        inside_out: bool,
    },
    /// `way` is its mean unit normal if faces that oppose that are flaps, and else zero.
    Sheet {
        way: Vec3,
        is_ragged: bool,
    },
}

/// The faces along a mesh's free edges, as a small mesh with the same order of faces and vertices.
pub struct FreeBoundary {
    triangles: Vec<Triangle>,
    topology: Topology,
    seams: Seams,
    edges: Vec<Edge>,
    weights: Vec<Weight>,
}

/// Whether a value exceeds a positive threshold, unless it is too close to tell.
fn exceeds(value: f64, threshold: f64) -> Option<bool> {
    ((value - threshold).abs() > CLEAR_SHARE * threshold).then_some(value > threshold)
}

impl FreeBoundary {
    /// From at least one edge, in any order. `None` if some lie along each other, as at a crack.
    pub fn new(mut free: Vec<FreeEdge>) -> Option<Self> {
        free.sort_unstable_by_key(|edge| edge.half_edge);
        let mut vertices: Vec<u32> = free.iter().flat_map(|edge| edge.corners).collect();
        vertices.sort_unstable();
        vertices.dedup();
        let number = |vertex| vertices.partition_point(|&other| other < vertex) as u32;
        let (mut triangles, mut corners, mut half_edges) = (Vec::new(), Vec::new(), Vec::new());
        for (own, face) in free.chunk_by(|a, b| a.half_edge / 3 == b.half_edge / 3).zip(0..) {
            triangles.push(own[0].triangle);
            corners.push(own[0].corners.map(number));
            half_edges.extend(own.iter().map(|edge| 3 * face + edge.half_edge % 3));
        }
        let mut topology = Topology::new(Corners(corners), vertices.len());
        topology.free.retain(|half_edge| half_edges.binary_search(half_edge).is_ok());
        let seams = Seams::new(&triangles, &topology);
        let weights = vec![Weight { count: 1, group: SOLIDS }; triangles.len()];
        let edges = half_edges.into_iter().map(Edge::along).collect();
        seams.is_empty().then_some(Self { triangles, topology, seams, edges, weights })
    }

    fn mesh(&self) -> Stitched<'_> {
        Stitched { triangles: &self.triangles, topology: &self.topology, seams: &self.seams }
    }

    /// What closes the mesh, as the host would build it.
    pub fn patches(&self) -> Patches {
        let mesh = self.mesh();
        Patches::spanning(mesh, mesh.loops(&self.edges, &self.weights).iter(), &self.weights)
    }

    /// Both ends of each edge.
    pub fn ends(&self) -> Vec<[Vec3; 2]> {
        let position = |edge: Edge| self.mesh().position(edge.start());
        self.edges.iter().map(|&edge| [position(edge), position(edge.reversed())]).collect()
    }

    /// What [`super::Pieces`] makes of a mesh of one shell, unless that is a room or flat. The
    /// `sampled` faces are those of `Fragments::samples`; one that is in doubt has no normal.
    pub fn classify(
        &self,
        sums: ShellSums,
        bounds: Bounds,
        sampled: &[Triangle; CLOSURE_SAMPLES],
    ) -> Option<Uniform> {
        let mesh = self.mesh();
        let measure = Measure::of_shell(sums, bounds);
        let loops = mesh.loops(&self.edges, &self.weights);
        let borders: Vec<_> = loops.iter().map(|edges| Border::new(mesh, edges)).collect();
        let (area, volume) = (measure.area, measure.volume());
        if !exceeds(measure.flatness(), MAX_FLATNESS)? {
            let is_clear = volume.abs() > CLEAR_VOLUME * area * area.sqrt();
            if !is_clear || sampled.iter().any(Triangle::is_degenerate) {
                return None;
            }
            let corners = |edges| <[Edge]>::iter(edges).map(|edge| mesh.position(edge.start()));
            let boundary_loops = BoundaryLoops::new(loops.iter().map(corners));
            let samples = sampled.iter().enumerate().map(|(at, face)| sample_on(face, at, 1));
            if bodies::closure_error(&measure, &boundary_loops, &Vec::from_iter(samples)).is_some()
            {
                let missing: f64 = borders.iter().map(|border| border.area).sum();
                let is_room =
                    volume < 0.0 && exceeds(missing / (missing + area), MIN_ROOM_OPENING)?;
                return (!is_room).then_some(Uniform::Solids { inside_out: volume < 0.0 });
            }
        }
        let free_length: f64 = borders.iter().map(|border| border.free_length).sum();
        let has_flaps = exceeds(measure.flatness(), MIN_FLAP_FLATNESS)?;
        (measure.flatness() < 1.0 - 1e-9).then_some(Uniform::Sheet {
            way: if has_flaps { measure.flux.unit_or_zero() } else { Vec3::ZERO },
            is_ragged: exceeds(free_length.powi(2), RAGGED * area)?,
        })
    }
}
