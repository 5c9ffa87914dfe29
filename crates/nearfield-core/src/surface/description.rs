//! The counts and measures that say what kind of mesh this is.

use super::assembly::Sums;
use crate::geometry::Bounds;
use crate::topology::Topology;

/// What a mesh is like. Vertices at the same position count as one.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MeshDescription {
    /// The faces of the input.
    pub triangles: usize,
    /// The distinct positions that faces use.
    pub distinct_vertices: usize,
    /// The lowest coordinates of a face's corner.
    pub min: [f64; 3],
    /// The highest coordinates of a face's corner.
    pub max: [f64; 3],
    /// The total area of the faces.
    pub area: f64,
    /// Whether the faces, once turned, walk every edge as often one way as the other.
    pub closed: bool,
    /// Whether the mesh is closed and its faces point inwards.
    pub inside_out: bool,
    /// The sets of faces that are joined by edges of exactly two faces.
    pub shells: usize,
    /// The edges that have only one face.
    pub boundary_edges: usize,
    /// The edges that have more than two faces.
    pub non_manifold_edges: usize,
    /// The faces that have no area.
    pub degenerate_faces: usize,
    /// The faces that repeat an earlier one, corner for corner.
    pub repeated_faces: usize,
    /// The faces that disagree with most of their shell, and count the other way round for signs.
    pub turned_faces: usize,
}

impl MeshDescription {
    pub(super) fn new(
        topology: &Topology,
        shells: usize,
        sums: Sums,
        bounds: Bounds,
        closed: bool,
    ) -> Self {
        let Sums { area, volume, cones, degenerate } = sums;
        Self {
            triangles: topology.proper.len(),
            distinct_vertices: topology.stars.vertex_count(),
            min: bounds.min.to_array(),
            max: bounds.max.to_array(),
            area,
            closed,
            // A two-sided sheet encloses nothing but the rounding of this sum.
            inside_out: closed && volume < -1e-12 * cones,
            shells,
            boundary_edges: topology.boundary_edges,
            non_manifold_edges: topology.non_manifold_edges,
            degenerate_faces: degenerate,
            repeated_faces: topology.repeats().count(),
            turned_faces: topology.turned.iter().filter(|&&turned| turned).count(),
        }
    }
}
