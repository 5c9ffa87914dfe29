//! Triangle meshes, and the checks that every mesh format shares.

mod lines;
mod rounding;
mod shading;

pub(crate) use lines::Lines;
pub(crate) use rounding::{Bounds, note_rounding};
pub(crate) use shading::{Palette, Shading};

use crate::crs::Crs;
use crate::error::{Fault, Place, Result};
use crate::polygon::Triangulator;

/// A mesh as its file lists it, with polygons cut into triangles.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Mesh {
    /// The positions. Those that a face uses are finite.
    pub vertices: Vec<[f64; 3]>,
    /// The corners of each triangle, as indices into `vertices`.
    pub faces: Vec<[u32; 3]>,
    /// The coordinate system that the file declares.
    pub crs: Option<Crs>,
    /// What was left out or changed, a line each, starting with the name of the file.
    pub warnings: Vec<String>,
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
    /// Where the first face of fewer than three corners is, and how many there are.
    short_faces: Option<(Place, u64)>,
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
        } else {
            self.short_faces.get_or_insert((place, 0)).1 += 1;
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
        let warning = self.short_faces.map(|(place, count)| match count {
            1 => format!("{place}: a face with fewer than 3 corners is left out"),
            _ => format!("{count} faces with fewer than 3 corners are left out, from {place}"),
        });
        Ok(Mesh {
            vertices: self.vertices,
            faces,
            crs: None,
            warnings: warning.into_iter().collect(),
        })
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
