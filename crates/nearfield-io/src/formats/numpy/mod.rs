//! NumPy's files: NPY holds one array, and NPZ is a zip archive of NPY files.

mod archive;
mod array;
mod dtype;
mod header;
mod literal;
mod mesh;
mod read;
mod shape;
mod table;
mod write;

use std::path::Path;

use crate::grid::sidecar_path;
pub(crate) use archive::{Archive, MAX_DEFLATE_RATIO, Member, Zip, fault as zip_fault};
pub(crate) use dtype::Element;
pub(crate) use header::{Header, encode as encode_header};
pub(crate) use literal::tuple;
pub(super) use mesh::MESH;
pub(super) use read::{open_npy, open_npz};
use shape::Lookalike;
use table::{POINT_NAMES, point_layout};
pub(super) use write::{start_npy, write_npz};

pub(crate) fn is_npy(head: &[u8]) -> bool {
    head.starts_with(header::SIGNATURE)
}

pub(crate) fn is_npz(head: &[u8]) -> bool {
    first_member(head).is_some_and(|name| name.ends_with(b".npy"))
}

/// The name of the first file in a zip archive.
fn first_member(head: &[u8]) -> Option<&[u8]> {
    let (entry, rest) = head.split_first_chunk::<30>()?;
    let length = u16::from_le_bytes([entry[26], entry[27]]);
    rest.get(..length.into()).filter(|_| entry.starts_with(b"PK\x03\x04"))
}

/// Grids and clouds both come as arrays of three dimensions. One that is shaped like an organised
/// scan is a grid only if a sidecar says so.
pub(crate) fn is_npy_grid(header: &Header, path: &Path) -> bool {
    let is_volume = header.shape.len() == 3 && header.numbers().is_some();
    let is_scan = point_layout(header).is_some() && Lookalike::of(header) != Some(Lookalike::Grid);
    is_volume && (!is_scan || sidecar_path(path).exists())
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
