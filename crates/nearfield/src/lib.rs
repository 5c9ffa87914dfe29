//! Exact 3-D proximity: float64 answers that are the same bits on every device.
//!
//! - [`MeshIndex`] answers queries on arrays: signed distance, closest point, winding number,
//!   inside test and ray cast. [`insert_points`] makes closest points into vertices.
//! - [`CloudIndex`] finds the nearest points of a cloud, or all those within a radius, and from
//!   them normals and cloud-to-cloud distances.
//! - [`DistanceJob`] streams a cloud from a file past a mesh or another cloud, and gives its
//!   [`Statistics`]. [`NeighborsJob`], [`NormalsJob`] and [`ConvertJob`] also work from file to
//!   file.
//! - [`inspection`] inspects scanned parts, aligns, cleans, compares and judges clouds and meshes,
//!   and writes reports.
//! - [`field`] samples functions of position, such as those distances, into grids and surfaces.
//! - [`read`] and [`write()`] take whole files, and [`CloudReader`] and [`CloudWriter`] take them in
//!   chunks. [`info`] describes a file, and [`devices`] lists what can do the work.
//! - [`picture`] draws meshes, clouds and fields, coloured by their values.
//!
//! The Cargo features `cuda`, `vulkan`, `files` and `pictures` are on by default. Without `files`
//! there are only the two indexes and [`Statistics`]; `pictures` adds [`picture`] and HTML reports.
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

// The lower layers serve the upper ones, which a feature may leave out.
#![cfg_attr(not(feature = "pictures"), allow(dead_code, unused_imports, unused_macros))]

mod base;
mod device;
#[cfg(feature = "files")]
pub mod field;
#[cfg(feature = "files")]
mod files;
mod index;
#[cfg(feature = "pictures")]
pub mod picture;
#[cfg(feature = "files")]
mod pipeline;
#[cfg(feature = "files")]
mod report;
mod scan;
#[cfg(feature = "pictures")]
mod scene;
mod statistics;

/// One folder for each task: its options, result, algorithm, file job and report page.
#[cfg(feature = "files")]
mod tasks {
    pub mod align;
    pub mod change;
    pub mod clearance;
    pub mod compare;
    pub mod convert;
    pub mod declared;
    pub mod distance;
    pub mod filter;
    pub mod inspect;
    pub mod neighbors;
    pub mod normals;
    pub mod reconstruct;
    #[cfg(feature = "pictures")]
    pub mod render;
    pub mod sdf;
    pub mod surface;
    pub mod thickness;
    pub mod volume;
}

#[doc(hidden)]
pub use base::memory::admit as admit_memory;
pub use base::memory::within_memory;
#[doc(hidden)]
pub use base::progress::unobserved;
pub use base::{Error, MeshError, Points, Progress, cancellable};
#[doc(hidden)]
pub use device::arrays as gpu_arrays;
pub use device::{Device, DeviceStatus, IndexOptions, devices};
#[doc(hidden)]
pub use index::batches;
pub use index::mesh::clearance::Clearance;
pub use index::mesh::rays::{AllHits, RayOptions};
#[doc(hidden)]
pub use index::spatial;
pub use index::{
    Cell, Closest, CloudDistanceOptions, CloudIndex, DistanceOptions, FacingOptions, Feature,
    InsertOptions, Insertion, MeshDescription, MeshIndex, Nearest, NormalOptions, Orientation,
    Pairs, PartDescription, Queries, Radius, RayHits, Sign, Within, insert_points,
};
#[doc(hidden)]
pub use nearfield_core::geometry::LARGEST_COORDINATE;
pub use statistics::{HistogramBin, Statistics, Tolerance};

pub use nearfield_core::mesh::parts::{Part, Parts};

#[cfg(feature = "files")]
pub use with_files::*;

#[cfg(feature = "files")]
mod with_files {
    pub use crate::base::{FileError, FileErrorKind};
    pub use crate::files::{
        Attribute, Cloud, CloudReader, CloudWriter, Column, Crs, DecimalMark, FileInfo, Geometry,
        Mesh, Metadata, ModelOptions, ScalarType, TextOptions, Texts, info, info_with,
        info_with_options, read, read_cloud, read_mesh, read_mesh_with, read_with,
        read_with_options, write,
    };
    #[doc(hidden)]
    pub use crate::files::{
        Declaration, Declared, Stretch, further_model, hold, withheld::marks_withheld,
    };
    pub use crate::files::{FailedTile, Polygon, Tiles, Transform};
    pub use crate::files::{Unit, UnitOptions, Units};
    pub use crate::tasks::align::AlignJob;
    pub use crate::tasks::change::ChangeJob;
    pub use crate::tasks::clearance::{ClearanceJob, ClearanceOptions, ClearanceReport};
    pub use crate::tasks::compare::CompareJob;
    pub use crate::tasks::convert::{ConvertJob, ConvertReport};
    #[doc(hidden)]
    pub use crate::tasks::declared;
    pub use crate::tasks::distance::{DistanceJob, DistanceReport, ExtraField};
    pub use crate::tasks::filter::FilterJob;
    pub use crate::tasks::inspect::InspectJob;
    pub use crate::tasks::neighbors::{NeighborSearch, NeighborsJob, NeighborsReport};
    pub use crate::tasks::normals::{NormalsJob, NormalsReport};
    pub use crate::tasks::reconstruct::ReconstructJob;
    pub use crate::tasks::sdf::{SdfContents, SdfJob, SdfReport};
    pub use crate::tasks::surface::{SurfaceJob, SurfaceReport};
    pub use crate::tasks::thickness::ThicknessJob;
    pub use crate::tasks::volume::VolumeJob;
}

/// The jobs around a distance, on data in memory: inspect a part, align, measure, clean and compare.
///
/// Each takes a `progress` callback, which is called between chunks of the work and can cancel it.
/// Each gives the same bits on every device, which is that of the index or of its options. From
/// file to file they are [`InspectJob`], [`AlignJob`], [`DistanceJob`],
/// [`FilterJob`], [`ThicknessJob`],
/// [`CompareJob`], [`ChangeJob`] and [`VolumeJob`].
///
/// ```
/// use std::ops::ControlFlow::Continue;
///
/// use nearfield::inspection::{DeviationOptions, distance};
/// use nearfield::{MeshIndex, Tolerance};
///
/// let floor = MeshIndex::new(&[[0.0; 3], [9.0, 0.0, 0.0], [0.0, 9.0, 0.0]], &[[0, 1, 2]])?;
/// let options = DeviationOptions::default().tolerance(Tolerance::symmetric(0.1)?).require(0.9);
/// let found = distance(&[[1.0, 1.0, 0.05], [2.0, 1.0, 0.3]], &floor, &options, |_| Continue(()))?;
/// let check = found.summary.check.unwrap();
/// assert_eq!((check.share(), check.passed), (0.5, Some(false)));
/// # Ok::<(), nearfield::Error>(())
/// ```
#[cfg(feature = "files")]
pub mod inspection {
    pub use crate::index::Reference;
    pub use crate::report::HtmlReport;
    pub use crate::scan::scene::SceneKind;
    pub use crate::statistics::Check;
    pub use crate::tasks::align::{AlignOptions, Alignment, FreeMotion, align};
    pub use crate::tasks::change::{Change, ChangeOptions, ChangeReport, change};
    pub use crate::tasks::compare::{CompareOptions, Comparison, Direction, compare};
    pub use crate::tasks::distance::{Deviation, DeviationOptions, distance, mesh_distance};
    pub use crate::tasks::filter::{
        Fate, FilterOptions, FilterPlaces, FilterReport, Filtered, Outliers, filter, filter_with,
    };
    pub use crate::tasks::inspect::{
        Defect, InspectOptions, Inspection, PartSummary, SectionPlane, Subject, Verdict, inspect,
    };
    pub use crate::tasks::reconstruct::{
        ReconstructOptions, ReconstructReport, Reconstruction, reconstruct,
    };
    pub use crate::tasks::thickness::{Thickness, ThicknessMethod, ThicknessOptions, thickness};
    pub use crate::tasks::volume::{Epoch, Volume, VolumeOptions, VolumeReport, volume};
}

/// The pipeline and the tasks that run in it, for a front end whose inputs are of mixed kinds.
#[doc(hidden)]
#[cfg(feature = "files")]
pub mod front_end {
    pub use nearfield_io::{companions, exit_between_commits, printable};

    pub use crate::files::model::is_model;
    pub use crate::pipeline::{Input, Loaded, Outcome, Pipeline, find_normal, tessellation_for};
    pub use crate::tasks::align::run as align;
    pub use crate::tasks::change::run as change;
    pub use crate::tasks::compare::run as compare;
    pub use crate::tasks::distance::sides::{count_wrong_sides, needs_sides, sample_sides};
    pub use crate::tasks::distance::{run as distance, run_measured};
    pub use crate::tasks::filter::run as filter;
    pub use crate::tasks::inspect::{Files as InspectFiles, run as inspect};
    pub use crate::tasks::reconstruct::run as reconstruct;
    pub use crate::tasks::thickness::run as thickness;
    pub use crate::tasks::volume::{Files as VolumeFiles, run as volume};
}

#[cfg(doctest)]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
struct ReadmeExamples;
