//! Exact 3-D proximity: float64 answers that are the same bits on every device.
//!
//! - [`MeshIndex`] answers queries on arrays: signed distance, closest point, winding number,
//!   inside test and ray cast. [`insert_points`] makes closest points into vertices.
//! - [`CloudIndex`] finds the nearest points of a cloud, or all those within a radius, and from
//!   them normals and cloud-to-cloud distances.
//! - [`DistanceJob`] streams a cloud from a file past a mesh or another cloud, and gives its
//!   [`Statistics`]. [`NeighborsJob`], [`NormalsJob`] and [`ConvertJob`] also work from file to
//!   file.
//! - [`inspection`] aligns, cleans, compares and judges clouds and meshes, and writes reports.
//! - [`field`] samples functions of position, such as those distances, into grids and surfaces.
//! - [`read`] and [`write()`] take whole files, and [`CloudReader`] and [`CloudWriter`] take them in
//!   chunks. [`info`] describes a file, and [`devices`] lists what can do the work.
//! - [`picture`] draws meshes, clouds and fields, coloured by their values.
//!
//! What these pages show is kept in every later release. What they hide is for nearfield's own
//! front ends, and may change.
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
#[doc(hidden)]
pub mod card;
mod cloud;
mod device;
mod draws;
mod error;
pub mod field;
mod files;
pub mod inspection;
mod job;
mod memory;
mod mesh;
mod options;
pub mod picture;
mod report;
mod statistics;
mod transform;

pub use cloud::{CloudIndex, Nearest, Queries, Within};
pub use device::{Device, DeviceStatus, devices};
pub use error::Error;
pub use files::{
    Attribute, Cloud, CloudReader, CloudWriter, FileInfo, Geometry, Mesh, info, info_with, read,
    read_cloud, read_mesh, read_with, write,
};
pub use job::{
    AlignJob, ChangeJob, CompareJob, ConvertJob, ConvertReport, DistanceJob, DistanceReport,
    ExtraField, FilterJob, NeighborSearch, NeighborsJob, NeighborsReport, NormalsJob,
    NormalsReport, Progress, SdfContents, SdfJob, SdfReport, SurfaceJob, SurfaceReport,
    ThicknessJob,
};
#[doc(hidden)]
pub use memory::admit as admit_memory;
pub use mesh::{Closest, Feature, InsertOptions, Insertion, MeshIndex, RayHits, insert_points};
#[doc(hidden)]
pub use nearfield_core::geometry::LARGEST_COORDINATE;
pub use nearfield_core::geometry::points::Points;
pub use nearfield_core::mesh::surface::{MeshDescription, MeshError};
#[doc(hidden)]
pub use nearfield_core::runtime::cancel::listening;
pub use nearfield_io::{
    Column, Crs, DecimalMark, Error as FileError, ErrorKind as FileErrorKind, Metadata, ScalarType,
    TextOptions, Texts,
};
pub use options::{
    CloudDistanceOptions, DistanceOptions, IndexOptions, NormalOptions, Orientation, Sign,
};
pub use statistics::{HistogramBin, Statistics, Tolerance};
pub use transform::Transform;

#[cfg(doctest)]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
struct ReadmeExamples;
