//! Farthest point sampling.

/// Samples a cloud.
pub trait FarthestBackend: Send + Sync {}
