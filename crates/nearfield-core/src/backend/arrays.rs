//! Queries on device arrays: points and results that another library holds on a GPU.
//!
//! A call works on one of two streams. On the owner's own, it only queues its work. Or the owner has
//! the GPU's shared stream wait for it, and the call returns when that has finished. Results have
//! the names and meanings of those in the `nearfield` crate.

use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::batch::{DistanceBatch, Meshes, NeighborBatch};
use super::{DeviceError, DeviceResult, Search};
use crate::geometry::{Bounds, Vec3};
use crate::mesh::sign::SignFlaws;
use crate::mesh::{SignMethod, Surface};

/// Where an array of up to three axes is: the layout of `Strided` in tensors.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Strided {
    /// The address of the first number.
    pub start: u64,
    /// The numbers from one item of a batch to the next.
    pub item_stride: i64,
    /// The numbers from one point to the next.
    pub point_stride: i64,
    /// The numbers from one axis to the next.
    pub axis_stride: i64,
    /// 1 for numbers of 32 bits, and 0 for those of 64.
    pub is_single: u64,
}

impl Strided {
    /// Contiguous items of `rows` rows, each of three numbers of 64 bits.
    pub fn dense(start: u64, rows: usize) -> Self {
        Self { start, item_stride: 3 * rows as i64, point_stride: 3, axis_stride: 1, is_single: 0 }
    }

    /// The same from an item and a row on.
    pub fn starting_at(self, item: usize, row: usize) -> Self {
        let numbers = item as i64 * self.item_stride + row as i64 * self.point_stride;
        Self { start: self.start.wrapping_add_signed(numbers * (8 >> self.is_single)), ..self }
    }
}

/// Where a call's work is queued.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct DeviceStream {
    /// The number of the GPU.
    pub gpu: usize,
    /// The handle of the caller's stream; `None` for the GPU's shared one.
    pub handle: Option<usize>,
}

/// Points on a GPU, in float32 or float64 and in any regular layout.
#[derive(Clone, Copy)]
pub struct DevicePoints<'a> {
    stream: DeviceStream,
    len: usize,
    layout: Strided,
    borrow: PhantomData<&'a ()>,
}

impl DevicePoints<'_> {
    /// `len` points that are ready for the work on a stream.
    ///
    /// # Safety
    /// The layout must lead to aligned numbers on that GPU until the work on them is done, and the
    /// stream must be alive for as long as this is.
    pub unsafe fn new(stream: DeviceStream, len: usize, layout: Strided) -> Self {
        Self { stream, len, layout, borrow: PhantomData }
    }

    /// The number of the GPU.
    pub fn gpu(&self) -> usize {
        self.stream.gpu
    }

    /// Where the work on them is queued.
    pub fn stream(&self) -> DeviceStream {
        self.stream
    }

    /// The number of points.
    pub fn rows(&self) -> usize {
        self.len
    }

    /// Where they are.
    pub fn layout(&self) -> Strided {
        self.layout
    }

    /// A single point `len` times. Any other number of points stays as it is.
    pub fn repeat(self, len: usize) -> Self {
        match self.len {
            1 => Self { len, layout: Strided { point_stride: 0, ..self.layout }, ..self },
            _ => self,
        }
    }
}

/// Whose neighbours are wanted.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum DeviceQueries<'a> {
    Given(DevicePoints<'a>),
    /// The cloud's own points, with results on this stream.
    Own {
        stream: DeviceStream,
        exclude_self: bool,
    },
}

impl DeviceQueries<'_> {
    /// Where the work is queued.
    pub fn stream(&self) -> DeviceStream {
        match *self {
            Self::Given(points) => points.stream,
            Self::Own { stream, .. } => stream,
        }
    }
}

/// The arrays of one mesh, or of a batch, on a GPU.
#[derive(Clone, Copy)]
pub struct DeviceMeshes<'a> {
    stream: DeviceStream,
    layout: Meshes,
    borrow: PhantomData<&'a ()>,
}

impl DeviceMeshes<'_> {
    /// # Safety
    /// As for [`DevicePoints::new`].
    pub unsafe fn new(stream: DeviceStream, layout: Meshes) -> Self {
        Self { stream, layout, borrow: PhantomData }
    }

    /// Where the work on them is queued.
    pub fn stream(&self) -> DeviceStream {
        self.stream
    }

    /// Where they are.
    pub fn layout(&self) -> Meshes {
        self.layout
    }
}

/// Contiguous room on a GPU for one column of a result.
pub struct DeviceSlice<'a, T> {
    gpu: usize,
    start: u64,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

impl<T> DeviceSlice<'_, T> {
    /// `len` values from the address `start` on.
    ///
    /// # Safety
    /// They must be on this GPU and aligned, and nothing else may use them while this lives.
    pub unsafe fn new(gpu: usize, start: u64, len: usize) -> Self {
        Self { gpu, start, len, borrow: PhantomData }
    }

    /// The address of the first value, if there are just `len` and they are on this GPU.
    pub fn address(&self, gpu: usize, len: usize) -> DeviceResult<u64> {
        let is_right = self.gpu == gpu && self.len == len;
        let wrong =
            || DeviceError::failed("a result's array has the wrong size, or is on another GPU");
        is_right.then_some(self.start).ok_or_else(wrong)
    }
}

/// The columns of a closest-point query. Vectors take three values a row.
#[allow(missing_docs)]
pub struct ClosestArrays<'a> {
    pub distance: DeviceSlice<'a, f64>,
    pub point: DeviceSlice<'a, f64>,
    pub face: DeviceSlice<'a, i64>,
    pub barycentric: DeviceSlice<'a, f64>,
    pub normal: DeviceSlice<'a, f64>,
    pub feature: DeviceSlice<'a, i8>,
    pub on_boundary: DeviceSlice<'a, bool>,
}

/// The columns of a ray cast.
#[allow(missing_docs)]
pub struct HitArrays<'a> {
    pub distance: DeviceSlice<'a, f64>,
    pub point: DeviceSlice<'a, f64>,
    pub face: DeviceSlice<'a, i64>,
    pub barycentric: DeviceSlice<'a, f64>,
    pub normal: DeviceSlice<'a, f64>,
}

/// The columns of a kNN query: `k` distances and indices a row, and a count.
#[allow(missing_docs)]
pub struct NearestArrays<'a> {
    pub distance: DeviceSlice<'a, f64>,
    pub index: DeviceSlice<'a, i64>,
    pub count: DeviceSlice<'a, i64>,
}

/// The columns of a radius query, in CSR form.
#[allow(missing_docs)]
pub struct WithinArrays<'a> {
    pub offsets: DeviceSlice<'a, i64>,
    pub index: DeviceSlice<'a, i64>,
    pub distance: DeviceSlice<'a, f64>,
}

/// Which of its two directions a normal takes.
#[derive(Clone, Copy)]
pub enum Facing<'a> {
    /// Along a vector whose largest component has the size 1.
    Axis(Vec3),
    /// From the query towards a point.
    Viewpoint(Vec3),
    /// Along the vector of the cloud's point that is nearest, whose largest component has the size
    /// 127. They are the same at every call.
    Sides(&'a [[i8; 3]]),
}

type Done = DeviceResult<()>;

/// The queries of [`super::SurfaceBackend`] and [`super::RayBackend`] on device arrays.
#[allow(missing_docs)]
pub trait MeshArrayBackend {
    fn distance(&self, points: DevicePoints, search: Search, out: DeviceSlice<f64>) -> Done;
    fn closest(&self, points: DevicePoints, search: Search, out: ClosestArrays) -> Done;
    fn winding_number(&self, points: DevicePoints, tolerance: f64, out: DeviceSlice<f64>) -> Done;
    fn contains(&self, points: DevicePoints, out: DeviceSlice<bool>) -> Done;
    /// Both lists have the same length.
    fn raycast(&self, origins: DevicePoints, directions: DevicePoints, out: HitArrays) -> Done;
    /// # Safety
    /// The batch's arrays must be on the stream's GPU until its work is done.
    unsafe fn distances(&self, stream: DeviceStream, batch: &DistanceBatch, search: Search)
    -> Done;
    fn flaws(&self, method: SignMethod) -> DeviceResult<SignFlaws>;
    /// The mesh on the host, to which the first call copies it.
    fn surface(&self) -> DeviceResult<&Arc<Surface>>;
    /// The same, if it is there already.
    fn known_surface(&self) -> Option<&Arc<Surface>>;
    fn bounds(&self) -> Bounds;
}

/// The queries on a cloud, on device arrays. A radius or a limit may be infinite.
#[allow(missing_docs)]
pub trait CloudArrayBackend {
    fn nearest(&self, queries: DeviceQueries, k: usize, radius: f64, out: NearestArrays) -> Done;
    /// As if this cloud were the batch's `points`.
    ///
    /// # Safety
    /// The batch's arrays must be on the stream's GPU until its work is done.
    unsafe fn neighbors(&self, stream: DeviceStream, batch: &NeighborBatch) -> Done;
    /// The cloud in its own order. A point that is not finite is at infinity.
    fn copy_points(&self, stream: DeviceStream, out: DeviceSlice<f64>) -> Done;
    fn count_within(&self, queries: DeviceQueries, radius: f64, out: DeviceSlice<i64>) -> Done;
    /// The count pass, after which the owner can allocate the result.
    fn within(
        &self,
        queries: DeviceQueries,
        radius: f64,
    ) -> DeviceResult<Box<dyn CountedRows + '_>>;
    fn normals(
        &self,
        queries: DeviceQueries,
        k: usize,
        radius: f64,
        facing: Facing<'_>,
        out: DeviceSlice<f64>,
    ) -> Done;
    /// Fails if the stream is being captured into a graph.
    fn check_may_wait(&self, stream: DeviceStream) -> Done;
    /// To the nearest point, or to the plane through so many; NaN if no point is within `limit`.
    fn distance(
        &self,
        points: DevicePoints,
        plane: Option<usize>,
        limit: f64,
        out: DeviceSlice<f64>,
    ) -> Done;
}

/// A radius query between its count pass and its fill pass.
pub trait CountedRows: Send + Sync {
    /// The entries of all the rows.
    fn entries(&self) -> usize;

    /// The fill pass.
    fn fill(&self, out: WithinArrays) -> Done;
}

/// Evaluates a field on device arrays.
pub trait FieldArrayBackend {
    /// A value takes as long as `cost` distances to a mesh.
    fn values(&self, points: DevicePoints, cost: f64, out: DeviceSlice<f64>) -> Done;
}
