//! The counts and measures that say what kind of mesh this is.

use rayon::prelude::*;

use super::Face;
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
    pub(super) fn new(topology: &Topology, faces: &[Face], bounds: Bounds, closed: bool) -> Self {
        let (mut boundary_edges, mut non_manifold_edges) = (0, 0);
        for uses in topology.edges.iter() {
            let count = topology.proper_faces(uses).count();
            boundary_edges += usize::from(count == 1);
            non_manifold_edges += usize::from(count > 2);
        }

        // Sums of fixed chunks come out the same on any number of threads.
        let apex = faces[faces.len() / 2].triangle.corners[0];
        let add = |a: [f64; 4], b: [f64; 4]| std::array::from_fn(|i| a[i] + b[i]);
        let terms = |Face { triangle, weight, .. }: &Face| {
            let (area, height) = (triangle.area(), triangle.normal.dot(triangle.corners[0] - apex));
            let cone = f64::from(*weight) * area * height;
            [area, cone, cone.abs(), f64::from(triangle.is_degenerate())]
        };
        let chunks: Vec<[f64; 4]> = faces
            .par_chunks(4096)
            .map(|chunk| chunk.iter().map(terms).fold([0.0; 4], add))
            .collect();
        let [area, volume, cones, degenerate] = chunks.into_iter().fold([0.0; 4], add);

        let repeats = topology.original.iter().zip(0..).filter(|&(&first, face)| first != face);
        Self {
            triangles: faces.len(),
            distinct_vertices: topology.vertex_count,
            min: bounds.min.to_array(),
            max: bounds.max.to_array(),
            area,
            closed,
            // A two-sided sheet encloses nothing but the rounding of this sum.
            inside_out: closed && volume < -1e-12 * cones,
            shells: topology.shells.count,
            boundary_edges,
            non_manifold_edges,
            degenerate_faces: degenerate as usize,
            repeated_faces: repeats.count(),
            turned_faces: topology.turned.iter().filter(|&&turned| turned).count(),
        }
    }
}
