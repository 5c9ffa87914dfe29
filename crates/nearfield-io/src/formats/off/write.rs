//! Writes a mesh as ascii `[C][N]OFF` with exact digits.

use std::fs::File;

use crate::cloud::Chunk;
use crate::error::Result;
use crate::mesh::{Lines, Shading};
use crate::writer::{Losses, Schema};

pub(super) fn mesh(
    file: &mut File,
    schema: &Schema,
    vertices: &Chunk,
    faces: &[[u32; 3]],
    losses: &mut Losses,
) -> Result<()> {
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
