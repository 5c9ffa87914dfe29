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

mod base;
mod device;
pub mod field;
mod files;
mod index;
pub mod inspection;
pub mod picture;
mod pipeline;
mod report;
mod scene;
mod statistics;
mod tasks;

#[doc(hidden)]
pub use base::memory::admit as admit_memory;
#[doc(hidden)]
pub use base::progress::unobserved;
pub use base::{
    Error, FileError, FileErrorKind, MeshError, Points, Progress, Transform, cancellable,
};
#[doc(hidden)]
pub use device::arrays as gpu_arrays;
pub use device::{Device, DeviceStatus, IndexOptions, devices};
pub use files::{
    Attribute, Cloud, CloudReader, CloudWriter, Column, Crs, DecimalMark, FileInfo, Geometry, Mesh,
    Metadata, ScalarType, TextOptions, Texts, info, info_with, read, read_cloud, read_mesh,
    read_with, write,
};
pub use index::{
    Closest, CloudDistanceOptions, CloudIndex, DistanceOptions, Feature, InsertOptions, Insertion,
    MeshDescription, MeshIndex, Nearest, NormalOptions, Orientation, Queries, RayHits, Sign,
    Within, insert_points,
};
#[doc(hidden)]
pub use nearfield_core::geometry::LARGEST_COORDINATE;
pub use statistics::{HistogramBin, Statistics, Tolerance};
pub use tasks::align::job::AlignJob;
pub use tasks::change::job::ChangeJob;
pub use tasks::compare::job::CompareJob;
pub use tasks::convert::{ConvertJob, ConvertReport};
#[doc(hidden)]
pub use tasks::declared;
pub use tasks::distance::job::{DistanceJob, DistanceReport, ExtraField};
pub use tasks::filter::job::FilterJob;
pub use tasks::neighbors::{NeighborSearch, NeighborsJob, NeighborsReport};
pub use tasks::normals::{NormalsJob, NormalsReport};
pub use tasks::sdf::{SdfContents, SdfJob, SdfReport};
pub use tasks::surface::{SurfaceJob, SurfaceReport};
pub use tasks::thickness::job::ThicknessJob;

#[cfg(doctest)]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
struct ReadmeExamples;
