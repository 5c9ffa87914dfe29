//! Wavefront OBJ: the `v` and `f` statements.

use super::{Head, OpenCloud, PointSource, ReadFormat};
use crate::cloud::{Attribute, Chunk, ScalarType};
use crate::error::{Fault, Place, Result};
use crate::input::{Input, MAX_LINE_BYTES};
use crate::mesh::{Mesh, MeshBuilder};
use crate::reader::Kind;
use crate::token::{Words, excerpt, number};

pub(super) const READ: ReadFormat =
    ReadFormat { extensions: &["obj"], recognises, kind, read_mesh, open_cloud };

fn recognises(head: &Head) -> bool {
    const OPENERS: [&[u8]; 9] = [b"v", b"vn", b"vt", b"f", b"g", b"o", b"s", b"mtllib", b"usemtl"];
    let is_vertex =
        |mut words: Words| words.next() == Some(b"v") && words.next().and_then(number).is_some();
    let opener = head.lines().next().and_then(|line| Words(line).next());
    opener.is_some_and(|word| OPENERS.contains(&word)) && head.lines().map(Words).any(is_vertex)
}

/// The lines of a file, without comments, and joined where they end in a backslash.
struct Statements {
    input: Input,
    joined: Vec<u8>,
}

impl Statements {
    fn new(input: Input) -> Self {
        Self { input, joined: Vec::new() }
    }

    /// The keyword of the next statement, which is empty on a blank line, and its arguments.
    fn next(&mut self) -> Result<Option<(&[u8], Words<'_>, Place)>> {
        self.joined.clear();
        while self.input.next_line()? {
            let line = self.input.line().trim_ascii_end();
            // The sign in `1.#INF` starts no comment.
            let comment = memchr::memchr_iter(b'#', line).find(|&at| !line[..at].ends_with(b"1."));
            let code = &line[..comment.unwrap_or(line.len())];
            // Only a vertex or a face goes on: after a name, the backslash ends a Windows folder.
            let may_continue =
                !self.joined.is_empty() || matches!(Words(code).next(), Some(b"v" | b"f"));
            self.joined.extend_from_slice(code);
            let place = self.input.line_place();
            if !(may_continue && self.joined.ends_with(b"\\")) {
                let mut words = Words(&self.joined);
                return Ok(Some((words.next().unwrap_or_default(), words, place)));
            }
            if self.joined.len() > MAX_LINE_BYTES {
                return Err(place
                    .fault(format!("the statement is longer than {} MiB", MAX_LINE_BYTES >> 20)));
            }
            self.joined.pop();
            self.joined.push(b' ');
        }
        match self.joined.is_empty() {
            true => Ok(None),
            false => Err(self.input.line_place().fault("the file is cut short after a backslash")),
        }
    }
}

fn kind(input: Input) -> Result<Kind> {
    let mut statements = Statements::new(input);
    while let Some((keyword, ..)) = statements.next()? {
        if keyword == b"f" {
            return Ok(Kind::Mesh);
        }
    }
    Ok(Kind::Cloud)
}

fn read_mesh(input: Input) -> Result<Mesh> {
    let mut statements = Statements::new(input);
    let mut mesh = MeshBuilder::numbered_from(1);
    let mut corners = Vec::new();
    while let Some((keyword, mut words, place)) = statements.next()? {
        match keyword {
            b"v" => mesh.add_vertex(words.point(place)?, place),
            b"f" => {
                corners.clear();
                for word in words {
                    corners.push(corner(word, mesh.vertex_count(), place)?);
                }
                if corners.len() < 3 {
                    return Err(place.fault(format!(
                        "a face needs 3 corners, and this one has {}",
                        corners.len()
                    )));
                }
                mesh.add_face(&corners, place);
            }
            b"surf" => {
                return Err(Fault::unsupported("free-form surfaces are not read; export polygons")
                    .at(place));
            }
            _ => {}
        }
    }
    mesh.finish()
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

/// The colour in `v x y z r g b`. A single value after the position is a weight.
fn colour(mut after_position: Words) -> Option<[f64; 3]> {
    let mut channel = || after_position.next().and_then(number);
    Some([channel()?, channel()?, channel()?])
}

fn open_cloud(input: Input) -> Result<OpenCloud> {
    let mut statements = Statements::new(input);
    let has_colour = loop {
        match statements.next()? {
            Some((b"v", mut words, place)) => {
                break words.point(place).map(|_| colour(words).is_some())?;
            }
            Some(_) => {}
            None => return Err(Fault::content("the file has no vertices")),
        }
    };
    let names: &[&str] = if has_colour { &["red", "green", "blue"] } else { &[] };
    Ok(OpenCloud {
        attributes: names.iter().map(|&name| Attribute::new(name, ScalarType::F64)).collect(),
        warnings: Vec::new(),
        source: Box::new(Statements::new(statements.input.rewind()?)),
    })
}

impl PointSource for Statements {
    fn fill(
        &mut self,
        chunk: &mut Chunk,
        max_points: usize,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let mut warn_once = |warning: &str| {
            if !warnings.iter().any(|given| given == warning) {
                warnings.push(warning.to_owned());
            }
        };
        while chunk.points.len() < max_points {
            match self.next()? {
                Some((b"v", mut words, place)) => {
                    chunk.points.push(words.point(place)?);
                    let colour = colour(words);
                    if colour.is_some() && chunk.columns.is_empty() {
                        warn_once("vertex colours are left out, because the first vertex has none");
                    }
                    for (column, channel) in
                        chunk.columns.iter_mut().zip(colour.unwrap_or([f64::NAN; 3]))
                    {
                        column.push_number(channel);
                    }
                }
                Some((b"vn" | b"vt", ..)) => {
                    warn_once("normals and texture coordinates are left out")
                }
                Some(_) => {}
                None => break,
            }
        }
        Ok(())
    }

    fn progress(&self) -> f64 {
        self.input.progress()
    }
}
