//! The queries of a cloud on device arrays.

use super::{DevicePoints, DeviceSlice, DeviceStream, Done};
use crate::backend::DeviceResult;
use crate::backend::batch::NeighborBatch;
use crate::cloud::Radius;
use crate::geometry::Vec3;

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

/// The columns of pairs. A shift takes three values.
#[allow(missing_docs)]
pub struct PairArrays<'a> {
    pub first: DeviceSlice<'a, i64>,
    pub second: DeviceSlice<'a, i64>,
    pub distance: DeviceSlice<'a, f64>,
    pub shift: DeviceSlice<'a, i32>,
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

/// The queries on a cloud, on device arrays. A radius or a limit may be infinite. In a cell they
/// find images, whose shifts take three values an entry.
#[allow(missing_docs)]
pub trait CloudArrayBackend {
    fn nearest(
        &self,
        queries: DeviceQueries,
        k: usize,
        radius: Radius<'_>,
        out: NearestArrays,
        shift: Option<DeviceSlice<i32>>,
    ) -> Done;
    /// As if this cloud were the batch's `points`.
    ///
    /// # Safety
    /// The batch's arrays must be on the stream's GPU until its work is done.
    unsafe fn neighbors(&self, stream: DeviceStream, batch: &NeighborBatch) -> Done;
    /// The cloud in its own order. A point that is not finite is at infinity.
    fn copy_points(&self, stream: DeviceStream, out: DeviceSlice<f64>) -> Done;
    fn count_within(
        &self,
        queries: DeviceQueries,
        radius: Radius<'_>,
        out: DeviceSlice<i64>,
    ) -> Done;
    /// The count pass, after which the owner can allocate the result.
    fn within(
        &self,
        queries: DeviceQueries,
        radius: Radius<'_>,
    ) -> DeviceResult<Box<dyn CountedRows + '_>>;
    /// The same for pairs.
    fn pairs(
        &self,
        stream: DeviceStream,
        radius: f64,
        is_full: bool,
    ) -> DeviceResult<Box<dyn CountedPairs + '_>>;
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
    fn fill(&self, out: WithinArrays, shift: Option<DeviceSlice<i32>>) -> Done;
}

/// The pairs of a cloud between their count pass and their fill pass.
pub trait CountedPairs: Send + Sync {
    /// Their number.
    fn pairs(&self) -> usize;

    /// The fill pass.
    fn fill(&self, stream: DeviceStream, out: PairArrays) -> Done;
}
