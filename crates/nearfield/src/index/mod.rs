//! The two indexes, with their queries, options and results.

pub mod area;
pub mod atlas;
pub mod batches;
pub mod cloud;
pub mod mesh;
mod options;
mod reference;
pub mod spatial;

pub use cloud::{Cell, CloudIndex, Nearest, Pairs, Queries, Radius, Within};
pub use mesh::parts::PartDescription;
pub use mesh::{Closest, Feature, InsertOptions, Insertion, MeshIndex, RayHits, insert_points};
pub use nearfield_core::mesh::surface::MeshDescription;
pub use options::{
    CloudDistanceOptions, DistanceOptions, FacingOptions, NormalOptions, Orientation, Sign,
};
pub use reference::Reference;
