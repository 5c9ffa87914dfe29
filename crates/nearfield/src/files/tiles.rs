//! Several files as one input.

/// Several files that count as one input.
pub struct Tiles;
