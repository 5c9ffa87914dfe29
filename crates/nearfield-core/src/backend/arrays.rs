//! Queries on device arrays: points and results that another library holds on a GPU.
//!
//! The owner has the GPU's shared stream wait for its own work. A call returns only when that
//! stream has finished, so the arrays are then the owner's again, on any of its streams. Results
//! have the names and meanings of those in the `nearfield` crate.

use std::marker::PhantomData;

use super::{DeviceError, DeviceResult, Search};
use crate::geometry::Vec3;

/// Where points are on a GPU: the layout of `Strided` in arrays.cu.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Strided {
    /// The address of the first coordinate.
    pub start: u64,
    /// The numbers from one point to the next.
    pub point_stride: i64,
    /// The numbers from one axis to the next.
    pub axis_stride: i64,
    /// 1 for float32, and 0 for float64.
    pub is_single: u32,
    /// Zero.
    pub padding: u32,
}

/// Points on a GPU, in float32 or float64 and in any regular layout.
#[derive(Clone, Copy)]
pub struct DevicePoints<'a> {
    gpu: usize,
    len: usize,
    layout: Strided,
    borrow: PhantomData<&'a ()>,
}

impl DevicePoints<'_> {
    /// `len` points on the GPU of this number.
    ///
    /// # Safety
    /// The layout must lead to aligned numbers on that GPU, for as long as this lives.
    pub unsafe fn new(gpu: usize, len: usize, layout: Strided) -> Self {
        Self { gpu, len, layout, borrow: PhantomData }
    }

    /// The number of the GPU.
    pub fn gpu(&self) -> usize {
        self.gpu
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
    /// The cloud's own points, with results on this GPU.
    Own {
        gpu: usize,
        exclude_self: bool,
    },
}

impl DeviceQueries<'_> {
    /// The number of the GPU.
    pub fn gpu(&self) -> usize {
        match *self {
            Self::Given(points) => points.gpu,
            Self::Own { gpu, .. } => gpu,
        }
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
pub enum Facing {
    /// Along a vector whose largest component has the size 1.
    Axis(Vec3),
    /// From the query towards a point.
    Viewpoint(Vec3),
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
}

/// The queries on a cloud, on device arrays. A radius or a limit may be infinite.
#[allow(missing_docs)]
pub trait CloudArrayBackend {
    fn nearest(&self, queries: DeviceQueries, k: usize, radius: f64, out: NearestArrays) -> Done;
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
        facing: Facing,
        out: DeviceSlice<f64>,
    ) -> Done;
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
