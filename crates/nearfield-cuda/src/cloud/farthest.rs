//! Farthest point sampling.

impl nearfield_core::backend::farthest::FarthestBackend for super::CudaCloud {}
