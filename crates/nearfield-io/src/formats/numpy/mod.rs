//! NumPy's files: NPY holds one array, and NPZ is a zip archive of NPY files.

mod archive;
mod array;
mod dtype;
mod grids;
mod header;
mod literal;
mod members;
mod read;
mod table;
mod write;

pub(crate) use archive::Archive;
pub(crate) use dtype::Element;
pub(crate) use grids::{NpzGrid, is_npy_grid};
pub(crate) use header::{Header, encode as encode_header};
pub(crate) use literal::tuple;
pub(crate) use members::{MAX_DEFLATE_RATIO, Member, Zip};
pub(super) use read::{open_npy, open_npz};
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
