//! Writes binary STL where float32 is close enough, and otherwise ascii with exact digits.

use std::fs::File;
use std::io::{BufWriter, Write};

use super::{FACET_BYTES, HEADER_BYTES};
use crate::cloud::Chunk;
use crate::error::Result;
use crate::formats::counted;
use crate::mesh::{Bounds, Lines, note_rounding};
use crate::writer::{Losses, Schema};

/// The share of the mesh's diagonal by which float32 may move a vertex.
const TOLERANCE: f64 = 1e-6;
/// It must not start with `solid`, by which some readers tell ascii.
const TITLE: &[u8] = b"Binary STL from nearfield";

type Facet = [[f64; 3]; 3];

pub(super) fn mesh(
    file: &mut File,
    schema: &Schema,
    vertices: &Chunk,
    faces: &[[u32; 3]],
    losses: &mut Losses,
) -> Result<()> {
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
            binary(file, count - collapsed, facets.filter(|facet| !collapses(facet)))
        }
        _ => ascii(file, facets),
    }
}

/// Readers merge equal corners, and find the edges of such a facet faulty. Its neighbours meet
/// without it.
fn collapses(&facet: &Facet) -> bool {
    let has_twins = |[a, b, c]: Facet| a == b || b == c || c == a;
    has_twins(facet.map(|corner| corner.map(|value| f64::from(value as f32)))) && !has_twins(facet)
}

fn binary(file: &mut File, count: u32, facets: impl Iterator<Item = Facet>) -> Result<()> {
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

fn ascii(file: &mut File, facets: impl Iterator<Item = Facet>) -> Result<()> {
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
