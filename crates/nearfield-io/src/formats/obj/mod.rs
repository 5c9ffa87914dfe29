//! Wavefront OBJ: the `v`, `vn`, `f`, `g` and `o` statements.

mod groups;
mod outline;

use std::fs::File;

use super::{Head, MeshReader, Notes, OpenCloud, PointSource, StoredMesh};
use crate::token::{Words, before_comment, number};
use crate::{
    Attribute, CHANNELS, Chunk, Colours, Fault, Input, Lines, Losses, MAX_LINE_BYTES, Mesh,
    MeshBuilder, Place, Result, ScalarType, Shading, excerpt, parts,
};
use groups::Groups;
use outline::Outline;

pub(super) const MESH: MeshReader = MeshReader { has_faces, read_mesh };

pub(super) fn recognises(head: &Head) -> bool {
    const OPENERS: &str = "v vn vt vp f g o s mtllib usemtl cstype";
    let is_vertex =
        |mut words: Words| words.next() == Some(b"v") && words.next().and_then(number).is_some();
    let opener = head.lines().next().and_then(|line| Words(line).next());
    opener.is_some_and(|word| is_among(word, OPENERS)) && head.lines().map(Words).any(is_vertex)
}

/// The statements that take numbers: those of the specification, then common extensions.
const GEOMETRY: &str = "v f vn vt vp p l fo cstype deg bmat step curv curv2 surf parm trim hole scrv \
                        sp end con s mg bevel c_interp d_interp lod ctech stech bsp bzp cdc cdp res \
                        vc vw vr";
/// The statements that take names.
const NAMING: &str = "g o usemtl mtllib usemap maplib shadow_obj trace_obj call csh";

#[inline]
fn is_among(keyword: &[u8], list: &str) -> bool {
    Words(list.as_bytes()).any(|known| known == keyword)
}

/// Whether a statement with an unknown keyword seems to be what is left of a vertex or a face.
fn is_damaged(keyword: &[u8], arguments: Words) -> bool {
    let is_index_or_number =
        |word: &[u8]| word.split(|&byte| byte == b'/').next().and_then(number).is_some();
    let mut letters = keyword.to_ascii_lowercase();
    letters.retain(u8::is_ascii_alphabetic);
    let is_v_or_f = matches!(letters[..], [b'v' | b'f'] | [b'v' | b'f', b'v' | b'f']);
    let has_triple = arguments.take(3).filter(|word| is_index_or_number(word)).count() == 3;
    is_v_or_f || is_index_or_number(keyword) || (letters.len() <= 1 && has_triple)
}

/// Refuses a statement whose loss would shift the indices or drop a face. False if it is only
/// unknown.
#[inline]
fn check(statement: &[u8], place: Place) -> Result<bool> {
    let mut words = Words(statement);
    let Some(keyword) = words.next() else { return Ok(true) };
    let is_known = is_among(keyword, GEOMETRY) || is_among(keyword, NAMING);
    let is_faulty = match is_known {
        // A lost line end joins two statements.
        true => {
            keyword.starts_with(b"v")
                && memchr::memchr2(b'v', b'f', words.0).is_some()
                && words.any(|word| matches!(word, b"v" | b"f"))
        }
        false => is_damaged(keyword, words),
    };
    match is_faulty {
        true => {
            Err(place.fault(format!("{} looks like a damaged vertex or face", excerpt(statement))))
        }
        false => Ok(is_known),
    }
}

/// Joined files keep their byte-order marks, and DOS ends a file with Ctrl-Z.
#[inline]
fn unmarked(line: &[u8]) -> &[u8] {
    let line = line.trim_ascii_end();
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    line.strip_suffix(b"\x1a").unwrap_or(line)
}

/// The lines of a file, without comments, and joined where they end in a backslash.
struct Statements {
    input: Input,
    joined: Vec<u8>,
    /// The warning about the first statement with an unknown keyword.
    unknown: Option<String>,
    outline: Outline,
    /// Whether the file has ended within the last line.
    lacks_line_end: bool,
}

impl Statements {
    fn new(input: Input) -> Self {
        let outline = Outline::default();
        Self { input, joined: Vec::new(), unknown: None, outline, lacks_line_end: false }
    }

    fn next_line(&mut self) -> Result<bool> {
        self.input.finish_line_end()?;
        let start = self.input.offset();
        let found = self.input.next_line()?;
        if found {
            self.lacks_line_end = self.input.offset() - start == self.input.line().len() as u64;
        }
        Ok(found)
    }

    /// The keyword of the next statement, which is empty on a blank line, and its arguments.
    fn next(&mut self) -> Result<Option<(&[u8], Words<'_>, Place)>> {
        self.joined.clear();
        while self.next_line()? {
            let line = unmarked(self.input.line());
            if memchr::memchr(0, line).is_some() {
                return Err(self.input.fault("the file holds NUL bytes where text was expected"));
            }
            let code = before_comment(line);
            if code.is_empty() && !self.outline.has_faces {
                self.outline.add_comment(line);
            }
            // Only numbers go on: after a name, the backslash ends a Windows folder.
            let may_continue = !self.joined.is_empty()
                || Words(code).next().is_some_and(|word| is_among(word, GEOMETRY));
            self.joined.extend_from_slice(code);
            let place = self.input.line_place();
            if !(may_continue && self.joined.ends_with(b"\\")) {
                if !check(&self.joined, place)? && self.unknown.is_none() {
                    let text = excerpt(&self.joined);
                    self.unknown = Some(format!(
                        "lines with unknown keywords are left out, from {place}: {text}"
                    ));
                }
                let mut words = Words(&self.joined);
                // `fo` is the first version's spelling.
                let keyword = words.next().map_or(&[][..], |w| if w == b"fo" { b"f" } else { w });
                if keyword == b"f" && self.lacks_line_end && Words(words.0).nth(2).is_none() {
                    return Err(place.fault("the file is cut short within a face"));
                }
                self.outline.add(keyword, place)?;
                return Ok(Some((keyword, words, place)));
            }
            if self.joined.len() > MAX_LINE_BYTES {
                return Err(place
                    .fault(format!("the statement is longer than {} MiB", MAX_LINE_BYTES >> 20)));
            }
            self.joined.pop();
            self.joined.push(b' ');
        }
        match self.joined.is_empty() {
            true => self.outline.check_end(self.lacks_line_end).map(|()| None),
            false => Err(self.input.fault("the file is cut short after a backslash")),
        }
    }
}

fn has_faces(input: Input) -> Result<bool> {
    let mut statements = Statements::new(input);
    while let Some((keyword, ..)) = statements.next()? {
        if keyword == b"f" {
            return Ok(true);
        }
    }
    Ok(false)
}

fn read_mesh(input: Input) -> Result<Mesh> {
    let mut mesh = MeshBuilder::numbered_from(1, &input.model);
    let mut statements = Statements::new(input);
    let mut corners = Vec::new();
    let mut groups = Groups::default();
    while let Some((keyword, mut words, place)) = statements.next()? {
        match keyword {
            b"v" => mesh.add_vertex(words.point(place)?, place),
            b"f" => {
                corners.clear();
                for word in words {
                    corners.push(corner(word, mesh.vertex_count(), place)?);
                }
                mesh.add_face(&corners, place);
            }
            b"g" | b"o" => groups.enter(unmarked(statements.input.line()), &mut mesh)?,
            _ => {}
        }
    }
    let mut mesh = mesh.finish()?;
    mesh.warnings.extend(statements.unknown);
    Ok(mesh)
}

/// The zero-based vertex of `v`, `v/vt`, `v//vn` or `v/vt/vn`.
fn corner(word: &[u8], vertices_so_far: usize, place: Place) -> Result<u32> {
    let digits = word.split(|&byte| byte == b'/').next().unwrap_or(word);
    let invalid = || place.fault(format!("{} is not a vertex number", excerpt(word)));
    let number: i64 =
        str::from_utf8(digits).ok().and_then(|text| text.parse().ok()).ok_or_else(invalid)?;
    let index = match number {
        0 => return Err(place.fault("a face uses vertex 0, but OBJ numbers its vertices from 1")),
        1.. => number - 1,
        _ => number + vertices_so_far as i64,
    };
    if index < 0 {
        return Err(place
            .fault(format!("a face uses vertex {number}, but {vertices_so_far} come before it")));
    }
    u32::try_from(index).map_err(|_| invalid())
}

/// How many vertices set the range of the colours.
const COLOUR_SAMPLE: usize = 1000;

struct Vertices {
    statements: Statements,
    has_colours: bool,
    /// A second pass over the file, since the normals may come long after their vertices.
    normals: Option<Statements>,
}

/// The colour in `v x y z r g b`. A single value after the position is a weight.
fn colour(mut after_position: Words) -> Option<[f64; 3]> {
    let mut channel = || after_position.next().and_then(number);
    Some([channel()?, channel()?, channel()?])
}

pub(super) fn open(input: Input) -> Result<OpenCloud> {
    let mut statements = Statements::new(input);
    let first_colour = loop {
        match statements.next()? {
            Some((b"v", mut words, place)) => {
                break words.point(place).map(|_| colour(words))?;
            }
            Some(_) => {}
            None => return Err(Fault::content("the file has no vertices")),
        }
    };
    let mut attributes = Vec::new();
    if let Some(first) = first_colour {
        let mut colours = vec![first];
        // A fault is reported when reading reaches it.
        while colours.len() < COLOUR_SAMPLE
            && let Ok(Some((keyword, mut words, place))) = statements.next()
        {
            if keyword == b"v" && words.point(place).is_ok() {
                colours.push(colour(words).unwrap_or_default());
            }
        }
        // Colours run to 1, give or take a rounding error, but some scanners write 0 to 255.
        let highest = colours.as_flattened().iter().copied().fold(0.0, f64::max);
        attributes.extend([0, 1, 2].map(|channel| match Colours::full_for(highest, true) {
            Some(full) => Attribute::colour(channel, ScalarType::F64, full),
            None => Attribute::new(CHANNELS[channel], ScalarType::F64),
        }));
    }
    let mut statements = Statements::new(statements.input.rewind()?);
    let mut normals = None;
    // Here too, a fault is left for reading to report.
    if normals_pair_with_vertices(&mut statements).unwrap_or(false) {
        attributes.extend(["nx", "ny", "nz"].map(|name| Attribute::field(name, ScalarType::F64)));
        let again = Input::open(statements.input.path(), statements.input.options())?;
        normals = Some(Statements::new(again));
    }
    let statements = Statements::new(statements.input.rewind()?);
    let has_colours = first_colour.is_some();
    Ok(OpenCloud::new(attributes, Vertices { statements, has_colours, normals }))
}

/// Whether there are as many normals as vertices, and no face gives a vertex another's normal.
fn normals_pair_with_vertices(statements: &mut Statements) -> Result<bool> {
    let (mut vertices, mut normals) = (0, 0);
    while let Some((keyword, mut words, place)) = statements.next()? {
        match keyword {
            b"v" => vertices += 1,
            b"vn" => normals += words.point(place).map(|_| 1)?,
            b"f" if normals == 0 => return Ok(false),
            b"f" => {
                for word in words {
                    let normal = word.split(|&byte| byte == b'/').nth(2);
                    if let Some(normal) = normal.filter(|digits| !digits.is_empty())
                        && corner(normal, normals, place)? != corner(word, vertices, place)?
                    {
                        return Ok(false);
                    }
                }
            }
            _ => {}
        }
    }
    Ok(normals == vertices)
}

fn next_normal(statements: &mut Statements) -> Result<[f64; 3]> {
    while let Some((keyword, mut words, place)) = statements.next()? {
        if keyword == b"vn" {
            return words.point(place);
        }
    }
    Err(statements.input.fault("the file has changed while it was read"))
}

/// What a statement holds that no output gets.
fn unread(keyword: &[u8]) -> Option<&'static str> {
    Some(match keyword {
        b"vn" => "the normals, which do not pair with the vertices",
        b"vt" => "the texture coordinates",
        b"mtllib" | b"usemtl" | b"maplib" | b"usemap" => "the materials",
        b"l" | b"curv" | b"curv2" => "the lines",
        _ => return None,
    })
}

impl PointSource for Vertices {
    fn fill(&mut self, chunk: &mut Chunk, wanted: usize, notes: &mut Notes) -> Result<()> {
        while chunk.points.len() < wanted {
            match self.statements.next()? {
                Some((b"v", mut words, place)) => {
                    chunk.points.push(words.point(place)?);
                    if Words(words.0).nth(3).and_then(number).is_some() {
                        notes.leave_out("the values after each vertex's colour");
                    }
                    let colour = colour(words);
                    if colour.is_some() && !self.has_colours {
                        notes.leave_out("the vertex colours, because the first vertex has none");
                    }
                    let colour = self.has_colours.then(|| colour.unwrap_or([f64::NAN; 3]));
                    let normal = self.normals.as_mut().map(next_normal).transpose()?;
                    let values = colour.into_iter().chain(normal).flatten();
                    for (column, value) in chunk.columns.iter_mut().zip(values) {
                        column.push_number(value);
                    }
                }
                Some((b"vn", ..)) if self.normals.is_some() => {}
                Some((keyword, ..)) => {
                    if let Some(phrase) = unread(keyword) {
                        notes.leave_out(phrase);
                    }
                }
                None => {
                    if self.statements.outline.has_groups_of_points() {
                        notes.leave_out("the groups");
                    }
                    break;
                }
            }
        }
        if let Some(warning) = &self.statements.unknown {
            notes.warn(warning);
        }
        Ok(())
    }

    fn progress(&self) -> f64 {
        self.statements.input.progress()
    }
}

/// Writes exact digits, colours from 0 to 1, a normal for each vertex, and a group for each part.
pub(super) fn write_mesh(file: &mut File, mesh: StoredMesh, losses: &mut Losses) -> Result<()> {
    let StoredMesh { schema, vertices, faces, parts } = mesh;
    let shading = Shading::find(schema, vertices).without_alpha();
    shading.others().for_each(|(attribute, _)| losses.add_attribute(attribute));
    let palette = shading.palette(losses);
    let mut lines = Lines::new(file);
    for (row, point) in vertices.points.iter().enumerate() {
        lines.word("v").numbers(point);
        if let Some(palette) = &palette {
            lines.numbers(&palette.fractions(row)[..3]);
        }
        lines.end()?;
    }
    for normal in (0..vertices.points.len()).map_while(|row| shading.normal(row)) {
        lines.word("vn").numbers(&normal).end()?;
    }
    let mut digits = itoa::Buffer::new();
    let names = groups::names(&parts.list, losses);
    let mut runs = parts::runs(parts).peekable();
    for (row, face) in faces.iter().enumerate() {
        if let Some((part, _)) = runs.next_if(|run| run.1.start == row) {
            lines.word("g").word(&names[part]).end()?;
        }
        lines.word("f");
        for &corner in face {
            let number = digits.format(u64::from(corner) + 1);
            lines.word(number);
            if shading.has_normal() {
                lines.suffix("//").suffix(number);
            }
        }
        lines.end()?;
    }
    lines.finish()
}
