//! Triangle meshes, and the checks that every mesh format shares.

use crate::error::{Fault, Place, Result};
use crate::polygon::Triangulator;

/// A mesh as its file lists it, with polygons cut into triangles.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mesh {
    /// The positions. Those that a face uses are finite.
    pub vertices: Vec<[f64; 3]>,
    /// The corners of each triangle, as indices into `vertices`.
    pub faces: Vec<[u32; 3]>,
}

pub(crate) const NO_FACES: &str = "the file has no faces, so it is not a mesh";

/// Collects vertices and faces in any order, since a face may come before its vertices.
#[derive(Default)]
pub(crate) struct MeshBuilder {
    /// What the format calls its first vertex, for messages.
    first_index: u64,
    vertices: Vec<[f64; 3]>,
    /// The corners of all faces, end to end.
    corners: Vec<u32>,
    corner_counts: Vec<usize>,
    highest_corner: Option<(u32, Place)>,
    /// Sorted by vertex index.
    non_finite: Vec<(usize, Place)>,
}

impl MeshBuilder {
    pub(crate) fn numbered_from(first_index: u64) -> Self {
        Self { first_index, ..Self::default() }
    }

    pub(crate) fn vertex_count(&self) -> usize {
        self.vertices.len()
    }

    pub(crate) fn add_vertex(&mut self, vertex: [f64; 3], place: Place) {
        if !vertex.iter().all(|coordinate| coordinate.is_finite()) {
            self.non_finite.push((self.vertices.len(), place));
        }
        self.vertices.push(vertex);
    }

    /// Adds a polygon by its zero-based corners. Fewer than three enclose nothing and are dropped.
    pub(crate) fn add_face(&mut self, corners: &[u32], place: Place) {
        for &corner in corners {
            if self.highest_corner.is_none_or(|(highest, _)| corner > highest) {
                self.highest_corner = Some((corner, place));
            }
        }
        if corners.len() >= 3 {
            self.corners.extend_from_slice(corners);
            self.corner_counts.push(corners.len());
        }
    }

    pub(crate) fn finish(self) -> Result<Mesh> {
        self.check()?;
        let mut faces = Vec::with_capacity(self.corners.len() - 2 * self.corner_counts.len());
        let mut triangulator = Triangulator::default();
        let mut start = 0;
        for count in self.corner_counts {
            triangulator.triangulate(
                &self.vertices,
                &self.corners[start..start + count],
                &mut faces,
            );
            start += count;
        }
        Ok(Mesh { vertices: self.vertices, faces })
    }

    fn check(&self) -> Result<()> {
        if self.corners.is_empty() {
            return Err(Fault::content(NO_FACES));
        }
        let number = |corner: u32| u64::from(corner) + self.first_index;
        if let Some((corner, place)) = self.highest_corner
            && corner as usize >= self.vertices.len()
        {
            return Err(place.fault(format!(
                "a face uses vertex {}, but the file has {} vertices, numbered from {}",
                number(corner),
                self.vertices.len(),
                self.first_index
            )));
        }
        for &corner in &self.corners {
            if let Ok(found) =
                self.non_finite.binary_search_by_key(&(corner as usize), |entry| entry.0)
            {
                let cause = format!("vertex {} is not finite, and a face uses it", number(corner));
                return Err(self.non_finite[found].1.fault(cause));
            }
        }
        Ok(())
    }
}
