//! Mesh against mesh.

impl nearfield_core::backend::clearance::ClearanceBackend for super::Cuda {}
