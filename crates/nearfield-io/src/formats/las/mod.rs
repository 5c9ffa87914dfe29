//! LAS 1.0 to 1.5, LAZ and COPC: a header, variable-length records, and point records of one size.
//!
//! The header and the records are kept as bytes, so that an output differs from its input only
//! where it must. The `laz` crate codes the points of one chunk.

mod compression;
mod dimension;
mod extra;
mod grid;
mod header;
mod origin;
mod plan;
mod projection;
mod read;
mod record;
mod section;
mod write;

use std::io::{self, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::Head;
use crate::token::text_in;
pub(super) use read::open;
pub(super) use write::start;

pub(super) const NAME: &str = "LAS";

pub(super) fn recognises(head: &Head) -> bool {
    head.bytes.starts_with(header::SIGNATURE) && !head.is_text()
}

/// Refuses an arithmetic code that starts with the one value outside the coder's interval. The
/// decoder of the `laz` crate would index past its tables; from any other start it stays inside.
fn check_code_start(code: impl Read) -> io::Result<()> {
    let mut start = Vec::new();
    code.take(4).read_to_end(&mut start)?;
    if start == [0xff; 4] { Err(io::ErrorKind::InvalidData.into()) } else { Ok(()) }
}

/// The last resort against a panic of the `laz` crate. Its arithmetic wraps, so a build with
/// overflow checks can panic on any file.
fn catch_panic<T>(code: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    catch_unwind(AssertUnwindSafe(code))
        .unwrap_or_else(|_| Err(io::Error::other("the LAZ coder panicked")))
}
