//! Tells the grids of a field from clouds, since both come as arrays of three dimensions.

use std::path::Path;

use super::header::Header;
use super::literal::tuple;
use super::members::Member;
use super::table::{POINT_NAMES, point_layout};
use crate::grid::sidecar_path;

/// An array of shape (h, w, k) with a greater k is more likely a grid than an organised scan.
const MAX_LIKELY_COLUMNS: u64 = 15;

/// An array that could be points is a grid only if a sidecar says so.
pub(crate) fn is_npy_grid(header: &Header, path: &Path) -> bool {
    let is_volume = header.shape.len() == 3 && header.numbers().is_some();
    is_volume && (point_layout(header).is_none() || sidecar_path(path).exists())
}

/// The warning for an array that is read as points, and looks more like a grid.
pub(super) fn grid_warning(header: &Header, path: &Path) -> Option<String> {
    matches!(header.shape[..], [_, _, columns] if columns > MAX_LIKELY_COLUMNS).then(|| {
        format!(
            "the array of shape {} is read as points; if it is a grid, give its origin and \
             spacing in {}",
            tuple(&header.shape),
            sidecar_path(path).display()
        )
    })
}

/// What an archive holds of a field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum NpzGrid {
    Dense,
    Sparse,
    /// Values at scattered points, which can also be read as a cloud.
    Samples,
}

impl NpzGrid {
    pub(crate) fn of(members: &[Member]) -> Option<Self> {
        let has = |name: &str| Member::named(members, name).is_some();
        match Member::named(members, "values")?.header.shape[..] {
            [height, width, _] => {
                // In a scan, `values` may be an attribute, or the points themselves.
                let holds_points = |Member { name, header, .. }: &Member| {
                    let is = |known: &str| name.eq_ignore_ascii_case(known);
                    header.shape == [height, width, 3]
                        || (is("x") && header.shape == [height, width])
                        || POINT_NAMES.into_iter().any(is)
                };
                let is_placed = has("origin") || has("spacing");
                (is_placed || !members.iter().any(holds_points)).then_some(Self::Dense)
            }
            [_] if has("points") => Some(Self::Samples),
            [_] if has("index") && has("shape") => Some(Self::Sparse),
            _ => None,
        }
    }
}
