//! E57 (ASTM E2807): checksummed pages that hold an XML tree and the bit-packed records of scans.

mod field;
mod packets;
mod pages;
mod project;
mod read;
mod scan;
mod write;
mod xml;

use super::{ReadFormat, Start, WriteFormat};

const NAME: &str = "E57";

pub(super) const READ: &[ReadFormat] = &[ReadFormat {
    name: NAME,
    extensions: &["e57"],
    recognises: |head| head.bytes.starts_with(pages::SIGNATURE),
    open_cloud: read::open,
    mesh: None,
}];

pub(super) const WRITE: &[WriteFormat] = &[WriteFormat {
    name: NAME,
    extensions: &["e57"],
    holds_crs: true,
    cloud: Some(|_, _, _| Ok(Start::Later(write::cloud))),
    mesh: None,
}];
