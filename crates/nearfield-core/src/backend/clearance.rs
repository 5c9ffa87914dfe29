//! Mesh against mesh.

/// Measures one mesh against another.
pub trait ClearanceBackend: Send + Sync {}
