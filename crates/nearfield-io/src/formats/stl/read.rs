//! Reads the facets of either encoding, as a mesh or as their corners.

use super::{FACET_BYTES, HEADER_BYTES};
use crate::cloud::Chunk;
use crate::error::{Fault, Place, Result};
use crate::formats::{Head, Notes, OpenCloud, PointSource};
use crate::input::Input;
use crate::mesh::{Mesh, MeshBuilder};
use crate::reader::Kind;
use crate::token::{Words, excerpt};

fn declared_facets(header: &[u8]) -> Option<u64> {
    let count = header.get(..HEADER_BYTES)?.last_chunk()?;
    Some(u32::from_le_bytes(*count).into())
}

/// Binary files may start with `solid` too, so their length is what tells.
fn has_binary_length(head: &Head) -> bool {
    declared_facets(&head.stored)
        .is_some_and(|count| HEADER_BYTES as u64 + count * FACET_BYTES as u64 == head.file_length)
}

fn starts_with(text: &[u8], keyword: &str) -> bool {
    text.get(..keyword.len()).is_some_and(|start| start.eq_ignore_ascii_case(keyword.as_bytes()))
}

pub(super) fn recognises(head: &Head) -> bool {
    let mut lines = head.lines();
    let opens_solid = lines.next().is_some_and(|line| starts_with(line, "solid"));
    let goes_on = lines
        .next()
        .is_some_and(|line| starts_with(line, "facet") || starts_with(line, "endsolid"));
    has_binary_length(head) || (opens_solid && (goes_on || !head.is_text()))
}

enum Encoding {
    Ascii { in_solid: bool },
    Binary { facets_left: u64 },
}

/// What has been passed over so far.
#[derive(Default)]
struct Extras {
    solids: u64,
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
        Ok(Self {
            input,
            encoding,
            corners: Vec::new(),
            corners_taken: 0,
            extras: Extras::default(),
        })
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
                self.corners.extend(
                    corners
                        .iter()
                        .map(|corner| corner.map(|bytes| f64::from(f32::from_le_bytes(bytes)))),
                );
                Ok(Some(place))
            }
        }
    }
}

fn read_binary_header(input: &mut Input) -> Result<u64> {
    let declared = declared_facets(input.take(HEADER_BYTES)?).unwrap_or_default();
    let held = input.remaining() / FACET_BYTES as u64;
    if held == declared {
        return Ok(declared);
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
                return Err(
                    place.fault(format!("the facet has {} of its 3 vertices", corners.len()))
                );
            }
            None if is("facet") && *in_solid => facet_start = Some(place),
            None if starts_with(keyword, "solid") => {
                *in_solid = true;
                extras.solids += 1;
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
        true => Err(input.line_place().fault("the file is cut short: \"endsolid\" is missing")),
        false => Ok(None),
    }
}

pub(super) fn kind(input: Input) -> Result<Kind> {
    Ok(if Facets::open(input)?.next()?.is_some() { Kind::Mesh } else { Kind::Cloud })
}

pub(super) fn mesh(input: Input) -> Result<Mesh> {
    let mut facets = Facets::open(input)?;
    let mut mesh = MeshBuilder::numbered_from(0);
    let mut indices = Vec::new();
    while let Some(place) = facets.next()? {
        indices.clear();
        for &corner in &facets.corners {
            let index = u32::try_from(mesh.vertex_count());
            indices.push(
                index.map_err(|_| {
                    Fault::unsupported("a mesh holds at most 2^32 vertices").at(place)
                })?,
            );
            mesh.add_vertex(corner, place);
        }
        mesh.add_face(&indices, place);
    }
    mesh.finish()
}

pub(super) fn open_cloud(input: Input) -> Result<OpenCloud> {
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
        if self.extras.solids > 1 {
            notes.leave_out("the division into solids");
        }
        Ok(())
    }

    fn progress(&self) -> f64 {
        self.input.progress()
    }
}
