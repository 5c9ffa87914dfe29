//! Not yet read.

pub(super) const READ: &[super::ReadFormat] = &[];
