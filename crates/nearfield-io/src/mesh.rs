//! Triangle meshes, and the checks and the output that the mesh formats share.

use std::fs::File;
use std::io::Write;

use nearfield_core::runtime::cancel;
use nearfield_core::runtime::shortage::grow;

use crate::polygon::Triangulator;
use crate::token::push_number;
use crate::{
    Attribute, Chunk, Colours, Column, Crs, Fault, Losses, ModelOptions, Part, Parts, Place,
    Result, ScalarType, Schema, parts, room,
};

/// A mesh as its file lists it, with polygons cut into triangles.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Mesh {
    /// The positions. Those that a face uses are finite.
    pub vertices: Vec<[f64; 3]>,
    /// The corners of each triangle, as indices into `vertices`.
    pub faces: Vec<[u32; 3]>,
    /// Its named parts.
    pub parts: Parts,
    /// If a choice of parts has dropped vertices: the row of each remaining one among those that a
    /// [`CloudReader`](crate::CloudReader) gives, in rising order. Never set for bodies, whose
    /// vertices have no attributes.
    pub kept_vertices: Option<Vec<u32>>,
    /// The farthest that a triangle lies from the curved face that it stands for, if the file has
    /// exact surfaces and not triangles.
    pub tessellation: Option<f64>,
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
    parts: Vec<Part>,
    /// The first polygon of each run, and its part. Those before any run belong to the first part.
    runs: Vec<(usize, u32)>,
    highest_corner: Option<(u32, Place)>,
    /// Sorted by vertex index.
    non_finite: Vec<(usize, Place)>,
    /// Where the first face of fewer than three corners is, and how many there are.
    short_faces: Option<(Place, u64)>,
    /// What the file has listed so far, kept or not.
    vertex_count: usize,
    face_count: usize,
    /// Whether the memory has run out. The rest of the file is then only counted, for the message.
    is_too_large: bool,
    /// See [`ModelOptions::skips_missing_vertices`].
    pub(crate) skips_missing_vertices: bool,
}

impl MeshBuilder {
    pub(crate) fn numbered_from(first_index: u64, options: &ModelOptions) -> Self {
        Self {
            first_index,
            skips_missing_vertices: options.skips_missing_vertices,
            ..Self::default()
        }
    }

    pub(crate) fn vertex_count(&self) -> usize {
        self.vertex_count
    }

    pub(crate) fn add_vertex(&mut self, vertex: [f64; 3], place: Place) {
        self.vertex_count += 1;
        cancel::poll_after(self.vertex_count);
        if !vertex.iter().all(|coordinate| coordinate.is_finite()) {
            append(&mut self.non_finite, &[(self.vertices.len(), place)], &mut self.is_too_large);
        }
        append(&mut self.vertices, &[vertex], &mut self.is_too_large);
    }

    /// Adds a polygon by its zero-based corners. Fewer than three enclose nothing and are dropped.
    pub(crate) fn add_face(&mut self, corners: &[u32], place: Place) {
        self.face_count += 1;
        cancel::poll_after(self.face_count);
        for &corner in corners {
            if self.highest_corner.is_none_or(|(highest, _)| corner > highest) {
                self.highest_corner = Some((corner, place));
            }
        }
        if corners.len() >= 3 {
            append(&mut self.corners, corners, &mut self.is_too_large);
            append(&mut self.corner_counts, &[corners.len()], &mut self.is_too_large);
        } else {
            self.short_faces.get_or_insert((place, 0)).1 += 1;
        }
    }

    /// Lists a part, and gives its number. One that gets no face is dropped.
    pub(crate) fn add_part(&mut self, part: Part) -> Result<u32> {
        let number = u32::try_from(self.parts.len()).map_err(|_| room::too_large("parts"))?;
        grow(&mut self.parts, 1)?;
        self.parts.push(part);
        Ok(number)
    }

    /// Gives the faces that follow to a part that is listed.
    pub(crate) fn enter_part(&mut self, number: u32) {
        if self.runs.last().map_or(0, |run| run.1) != number {
            append(&mut self.runs, &[(self.corner_counts.len(), number)], &mut self.is_too_large);
        }
    }

    pub(crate) fn finish(self) -> Result<Mesh> {
        let mut faces = Vec::new();
        let triangles = || self.corners.len() - 2 * self.corner_counts.len();
        if self.is_too_large || grow(&mut faces, triangles()).is_err() {
            let Self { vertex_count, face_count, .. } = self;
            return Err(room::too_large(&format!(
                "{vertex_count} vertices and {face_count} faces"
            )));
        }
        self.check()?;
        let mut triangulator = Triangulator::default();
        let mut start = 0;
        let mut counts = cancel::polled(self.corner_counts.iter());
        let mut parts = Parts::new(self.parts, Vec::new());
        let (mut first, mut part) = (0, 0);
        for next in self.runs.into_iter().chain([(self.corner_counts.len(), 0)]) {
            for count in counts.by_ref().take(next.0 - first) {
                let corners = &self.corners[start..start + count];
                let is_finite =
                    |&at: &u32| self.vertices[at as usize].iter().all(|x| x.is_finite());
                if self.non_finite.is_empty() || corners.iter().all(is_finite) {
                    triangulator.triangulate(&self.vertices, corners, &mut faces);
                }
                start += count;
            }
            if !parts.list.is_empty() {
                parts::assign(&mut parts, faces.len(), part)?;
            }
            (first, part) = next;
        }
        parts::drop_empty(&mut parts);
        let warning = self.short_faces.map(|(place, count)| match count {
            1 => format!("{place}: a face with fewer than 3 corners is left out"),
            _ => format!("{count} faces with fewer than 3 corners are left out, from {place}"),
        });
        let warnings = Vec::from_iter(warning);
        Ok(Mesh { vertices: self.vertices, faces, parts, warnings, ..Mesh::default() })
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
        for &corner in self.corners.iter().filter(|_| !self.skips_missing_vertices) {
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

#[inline]
fn append<T: Copy>(all: &mut Vec<T>, values: &[T], is_too_large: &mut bool) {
    if !*is_too_large && grow(all, values.len()).is_ok() {
        all.extend_from_slice(values);
    } else {
        *is_too_large = true;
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

/// The colour and the normal among the columns, for formats that know them by their place.
pub(crate) struct Shading<'a> {
    attributes: &'a [Attribute],
    columns: &'a [Column],
    colours: Option<Colours>,
    /// Its position, and its value where it is opaque.
    alpha: Option<(usize, u16)>,
    normal: Option<[usize; 3]>,
}

/// The colours of all vertices.
pub(crate) struct Palette<'a> {
    /// Red, green, blue and perhaps alpha, each with its full value.
    channels: Vec<(&'a Column, f64)>,
}

impl<'a> Shading<'a> {
    pub(crate) fn find(schema: &'a Schema, vertices: &'a Chunk) -> Self {
        let attributes = &schema.attributes[..];
        let colours = schema.colours;
        let alpha = colours.and_then(|colours| {
            let position = attributes.iter().position(|a| a.name.eq_ignore_ascii_case("alpha"))?;
            let full = match attributes[position].kind {
                kind if kind == attributes[colours.columns[0]].kind => colours.full,
                ScalarType::U8 => 255,
                ScalarType::U16 => u16::MAX,
                ScalarType::F32 | ScalarType::F64 => 1,
                _ => return None,
            };
            Some((position, full))
        });
        let normal = Attribute::find_normal(attributes);
        Self { attributes, columns: &vertices.columns, colours, alpha, normal }
    }

    pub(crate) fn without_alpha(self) -> Self {
        Self { alpha: None, ..self }
    }

    pub(crate) fn without_normal(self) -> Self {
        Self { normal: None, ..self }
    }

    /// Reports values that do not fit the range of their channel.
    pub(crate) fn palette(&self, losses: &mut Losses) -> Option<Palette<'a>> {
        let Colours { columns, full } = self.colours?;
        let channels = columns.map(|position| (position, full)).into_iter().chain(self.alpha);
        let channels = channels.map(|(position, full)| (&self.columns[position], f64::from(full)));
        let palette = Palette { channels: channels.collect() };
        let is_in_range = |&(column, full): &(&Column, f64)| {
            (0..).map_while(|row| column.number(row)).all(|value| (0.0..=full).contains(&value))
        };
        if !palette.channels.iter().all(is_in_range) {
            losses.add("colours that are missing or out of range, which are clipped");
        }
        Some(palette)
    }

    pub(crate) fn has_normal(&self) -> bool {
        self.normal.is_some()
    }

    pub(crate) fn normal(&self, row: usize) -> Option<[f64; 3]> {
        Some(self.normal?.map(|position| self.columns[position].number(row).unwrap_or(f64::NAN)))
    }

    /// The attributes that are neither colour nor normal.
    pub(crate) fn others(&self) -> impl Iterator<Item = (&'a Attribute, &'a Column)> {
        let is_other = |position: usize| {
            let triples =
                self.colours.map(|colours| colours.columns).into_iter().chain(self.normal);
            !triples.flatten().chain(self.alpha.map(|alpha| alpha.0)).any(|used| used == position)
        };
        let all = self.attributes.iter().zip(self.columns).enumerate();
        all.filter_map(move |(position, pair)| is_other(position).then_some(pair))
    }
}

impl Palette<'_> {
    pub(crate) fn has_alpha(&self) -> bool {
        self.channels.len() == 4
    }

    /// Red, green, blue and alpha, clipped to the range from 0 to 1.
    pub(crate) fn fractions(&self, row: usize) -> [f64; 4] {
        let mut fractions = [1.0; 4];
        for (fraction, (column, full)) in fractions.iter_mut().zip(&self.channels) {
            let value = column.number(row).filter(|value| !value.is_nan()).unwrap_or(0.0);
            *fraction = (value / full).clamp(0.0, 1.0);
        }
        fractions
    }

    /// Whether `holds` is true of every fraction.
    pub(crate) fn all(&self, holds: impl Fn(f64) -> bool) -> bool {
        (0..self.channels[0].0.len()).all(|row| self.fractions(row).into_iter().all(&holds))
    }

    /// Whether whole numbers from 0 to `full` keep every value.
    pub(crate) fn fits(&self, full: u16) -> bool {
        let full = f64::from(full);
        self.all(|fraction| (fraction * full).round() / full == fraction)
    }
}
