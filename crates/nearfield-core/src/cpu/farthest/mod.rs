//! Farthest point sampling.

impl crate::backend::farthest::FarthestBackend for super::CpuCloud {}
