//! Streams the vertices with their colours and normals.

use super::mesh::corner;
use super::statements::Statements;
use crate::cloud::{Attribute, CHANNELS, Chunk, Colours, ScalarType};
use crate::error::{Fault, Result};
use crate::formats::{Notes, OpenCloud, PointSource};
use crate::input::Input;
use crate::token::{Words, number};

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
    Err(statements.input.line_place().fault("the file has changed while it was read"))
}

/// What a statement holds that no output gets.
fn unread(keyword: &[u8]) -> Option<&'static str> {
    Some(match keyword {
        b"vn" => "the normals, which do not pair with the vertices",
        b"vt" => "the texture coordinates",
        b"mtllib" | b"usemtl" | b"maplib" | b"usemap" => "the materials",
        b"g" | b"o" => "the groups",
        b"l" | b"curv" | b"curv2" => "the lines",
        b"surf" => "the free-form surfaces",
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
                None => break,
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
