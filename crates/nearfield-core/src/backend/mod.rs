//! What a back end offers, split by capability. Each call answers a whole batch.

pub mod arrays;
pub mod batch;
pub mod brute;
pub mod clearance;
pub mod farthest;
pub mod histogram;
pub mod icp;
mod neighbors;
pub mod rays;

use crate::field::grid::Lattice;
use crate::geometry::{Points, Vec3};
use crate::mesh::SignMethod;
use crate::picture::trace::{Hit, TracePlan};
use crate::runtime::shortage::Shortage;
pub use neighbors::*;
use rays::{HitRows, Rays};

/// The face of a query that found nothing.
pub const NO_FACE: u32 = u32::MAX;

/// A device is absent, or could not finish a call. The next call starts afresh.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct DeviceError {
    /// What callers act on.
    pub kind: DeviceErrorKind,
    /// One line for people, which starts with the name of a device that is at fault.
    pub message: String,
}

/// The result of a call to a back end.
pub type DeviceResult<T> = Result<T, DeviceError>;

/// The kinds of [`DeviceError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceErrorKind {
    /// There is no such device, or no driver for it.
    Unavailable,
    /// The device lacks this capability, or the input exceeds its limits.
    Unsupported,
    /// The device, or the host on its behalf, has too little memory.
    OutOfMemory,
    /// The process has too little memory for its own arrays or threads.
    OutOfHostMemory,
    /// Anything else, such as a lost device.
    Failed,
}

impl DeviceError {
    /// An error of any kind.
    pub fn new(kind: DeviceErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// See [`DeviceErrorKind::Unavailable`].
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(DeviceErrorKind::Unavailable, message)
    }

    /// See [`DeviceErrorKind::Unsupported`].
    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(DeviceErrorKind::Unsupported, message)
    }

    /// See [`DeviceErrorKind::Failed`].
    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(DeviceErrorKind::Failed, message)
    }
}

impl From<Shortage> for DeviceError {
    fn from(Shortage(message): Shortage) -> Self {
        Self::new(DeviceErrorKind::OutOfHostMemory, message)
    }
}

/// The settings of a search for the nearest face.
#[derive(Clone, Copy, Debug)]
pub struct Search {
    /// How distances get their sign.
    pub sign: SignMethod,
    /// The largest distance that is reported; may be infinite.
    pub max_distance: f64,
    /// Whether [`Found::face`] is wanted.
    pub faces: bool,
}

/// The settings of a search among the faces that face as a query does.
#[derive(Clone, Copy, Debug)]
pub struct FacingSearch {
    /// A face counts if the cosine between its front and the query's normal exceeds this, which is
    /// not negative.
    pub min_cosine: f64,
    /// The largest distance that is reported; may be infinite.
    pub max_distance: f64,
}

impl FacingSearch {
    /// A query's normal as a unit vector, unless it has no direction.
    #[inline(always)]
    pub fn direction(normal: Vec3) -> Option<Vec3> {
        Some(normal.unit_or_zero()).filter(|&unit| normal.is_finite() && unit != Vec3::ZERO)
    }
}

/// One row a query: NaN and [`NO_FACE`] where nothing was found.
#[derive(Clone, Debug, Default)]
pub struct Found {
    /// The distances.
    pub distance: Vec<f64>,
    /// The faces; empty unless they were asked for.
    pub face: Vec<u32>,
}

/// Whether a winding number means inside.
#[inline(always)]
pub fn is_inside(winding_number: f64) -> bool {
    winding_number.abs() >= 0.5
}

/// Finds the nearest face of a mesh.
pub trait SurfaceBackend: Send + Sync {
    /// The signed distance and the nearest face of each point.
    fn nearest(&self, points: Points<'_>, search: Search) -> DeviceResult<Found>;

    /// The nearest of the faces that face as each point's normal does. The distance is negative
    /// behind that face. Both lists have the same length.
    fn nearest_facing(
        &self,
        points: Points<'_>,
        normals: Points<'_>,
        search: FacingSearch,
    ) -> DeviceResult<Found>;
}

/// Casts rays at a mesh, and tells inside from outside.
pub trait RayBackend: Send + Sync {
    /// The generalized winding number of each point, within a tolerance that may be zero.
    fn winding_number(&self, points: Points<'_>, tolerance: f64) -> DeviceResult<Vec<f64>>;

    /// Whether the winding number of [`crate::mesh::surface::Surface::interior`] means inside.
    fn contains(&self, points: Points<'_>) -> DeviceResult<Vec<bool>>;

    /// The first hit of each ray; of equals, the lowest face.
    fn first_hits(&self, rays: Rays<'_>) -> DeviceResult<Found>;

    /// The same from distance zero on. Both lists have the same length.
    fn raycast(&self, origins: Points<'_>, directions: Points<'_>) -> DeviceResult<Found> {
        self.first_hits(Rays { origins, directions, min_distance: 0.0 })
    }

    /// All the hits of each ray, as [`rays::HitList::push_row`] chooses them.
    fn all_hits(&self, rays: Rays<'_>) -> DeviceResult<HitRows>;
}

/// Evaluates a field.
pub trait FieldBackend: Send + Sync {
    /// The value at each point; NaN at one that is not finite.
    fn values(&self, points: Points<'_>) -> DeviceResult<Vec<f64>>;

    /// The values of some bricks, one brick after the other.
    fn bricks(&self, lattice: &Lattice, bricks: &[[u32; 3]]) -> DeviceResult<Vec<f64>>;

    /// Writes whole planes of a grid's values, from plane `first`, at which a brick must start.
    fn planes(&self, lattice: &Lattice, first: u32, values: &mut [f64]) -> DeviceResult<()>;

    /// The first hit of each pixel's ray.
    fn trace(&self, plan: &TracePlan) -> DeviceResult<Vec<Hit>>;
}
