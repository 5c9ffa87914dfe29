//! Triangle meshes, and the checks and the output that the mesh formats share.

mod shading;

use std::fs::File;
use std::io::Write;

use crate::polygon::Triangulator;
use crate::token::push_number;
use crate::{Crs, Fault, Losses, Place, Result};
pub(crate) use shading::{Palette, Shading};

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
            let corners = &self.corners[start..start + count];
            triangulator.triangulate(&self.vertices, corners, &mut faces);
            start += count;
        }
        let warning = self.short_faces.map(|(place, count)| match count {
            1 => format!("{place}: a face with fewer than 3 corners is left out"),
            _ => format!("{count} faces with fewer than 3 corners are left out, from {place}"),
        });
        Ok(Mesh { vertices: self.vertices, faces, crs: None, warnings: Vec::from_iter(warning) })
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

/// The box around some points.
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub(crate) min: [f64; 3],
    pub(crate) max: [f64; 3],
}

impl Bounds {
    pub(crate) fn of(points: impl Iterator<Item = [f64; 3]>) -> Self {
        let empty = Self { min: [f64::INFINITY; 3], max: [f64::NEG_INFINITY; 3] };
        points.fold(empty, |Self { min, max }, point| Self {
            min: [0, 1, 2].map(|axis| min[axis].min(point[axis])),
            max: [0, 1, 2].map(|axis| max[axis].max(point[axis])),
        })
    }

    pub(crate) fn extent(self) -> [f64; 3] {
        [0, 1, 2].map(|axis| self.max[axis] - self.min[axis])
    }
}

/// Reports the largest distance by which a vertex has moved, if any has.
pub(crate) fn note_rounding(largest_shift: f64, losses: &mut Losses) {
    if largest_shift > 0.0 {
        // Two digits round by up to 5%, and the figure must stay a bound.
        let bound = largest_shift * 1.05;
        losses.add(format!("exact coordinates: float32 moves vertices by up to {bound:.1e}"));
    }
}

const LINES_BLOCK_BYTES: usize = 1 << 18;

/// Writes the lines of the text formats: words and numbers with blanks between them.
pub(crate) struct Lines<'a> {
    file: &'a mut File,
    text: Vec<u8>,
}

impl<'a> Lines<'a> {
    pub(crate) fn new(file: &'a mut File) -> Self {
        Self { file, text: Vec::new() }
    }

    fn start_word(&mut self) {
        if self.text.last().is_some_and(|&byte| byte != b'\n') {
            self.text.push(b' ');
        }
    }

    pub(crate) fn word(&mut self, word: &str) -> &mut Self {
        self.start_word();
        self.suffix(word)
    }

    /// Goes on with the last word.
    pub(crate) fn suffix(&mut self, text: &str) -> &mut Self {
        self.text.extend_from_slice(text.as_bytes());
        self
    }

    /// Each with the fewest digits that keep it exact.
    pub(crate) fn numbers(&mut self, values: &[f64]) -> &mut Self {
        for &value in values {
            self.start_word();
            push_number(&mut self.text, value);
        }
        self
    }

    pub(crate) fn end(&mut self) -> Result<()> {
        self.text.push(b'\n');
        if self.text.len() >= LINES_BLOCK_BYTES {
            self.file.write_all(&self.text)?;
            self.text.clear();
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<()> {
        Ok(self.file.write_all(&self.text)?)
    }
}
