//! Mesh against mesh.

impl crate::backend::clearance::ClearanceBackend for super::BruteForce {}
