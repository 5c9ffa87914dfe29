//! LAS 1.0 to 1.4, LAZ and COPC: a header, variable-length records, and point records of one size.
//!
//! The header and the records are kept as bytes, so that an output differs from its input only
//! where it must. The `laz` crate codes the points of one chunk.

mod chunk_table;
mod colours;
mod compress;
mod decompress;
mod dimension;
mod extra;
mod grid;
mod guard;
mod header;
mod origin;
mod plan;
mod projection;
mod read;
mod record;
mod section;
mod write;

use super::{ReadFormat, WriteFormat};

const NAME: &str = "LAS";

pub(super) const READ: &[ReadFormat] = &[ReadFormat {
    name: NAME,
    extensions: &["las", "laz"],
    recognises: |head| head.bytes.starts_with(header::SIGNATURE) && !head.is_text(),
    open_cloud: read::open,
    mesh: None,
}];

pub(super) const WRITE: &[WriteFormat] = &[
    WriteFormat {
        name: NAME,
        extensions: &["las"],
        holds_crs: true,
        cloud: Some(write::start::<false>),
        mesh: None,
    },
    WriteFormat {
        name: NAME,
        extensions: &["laz"],
        holds_crs: true,
        cloud: Some(write::start::<true>),
        mesh: None,
    },
];

/// The text in a field of fixed size, which ends at the first NUL.
fn text_in(field: &[u8]) -> std::borrow::Cow<'_, str> {
    crate::token::decode(field.split(|&byte| byte == 0).next().unwrap_or(field))
}
