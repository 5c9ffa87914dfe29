//! E57 (ASTM E2807): checksummed pages that hold an XML tree and the bit-packed records of scans.

mod field;
mod packets;
mod pages;
mod project;
mod read;
mod scan;
mod write;
mod xml;

pub(super) use pages::SIGNATURE;
pub(super) use read::open;
pub(super) use write::write;

pub(super) const NAME: &str = "E57";
