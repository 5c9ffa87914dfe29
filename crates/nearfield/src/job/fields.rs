//! The fields that a job adds to each point, under the names that CloudCompare uses.

use nearfield_io::{Attribute, Column, ScalarType};

use crate::options::named;
use crate::{Closest, Sign};

/// Something to write besides the distance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExtraField {
    /// The closest point, as `closest x`, `closest y` and `closest z`.
    Closest,
    /// The number of the closest face, as `face`.
    Face,
    /// The point less its closest point, as `offset x`, `offset y` and `offset z`.
    Offset,
}

named!(ExtraField, "an extra field", Closest = "closest", Face = "face", Offset = "offset");

/// Each once, and always in this order.
fn in_order(extras: &[ExtraField]) -> impl Iterator<Item = ExtraField> {
    [ExtraField::Closest, ExtraField::Face, ExtraField::Offset]
        .into_iter()
        .filter(|extra| extras.contains(extra))
}

/// The distance's field, and then those of [`columns`].
pub fn attributes(sign: Sign, extras: &[ExtraField]) -> Vec<Attribute> {
    let name = if sign == Sign::None { "C2M absolute distances" } else { "C2M signed distances" };
    let mut attributes = vec![Attribute::new(name, ScalarType::F64)];
    for extra in in_order(extras) {
        let component = |axis| Attribute::new(format!("{extra} {axis}"), ScalarType::F64);
        match extra {
            ExtraField::Face => attributes.push(Attribute::new(extra.name(), ScalarType::I32)),
            ExtraField::Closest | ExtraField::Offset => {
                attributes.extend(["x", "y", "z"].map(component))
            }
        }
    }
    attributes
}

/// The values of the extra fields.
pub fn columns(extras: &[ExtraField], points: &[[f64; 3]], closest: &Closest) -> Vec<Column> {
    let components = |value: &dyn Fn(usize, usize) -> f64| {
        [0, 1, 2].map(|axis| Column::F64((0..points.len()).map(|row| value(row, axis)).collect()))
    };
    let mut columns = Vec::new();
    for extra in in_order(extras) {
        match extra {
            ExtraField::Closest => {
                columns.extend(components(&|row, axis| closest.point[row][axis]))
            }
            ExtraField::Face => {
                columns.push(Column::I32(closest.face.iter().map(|&f| f as i32).collect()))
            }
            ExtraField::Offset => {
                columns
                    .extend(components(&|row, axis| points[row][axis] - closest.point[row][axis]));
            }
        }
    }
    columns
}
