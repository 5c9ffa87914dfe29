//! Geomview's OFF: the optional keyword `[ST][C][N][4][n]OFF` and the counts, then a line for each
//! vertex and for each face.

use std::fs::File;

use super::{Head, MeshReader, Notes, OpenCloud, PointSource, StoredMesh};
use crate::token::{Words, before_comment, number};
use crate::{
    Attribute, CHANNELS, Chunk, Colours, Fault, Input, Lines, Losses, Mesh, MeshBuilder, Place,
    Result, ScalarType, Shading, excerpt,
};

pub(super) const MESH: MeshReader = MeshReader { has_faces, read_mesh };

fn has_faces(input: Input) -> Result<bool> {
    Ok(Records::open(input)?.header.faces > 0)
}

fn read_mesh(input: Input) -> Result<Mesh> {
    let mut mesh = MeshBuilder::numbered_from(0, &input.model);
    let mut records = Records::open(input)?;
    while let Some(vertex) = records.next_vertex()? {
        mesh.add_vertex(vertex.position, records.input.line_place());
    }
    records.read_faces(|corners, place| mesh.add_face(corners, place))?;
    mesh.finish()
}

/// What follows the position of each vertex, in this order.
#[derive(Clone, Copy, Default)]
struct Layout {
    has_normal: bool,
    has_colour: bool,
    has_texture: bool,
}

struct Header {
    layout: Layout,
    vertices: u64,
    faces: u64,
    /// Most files give a number and list none.
    has_edges: bool,
}

pub(super) fn recognises(head: &Head) -> bool {
    let mut lines = head.lines().map(without_comment);
    let Some(first) = lines.next() else { return false };
    if let Some((_, rest)) = split_keyword(first) {
        // `OFF1 1.5 2.5 3.5` is a point with a label.
        return rest.starts_with(b"BINARY") || counts(rest).is_some();
    }
    // Without the keyword, only a face where the counts predict one tells it from a table.
    let Some(&[vertices @ 3..=u64::MAX, 1..=u64::MAX, _]) = counts(first).as_deref() else {
        return false;
    };
    let is_face = |line| match counts(line).as_deref() {
        Some([count @ 3..=u64::MAX, corners @ ..]) => corners.len() as u64 >= *count,
        _ => false,
    };
    let is_vertex = |line| Words(line).count() == 3;
    (0..vertices).all(|_| lines.next().is_some_and(is_vertex)) && lines.next().is_some_and(is_face)
}

/// The letters before `OFF`, and the rest of the line, which may be glued to it.
fn split_keyword(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let (prefix, rest) = line.split_at(line.iter().position(|byte| !b"STCN4n".contains(byte))?);
    let rest = rest.strip_prefix(b"OFF")?.trim_ascii();
    (rest.first().is_none_or(u8::is_ascii_digit) || rest.starts_with(b"BINARY"))
        .then_some((prefix, rest))
}

fn whole_number(word: &[u8]) -> Option<u64> {
    str::from_utf8(word).ok()?.parse().ok()
}

fn counts(line: &[u8]) -> Option<Vec<u64>> {
    Words(line).map(whole_number).collect()
}

fn without_comment(line: &[u8]) -> &[u8] {
    let code = before_comment(line).trim_ascii();
    // DOS ends a file with Ctrl-Z.
    code.strip_suffix(b"\x1a").unwrap_or(code)
}

/// Moves to the next line that is neither blank nor a comment. False if none is left.
fn next_content(input: &mut Input) -> Result<bool> {
    input.next_line_unless(|line| without_comment(line).is_empty())
}

impl Header {
    fn read(input: &mut Input) -> Result<Self> {
        let mut line = header_line(input)?;
        let mut layout = Layout::default();
        if let Some((prefix, rest)) = split_keyword(&line) {
            layout = Layout::of(prefix, rest).map_err(|fault| fault.at(input.line_place()))?;
            line = if rest.is_empty() { header_line(input)? } else { rest.to_vec() };
        }
        let place = input.line_place();
        let (vertices, faces, edges) = match counts(&line).as_deref() {
            Some(&[vertices, faces]) => (vertices, faces, 0),
            Some(&[vertices, faces, edges]) => (vertices, faces, edges),
            _ => {
                let found = excerpt(&line);
                return Err(place.fault(format!(
                    "expected the numbers of vertices, faces and edges, found {found}"
                )));
            }
        };
        // The shortest records are "0 0 0" and "0", and all but the last have a line end.
        if 6 * u128::from(vertices) + 2 * u128::from(faces) > u128::from(input.remaining()) + 1 {
            return Err(place.fault(format!(
                "the file is cut short: {vertices} vertices and {faces} faces do not fit in the {} \
                 bytes that follow",
                input.remaining()
            )));
        }
        Ok(Self { layout, vertices, faces, has_edges: edges > 0 })
    }
}

fn header_line(input: &mut Input) -> Result<Vec<u8>> {
    match next_content(input)? {
        true => Ok(without_comment(input.line()).to_vec()),
        false => Err(input.fault("the file is cut short before its counts")),
    }
}

impl Layout {
    fn of(prefix: &[u8], rest: &[u8]) -> Result<Self> {
        let refused = match prefix {
            _ if rest.starts_with(b"BINARY") => "binary OFF",
            _ if prefix.contains(&b'n') => "nOFF, which has any number of dimensions,",
            _ if prefix.contains(&b'4') => "4OFF, which has four coordinates,",
            _ => {
                let mut left = prefix;
                let [has_texture, has_colour, has_normal] = [&b"ST"[..], b"C", b"N"]
                    .map(|letters| left.strip_prefix(letters).map(|rest| left = rest).is_some());
                // Letters in another order do not say where their values are.
                let known = left.is_empty().then_some(Self { has_normal, has_colour, has_texture });
                return Ok(known.unwrap_or_default());
            }
        };
        Err(Fault::unsupported(format!("{refused} is not read; export 3-D ascii OFF, or PLY")))
    }
}

struct Vertex {
    position: [f64; 3],
    normal: Option<[f64; 3]>,
    colour: Option<[f64; 3]>,
    alpha: Option<f64>,
}

struct Records {
    input: Input,
    header: Header,
    /// What the file holds that is not read, so far.
    notes: Notes,
    vertices_read: u64,
    values: Vec<f64>,
}

impl Records {
    fn open(mut input: Input) -> Result<Self> {
        let header = Header::read(&mut input)?;
        Ok(Self { input, header, notes: Notes::default(), vertices_read: 0, values: Vec::new() })
    }

    fn advance(&mut self, held: u64, declared: u64, noun: &str) -> Result<Place> {
        match next_content(&mut self.input)? {
            true => Ok(self.input.line_place()),
            false => Err(self.input.fault(format!(
                "the file is cut short: its header declares {declared} {noun}, and it holds {held}"
            ))),
        }
    }

    fn next_vertex(&mut self) -> Result<Option<Vertex>> {
        if self.vertices_read == self.header.vertices {
            return Ok(None);
        }
        let place = self.advance(self.vertices_read, self.header.vertices, "vertices")?;
        self.vertices_read += 1;
        let mut words = Words(without_comment(self.input.line()));
        let position = words.point(place)?;
        self.values.clear();
        for word in words {
            let invalid = || place.fault(format!("{} is not a number", excerpt(word)));
            self.values.push(number(word).ok_or_else(invalid)?);
        }

        let layout = self.header.layout;
        let mut vertex = Vertex { position, normal: None, colour: None, alpha: None };
        let mut rest = &self.values[..];
        if layout.has_normal {
            let (normal, after) =
                rest.split_first_chunk().ok_or_else(|| place.fault("a vertex lacks its normal"))?;
            (vertex.normal, rest) = (Some(*normal), after);
        }
        if layout.has_texture {
            self.notes.leave_out("the texture coordinates");
            rest = &rest[..rest.len().saturating_sub(2)];
        }
        match *rest {
            [] => {}
            [red, green, blue, ref alpha @ ..] if layout.has_colour && alpha.len() <= 1 => {
                (vertex.colour, vertex.alpha) = (Some([red, green, blue]), alpha.first().copied());
            }
            [_] if layout.has_colour => self.notes.leave_out("the indices into a colour map"),
            _ => self.notes.leave_out("vertex values that the keyword does not explain"),
        }
        Ok(Some(vertex))
    }

    /// Reads from the last vertex to the end of the file.
    fn read_faces(&mut self, mut visit: impl FnMut(&[u32], Place)) -> Result<()> {
        let Header { vertices, faces, has_edges, .. } = self.header;
        let mut corners = Vec::new();
        for held in 0..faces {
            let place = self.advance(held, faces, "faces")?;
            let mut words = Words(without_comment(self.input.line()));
            let first = words.next().unwrap_or_default();
            let count = whole_number(first).ok_or_else(|| {
                place
                    .fault(format!("expected the corner count of a face, found {}", excerpt(first)))
            })?;
            corners.clear();
            for found in 0..count {
                let word = words.next().ok_or_else(|| {
                    place.fault(format!("a face has {found} of its {count} corners"))
                })?;
                let corner = whole_number(word).and_then(|corner| u32::try_from(corner).ok());
                corners.push(corner.ok_or_else(|| {
                    place.fault(format!("{} is not a vertex number", excerpt(word)))
                })?);
            }
            if words.next().is_some() {
                self.notes.leave_out("the face colours");
            }
            visit(&corners, place);
        }
        while next_content(&mut self.input)? {
            if !has_edges || Words(without_comment(self.input.line())).count() != 2 {
                return Err(self.input.fault(format!(
                    "the file is too long: its header declares {vertices} vertices and {faces} faces"
                )));
            }
            self.notes.leave_out("the edges");
        }
        Ok(())
    }
}

struct Vertices {
    records: Records,
    /// Red, green, blue and alpha: 0, 3 or all 4 of them.
    channels: usize,
}

pub(super) fn open(input: Input) -> Result<OpenCloud> {
    let mut records = Records::open(input)?;
    let mut attributes = Vec::new();
    if records.header.layout.has_colour {
        attributes = colour_attributes(&mut records)?;
        records = Records::open(records.input.rewind()?)?;
    }
    let channels = attributes.len();
    if records.header.layout.has_normal {
        attributes.extend(["nx", "ny", "nz"].map(|name| Attribute::field(name, ScalarType::F64)));
    }
    Ok(OpenCloud::new(attributes, Vertices { records, channels }))
}

/// Colours run to 1 or to 255, and only their values tell which.
fn colour_attributes(records: &mut Records) -> Result<Vec<Attribute>> {
    let (mut vertices, mut coloured, mut with_alpha) = (0u64, 0, 0);
    let mut highest = 0.0f64;
    let mut are_bytes = true;
    while let Some(vertex) = records.next_vertex()? {
        vertices += 1;
        coloured += u64::from(vertex.colour.is_some());
        with_alpha += u64::from(vertex.alpha.is_some());
        for value in vertex.colour.into_iter().flatten().chain(vertex.alpha) {
            highest = highest.max(value);
            are_bytes &= f64::from(value as u8) == value;
        }
    }
    if coloured == 0 {
        return Ok(Vec::new());
    }
    let full = Colours::full_for(highest, true);
    let kind_where = |count| match are_bytes && full == Some(255) && count == vertices {
        true => ScalarType::U8,
        false => ScalarType::F64,
    };
    let colour = [0, 1, 2].map(|channel| match full {
        Some(full) => Attribute::colour(channel, kind_where(coloured), full),
        None => Attribute::new(CHANNELS[channel], ScalarType::F64),
    });
    let alpha = (with_alpha > 0).then(|| Attribute::field("alpha", kind_where(with_alpha)));
    Ok(colour.into_iter().chain(alpha).collect())
}

impl PointSource for Vertices {
    fn fill(&mut self, chunk: &mut Chunk, wanted: usize, notes: &mut Notes) -> Result<()> {
        while chunk.points.len() < wanted {
            let Some(vertex) = self.records.next_vertex()? else {
                self.records.read_faces(|_, _| {})?;
                break;
            };
            chunk.points.push(vertex.position);
            let colour = vertex.colour.unwrap_or([f64::NAN; 3]).into_iter();
            let colour = colour.chain([vertex.alpha.unwrap_or(f64::NAN)]).take(self.channels);
            let values = colour.chain(vertex.normal.into_iter().flatten());
            for (column, value) in chunk.columns.iter_mut().zip(values) {
                column.push_number(value);
            }
        }
        self.records.notes.unread.iter().for_each(|phrase| notes.leave_out(phrase));
        Ok(())
    }

    fn progress(&self) -> f64 {
        self.records.input.progress()
    }
}

/// Writes ascii `[C][N]OFF` with exact digits.
pub(super) fn write_mesh(file: &mut File, mesh: StoredMesh, losses: &mut Losses) -> Result<()> {
    let StoredMesh { schema, vertices, faces, parts } = mesh;
    crate::parts::note_loss(parts, losses);
    let shading = Shading::find(schema, vertices);
    shading.others().for_each(|(attribute, _)| losses.add_attribute(attribute));
    let palette = shading.palette(losses);
    // Bytes that never pass 1 would be taken for fractions.
    let as_bytes = palette.as_ref().is_some_and(|palette| {
        palette.fits(255) && !palette.all(|fraction| fraction * 255.0 < 1.5)
    });
    let mut lines = Lines::new(file);
    lines.suffix(if palette.is_some() { "C" } else { "" });
    lines.suffix(if shading.has_normal() { "NOFF" } else { "OFF" }).end()?;
    lines.numbers(&[vertices.points.len() as f64, faces.len() as f64, 0.0]).end()?;
    for (row, point) in vertices.points.iter().enumerate() {
        lines.numbers(point);
        if let Some(normal) = shading.normal(row) {
            lines.numbers(&normal);
        }
        for fraction in palette.iter().flat_map(|palette| palette.fractions(row)) {
            match fraction {
                _ if as_bytes => lines.numbers(&[(fraction * 255.0).round()]),
                // The decimal point is what marks a fraction.
                0.0 => lines.word("0.0"),
                1.0 => lines.word("1.0"),
                _ => lines.numbers(&[fraction]),
            };
        }
        lines.end()?;
    }
    for face in faces {
        lines.word("3").numbers(&face.map(f64::from)).end()?;
    }
    lines.finish()
}
