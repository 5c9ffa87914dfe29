//! Exact 3-D proximity: float64 answers that are the same bits on every device.
//!
//! - [`MeshIndex`] answers queries on arrays: signed distance, closest point, winding number,
//!   inside test and ray cast.
//! - [`CloudIndex`] finds the nearest points of a cloud, or all those within a radius, and from
//!   them normals and cloud-to-cloud distances.
//! - [`DistanceJob`] streams a cloud from a file past a mesh or another cloud, and gives its
//!   [`Statistics`]. [`NeighborsJob`] and [`NormalsJob`] also work from file to file.
//! - [`read_mesh`], [`read_cloud`] and [`inspect`] read files, and [`devices`] lists what can do
//!   the work.
//!
//! ```
//! use nearfield::{DistanceOptions, MeshIndex};
//!
//! let vertices = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]];
//! let mesh = MeshIndex::new(&vertices, &[[0, 1, 2]])?;
//! let points = [[0.25, 0.25, 2.0], [4.0, 0.0, -4.0]];
//! assert_eq!(mesh.distance(&points, DistanceOptions::default())?, [2.0, -5.0]);
//! # Ok::<(), nearfield::Error>(())
//! ```

mod auto;
mod cloud;
mod device;
mod error;
mod inspect;
mod job;
mod memory;
mod mesh;
mod options;
mod statistics;
mod transform;

pub use cloud::{CloudIndex, Nearest, Queries, Within};
pub use device::{Device, DeviceStatus, devices};
pub use error::Error;
pub use inspect::{FileInfo, inspect};
pub use job::{
    Cloud, DistanceJob, DistanceReport, ExtraField, NeighborSearch, NeighborsJob, NeighborsReport,
    NormalsJob, NormalsReport, Progress, read_cloud,
};
pub use mesh::{Closest, Feature, MeshIndex, RayHits};
pub use nearfield_core::points::Points;
pub use nearfield_core::surface::{MeshDescription, MeshError};
pub use nearfield_io::{Error as FileError, ErrorKind as FileErrorKind, Mesh};
pub use options::{
    CloudDistanceOptions, DistanceOptions, IndexOptions, NormalOptions, Orientation, Sign,
};
pub use statistics::{HistogramBin, Statistics};
pub use transform::Transform;

/// Reads a PLY, STL or OBJ mesh, whatever the file's name. Polygons become triangles.
pub fn read_mesh(path: impl AsRef<std::path::Path>) -> Result<Mesh, Error> {
    Ok(nearfield_io::read_mesh(path.as_ref())?)
}

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct ReadmeExamples;
