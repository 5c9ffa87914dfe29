//! The fields that a job adds to each point, under the names that CloudCompare uses.

use std::path::Path;

use nearfield_io::{Attribute, Column, Parts, ScalarType};

use super::accumulator::Details;
use crate::base::Points;
use crate::base::options::named;
use crate::files::Stretch;
use crate::index::Sign;

/// Something to write besides the distance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExtraField {
    /// The closest point, as `closest x`, `closest y` and `closest z`.
    Closest,
    /// The number of the closest face of a mesh, as `face`.
    Face,
    /// The index of the nearest point of a cloud, as `nearest index`.
    Index,
    /// The point less its closest point, as `offset x`, `offset y` and `offset z`.
    Offset,
    /// The part that the closest face belongs to, as `part`: its name in an output that holds text,
    /// and otherwise its index.
    Part,
}

named!(
    ExtraField,
    "an extra field",
    Closest = "closest",
    Face = "face",
    Index = "index",
    Offset = "offset",
    Part = "part"
);

/// The chosen fields, each once, in the order of the output.
fn in_order(extras: &[ExtraField]) -> impl Iterator<Item = ExtraField> {
    [ExtraField::Closest, ExtraField::Face, ExtraField::Index, ExtraField::Offset, ExtraField::Part]
        .into_iter()
        .filter(|extra| extras.contains(extra))
}

/// Whether the format that an output's extension names has columns of text.
pub fn holds_text(output: &Path) -> bool {
    let extension = output.extension().unwrap_or_default();
    ["csv", "xyz", "txt", "npy", "npz"].iter().any(|own| extension.eq_ignore_ascii_case(own))
}

/// The distance's field, and then the extra ones.
pub fn attributes(
    is_mesh: bool,
    sign: Sign,
    extras: &[ExtraField],
    holds_text: bool,
) -> Vec<Attribute> {
    let name = match (is_mesh, sign) {
        (false, _) => "C2C absolute distances",
        (true, Sign::None) => "C2M absolute distances",
        (true, _) => "C2M signed distances",
    };
    let mut attributes = vec![Attribute::new(name, ScalarType::F64)];
    for extra in in_order(extras) {
        let component = |axis| Attribute::new(format!("{extra} {axis}"), ScalarType::F64);
        match extra {
            ExtraField::Face => attributes.push(Attribute::new(extra.name(), ScalarType::I32)),
            ExtraField::Part => {
                let kind = if holds_text { ScalarType::Text } else { ScalarType::I32 };
                attributes.push(Attribute::new(extra.name(), kind))
            }
            // No integer type of PLY holds both -1 and every index.
            ExtraField::Index => attributes.push(Attribute::new("nearest index", ScalarType::F64)),
            ExtraField::Closest | ExtraField::Offset => {
                attributes.extend(["x", "y", "z"].map(component))
            }
        }
    }
    attributes
}

/// The values of the [`attributes`], but for the [`part_column`]. Closest points go back into the cloud's stored coordinates.
pub fn columns(
    extras: &[ExtraField],
    points: Points<'_>,
    distances: Vec<f64>,
    Details { closest, element }: &Details,
    stretch: Stretch,
) -> Vec<Column> {
    let components = |value: &dyn Fn(usize, usize) -> f64| {
        [0, 1, 2].map(|axis| Column::F64((0..points.len()).map(|row| value(row, axis)).collect()))
    };
    let mut columns = vec![Column::F64(distances)];
    for extra in in_order(extras) {
        match extra {
            ExtraField::Closest => {
                columns.extend(components(&|row, axis| stretch.undo(closest[row])[axis]))
            }
            ExtraField::Face => {
                columns.push(Column::I32(element.iter().map(|&face| face as i32).collect()))
            }
            ExtraField::Part => {}
            ExtraField::Index => {
                columns.push(Column::F64(element.iter().map(|&index| index as f64).collect()))
            }
            ExtraField::Offset => {
                columns.extend(components(&|row, axis| {
                    points.at(row).to_array()[axis] - closest[row][axis]
                }));
            }
        }
    }
    columns
}

/// The last of the [`attributes`], if the part is among them.
pub fn part_column(parts: &Parts, details: &Details, holds_text: bool) -> Column {
    let part_of = |&face: &i64| usize::try_from(face).ok().map(|face| parts.face_part[face]);
    let found = details.element.iter().map(part_of);
    if holds_text {
        let name = |part: u32| parts.list[part as usize].name.as_str();
        Column::Text(found.map(|part| part.map_or("", name)).collect())
    } else {
        Column::I32(found.map(|part| part.map_or(-1, |part| part as i32)).collect())
    }
}
