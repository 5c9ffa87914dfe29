//! Streams the vertices with their colours and normals.

use super::records::Records;
use crate::cloud::{Attribute, CHANNELS, Chunk, Colours, ScalarType};
use crate::error::Result;
use crate::formats::{Notes, OpenCloud, PointSource};
use crate::input::Input;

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
    let (mut highest, mut are_bytes) = (0.0f64, true);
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
