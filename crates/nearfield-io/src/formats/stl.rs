//! STL, ascii and binary: a list of triangles that share no vertices.

use std::fs::File;
use std::io::{BufWriter, Write};

use super::{Head, MeshReader, Notes, OpenCloud, PointSource, StoredMesh, counted};
use crate::token::Words;
use crate::{
    Bounds, Chunk, Fault, Input, Lines, Losses, Mesh, MeshBuilder, Part, Parts, Place, Result,
    excerpt, note_rounding, parts,
};

pub(super) const MESH: MeshReader = MeshReader { has_faces, read_mesh };

/// A title of 80 bytes and the number of facets.
pub(super) const HEADER_BYTES: usize = 84;
/// A normal and three corners in float32, and two spare bytes.
const FACET_BYTES: usize = 50;

fn declared_facets(header: &[u8]) -> Option<u64> {
    let count = header.get(..HEADER_BYTES)?.last_chunk()?;
    Some(u32::from_le_bytes(*count).into())
}

/// Binary files may start with `solid` too, so their length is what tells.
fn has_binary_length(head: &Head) -> bool {
    let body_bytes = head.file_length.saturating_sub(HEADER_BYTES as u64);
    match declared_facets(&head.stored) {
        // Without a count, the spare bytes of the facets must tell it from other binary files.
        Some(0) if body_bytes.is_multiple_of(FACET_BYTES as u64) => {
            let body = head.bytes.get(HEADER_BYTES..).unwrap_or_default();
            body.chunks_exact(FACET_BYTES).all(|facet| facet.ends_with(&[0, 0]))
        }
        count => count.is_some_and(|count| count * FACET_BYTES as u64 == body_bytes),
    }
}

fn starts_with(text: &[u8], keyword: &str) -> bool {
    text.get(..keyword.len()).is_some_and(|start| start.eq_ignore_ascii_case(keyword.as_bytes()))
}

pub(super) fn recognises(head: &Head) -> bool {
    let mut lines = head.lines();
    let opens_solid = lines.next().is_some_and(|line| starts_with(line, "solid"));
    let is_body = |line: &[u8]| starts_with(line, "facet") || starts_with(line, "endsolid");
    let goes_on = lines.next().is_some_and(is_body);
    has_binary_length(head) || (opens_solid && (goes_on || !head.is_text()))
}

enum Encoding {
    Ascii { in_solid: bool },
    Binary { facets_left: u64 },
}

/// What the file holds besides facets, so far.
#[derive(Default)]
struct Extras {
    solids: u64,
    /// The name of the latest solid, if no facet has taken it yet. It may be empty.
    new_solid: Option<String>,
    has_names: bool,
    has_colours: bool,
}

struct Facets {
    input: Input,
    encoding: Encoding,
    /// The corners of the current facet.
    corners: Vec<[f64; 3]>,
    /// How many of them a chunk has taken.
    corners_taken: usize,
    extras: Extras,
}

impl Facets {
    fn open(mut input: Input) -> Result<Self> {
        let head = Head::of(&mut input)?;
        let encoding = match head.is_text() && !has_binary_length(&head) {
            true => Encoding::Ascii { in_solid: false },
            false => {
                input = input.rewind_as_binary()?;
                Encoding::Binary { facets_left: read_binary_header(&mut input)? }
            }
        };
        let extras = Extras::default();
        Ok(Self { input, encoding, corners: Vec::new(), corners_taken: 0, extras })
    }

    /// Reads the next facet into `corners` and returns where it starts.
    fn next(&mut self) -> Result<Option<Place>> {
        self.corners.clear();
        self.corners_taken = 0;
        match &mut self.encoding {
            Encoding::Ascii { in_solid } => {
                read_ascii_facet(&mut self.input, in_solid, &mut self.corners, &mut self.extras)
            }
            Encoding::Binary { facets_left: 0 } => Ok(None),
            Encoding::Binary { facets_left } => {
                *facets_left -= 1;
                let place = Place::Byte(self.input.offset());
                let (floats, spare) = self.input.take(FACET_BYTES)?.as_chunks();
                // Some programs fill the spare bytes with blanks.
                self.extras.has_colours |= !matches!(spare, b"\0\0" | b"  ");
                let corners = &floats.as_chunks::<3>().0[1..];
                let widen = |bytes| f64::from(f32::from_le_bytes(bytes));
                self.corners.extend(corners.iter().map(|corner| corner.map(widen)));
                Ok(Some(place))
            }
        }
    }
}

fn read_binary_header(input: &mut Input) -> Result<u64> {
    let declared = declared_facets(input.take(HEADER_BYTES)?).unwrap_or_default();
    let held = input.remaining() / FACET_BYTES as u64;
    // A program that writes to a stream cannot go back to fill in the count.
    if held == declared || (declared == 0 && input.remaining().is_multiple_of(FACET_BYTES as u64)) {
        return Ok(held);
    }
    let problem = if held < declared { "is cut short" } else { "is too long" };
    let place = Place::Byte(input.offset() + held.min(declared) * FACET_BYTES as u64);
    Err(place.fault(format!(
        "the file {problem}: its header declares {declared} triangles, and it holds {held}"
    )))
}

fn read_ascii_facet(
    input: &mut Input,
    in_solid: &mut bool,
    corners: &mut Vec<[f64; 3]>,
    extras: &mut Extras,
) -> Result<Option<Place>> {
    let mut facet_start = None;
    while input.next_line()? {
        let place = input.line_place();
        let mut words = Words(input.line());
        let Some(keyword) = words.next() else { continue };
        let is = |name: &str| keyword.eq_ignore_ascii_case(name.as_bytes());
        match facet_start {
            Some(_) if is("vertex") => corners.push(words.point(place)?),
            Some(_) if is("outer") || is("endloop") => {}
            Some(_) if is("endfacet") && corners.len() >= 3 => return Ok(facet_start),
            Some(_) if is("endfacet") => {
                let cause = format!("the facet has {} of its 3 vertices", corners.len());
                return Err(place.fault(cause));
            }
            None if is("facet") && *in_solid => facet_start = Some(place),
            None if starts_with(keyword, "solid") => {
                *in_solid = true;
                extras.solids += 1;
                let name = input.line().trim_ascii()["solid".len()..].trim_ascii();
                extras.has_names |= !name.is_empty();
                extras.new_solid = Some(parts::name(name));
            }
            None if starts_with(keyword, "endsolid") || is("end") => *in_solid = false,
            _ if is("color") => extras.has_colours = true,
            // Comments, and the end-of-file mark of DOS.
            _ if matches!(keyword[0], b'#' | 0x1a) => {}
            _ => {
                let expected = match (facet_start, *in_solid) {
                    (Some(_), _) => "\"vertex\" or \"endfacet\"",
                    (None, true) => "\"facet\" or \"endsolid\"",
                    (None, false) => "\"solid\"",
                };
                return Err(place.fault(format!("expected {expected}, found {}", excerpt(keyword))));
            }
        }
    }
    match *in_solid {
        true => Err(input.fault("the file is cut short: \"endsolid\" is missing")),
        false => Ok(None),
    }
}

fn has_faces(input: Input) -> Result<bool> {
    Ok(Facets::open(input)?.next()?.is_some())
}

fn read_mesh(input: Input) -> Result<Mesh> {
    let mut mesh = MeshBuilder::numbered_from(0, &input.model);
    let mut facets = Facets::open(input)?;
    let mut indices = Vec::new();
    while let Some(place) = facets.next()? {
        if let Some(name) = facets.extras.new_solid.take() {
            let name =
                if name.is_empty() { format!("solid {}", facets.extras.solids) } else { name };
            let part = mesh.add_part(Part::named(name))?;
            mesh.enter_part(part);
        }
        indices.clear();
        for &corner in &facets.corners {
            let too_many = |_| Fault::unsupported("a mesh holds at most 2^32 vertices").at(place);
            indices.push(u32::try_from(mesh.vertex_count()).map_err(too_many)?);
            mesh.add_vertex(corner, place);
        }
        mesh.add_face(&indices, place);
    }
    let mesh = mesh.finish()?;
    Ok(if facets.extras.has_names { mesh } else { Mesh { parts: Parts::default(), ..mesh } })
}

pub(super) fn open(input: Input) -> Result<OpenCloud> {
    Ok(OpenCloud::new(Vec::new(), Facets::open(input)?))
}

impl PointSource for Facets {
    fn fill(&mut self, chunk: &mut Chunk, wanted: usize, notes: &mut Notes) -> Result<()> {
        while chunk.points.len() < wanted
            && (self.corners_taken < self.corners.len() || self.next()?.is_some())
        {
            chunk.points.push(self.corners[self.corners_taken]);
            self.corners_taken += 1;
        }
        if self.extras.has_colours {
            notes.leave_out("the face colours");
        }
        if chunk.points.len() < wanted && self.extras.solids > 1 && !self.extras.has_names {
            notes.leave_out("the division into solids");
        }
        Ok(())
    }

    fn progress(&self) -> f64 {
        self.input.progress()
    }
}

/// The share of the mesh's diagonal by which float32 may move a vertex.
const TOLERANCE: f64 = 1e-6;
/// It must not start with `solid`, by which some readers tell ascii.
const TITLE: &[u8] = b"Binary STL from nearfield";

type Facet = [[f64; 3]; 3];

/// Writes binary where float32 is close enough, and otherwise ascii with exact digits.
pub(super) fn write_mesh(file: &mut File, mesh: StoredMesh, losses: &mut Losses) -> Result<()> {
    let StoredMesh { schema, vertices, faces, parts } = mesh;
    // Binary has no solids, and many readers of ascii stop after the first.
    parts::note_loss(parts, losses);
    schema.attributes.iter().for_each(|attribute| losses.add_attribute(attribute));
    let mut is_used = vec![false; vertices.points.len()];
    faces.as_flattened().iter().for_each(|&corner| is_used[corner as usize] = true);
    let used = || vertices.points.iter().zip(&is_used).filter(|pair| *pair.1).map(|pair| *pair.0);
    let unused = vertices.points.len() - used().count();
    if unused > 0 {
        losses.add(format!("{} that no face uses", counted(unused as u64, "point")));
    }

    let shifts = used().map(|point| length(point.map(|value| f64::from(value as f32) - value)));
    let largest_shift = shifts.fold(0.0, f64::max);
    let diagonal = length(Bounds::of(used()).extent());
    let facets = faces.iter().map(|face| face.map(|corner| vertices.points[corner as usize]));
    match u32::try_from(faces.len()) {
        Ok(count) if largest_shift.is_finite() && largest_shift <= TOLERANCE * diagonal => {
            note_rounding(largest_shift, losses);
            let collapsed = facets.clone().filter(collapses).count() as u32;
            if collapsed > 0 {
                let faces = counted(collapsed.into(), "face");
                losses.add(format!("{faces} in which float32 makes two corners one"));
            }
            write_binary(file, count - collapsed, facets.filter(|facet| !collapses(facet)))
        }
        _ => write_ascii(file, facets),
    }
}

/// Readers merge equal corners, and find the edges of such a facet faulty. Its neighbours meet
/// without it.
fn collapses(&facet: &Facet) -> bool {
    let has_twins = |[a, b, c]: Facet| a == b || b == c || c == a;
    has_twins(facet.map(|corner| corner.map(|value| f64::from(value as f32)))) && !has_twins(facet)
}

fn write_binary(file: &mut File, count: u32, facets: impl Iterator<Item = Facet>) -> Result<()> {
    let mut header = [0; HEADER_BYTES];
    header[..TITLE.len()].copy_from_slice(TITLE);
    header[HEADER_BYTES - 4..].copy_from_slice(&count.to_le_bytes());
    let mut buffered = BufWriter::with_capacity(1 << 18, file);
    buffered.write_all(&header)?;
    for facet in facets {
        let mut record = [0; FACET_BYTES];
        let values = unit_normal(facet).into_iter().chain(facet.into_iter().flatten());
        for (place, value) in record.as_chunks_mut().0.iter_mut().zip(values) {
            *place = (value as f32).to_le_bytes();
        }
        buffered.write_all(&record)?;
    }
    Ok(buffered.flush()?)
}

fn write_ascii(file: &mut File, facets: impl Iterator<Item = Facet>) -> Result<()> {
    let mut lines = Lines::new(file);
    lines.word("solid mesh").end()?;
    for facet in facets {
        lines.word("facet normal").numbers(&unit_normal(facet)).end()?;
        lines.word("outer loop").end()?;
        facet.iter().try_for_each(|corner| lines.word("vertex").numbers(corner).end())?;
        lines.word("endloop\nendfacet").end()?;
    }
    lines.word("endsolid mesh").end()?;
    lines.finish()
}

/// Zero for a facet without area, which tells readers to work it out.
fn unit_normal([a, b, c]: Facet) -> [f64; 3] {
    let normal = [(1, 2), (2, 0), (0, 1)]
        .map(|(i, j)| (b[i] - a[i]) * (c[j] - a[j]) - (b[j] - a[j]) * (c[i] - a[i]));
    let size = length(normal);
    if size.is_normal() { normal.map(|part| part / size) } else { [0.0; 3] }
}

fn length([x, y, z]: [f64; 3]) -> f64 {
    x.hypot(y).hypot(z)
}
