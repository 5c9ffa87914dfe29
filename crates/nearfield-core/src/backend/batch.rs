//! Padded batches of clouds and meshes, as the tensors of `nearfield.torch` hold them.
//!
//! These are bare addresses, all on the host or all on one GPU, and the kernels read the same
//! structs. Zero is null. Results are contiguous, with a row for each row of each item. An input with
//! one item serves all the items.

use std::any::Any;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::arrays::Strided;
use super::{DeviceError, DeviceResult, Search};
use crate::mesh::sign::SignFlaws;
use crate::mesh::surface::MeshError;

/// The most items of one call, as a launch on a GPU can have no more.
pub const MAX_ITEMS: usize = 65_535;

/// Contiguous room for float32 or float64.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Floats {
    /// The address of the first.
    pub start: u64,
    /// 1 for float32, and 0 for float64.
    pub is_single: u64,
}

/// Clouds of up to `rows` points.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Clouds {
    pub points: Strided,
    /// An int64 for each item: its rows that are not padding. Null if there is no padding. A
    /// length that is out of range gives NaN for its item.
    pub lengths: u64,
    pub items: u32,
    pub rows: u32,
}

/// Meshes of `vertex_count` vertices and `face_count` faces. A stride of zero shares either.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Meshes {
    pub vertices: Strided,
    /// In int32 or int64.
    pub faces: Strided,
    pub items: u32,
    pub vertex_count: u32,
    pub face_count: u32,
    /// Whether a row of -1 is padding, and not a fault.
    pub is_padded: u32,
}

/// A kNN search in each item.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct NeighborBatch {
    pub queries: Clouds,
    pub points: Clouds,
    /// `k` distances, and as many int64 indices, for each query.
    pub distance: Floats,
    pub index: u64,
    /// A float64 radius for each item; if null, `radius` serves them all.
    pub radii: u64,
    pub radius: f64,
    /// The distance in the rows of padding.
    pub padding_distance: f64,
    /// A factor on each distance that is found, or on its square.
    pub scale: f64,
    pub k: u64,
    pub items: u32,
    /// Whether the queries are the points themselves, and whether each then leaves itself out.
    pub is_own: u32,
    pub excludes_self: u32,
    pub is_squared: u32,
}

/// The backward pass of a [`NeighborBatch`]. It adds to the gradients that are not null.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct NeighborGradients {
    pub queries: Clouds,
    pub points: Clouds,
    pub index: u64,
    /// The gradient for each distance.
    pub slope: Strided,
    pub of_queries: Floats,
    pub of_points: Floats,
    pub k: u64,
    pub items: u32,
    pub is_squared: u32,
    /// Unless this is zero, the slope is for the mean of an item's distances times this.
    pub mean_share: f64,
}

/// Farthest point sampling in each item, as `FarthestBackend` defines it.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct SampleBatch {
    pub points: Clouds,
    /// An int64 for each item; if null, all start at their first row.
    pub starts: u64,
    /// An int64 for each item, after which its row is -1; if null, all take `count`.
    pub counts: u64,
    /// `count` int64 indices for each item, which are at most its rows.
    pub samples: u64,
    pub count: u32,
}

/// A radius search of each item's points among themselves, with rows of any length.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct GraphBatch {
    pub points: Clouds,
    pub radius: f64,
    pub excludes_self: bool,
}

/// The result of a [`GraphBatch`] in CSR form. A row takes the nearest points that fit in it.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Edges {
    /// An int64 for each row of each item, and one for the end. Rows of padding are empty.
    pub offsets: u64,
    /// `len` values of float64, and of int64.
    pub distance: u64,
    pub index: u64,
    pub len: usize,
    /// The entries of the longest row.
    pub longest: usize,
}

/// What the gradient of a distance to a mesh needs: three values for each point in each array. All
/// are zero where nothing was found.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Jacobian {
    /// Float64: the gradient for the point. Null if no gradient is wanted.
    pub directions: u64,
    /// Int32: the vertices of the closest face. Null if they need no gradient.
    pub corners: u64,
    /// Float64: the closest point's weights on those.
    pub weights: u64,
}

/// The distance from each item's points to its mesh. Rows of padding get zero.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct DistanceBatch {
    pub points: Clouds,
    pub distance: Floats,
    pub jacobian: Jacobian,
    pub items: u64,
}

/// The backward pass of a [`DistanceBatch`]. It adds to the gradients that are not null.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct DistanceGradients {
    pub jacobian: Jacobian,
    /// The gradient for each distance.
    pub slope: Strided,
    pub of_points: Floats,
    pub of_vertices: Floats,
    pub items: u32,
    pub rows: u32,
    /// The rows from one item to the next in each gradient: zero if it serves all the items.
    pub point_step: u32,
    pub vertex_step: u32,
}

/// A point on a mesh is probed at this share of the mesh's largest coordinate to either side, as a
/// solid's faces may point either way.
pub const PROBE_STEP: f64 = 1.0 / (1u64 << 40) as f64;
/// Within this share of that step, rounding decides a point's side, so it counts as on the mesh.
pub const ON_MESH: f64 = 1.0 / 64.0;

/// What a back end keeps of some meshes, to build the same ones faster once they have moved. It
/// bears on no answer, whichever meshes come next.
pub type RefitState = Arc<dyn Any + Send + Sync>;

/// What measuring against new meshes leaves.
pub struct Measured {
    /// Of each mesh.
    pub flaws: Vec<SignFlaws>,
    /// For the next call with the same faces.
    pub state: Option<RefitState>,
}

/// Why meshes could not be built.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum BatchError {
    #[error(transparent)]
    Device(#[from] DeviceError),
    #[error("item {item} of the batch: {error}")]
    Mesh { item: usize, error: MeshError },
}

/// Answers whole batches where they are. On a GPU the work is only queued.
///
/// # Safety
/// For each method, the arrays must be on the back end's device until its work is done.
#[allow(missing_docs, clippy::missing_safety_doc)]
pub trait BatchBackend {
    unsafe fn neighbors(&self, batch: &NeighborBatch) -> DeviceResult<()>;
    unsafe fn neighbor_gradients(&self, batch: &NeighborGradients) -> DeviceResult<()>;
    /// A GPU is waited for if the clouds are large.
    unsafe fn farthest(&self, batch: &SampleBatch) -> DeviceResult<()>;
    /// The count pass, which writes an int64 for each row of each item.
    unsafe fn count_edges(&self, graph: &GraphBatch, counts: u64) -> DeviceResult<()>;
    unsafe fn fill_edges(&self, graph: &GraphBatch, edges: &Edges) -> DeviceResult<()>;
    /// A GPU is waited for only to check meshes that have no `earlier` state, and to choose how to
    /// sign. Else a faulty mesh gives NaN.
    unsafe fn distances(
        &self,
        meshes: &Meshes,
        batch: &DistanceBatch,
        search: Search,
        earlier: Option<&RefitState>,
    ) -> Result<Measured, BatchError>;
    unsafe fn distance_gradients(&self, batch: &DistanceGradients) -> DeviceResult<()>;
}
