//! The fields that a job adds to each point, under the names that CloudCompare uses.

use nearfield_io::{Attribute, Column, ScalarType};

use crate::options::named;
use crate::{Closest, Sign};

/// Something to write besides the distance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Extra {
    /// The closest point, as `closest x`, `closest y` and `closest z`.
    Closest,
    /// The number of the closest face, as `face`.
    Face,
    /// The point less its closest point, as `offset x`, `offset y` and `offset z`.
    Offset,
}

named!(Extra, "an extra field", Closest = "closest", Face = "face", Offset = "offset");

/// Each once, and always in this order.
fn in_order(extras: &[Extra]) -> impl Iterator<Item = Extra> {
    [Extra::Closest, Extra::Face, Extra::Offset].into_iter().filter(|extra| extras.contains(extra))
}

/// The distance's field, and then those of [`columns`].
pub fn attributes(sign: Sign, extras: &[Extra]) -> Vec<Attribute> {
    let name = if sign == Sign::None { "C2M absolute distances" } else { "C2M signed distances" };
    let mut attributes = vec![Attribute::new(name, ScalarType::F64)];
    for extra in in_order(extras) {
        let component = |axis| Attribute::new(format!("{extra} {axis}"), ScalarType::F64);
        match extra {
            Extra::Face => attributes.push(Attribute::new(extra.name(), ScalarType::I32)),
            Extra::Closest | Extra::Offset => attributes.extend(["x", "y", "z"].map(component)),
        }
    }
    attributes
}

/// The values of the extra fields.
pub fn columns(extras: &[Extra], points: &[[f64; 3]], closest: &Closest) -> Vec<Column> {
    let components = |value: &dyn Fn(usize, usize) -> f64| {
        [0, 1, 2].map(|axis| Column::F64((0..points.len()).map(|row| value(row, axis)).collect()))
    };
    let mut columns = Vec::new();
    for extra in in_order(extras) {
        match extra {
            Extra::Closest => columns.extend(components(&|row, axis| closest.point[row][axis])),
            Extra::Face => {
                columns.push(Column::I32(closest.face.iter().map(|&f| f as i32).collect()))
            }
            Extra::Offset => {
                columns
                    .extend(components(&|row, axis| points[row][axis] - closest.point[row][axis]));
            }
        }
    }
    columns
}
