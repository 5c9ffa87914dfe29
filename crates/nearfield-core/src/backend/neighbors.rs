//! What a back end offers for a cloud.

use super::DeviceResult;
use crate::cloud::pairs::Pairs;
use crate::cloud::probe::{BALL_SUMS, CYLINDER_SUMS, Probe};
use crate::cloud::{Queries, Radius, Table};
use crate::geometry::{Points, Vec3};

/// Sums over each query's neighbours in a cloud. A query that is not finite gets zeros.
pub trait SumBackend: Send + Sync {
    /// The sum of the distances to the `k` nearest points, nearest first. The cloud must have `k`
    /// finite points, and no query may leave itself out.
    fn distance_sums(&self, queries: Queries<'_>, k: usize) -> DeviceResult<Vec<f64>>;

    /// The sums over a ball around each centre.
    fn ball_sums(&self, centres: Points<'_>, probe: Probe) -> DeviceResult<Vec<[f64; BALL_SUMS]>>;

    /// The sums over a cylinder around each centre, along its axis: a unit vector, or NaN.
    fn cylinder_sums(
        &self,
        centres: Points<'_>,
        axes: Points<'_>,
        probe: Probe,
    ) -> DeviceResult<Vec<[f64; CYLINDER_SUMS]>>;
}

/// kNN and radius search in a cloud. A radius is inclusive, and may be infinite.
pub trait NeighborBackend: SumBackend {
    /// The number of points within `radius` of each query.
    fn count(&self, queries: Queries<'_>, radius: f64) -> DeviceResult<Vec<u64>>;

    /// The same with a radius for each query.
    fn count_each(&self, queries: Queries<'_>, radius: Radius<'_>) -> DeviceResult<Vec<u64>>;

    /// Fills each query's row with its nearest points within `radius`, by distance and then index.
    fn fill(&self, queries: Queries<'_>, radius: f64, table: &mut Table<'_>) -> DeviceResult<()>;

    /// The cloud, in its order. A non-finite point may come back as another non-finite point.
    fn points(&self) -> DeviceResult<Vec<Vec3>>;

    /// The number of finite points.
    fn finite(&self) -> usize;

    /// The bytes that this holds, on the host or on its device.
    fn memory_bytes(&self) -> usize;
}

/// Searches among the images of a cloud in a periodic cell, and finds the pairs of any cloud.
///
/// Every finite coordinate and radius is within the cell's limit.
pub trait ImageBackend: Send + Sync {
    /// The number of images within the radius of each query. With a cell, that is finite.
    fn count_images(&self, queries: Queries<'_>, radius: Radius<'_>) -> DeviceResult<Vec<u64>>;

    /// Fills each query's row with its nearest images within `radius`, by distance, then index and
    /// then shift. A query that leaves itself out still finds its own images.
    fn fill_images(
        &self,
        queries: Queries<'_>,
        radius: f64,
        table: &mut Table<'_>,
    ) -> DeviceResult<()>;

    /// Each pair within `radius`, both ways if `is_full`. Otherwise the second point has the higher
    /// index, or is an image of the first whose shift is lexicographically above zero.
    fn pairs(&self, radius: f64, is_full: bool) -> DeviceResult<Pairs>;
}
