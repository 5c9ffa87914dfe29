//! Not yet read or written.

use super::{ReadFormat, WriteFormat};

pub(super) const READ: &[ReadFormat] = &[];
pub(super) const WRITE: &[WriteFormat] = &[];
