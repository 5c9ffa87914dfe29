//! Queries on device arrays: points and results that another library holds on a GPU.
//!
//! A call works on one of two streams. On the owner's own, it only queues its work. Or the owner has
//! the GPU's shared stream wait for it, and the call returns when that has finished. Results have
//! the names and meanings of those in the `nearfield` crate.

mod cloud;

use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::batch::{DistanceBatch, Meshes};
use super::{DeviceError, DeviceResult, Search};
use crate::geometry::Bounds;
use crate::mesh::sign::SignFlaws;
use crate::mesh::{SignMethod, Surface};
pub use cloud::*;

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
    pub gradient: DeviceSlice<'a, f64>,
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

/// The columns of all the hits of rays, in CSR form.
#[allow(missing_docs)]
pub struct AllHitArrays<'a> {
    pub offsets: DeviceSlice<'a, i64>,
    pub distance: DeviceSlice<'a, f64>,
    pub point: DeviceSlice<'a, f64>,
    pub face: DeviceSlice<'a, i64>,
    pub barycentric: DeviceSlice<'a, f64>,
    pub normal: DeviceSlice<'a, f64>,
}

/// As [`super::rays::Rays`], on a GPU.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct DeviceRays<'a> {
    pub origins: DevicePoints<'a>,
    pub directions: DevicePoints<'a>,
    pub min_distance: f64,
}

/// All the hits of some rays, which wait on the GPU until the owner has allocated the result.
pub trait CountedHits: Send + Sync {
    /// The hits of all the rays.
    fn entries(&self) -> usize;

    /// Writes the result.
    fn fill(&self, out: AllHitArrays) -> Done;
}

type Done = DeviceResult<()>;

/// The queries of [`super::SurfaceBackend`] and [`super::RayBackend`] on device arrays.
#[allow(missing_docs)]
pub trait MeshArrayBackend {
    fn distance(&self, points: DevicePoints, search: Search, out: DeviceSlice<f64>) -> Done;
    fn closest(&self, points: DevicePoints, search: Search, out: ClosestArrays) -> Done;
    fn winding_number(&self, points: DevicePoints, tolerance: f64, out: DeviceSlice<f64>) -> Done;
    fn contains(&self, points: DevicePoints, out: DeviceSlice<bool>) -> Done;
    fn first_hits(&self, rays: DeviceRays, out: HitArrays) -> Done;
    fn all_hits(&self, rays: DeviceRays) -> DeviceResult<Box<dyn CountedHits + '_>>;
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

/// Evaluates a field on device arrays.
pub trait FieldArrayBackend {
    /// A value takes as long as `cost` distances to a mesh.
    fn values(&self, points: DevicePoints, cost: f64, out: DeviceSlice<f64>) -> Done;
}
