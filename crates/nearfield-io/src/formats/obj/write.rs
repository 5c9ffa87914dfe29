//! Writes a mesh with exact digits, colours from 0 to 1, and a normal for each vertex.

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
    for face in faces {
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
