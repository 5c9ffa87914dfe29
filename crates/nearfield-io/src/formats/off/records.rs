//! Reads the vertices and then the faces, and checks them against the counts.

use super::header::{Header, next_content, whole_number, without_comment};
use crate::error::{Place, Result};
use crate::formats::Notes;
use crate::input::Input;
use crate::token::{Words, excerpt, number};

pub(super) struct Vertex {
    pub(super) position: [f64; 3],
    pub(super) normal: Option<[f64; 3]>,
    pub(super) colour: Option<[f64; 3]>,
    pub(super) alpha: Option<f64>,
}

pub(super) struct Records {
    pub(super) input: Input,
    pub(super) header: Header,
    /// What has been passed over so far.
    pub(super) notes: Notes,
    vertices_read: u64,
    values: Vec<f64>,
}

impl Records {
    pub(super) fn open(mut input: Input) -> Result<Self> {
        let header = Header::read(&mut input)?;
        Ok(Self { input, header, notes: Notes::default(), vertices_read: 0, values: Vec::new() })
    }

    fn advance(&mut self, held: u64, declared: u64, noun: &str) -> Result<Place> {
        match next_content(&mut self.input)? {
            true => Ok(self.input.line_place()),
            false => Err(self.input.line_place().fault(format!(
                "the file is cut short: its header declares {declared} {noun}, and it holds {held}"
            ))),
        }
    }

    pub(super) fn next_vertex(&mut self) -> Result<Option<Vertex>> {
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
    pub(super) fn read_faces(&mut self, mut visit: impl FnMut(&[u32], Place)) -> Result<()> {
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
                return Err(self.input.line_place().fault(format!(
                    "the file is too long: its header declares {vertices} vertices and {faces} faces"
                )));
            }
            self.notes.leave_out("the edges");
        }
        Ok(())
    }
}
