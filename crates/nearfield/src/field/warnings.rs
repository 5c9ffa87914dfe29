//! Warnings about a surface that is unlikely to be the one that was meant.

use nearfield_core::mesh::sign::SignMethod;

use super::{Descriptor, Field, GridLayout, Level, Region, corners_of};
use crate::files::Mesh;

/// Warns if every corner of the box is inside, as when an occupancy is taken for a distance.
pub fn inside_out(field: &dyn Field, level: Level, region: Region) -> Option<String> {
    let mut values = [0.0; 8];
    field.evaluate(&corners_of(region), &mut values);
    let warning = "every corner of the box is inside the solid; if that is meant to be on the other \
                   side of the level, make the field the leaf g of an expression such as 0.5 - g";
    values.into_iter().all(|value| level.is_inside(value)).then(|| warning.into())
}

/// Warns if the shell of an unsigned distance can pass between the samples.
pub fn thin_shell(field: &dyn Field, level: f64, layout: GridLayout) -> Option<String> {
    let is_unsigned = match field.descriptor() {
        Descriptor::Distance(field) => field.sign == SignMethod::Unsigned,
        Descriptor::Mls(field) => field.distance.sign == SignMethod::Unsigned,
        descriptor => matches!(descriptor, Descriptor::Cloud(_)),
    };
    let spacing = layout.spacing.into_iter().fold(0.0, f64::max);
    (is_unsigned && 2.0 * level < spacing).then(|| {
        format!(
            "the level is under half the spacing of {spacing:.1e}, so the surface may fall to \
             pieces; choose a higher level or a finer grid"
        )
    })
}

/// Warns if the surface reaches a face of its grid, where it is capped or else left open.
pub fn cut_off(mesh: &Mesh, layout: GridLayout, cap: bool) -> Option<String> {
    let GridLayout { origin, spacing, shape } = layout;
    let is_on_face = |vertex: &[f64; 3], axis: usize| {
        let index = (vertex[axis] - origin[axis]) / spacing[axis];
        index.min((shape[axis] - 1) as f64 - index) < 1e-3
    };
    let how = if cap { "is capped" } else { "is open" };
    mesh.vertices.iter().any(|vertex| (0..3).any(|axis| is_on_face(vertex, axis))).then(|| {
        format!("the surface reaches the edge of its box, and {how} there; a larger box holds more")
    })
}
